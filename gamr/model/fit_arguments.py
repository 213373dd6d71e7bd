"""Validation of the arguments that gamr passes on to mgcv's fitters, and their encoding for R.

A name has underscores where R's has dots. Values are numbers or listed choices, never R code.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray, IndexArray
from gamr._utils.validation import check_boolean, check_choice, check_integer
from gamr.data.columns import Column
from gamr.errors import InputError
from gamr.model.neighborhoods import parse_neighborhoods, reindex_neighborhoods

type Parser = Callable[[str, Any], Any]

# The arguments that are parameters of the estimators. The others are entries of ``fit_args``.
ESTIMATOR_ARGUMENTS = ("sp", "paraPen", "nei", "optimizer")
# The arguments that describe single training rows.
ROW_ARGUMENTS = ("nei",)
OPTIMIZERS = ("outer", "efs")
OUTER_OPTIMIZERS = ("newton", "bfgs", "optim", "nlm")
# The entries of a term's paraPen that are not penalty matrices, with their numbers of dimensions.
PENALTY_OPTIONS = {"sp": 1, "rank": 1, "L": 2}


def _parse_array(name: str, value: Any, ndim: int = 1) -> FloatArray:
    try:
        array = np.array(value, dtype=float, ndmin=min(ndim, 1))
    except TypeError, ValueError:
        array = np.array(np.nan)
    if array.ndim != ndim or not array.size or not np.isfinite(array).all():
        expected = ("a finite number", "a vector of finite numbers", "a matrix of finite numbers")
        raise InputError(f"{name} must be {expected[ndim]}, not {value!r}.")
    return array


def _parse_number(name: str, value: Any) -> float:
    return float(_parse_array(name, value, 0))


def _parse_count(name: str, value: Any, minimum: int = 1) -> int:
    is_whole = isinstance(value, float) and value.is_integer()
    return check_integer(name, int(value) if is_whole else value, minimum)


def _parse_flags(name: str, value: Any) -> Any:
    return np.array([check_boolean(name, item) for item in np.ravel(value).tolist()])


def _parse_choice(choices: Sequence[str], name: str, value: Any) -> str:
    check_choice(name, value, choices)
    return str(value)


def _parse_penalty(name: str, value: Any) -> FloatArray:
    matrix = _parse_array(name, value, 2)
    if len(matrix) != matrix.shape[1] or not np.allclose(matrix, matrix.T):
        raise InputError(f"{name} must be a symmetric matrix. Its shape is {matrix.shape}.")
    return matrix


def _parse_optimizer(name: str, value: Any) -> list[str]:
    first, *others = np.ravel(value).tolist() or [None]
    if len(others) > 1:
        raise InputError(f"{name} must be one or two names, such as ('outer', 'bfgs').")
    second = [_parse_choice(OUTER_OPTIMIZERS, f"{name}[1]", other) for other in others]
    return [_parse_choice(OPTIMIZERS, name, first), *second]


def _parse_fields(parsers: Mapping[str, Parser], name: str, value: Any) -> dict[str, Any]:
    """Parse the dict ``value`` by ``parsers``. Its keys may have dots or underscores."""
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must be a dict, not {value!r}.")
    fields = {}
    for key, item in value.items():
        if (r_name := str(key).replace("_", ".")) not in parsers:
            choices = format_list([choice.replace(".", "_") for choice in parsers], len(parsers))
            raise InputError(f"{name} has no entry {key!r}. Choose from {choices}.")
        if item is not None:
            fields[r_name] = parsers[r_name](f"{name}[{key!r}]", item)
    return fields


def _create_numbers_parser(*names: str) -> Parser:
    return partial(_parse_fields, dict.fromkeys(names, _parse_number))


def _parse_initial_values(name: str, value: Any) -> dict[str, Any]:
    fields = _parse_fields({"sp": _parse_array, "scale": _parse_number}, name, value)
    if len(fields) < 2:
        raise InputError(f"{name} must have both 'sp' and 'scale'.")
    return fields


def _parse_term_penalties(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if not isinstance(value, Mapping) or not value.keys() - PENALTY_OPTIONS.keys():
        raise InputError(
            f"{name} must be a list of penalty matrices, or a dict of such that may also have "
            f"{format_list(PENALTY_OPTIONS)}."
        )
    fields = {}
    for number, (key, item) in enumerate(value.items(), 1):
        if key in PENALTY_OPTIONS:
            fields[key] = _parse_array(f"{name}[{key!r}]", item, PENALTY_OPTIONS[key])
        else:
            fields[f"S{number}"] = _parse_penalty(f"{name}[{key!r}]", item)
    return fields


def _parse_parametric_penalties(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must be a dict from terms to penalty matrices, not {value!r}.")
    return {str(key): _parse_term_penalties(f"{name}[{key!r}]", value[key]) for key in value}


CONTROL_PARSERS: dict[str, Parser] = {
    **dict.fromkeys(("nthreads", "ncv.threads", "maxit", "mgcv.half"), _parse_count),
    **dict.fromkeys(
        ("irls.reg", "epsilon", "mgcv.tol", "rank.tol", "efs.lspmax", "efs.tol"), _parse_number
    ),
    **dict.fromkeys(("trace", "idLinksBases", "scalePenalty", "keepData"), check_boolean),
    "edge.correct": lambda name, value: (
        value if isinstance(value, bool) else _parse_number(name, value)
    ),
    "scale.est": partial(_parse_choice, ("fletcher", "pearson", "deviance")),
    "newton": _create_numbers_parser("conv.tol", "maxNstep", "maxSstep", "maxHalf", "use.svd"),
    "nlm": partial(
        _parse_fields,
        dict.fromkeys(("ndigit", "gradtol", "stepmax", "steptol", "iterlim"), _parse_number)
        | {"check.analyticals": check_boolean},
    ),
    "optim": _create_numbers_parser("factr"),
}


class FitArgument(NamedTuple):
    """The function that validates an argument, and the fitters that take it."""

    parse: Parser
    fitters: tuple[str, ...]


FIT_ARGUMENTS = {
    "sp": FitArgument(_parse_array, ("gam", "bam", "scasm")),
    "control": FitArgument(partial(_parse_fields, CONTROL_PARSERS), ("gam", "bam", "scasm")),
    "drop_intercept": FitArgument(_parse_flags, ("gam", "bam", "scasm")),
    "min_sp": FitArgument(_parse_array, ("gam", "bam")),
    "paraPen": FitArgument(_parse_parametric_penalties, ("gam", "bam")),
    "nei": FitArgument(parse_neighborhoods, ("gam", "bam")),
    "in_out": FitArgument(_parse_initial_values, ("gam", "bam")),
    "optimizer": FitArgument(_parse_optimizer, ("gam",)),
    "H": FitArgument(_parse_penalty, ("gam",)),
    "start": FitArgument(_parse_array, ("gam",)),
    "coef": FitArgument(_parse_array, ("bam",)),
    "chunk_size": FitArgument(_parse_count, ("bam",)),
    "nthreads": FitArgument(_parse_count, ("bam",)),
    "gc_level": FitArgument(partial(_parse_count, minimum=0), ("bam",)),
    "use_chol": FitArgument(check_boolean, ("bam",)),
    "samfrac": FitArgument(_parse_number, ("bam",)),
    "bs": FitArgument(partial(_parse_count, minimum=0), ("scasm",)),
}


def merge_fit_arguments(parameters: Mapping[str, Any], fit_args: Any) -> dict[str, Any]:
    """Return the estimator's `ESTIMATOR_ARGUMENTS` ``parameters`` and ``fit_args``, unless None."""
    if not isinstance(fit_args, Mapping | None):
        raise InputError(f"fit_args must be a dict of mgcv's arguments, not {fit_args!r}.")
    if duplicates := [name for name in fit_args or () if name in parameters]:
        raise InputError(f"Pass {format_list(duplicates)} to the estimator, not in fit_args.")
    merged = {**parameters, **(fit_args or {})}
    return {name: value for name, value in merged.items() if value is not None}


def drop_row_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``arguments``, of a fitter or an estimator, without `ROW_ARGUMENTS`."""
    return {name: value for name, value in arguments.items() if name not in ROW_ARGUMENTS}


def parse_fit_arguments(arguments: Mapping[str, Any], fitter: str) -> dict[str, Any]:
    """Validate the user's ``arguments`` of ``fitter``, and return them under R's names."""
    choices = [name for name, argument in FIT_ARGUMENTS.items() if fitter in argument.fitters]
    if unknown_names := [name for name in arguments if name not in choices]:
        raise InputError(
            f"{fitter} has no argument {format_list(unknown_names)} in gamr. Its further "
            f"arguments are {format_list(choices, len(choices))}."
        )
    return {
        name.replace("_", "."): FIT_ARGUMENTS[name].parse(name, value)
        for name, value in arguments.items()
    }


def encode_fit_arguments(
    arguments: Mapping[str, Any], fitter: str, columns: Iterable[Column], row_indices: IndexArray
) -> dict[str, Any]:
    """Return `parse_fit_arguments`, with the aliases of ``columns`` and the fitted rows' numbers.

    ``row_indices`` has the position of each fitted row in the caller's data.
    """
    encoded = parse_fit_arguments(arguments, fitter)
    if "nei" in encoded:
        encoded["nei"] = reindex_neighborhoods(encoded["nei"], row_indices)
    if "paraPen" in encoded:
        aliases = {column.label or column.name: column.alias for column in columns}
        encoded["paraPen"] = {
            _encode_term_label(label, aliases): penalties
            for label, penalties in encoded["paraPen"].items()
        }
    return encoded


def _encode_term_label(label: str, aliases: Mapping[str, str]) -> str:
    names = [label] if label in aliases else label.split(":")
    if not aliases.keys() >= set(names):
        raise InputError(
            f"paraPen names {label!r}, which is not a column of the model or an interaction of "
            f"such. Choose from {format_list(aliases)}."
        )
    return ":".join(aliases[name] for name in names)
