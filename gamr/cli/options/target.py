"""The options that describe the target and its family. They arrive as ``target``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click
lazy import pandas as pd
lazy import yaml

from gamr.cli.options.decorators import bundle_options, combine_decorators
from gamr.errors import InputError
lazy from gamr._utils.name_matching import find_name
lazy from gamr._utils.text import format_list
lazy from gamr.cli.io.labels import format_column


@dataclass(frozen=True)
class TargetArguments:
    """The values of the target options."""

    extra_targets: tuple[str, ...]
    class_order: tuple[str, ...]
    family_params: tuple[str, ...]

    def parse_family_params(self) -> dict[str, Any] | None:
        """Return the family's parameters by name. Each value is parsed as YAML."""
        parameters = {}
        for assignment in self.family_params:
            name, _, text = assignment.partition("=")
            try:
                value = yaml.safe_load(text)
            except yaml.YAMLError:
                value = None
            if value is None:
                raise InputError(
                    "--family-param must be NAME=VALUE, such as theta=3 or "
                    f"'fl=[binomial, tw]', not {assignment!r}."
                )
            parameters[name.strip()] = value
        return parameters or None


def order_classes(target: pd.Series, class_order: Sequence[str]) -> pd.Series:
    """Return ``target``, as an ordered Categorical if --class-order is given."""
    if not class_order:
        return target
    values = target.drop_duplicates()
    labels = dict(zip(format_column(values), values, strict=True))
    order = [find_name(labels, label, kind="class") for label in class_order]
    if sorted(order) != sorted(labels):
        raise InputError(
            "--class-order must name each class once, from lowest to highest. The classes are "
            f"{format_list(labels, len(labels))}."
        )
    categories = [labels[label] for label in order]
    return target.astype(object).astype(pd.CategoricalDtype(categories, ordered=True))


class_order_option = click.option(
    "--class-order",
    metavar="LABEL",
    multiple=True,
    help="The target's classes from lowest to highest, for family ocat. Repeat for each.",
)

target_options = combine_decorators(
    click.option(
        "--extra-target",
        "extra_targets",
        metavar="COLUMN",
        multiple=True,
        help="A further response column: a censoring limit, or gfam's family index. Repeatable.",
    ),
    class_order_option,
    click.option(
        "--family-param",
        "family_params",
        metavar="NAME=VALUE",
        multiple=True,
        help="An argument of R's family, such as theta=3. Repeatable.",
    ),
    bundle_options("target", TargetArguments),
)
