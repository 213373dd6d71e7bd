"""Derivation of the fields of a model's `Predictor` from mgcv's object."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.data.columns import Column, replace_aliases
from gamr.data.missing import MissingValueEncoder
from gamr.model.predictor.r_evaluation import REvaluator
from gamr.model.predictor.smooth_forms import describe_smooths
from gamr.prediction.encoding import GROUP_COLUMN


def derive_predictor_fields(
    model: REvaluator,
    missing_encoder: MissingValueEncoder,
    input_names: Sequence[str],
    design_means: FloatArray | None,
) -> dict[str, Any]:
    """Return the unverified fields. The arguments after ``model`` are its `FittedModel`'s."""
    reply = model.call_r(
        "describe_predictor", template=model.convert_columns({}, 0), design_means=design_means
    )
    columns = {column.alias: column for column in model.columns}
    expressions = {
        variable["text"][0]: {
            "name": replace_aliases(variable["text"][0], model.columns),
            "tree": _convert_tree(variable["tree"]),
            "is_factor": bool(variable["is_factor"][0]),
        }
        for variable in reply["expressions"]
    }
    terms = []
    for description, form in zip(reply["terms"], _iter_forms(model, reply), strict=True):
        (label,), is_offset = description["label"], bool(description["is_offset"][0])
        read_columns = [columns[alias] for alias in description["aliases"] if alias in columns]
        sources = _list_sources(read_columns, missing_encoder)
        terms.append(
            {
                "label": label,
                "name": "(offset)" if is_offset else replace_aliases(label, model.columns),
                "aliases": [column.alias for column in read_columns],
                "expressions": [text for text in description["variables"] if text in expressions],
                "sources": sources,
                "inputs": [*sources, *(name for c in read_columns for name in c.members)],
                "predictors": description["predictors"].tolist(),
                "form": form,
                "mean": description["mean"].item(),
                "is_offset": is_offset,
                # Every prediction is for a typical group, so the groups' intercept is no reason.
                "is_reason": not is_offset and GROUP_COLUMN not in sources,
                "reads_matrix": any(column.members for column in read_columns),
            }
        )
    return {
        "family": model.family.name,
        "link": model.family.link,
        "mean": model.family.describe_mean(model.call_r("get_family_theta"))._asdict(),
        "input_names": list(input_names),
        "index_column": model.family.index_column,
        "intercepts": reply["intercepts"],
        "has_exact_means": design_means is not None,
        "expressions": expressions,
        "terms": terms,
        "baseline": (baseline := reply["baseline"])
        and baseline | {"centre": baseline["centre"].item()},
    }


def find_own_indicators(
    missing_encoder: MissingValueEncoder, columns: Sequence[Column]
) -> tuple[Column, ...]:
    """Return those of ``columns`` with which ``missing_encoder`` marks the rows of another."""
    names = {name for column in columns for name in missing_encoder.get_indicators(column.name)}
    return tuple(column for column in columns if column.name in names)


def _list_sources(columns: Sequence[Column], encoder: MissingValueEncoder) -> list[str]:
    indicators = find_own_indicators(encoder, columns)
    sources = (encoder.get_source_columns(c.name) for c in columns if c not in indicators)
    return list(dict.fromkeys(name for names in sources for name in names))


def _iter_forms(model: REvaluator, reply: Mapping[str, Any]) -> Iterator[dict[str, Any] | None]:
    """Yield the form of each of the terms in ``reply``: parametric ones, smooths, then offsets."""
    yield from reply["parametric"]
    yield from describe_smooths(model)
    for term in reply["terms"]:
        if term["is_offset"][0]:
            yield {"factors": [], "numeric": term["variables"], "coefficients": np.ones(1)}


def _convert_tree(tree: Mapping[str, Any]) -> dict[str, Any]:
    if "function" not in tree:
        return {"column": tree["column"][0]} if "column" in tree else dict(tree)
    arguments = [_convert_tree(argument) for argument in tree["arguments"]]
    return {"function": tree["function"][0], "arguments": arguments}
