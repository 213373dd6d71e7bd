"""Run the study of Pfitzinger's "An Empirical Map of Feature Selection Algorithms" on FRED-MD.

DATA is a monthly FRED-MD file as the Federal Reserve Bank of St. Louis publishes it, or a table
that is already transformed, with a column "date" and a column "lead_NAME" for each target.
"""

import argparse
import re
from pathlib import Path

import pandas as pd

import gamr

TARGETS = ["INDPRO", "UNRATE", "S&P 500", "CPIAUCSL"]


def load_data(path: Path, targets: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the series and next month's targets, in the months that have them all."""
    if "date" in pd.read_csv(path, nrows=0):
        table = pd.read_csv(path, index_col="date", parse_dates=True)
    else:
        series = gamr.datasets.read_fred_md(path)
        table = series.join(series[targets].shift(-1).add_prefix("lead_")).dropna()
    return table.filter(regex="^(?!lead_)"), table[[f"lead_{name}" for name in targets]]


def write_results(study, output_directory: Path) -> None:
    """Save the tables, and the figures of each target and `max_features`."""
    for name in ("table", "runs", "selections", "frequencies", "similarity"):
        getattr(study, name).to_csv(output_directory / f"{name}.csv", index=False)
    for target, max_features in (
        study.table[["target", "max_features"]].drop_duplicates().to_numpy()
    ):
        part = study.at(target, max_features)
        best, worst = part.table["method"].iloc[[0, -1]]
        figures = {
            "map": part.plot(),
            "scores": part.plot_scores(),
            "rank-diversity": part.plot_rank_against_diversity(),
            "curve": part.plot_curve(best, worst),
            "features": part.plot_features(),
        }
        stem = re.sub(r"\W+", "_", target)
        for name, figure in figures.items():
            figure.savefig(output_directory / f"{stem}-{max_features}-{name}.png", dpi=150)
    study.layout().to_csv(output_directory / "layout.csv", index=False)


def main() -> None:
    """Run the study that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument(
        "output_directory", metavar="DIRECTORY", type=Path, help="for the tables and figures"
    )
    parser.add_argument("--targets", nargs="+", default=TARGETS)
    parser.add_argument("--ceilings", nargs="+", type=int, default=[10, 20, 30])
    parser.add_argument("--resamples", type=int, default=100)
    parser.add_argument("--methods", nargs="+", help="by default, the article's 23")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    X, y = load_data(options.data, options.targets)
    options.output_directory.mkdir(parents=True, exist_ok=True)
    study = gamr.selection_map(
        X,
        y,
        methods=options.methods,
        max_features=options.ceilings,
        n_resamples=options.resamples,
        groups=X.index.year,
        random_state=options.seed,
        n_jobs=options.jobs,
    )
    print(study)
    write_results(study, options.output_directory)


if __name__ == "__main__":
    main()
