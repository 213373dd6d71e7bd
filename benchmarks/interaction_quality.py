"""Compare interactions=5 with the additive search, and with interpret's EBM with five pairs.

python benchmarks/interaction_quality.py ../shared [--tables concrete,auto] [--methods pairs,ebm]

The tables, splits and score are those of ../shared/quality/run_benchmark.py, with California
housing and concrete added. Every method runs on one core, and the EBM has its defaults otherwise.
The EBM needs `pip install interpret-core`.
"""

import runpy
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import process_time
from typing import Any

import click
import pandas as pd
lazy from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

import gamr

PAIR_COUNT = 5
METHODS = ("additive", "pairs", "ebm")


def list_tables(shared: Path) -> dict[str, tuple[Path, str, str]]:
    """Return the path, target and family of each table, by name."""
    quality, data = shared / "quality", shared / "data"
    tables = {
        table.name: (quality / f"{table.name}.csv", table.target, table.family)
        for table in pd.read_csv(quality / "tables.csv").itertuples()
    }
    return tables | {
        "concrete": (data / "concrete_train.csv", "CompressiveStrength", "gaussian"),
        "california": (data / "california_housing.csv", "MedHouseVal", "gaussian"),
    }


def create_estimator(method: str, family: str, has_missing_values: bool) -> Any:
    """Return the unfitted estimator of ``method``."""
    options: dict[str, Any] = {"random_state": 0, "n_jobs": 1}
    options["interactions"] = 0 if method == "additive" else PAIR_COUNT
    if method != "ebm":
        missing = {"missing": "indicator"} if has_missing_values else {}
        return gamr.HybridSearch(family, **options, **missing)
    if family == "binomial":
        return ExplainableBoostingClassifier(**options)
    objective = "rmse" if family == "gaussian" else "poisson_deviance"
    return ExplainableBoostingRegressor(objective=objective, **options)


def describe_terms(method: str, model: Any) -> dict[str, Any]:
    """Return the number of terms in ``model`` and, for a search, its pairs and concurvity."""
    if method == "ebm":
        return {"terms": len(model.term_names_)}
    features = model.terms_["feature"].dropna()
    return {
        "terms": len(model.terms_),
        "max_concurvity": model.terms_["concurvity"].max(),
        "pairs": " ".join(name for name in features if name not in model.selected_),
    }


def measure_tables(
    shared: Path, names: Sequence[str], methods: Sequence[str], split_count: int
) -> Iterator[dict[str, Any]]:
    """Yield the held-out score, terms and CPU time of each method on each split of each table."""
    protocol = runpy.run_path(str(shared / "quality" / "run_benchmark.py"))
    tables = list_tables(shared)
    for name in names or tables:
        path, target, family = tables[name]
        for seed in range(split_count):
            X_train, X_test, y_train, y_test = protocol["load_split"](path, target, family, seed)
            X_test = protocol["replace_unseen_values"](X_train, X_test)
            for method in methods:
                model = create_estimator(method, family, X_train.isna().any(axis=None))
                start = process_time()
                model.fit(X_train, y_train)
                seconds = process_time() - start
                score = protocol["compute_score"](model, family, X_test, y_test)
                row = {"table": name, "method": method, "score": score, "cpu_seconds": seconds}
                yield row | describe_terms(method, model)


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--tables", default="", help="Comma-separated names. By default, all 22.")
@click.option("--methods", default=",".join(METHODS), help="Comma-separated.", show_default=True)
@click.option("--splits", default=1, type=click.IntRange(1), help="The splits of each table.")
def main(shared: Path, tables: str, methods: str, splits: int) -> None:
    """Print one line a fit, then the mean score and terms and the total time of each method."""
    names, method_names = tables.split(",") if tables else [], methods.split(",")
    if unknown := (set(names) - list_tables(shared).keys()) | (set(method_names) - set(METHODS)):
        raise click.BadParameter(f"Unknown tables or methods: {', '.join(sorted(unknown))}.")
    warnings.simplefilter("ignore")
    if method_names != ["ebm"]:  # R's start is not timed.
        gamr.HybridSearch(n_jobs=1).fit(*gamr.datasets.make_concurvity(100, random_state=0))
    rows = []
    for row in measure_tables(shared, names, method_names, splits):
        rows.append(row)
        click.echo(" ".join(f"{v:.4f}" if isinstance(v, float) else str(v) for v in row.values()))
    summary = {"score": "mean", "terms": "mean", "cpu_seconds": "sum"}
    click.echo(pd.DataFrame(rows).groupby("method", sort=False).agg(summary).round(4).to_string())


if __name__ == "__main__":
    main()
