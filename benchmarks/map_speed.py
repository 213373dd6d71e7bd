"""Run the map of 23 algorithms on FRED-MD, between two timings of a plain serial loop.

The loop runs on a few of the study's resamples, and is scaled to all. It only selects: R's
libraries in plain R, and gamr's own code for the algorithms that no R library provides. The
study's time also covers starting its workers, its measures and its table.
"""

import argparse
import io
import pickle
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from timing import describe_machine, find_rscript, run_process

import gamr
from gamr import _r
from gamr.data.dataset import validate_dataset
from gamr.search.space import SearchSpace
from gamr.search.space_builder import build_search_space
from gamr.selection.data import SelectionData
from gamr.studies.methods import resolve_methods
from gamr.studies.selection_map.bootstrap import Bootstrap
from gamr.studies.selection_map.measures import compute_out_of_bag_error

HERE = Path(__file__).parent
MAX_FEATURES, N_FOLDS, SEED = 10, 10, 0
IN_PYTHON = [
    "Correlation",
    "RReliefF",
    "InformationGain",
    "MRMR",
    "GETS",
    "Genetic",
    "BayesianLasso",
    "LaplacianScore",
    "FOSMOD",
]


def time_plain_loop(space: SearchSpace, bootstrap: Bootstrap, numbers: Sequence[int]) -> pd.Series:
    """Return each algorithm's mean seconds on some resamples."""
    table = pd.DataFrame(SelectionData(space, SEED).standardized)
    table.insert(0, "y", space.data.y)
    table.insert(0, "fold", 0)
    for fold, split in enumerate(bootstrap.create_folds(space, N_FOLDS), 1):
        table.loc[split.test, "fold"] = fold
    resamples = [bootstrap.draw_resample(number) for number in numbers]
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{number}.csv") for number in numbers]
        for path, resample in zip(paths, resamples, strict=True):
            table.iloc[resample.in_bag_indices].to_csv(path, index=False)
        scripts = HERE / "plain_map_loop.R", HERE / "plain_map.R"
        printed = run_process([find_rscript(), "--vanilla", *scripts, MAX_FEATURES, *paths]).output
    seconds = pd.read_csv(io.StringIO(printed), index_col=0).iloc[:, 0]

    samples = [
        SelectionData(space.take_rows(resample.in_bag_indices), resample.seed)
        for resample in resamples
    ]
    for name, method in resolve_methods(IN_PYTHON, "map").items():
        method.set_params(max_features=MAX_FEATURES).select_features(
            samples[0]
        )  # Imports are not timed.
        start = time.perf_counter()
        for sample in samples:
            method.select_features(sample)
        seconds[name] = (time.perf_counter() - start) / len(samples)
    return seconds


def compute_random_rank(runs: pd.DataFrame, space: SearchSpace, bootstrap: Bootstrap) -> float:
    """Return the mean rank that a random set would have as one more algorithm."""
    rng, ranks = np.random.default_rng(SEED), []
    for number, errors in runs.groupby("resample")["error"]:
        resample = bootstrap.draw_resample(number)
        chosen = rng.choice(len(space.candidates), MAX_FEATURES, replace=False)
        error = compute_out_of_bag_error(
            space.data, chosen, resample.in_bag_indices, resample.out_of_bag_indices
        )
        ranks.append(((errors > error).sum() + 1) / (errors.count() + 1))
    return float(np.mean(ranks))


def print_findings(study, space: SearchSpace, bootstrap: Bootstrap) -> None:
    """Print the table, and how rank goes with the kind of algorithm and with diversity."""
    table = study.table.set_index("method")
    print(study, end="\n\n")
    for kind, ranks in {
        "penalised": table.loc[table["kind"] == "penalised", "rank"],
        "backward": table["rank"].filter(like="Backward"),
    }.items():
        print(f"Mean rank, {kind}: {ranks.min():.2f} to {ranks.max():.2f}")
    print(f"Mean rank, random sets: {compute_random_rank(study.runs, space, bootstrap):.2f}")
    print(f"Correlation of mean rank and diversity: {table['rank'].corr(table['diversity']):.2f}")


def main() -> None:
    """Time both sides, and keep the study."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the directory of reference data")
    parser.add_argument("--save", type=Path, required=True, help="where to pickle the study")
    parser.add_argument("--resamples", type=int, default=100)
    parser.add_argument("--plain", type=int, default=2, help="resamples in each plain loop")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    if not options.save.parent.is_dir() or not 0 < 2 * options.plain <= options.resamples:
        parser.error("--save needs an existing directory, and --plain 1 to half of --resamples")

    table = pd.read_csv(options.shared / "data" / "fred_md_transformed.csv", index_col="date")
    X, y, years = table.filter(regex="^(?!lead_)"), table["lead_INDPRO"], table.index.str[:4]
    space = build_search_space(validate_dataset(X, y), sort_rows=False)
    bootstrap = Bootstrap.from_groups(years, len(X), np.random.default_rng(SEED))
    print(describe_machine(), flush=True)

    before = time_plain_loop(space, bootstrap, range(options.plain))
    start = time.perf_counter()
    study = gamr.selection_map(
        X, y, None, MAX_FEATURES, options.resamples, years, SEED, options.jobs
    )
    n_algorithms = len(study.table)
    seconds = time.perf_counter() - start
    options.save.write_bytes(pickle.dumps(study))
    after = time_plain_loop(space, bootstrap, range(options.plain, 2 * options.plain))
    with _r.limit_blas_threads():
        start = time.perf_counter()
        size = len(study.similarity_matrix())
        similarity_seconds = time.perf_counter() - start

    print_findings(study, space, bootstrap)
    plain = pd.DataFrame({"before": before, "after": after})
    print(f"\nSeconds for one resample in the plain loop\n{plain.round(2)}\n")
    scaled = plain.sum() * options.resamples
    print(
        f"Plain loop, {len(plain)} algorithms, scaled from {options.plain} resamples to "
        f"{options.resamples}: {scaled['before']:.0f} s before, {scaled['after']:.0f} s after\n"
        f"Study, {n_algorithms} algorithms, {options.resamples} resamples, {options.jobs} jobs: "
        f"{seconds:.0f} s, {scaled.mean() / seconds:.1f} times as fast as the scaled loop\n"
        f"All {size:,} × {size:,} similarities on one thread: {similarity_seconds:.2f} s; one "
        f"resample of the study's algorithms: {study.table['seconds'].sum():.2f} s"
    )


if __name__ == "__main__":
    main()
