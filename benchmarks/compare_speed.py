"""Time one whole default `gamr compare`, as a process, against a trial of the plain search."""

import argparse
import json
import sys
from pathlib import Path

import pandas as pd
from timing import PROBLEMS, describe_machine, run_process

WITH_TEST_FILES = [name for name, problem in PROBLEMS.items() if "_train" in problem.file]


def main() -> None:
    """Print the comparison, its time and its memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the directory that holds data/")
    parser.add_argument(
        "--trial-seconds", type=float, required=True, help="six plain searches, on this machine"
    )
    parser.add_argument("--problem", choices=WITH_TEST_FILES, default="credit")
    parser.add_argument("--method", action="append", default=[], help="by default, all")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()

    problem = PROBLEMS[options.problem]
    train = problem.get_path(options.shared)
    test = train.with_name(train.name.replace("_train", "_test"))
    command = [sys.executable, "-m", "gamr", "compare", train, "--test", test, "--json"]
    command += ["--target", problem.target, "--jobs", options.jobs]
    run = run_process([*command, *(f"--method={name}" for name in options.method)])

    result = json.loads(run.output)
    runs = pd.DataFrame(result["runs"]).set_index("method")
    shown = ["n_features", "test_score", "refit_score", "n_violators", "fitter"]
    print(describe_machine(), end="\n\n")
    print(runs[[*shown, "seconds", "refit_seconds"]].round(3).to_string(), end="\n\n")
    print(
        f"{options.problem}, {result['n_train']:,} rows, {options.jobs} jobs: {run.seconds:.1f} s"
    )
    print(f"Peak memory of all processes together: {run.peak_bytes / 1e9:.2f} GB")
    print(f"{run.seconds / options.trial_seconds:.3f} of a trial of {options.trial_seconds:g} s")
    if failures := runs["failure"].dropna().to_dict():
        sys.exit("\n".join(f"{method} failed: {why}" for method, why in failures.items()))


if __name__ == "__main__":
    main()
