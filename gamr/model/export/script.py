"""Export of a standalone R script that repeats a fit.

The user's text appears in the script only inside escaped strings, and never in the data file, which
holds numbers under syntactic names.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gamr._r import call
from gamr._utils.typing import PathLike
from gamr._version import __version__
from gamr.data.columns import ALIAS, Column, to_floats
from gamr.model.export.script_files import SCRIPT_SIGNATURE, get_data_path, write_script_files
from gamr.model.fit_arguments import encode_fit_arguments
from gamr.model.fitted import FittedModel
from gamr.model.formula.objects import rename_alias_keys

LINE_WIDTH = 100
# Leaves room for indentation and an assignment or keyword before a call.
CALL_WIDTH = LINE_WIDTH - 12
R_STRING_PATTERN = r'"(?:[^"\\]|\\.)*"'
# R's keywords and constants, and the names that the script needs for itself.
RESERVED_NAMES = frozenset({
    "if", "else", "repeat", "while", "function", "for", "in", "next", "break", "TRUE", "FALSE",
    "NULL", "Inf", "NaN", "NA", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_", "T", "F",
    "pi", "y",
})  # fmt: skip
PREAMBLE = """\
{signature}{gamr} fitted it with R {R} and mgcv {mgcv}.
# Keep the data file beside this script, and run it with Rscript or source().

library(mgcv)
options(contrasts = c("contr.treatment", "contr.poly"))

# Find the script's directory, so that it runs from anywhere.
source_paths <- unlist(lapply(sys.frames(), function(frame) frame$ofile))
file_argument <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
directory <- dirname(c(rev(source_paths), gsub("~+~", " ", file_argument, fixed = TRUE), ".")[1])

# The target is y. Categories are numbered from 1.
data <- read.csv(file.path(directory, {data_file}), colClasses = "numeric")"""
SERIES_SORTING = """\
# AR(1) errors need the rows in the order of series and time.
data <- data[order(data$.position), ]"""
UTF8_LOCALE_SETUP = """\
# The strings below are UTF-8, and R would not match them in another locale.
for (locale in c("C.UTF-8", "en_US.UTF-8", "UTF-8")) {
  if (!l10n_info()[["UTF-8"]]) suppressWarnings(Sys.setlocale("LC_CTYPE", locale))
}

"""


def export_r_script(
    model: FittedModel, path: PathLike | None, classes: NDArray[Any] | None = None
) -> str:
    """Return the script of ``model``. Given ``path``, also write it, and its data beside it.

    ``classes`` has the labels of a classifier in model order.
    """
    data_path = get_data_path(path or "model.R")
    names = _assign_r_names(model.columns)
    versions = {name: version[0] for name, version in call("get_versions").items()}
    preamble = PREAMBLE.format(
        signature=SCRIPT_SIGNATURE,
        gamr=__version__,
        data_file=format_r_value(data_path.name),
        **versions,
    )
    headers, declarations = _declare_data(model, names)
    if classes is not None:
        declarations += [
            "# The classes, which y numbers from 1, from lowest to highest."
            if model.family.is_ordinal
            else "# The classes, which y numbers from 0. The first is the reference.",
            f"classes <- {format_r_value([str(label) for label in classes])}",
        ]
    blocks = [
        "\n".join([preamble, *declarations]),
        *(call("deparse_definitions", name="allow_rates") if _has_rates(model) else []),
        *[SERIES_SORTING] * (model.spec.options.rho is not None),
        *_format_fit(model, names),
        "print(summary(model))",
    ]
    script = "\n\n".join(blocks) + "\n"
    if not script.isascii() or "\\U{" in script:
        script = script.replace("library(mgcv)\n", f"{UTF8_LOCALE_SETUP}library(mgcv)\n", 1)
    if path is not None:
        (rows,) = model.call_r("format_training_csv", columns=[*names, *model.response_names])
        return write_script_files(path, script, f"{','.join(headers)}\n{rows}".encode())
    return script


def _has_several_series(model: FittedModel) -> bool:
    if model.spec.options.rho is None:
        return False
    return bool(np.ptp(model.call_r("get_training_columns", names=[".series"])[".series"]))


def _has_rates(model: FittedModel) -> bool:
    return model.family.has_rates(model.call_r("get_training_fit")["y"])


def _assign_r_names(columns: Iterable[Column]) -> dict[str, str]:
    """Map the alias of each of ``columns`` to a unique syntactic R name, similar to the user's."""
    names: dict[str, str] = {}
    for column in columns:
        letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", column.name))
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", letters))[:60]
        name = stem = stem if stem[:1].isalpha() else f"x{stem}"
        number = 1
        while name in RESERVED_NAMES or name in names.values():
            number += 1
            name = f"{stem}_{number}"
        names[column.alias] = name
    return names


def _declare_data(model: FittedModel, names: dict[str, str]) -> tuple[list[str], list[str]]:
    """Return the data file's header, and the lines that declare matrices, columns and objects."""
    headers, lines = [], []
    for alias, values in model.fetch_training_columns().items():
        name, shape = names.get(alias, alias), to_floats(values).shape
        if len(shape) == 1:
            headers.append(name)
            continue
        headers += [f"{name}.{number}" for number in range(1, shape[1] + 1)]
        lines.append(f'data${name} <- unname(as.matrix(data[paste0("{name}.", 1:{shape[1]})]))')
    for column in model.columns:
        lines += _declare_column(column, names[column.alias])
    if model.spec.objects:
        objects = {
            name: rename_alias_keys(value, names, model.columns)
            for name, value in model.spec.objects.items()
        }
        lines += call("deparse_objects", objects=objects)
    return headers, lines


def _declare_column(column: Column, name: str) -> list[str]:
    """Return the lines that describe ``column``, called ``name`` in R, and set any levels."""
    lines = (
        [] if name == column.name else [f"# {name} is the column {format_r_value(column.name)}."]
    )
    if column.kind == "time":
        lines.append(f"# {name} is in days; dates count from 1970-01-01 UTC.")
    if column.kind == "category":
        labels = format_r_value([str(level) for level in column.levels])
        arguments = [f"data${name}", f"levels = 1:{len(column.levels)}", f"labels = {labels}"]
        function = "ordered" if column.ordered else "factor"
        if column.members:  # factor() drops the dimensions.
            arguments = [_format_call(function, arguments), f"dim = dim(data${name})"]
            function = "structure"
        lines.append(_format_call(f"data${name} <- {function}", arguments))
    return lines


def _format_fit(model: FittedModel, names: dict[str, str]) -> list[str]:
    """Return the code blocks that assign the fit to the R variable ``model``."""
    if model.family.is_quantile:
        return _format_qgam_fit(model, names)
    steps = {step: flag.item() for step, flag in model.call_r("describe_fit_steps").items()}
    settings = model.spec.options.r_arguments
    if model.spec.options.is_bam and not steps["is_bam"]:
        settings = replace(model.spec.options, fitter="gam", method="REML").r_arguments
    further = _get_further_arguments(model, names)
    if steps["is_efs"] and "optimizer" not in further:
        settings["optimizer"] = "efs"
    centred = (
        [names[alias] for alias in model.call_r("list_centred_columns")] if steps["is_bam"] else []
    )
    formulas = [_format_formula(formula, names) for formula in model.formulas]
    family = _format_call(model.family.name, _format_keywords(model.family.r_arguments))
    arguments = [
        formulas[0] if len(formulas) == 1 else _format_call("list", formulas),
        f"family = allow_rates({family})" if _has_rates(model) else f"family = {family}",
        f"data = {'centred' if centred else 'data'}",
        *["weights = .weights"] * model.has_weights,
        *["AR.start = !duplicated(.series)"] * _has_several_series(model),
        *["drop.unused.levels = FALSE"] * bool(model.spec.objects),
    ]
    arguments += _format_knots(model, names)
    setup_names = (
        call("select_setup_arguments", arguments=dict.fromkeys(further, 0)) if further else ()
    )
    arguments += _format_keywords({key: further[key] for key in setup_names})
    settings |= {key: value for key, value in further.items() if key not in setup_names}
    # The call that estimates a setup needs control again.
    control = {key: value for key, value in further.items() if key == "control"}
    if (rho := model.spec.options.rho) is not None and not steps["is_bam"]:
        values = _format_keywords({"rho": rho, "scale": model.spec.options.scale or 0})
        return [
            *call("deparse_definitions", name="estimate_single_coefficient"),
            _format_call("setup <- gam", [*arguments, "fit = FALSE"]),
            "# bam() cannot fit one coefficient, so gam() fits the whitened rows.\n"
            + _format_call("model <- estimate_single_coefficient", ["setup", "data", *values]),
        ]
    if steps["has_shape_constraint"]:
        return _format_scasm_fit(
            arguments, settings, control, steps["is_standardized"] or steps["is_patched"]
        )
    if steps["is_standardized"] or steps["may_restart"] or "prior_precision" in settings:
        select = _format_keywords({"select": settings.pop("select")})
        return [
            "# These functions standardize a linear column of extreme magnitude, which mgcv would\n"
            "# drop, restart a fit that stalls on distant values, and add any prior as gam()'s H.",
            *call("deparse_definitions", name="estimate_gam"),
            _format_call("setup <- gam", [*arguments, *select, "fit = FALSE"]),
            _format_call("model <- estimate_gam", ["setup", *_format_keywords(settings | control)]),
        ]
    fit = _format_call(
        f"model <- {'bam' if steps['is_bam'] else 'gam'}", arguments + _format_keywords(settings)
    )
    blocks = []
    if steps["has_corrected_root"]:
        blocks += call("deparse_definitions", name="correct_design_root")
        fit += "\n# The tests read model$R, which bam() miscomputes for a rank-deficient design.\n"
        fit += f"model <- correct_design_root(model, {'centred' if centred else 'data'})"
    blocks += _wrap_in_centring(fit, centred) if centred else [fit]
    if not steps["has_corrected_null_deviance"]:
        return blocks
    correction = "# mgcv omits the offset or the scale from this null deviance.\n"
    correction += "model$null.deviance <- compute_null_deviance(model)"
    return [*blocks, *call("deparse_definitions", name="compute_null_deviance"), correction]


def _get_further_arguments(model: FittedModel, names: dict[str, str]) -> dict[str, Any]:
    """Return the arguments that `encode_fit_arguments` gave the fit, with the script's names."""
    options = model.spec.options
    further = encode_fit_arguments(
        options.arguments, options.fitter, model.columns, model.row_indices
    )
    if "paraPen" in further:
        further["paraPen"] = {
            ":".join(names[alias] for alias in label.split(":")): penalties
            for label, penalties in further["paraPen"].items()
        }
    return {name: _convert_to_r_calls(value) for name, value in further.items()}


def _convert_to_r_calls(value: Any) -> Any:
    """Return ``value`` with each dict and matrix as the call that `format_r_value` writes."""
    if isinstance(value, dict):
        items = {format_r_value(key): _convert_to_r_calls(item) for key, item in value.items()}
        return {"name": "list", "arguments": items}
    if np.ndim(value) == 2:
        return {"name": "matrix", "arguments": {"data": value.ravel("F"), "nrow": len(value)}}
    return value


def _format_knots(model: FittedModel, names: dict[str, str]) -> list[str]:
    """Return the argument ``knots``, if ``model`` has any."""
    knots = {names[alias]: values for alias, values in model.spec.knots.items()}
    return [f"knots = {_format_call('list', _format_keywords(knots))}"] if knots else []


def _format_qgam_fit(model: FittedModel, names: dict[str, str]) -> list[str]:
    """Return the blocks of a fit by ``qgam``."""
    formulas = [_format_formula(formula, names) for formula in model.formulas]
    settings = model.spec.options.r_arguments
    gam_arguments = _format_keywords({name: settings[name] for name in ("select", "gamma")})
    gam_arguments += ["drop.unused.levels = FALSE"] * bool(model.spec.objects)
    arguments = [
        formulas[0] if len(formulas) == 1 else _format_call("list", formulas),
        "data = data[order_rows(data), , drop = FALSE]",
        *_format_keywords(model.family.r_arguments),
        f"argGam = {_format_call('list', gam_arguments + _format_knots(model, names))}",
    ]
    return [
        "library(qgam)",
        *call("deparse_definitions", name="order_rows"),
        _format_call("model <- qgam", arguments),
    ]


def _format_scasm_fit(
    arguments: list[str], settings: dict[str, Any], control: dict[str, Any], needs_wrapper: bool
) -> list[str]:
    """Return the blocks of a ``scasm`` fit, with gamr's wrapper only if ``needs_wrapper``."""
    select = _format_keywords({"select": settings["select"]})
    gamma = _format_keywords(
        {key: settings[key] for key in ("gamma", "scale", "bs") if key in settings}
    )
    if needs_wrapper:
        return [
            "# scasm() by itself would fail here, or drop a linear column of extreme magnitude.",
            *call("deparse_definitions", name="estimate_scasm"),
            _format_call("setup <- scasm", [*arguments, *select, "fit = FALSE"]),
            _format_call("model <- estimate_scasm", ["setup", *gamma, *_format_keywords(control)]),
        ]
    return [
        _format_call("model <- scasm", [*arguments, *select, *gamma]),
        *call("deparse_definitions", name="complete_scasm"),
        "# scasm() weights its deviance incorrectly, and omits fields that its tests need.\n"
        "model <- complete_scasm(model)",
    ]


def _wrap_in_centring(fit: str, columns: list[str]) -> list[str]:
    """Wrap the code ``fit`` in the steps that centre ``columns`` and undo that."""
    return [
        *call("deparse_definitions", name="undo_centring"),
        "# bam() would drop a linear column whose variation is small relative to its mean.\n"
        f"centres <- vapply(data[{format_r_value(columns)}], mean, 0)\n"
        "centred <- replace(data, names(centres), Map(`-`, data[names(centres)], centres))",
        fit,
        "model <- undo_centring(model, centres, data)",
    ]


def _format_formula(formula: str, names: dict[str, str]) -> str:
    """Replace the aliases in ``formula`` by ``names``, and wrap a long one after each term."""
    text = ALIAS.sub(lambda alias: names[alias[0]], formula)
    has_strings_with_plus = any("+" in string for string in re.findall(R_STRING_PATTERN, text))
    return (
        text
        if len(text) < LINE_WIDTH - 4 or has_strings_with_plus
        else text.replace(" + ", " +\n  ")
    )


def _format_keywords(arguments: dict[str, Any]) -> list[str]:
    return [f"{name} = {format_r_value(value)}" for name, value in arguments.items()]


def _format_call(function: str, arguments: list[str]) -> str:
    """Return a call of ``function``: on one line if it fits, else a line for each argument."""
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= CALL_WIDTH and "\n" not in line:
        return line
    indented = ",\n".join(arguments).replace("\n", "\n  ")
    return f"{function}(\n  {indented}\n)"


def format_r_value(value: Any) -> str:
    """Return the R literal of ``value``: a string, a boolean, a number or a sequence of them.

    A dict in the form of `Family.to_r` becomes a call.
    """
    match value:
        case str():
            escaped = value.replace("\\", "\\\\").replace('"', '\\"')
            return (
                '"' + "".join(c if c.isprintable() else f"\\U{{{ord(c):x}}}" for c in escaped) + '"'
            )
        case {"name": str(function), "arguments": dict(arguments)}:
            return _format_call(function, _format_keywords(arguments))
        case [dict(), *_]:
            return _format_call("list", [format_r_value(item) for item in value])
        case bool():
            return str(value).upper()
        case int() | float():
            return str(call("format_exact_numbers", numbers=float(value))[0])
    return _format_call(
        "c", _wrap_items(format_r_value(item) for item in np.asarray(value, dtype=object))
    )


def _wrap_items(items: Iterable[str]) -> list[str]:
    """Join ``items`` with commas into as few lines as fit the width."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < CALL_WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return lines
