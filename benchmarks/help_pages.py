"""Run every gam, bam and scasm call of the installed mgcv's help pages in plain R and in gamr.

Usage: python benchmarks/help_pages.py [--cache DIRECTORY] [--failures] [PAGE ...]

Plain R's results and the outcome of each call are cached, outside the repository. The count covers
every cached call: one that is not selected keeps its last outcome. Needs R's jsonlite and MASS.
"""

import argparse
import json
import subprocess
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gamr
from gamr._r import call
from gamr._r.interpreter import require_r_home

TOLERANCE = 1e-6
# A larger example is reduced to this many evenly spaced rows, in both plain R and gamr.
MAX_ROWS = 5000
R_TYPES = {"double": float, "integer": int, "logical": bool, "character": str}
AGREES = "agrees"


def run_r_script(name: str, *arguments: object) -> None:
    """Run the script ``name`` of this directory with Rscript."""
    command = [require_r_home() / "bin" / "Rscript", Path(__file__).with_name(name), *arguments]
    subprocess.run(list(map(str, command)), check=True)


def decode_value(encoded: dict[str, Any] | None) -> Any:
    """Convert the result of R's ``encode_value`` to plain Python data."""
    if encoded is None:
        return None
    if "items" in encoded:
        items = [decode_value(item) for item in encoded["items"]]
        if not any(encoded["names"]):
            return items
        names = (name or index for index, name in enumerate(encoded["names"]))
        return dict(zip(names, items, strict=True))
    values, shape = encoded["values"], encoded["shape"]
    if encoded["levels"]:
        codes = [-1 if code == "NA" else code - 1 for code in values]
        factor = pd.Categorical.from_codes(codes, encoded["levels"], encoded["is_ordered"])
        if not shape:
            return factor
        return pd.DataFrame(dict(enumerate(factor[rows] for rows in _split_columns(shape))))
    if "NA" in values and encoded["type"] != "character":
        array = np.array([np.nan if value == "NA" else value for value in values], float)
    else:
        array = np.array(values, R_TYPES[encoded["type"]])
    if len(shape) > 1:
        return array.reshape(shape, order="F")
    return array.item() if array.size == 1 else array.tolist() if array.dtype.kind == "U" else array


def decode_arguments(encoded: dict[str, Any] | None) -> dict[str, Any]:
    """Return R's named arguments under gamr's names."""
    return {name.replace(".", "_"): value for name, value in (decode_value(encoded) or {}).items()}


def _split_columns(shape: list[int]) -> list[np.ndarray]:
    return np.split(np.arange(np.prod(shape)), shape[1])


def convert_to_table(data: dict[str, Any]) -> pd.DataFrame | dict[str, Any]:
    """Return ``data`` as a DataFrame, unless it has a matrix."""
    return data if any(np.ndim(values) > 1 for values in data.values()) else pd.DataFrame(data)


def drop_rows(data: dict[str, Any], indices: np.ndarray) -> dict[str, Any]:
    """Return the variables of ``data`` without the rows at ``indices``."""
    rows = np.delete(np.arange(len(next(iter(data.values())))), indices)
    return {
        name: (np.array(values) if isinstance(values, list) else values).take(rows, axis=0)
        for name, values in data.items()
    }


def pair_predictions(model: Any, rows: Any, expected: dict[str, Any]) -> tuple[Any, Any]:
    """Return gamr's predictions at ``rows``, and those of ``expected`` on the same scale."""
    if hasattr(model, "predict_survival_function"):
        return model.predict(rows), expected["link"]
    predicted = model.predict_response(rows)
    if predicted.shape == expected["response"].shape:
        return predicted, expected["response"]
    # R predicts each parameter of a location-scale family, and not the mean.
    return model.build_model_matrix(rows) @ model.coef_.to_numpy(), expected["link"].sum(axis=1)


def compare_call(record: dict[str, Any]) -> str:
    """Fit ``record`` with gamr, and return ``AGREES`` or the reason for a disagreement."""
    if "error" in record:
        return str(record["error"])
    data, expected = decode_value(record["data"]), decode_value(record["fit"])
    fit_model = getattr(gamr, record["fitter"])
    arguments = decode_arguments(record["arguments"]) | {"data": convert_to_table(data)}
    if record["is_two_step"]:
        setup = fit_model(**arguments, fit=False)
        arguments = decode_arguments(record["fit_arguments"]) | {"G": setup}
    model = fit_model(**arguments)
    rows = convert_to_table(drop_rows(data, np.array(expected["dropped_rows"], int) - 1))
    smooth_edf = model.edf_[model.edf_.index.str.match(r"(s|te|ti|t2)(\.[\d.]+)?\(")]
    pairs = {
        "coefficients": (model.coef_, expected["coefficients"]),
        "edf": ([model.edf_.sum(), *smooth_edf], np.r_[expected["edf"], expected["smooth_edf"]]),
        "predictions": pair_predictions(model, rows, expected),
    }
    for name, pair in pairs.items():
        actual, reference = map(np.ravel, pair)
        if actual.size != reference.size:
            return f"{actual.size} {name} instead of {reference.size}"
        error = np.max(np.abs(actual - reference) / np.maximum(np.abs(reference), 1))
        if not error <= TOLERANCE:
            return f"{name} differ by {error:.2g}"
    return AGREES


def run_call(path: Path) -> dict[str, Any]:
    """Return the outcome of the call that is recorded at ``path``."""
    record = json.loads(path.read_text())
    try:
        result = compare_call(record)
    except Exception as error:
        result = f"{type(error).__name__}: {error}"
    return {"result": result} | {k: record.get(k) for k in ("call", "is_reduced")}


def main() -> None:
    """Run the selected calls, and print the disagreements and the count."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", help="help pages to run; by default all")
    parser.add_argument("--cache", type=Path, help="by default ~/.cache/gamr/help-pages-VERSION")
    parser.add_argument("--failures", action="store_true", help="skip the calls that last agreed")
    options = parser.parse_args()
    (version,) = call("get_versions")["mgcv"]
    cache_directory = options.cache or Path.home() / ".cache" / "gamr" / f"help-pages-{version}"
    run_r_script("plain_help_pages.R", cache_directory, MAX_ROWS, *options.pages)
    run_r_script("translate_help_pages.R", cache_directory)

    warnings.simplefilter("ignore")
    outcomes = []
    for path in sorted(cache_directory.glob("*.json")):
        outcome_path = path.with_suffix(".outcome")
        outcome = {"result": "not run", "call": ""}
        if outcome_path.exists():
            outcome = json.loads(outcome_path.read_text())
        is_selected = not options.pages or path.stem.rpartition("-")[0] in options.pages
        if is_selected and not (options.failures and outcome["result"] == AGREES):
            outcome = run_call(path)
            outcome_path.write_text(json.dumps(outcome))
        if is_selected and outcome["result"] != AGREES:
            print(f"{path.stem}: {outcome['call']}\n    {outcome['result']}", flush=True)
        outcomes.append(outcome)

    agreeing = [outcome for outcome in outcomes if outcome["result"] == AGREES]
    print(
        f"{len(agreeing)} of {len(outcomes)} calls of mgcv {version} agree to {TOLERANCE:g} "
        f"({len(agreeing) / len(outcomes):.1%}). Of those, "
        f"{sum(outcome['is_reduced'] for outcome in agreeing)} were reduced to {MAX_ROWS} rows."
    )


if __name__ == "__main__":
    main()
