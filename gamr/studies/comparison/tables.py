"""The tables of a comparison: one row per run, and one row per method."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gamr.studies.comparison.records import ComparisonRun, PredictionScore, RefitKey, RefitResult

# These depend only on the selected set. A method's row has those of its most frequent set.
SELECTION_COLUMNS = (
    "selected",
    "n_features",
    "n_violators",
    "violators",
    "n_violators_observed",
    "violators_observed",
    "fitter",
)
LEADING_COLUMNS = ("method", "selected", "n_features", "test_score", "n_violators")
COUNT_DTYPES = dict.fromkeys(("n_features", "n_violators", "n_violators_observed"), "Int64")


def build_runs_table(
    runs: Mapping[tuple[str, int], ComparisonRun],
    refits: Mapping[RefitKey, RefitResult],
    max_concurvity: float,
) -> pd.DataFrame:
    """Join each of ``runs``, keyed by label and repeat, to the refit of its selected set."""
    rows = []
    for (label, repeat), run in runs.items():
        refit = run.custom_refit or (refits[run.refit_key] if run.refit_key else RefitResult())
        rows.append({"method": label, "repeat": repeat} | _build_row(run, refit, max_concurvity))
    return pd.DataFrame(rows).astype(COUNT_DTYPES)


def build_methods_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Aggregate the table ``runs`` by method."""
    by_method = runs.groupby("method", sort=False)
    table = pd.DataFrame([_aggregate_runs(method_runs) for _, method_runs in by_method])
    other_columns = table.columns.drop(list(LEADING_COLUMNS))
    return table[[*LEADING_COLUMNS, *other_columns]].astype(COUNT_DTYPES)


def _build_row(run: ComparisonRun, refit: RefitResult, max_concurvity: float) -> dict[str, Any]:
    selected, fitter = run.refit_key or (None, None)
    score = PredictionScore() if run.failure else run.score or refit.score
    row = {
        "selected": selected,
        "n_features": None if selected is None else len(selected),
        "test_score": score.value,
        "test_r2": score.r2,
        "own_model": run.score is not None,
        "refit_score": refit.score.value,
    }
    table = refit.concurvity
    for suffix, measure in (("", "worst"), ("_observed", "observed")):
        violators = None if table is None else tuple(table.index[table[measure] > max_concurvity])
        row[f"n_violators{suffix}"] = None if violators is None else len(violators)
        row[f"violators{suffix}"] = violators
    return row | {
        "fitter": fitter,
        "seconds": run.seconds,
        "refit_seconds": refit.seconds,
        "warnings": tuple(dict.fromkeys([*run.warnings, *refit.warnings])),
        "failure": run.failure or (refit.failure and f"The refit failed. {refit.failure}"),
    }


def _aggregate_runs(runs: pd.DataFrame) -> dict[str, Any]:
    selections = list(runs["selected"])
    counts = Counter(selected for selected in selections if selected is not None)
    modal_selection = max(counts, key=counts.__getitem__, default=None)
    modal_run = runs.iloc[selections.index(modal_selection)]
    best_run = runs.iloc[runs["test_score"].fillna(-np.inf).argmax()]
    return {
        **{name: modal_run[name] for name in ("method", *SELECTION_COLUMNS, "own_model")},
        **runs[["test_score", "test_r2", "refit_score", "seconds"]].mean().to_dict(),
        "test_score_sd": runs["test_score"].std(),
        "seconds_sd": runs["seconds"].std(),
        "same_set": counts[modal_selection] / counts.total() if counts else np.nan,
        "best_of_repeats": best_run["test_score"],
        "best_selected": best_run["selected"],
        "n_failed": runs["failure"].count(),
        "failure": next(iter(runs["failure"].dropna()), None),
    }
