"""The search options of ``select``, and their conversion to a ``SearchConfig``."""

from dataclasses import dataclass

import click
lazy import pandas as pd

from gamr.cli.options.column_lists import COLUMN_LIST_METAVAR, find_column_tuples
from gamr.cli.options.common import POSITIVE_INTEGER, rule_option
from gamr.cli.options.data import DataArguments
from gamr.cli.options.decorators import bundle_options, combine_decorators
from gamr.cli.options.model import ModelArguments, model_options
lazy from gamr._utils.name_matching import find_column
lazy from gamr.search.basis_size import BasisSizePolicy
lazy from gamr.search.config import ModelOptions, SearchConfig, SearchOptions
lazy from gamr.search.constraints import Constraints

_POSITIVE_FRACTION = click.FloatRange(0, 1, min_open=True)


@dataclass(frozen=True)
class SearchArguments:
    """The values of the search options."""

    rule: str
    keep: tuple[str, ...]
    treatment: tuple[str, ...]
    interactions: int
    joint: tuple[str, ...]
    max_concurvity: float
    measure: str
    concurvity_scope: str
    alpha: float
    min_gain: float | None
    model: ModelArguments
    fitter: str
    grow_k: bool
    max_features: int | None
    exact: bool
    time_limit: float | None
    variant: str
    n_restarts: int
    subsample: int | None
    holdout: float | None

    def parse_joint(self, frame: pd.DataFrame) -> tuple[tuple[str, ...], ...]:
        """Return the columns of ``frame`` that each --joint names."""
        return find_column_tuples(frame, self.joint)

    def build_config(self, data: DataArguments, frame: pd.DataFrame, seed: int) -> SearchConfig:
        """Build the configuration, matching column names to the features in ``frame``."""
        return SearchConfig(
            constraints=Constraints(
                max_concurvity=self.max_concurvity,
                measure=self.measure,
                concurvity_scope=self.concurvity_scope,
                alpha=self.alpha,
                keep=[find_column(frame, name) for name in self.keep],
                max_features=self.max_features,
                min_gain=self.min_gain,
            ),
            basis_size=BasisSizePolicy(k=self.model.k, grow_k=self.grow_k),
            options=SearchOptions(
                variant=self.variant,
                n_restarts=self.n_restarts,
                subsample=self.subsample,
                exact=self.exact,
                time_limit=self.time_limit,
            ),
            model=ModelOptions(
                family=data.family,
                link=self.model.link,
                base=self.model.base,
                special_values=self.model.parse_special_values(frame),
                monotone=self.model.parse_monotone(frame),
                fitter=self.fitter,
                correlation=self.model.parse_correlation(frame),
            ),
            holdout=data.create_holdout(self.holdout),
            random_state=seed,
            rule=self.rule,
            treatment=[find_column(frame, name) for name in self.treatment],
            interactions=self.interactions,
            joint=self.parse_joint(frame),
        )


search_options = combine_decorators(
    rule_option,
    click.option(
        "--keep", metavar="COLUMN", multiple=True, help="Always select this column. Repeatable."
    ),
    click.option(
        "--treatment",
        metavar="COLUMN",
        multiple=True,
        help="Estimate this column's effect, adjusted for its confounders. Repeatable.",
    ),
    click.option(
        "--interactions",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="Also select up to N interactions between pairs of features.",
    ),
    click.option(
        "--joint",
        metavar=COLUMN_LIST_METAVAR,
        multiple=True,
        help="Make two or three numeric columns one candidate, with one surface. Repeatable.",
    ),
    click.option(
        "--max-concurvity",
        type=_POSITIVE_FRACTION,
        default=0.5,
        help="The maximum concurvity of a term.",
    ),
    click.option(
        "--measure",
        type=click.Choice(["worst", "observed", "estimate"]),
        default="worst",
        help="mgcv's concurvity measure.",
    ),
    click.option(
        "--concurvity-scope",
        type=click.Choice(["all", "candidates"]),
        default="all",
        help="With candidates, the limit ignores overlap with --base, which is still shown.",
    ),
    click.option(
        "--alpha",
        type=_POSITIVE_FRACTION,
        default=0.05,
        help="The false discovery rate; under the paper's rule, the maximum p-value of a term.",
    ),
    click.option(
        "--min-gain",
        type=click.FloatRange(0, 1, max_open=True),
        help="The minimum score gain of each feature. 0 only reports the gains.",
    ),
    model_options,
    click.option(
        "--fitter",
        type=click.Choice(["auto", "gam", "bam"]),
        default="auto",
        help="auto is bam on large data, unless --exact is given.",
    ),
    click.option("--grow-k/--fixed-k", default=True, help="Increase k where a basis is too small."),
    click.option(
        "--max-features", type=POSITIVE_INTEGER, help="The maximum number of selected features."
    ),
    click.option("--exact", is_flag=True, help="Prove that no feasible set is better."),
    click.option(
        "--time-limit",
        type=click.FloatRange(min=0),
        metavar="SECONDS",
        help="Stop after this time, with the best set so far.",
    ),
    click.option(
        "--variant",
        type=click.Choice(["guided", "paper"]),
        default="guided",
        help="The search algorithm.",
    ),
    click.option(
        "--restarts",
        "n_restarts",
        type=POSITIVE_INTEGER,
        default=1,
        help="The number of runs, each from a new population.",
    ),
    click.option(
        "--subsample",
        type=POSITIVE_INTEGER,
        metavar="ROWS",
        help="Search on a random sample of this many rows.",
    ),
    click.option(
        "--holdout",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        metavar="FRACTION",
        help="Search again without this fraction of the rows, and score on them.",
    ),
    bundle_options("search", SearchArguments),
)
