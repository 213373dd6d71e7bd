"""Time searches on large and ill-conditioned data, as whole processes on two cores, beside credit.

python benchmarks/scale.py ../shared [--part scorecard]
"""

import json
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from timing import PROBLEMS, ProcessResult, describe_machine, run_process

from gamr.datasets import make_scorecard

PARTS = ("california", "spambase", "scorecard", "long", "wide")
EFFECTS = (np.sin, np.square, np.abs, np.tanh, np.cos)


def run_select(path: Path, target: str, *options: str) -> tuple[ProcessResult, list[str]]:
    """Run ``gamr select``, and print what it found."""
    command = [sys.executable, "-m", "gamr", "select", path, "--target", target, "--jobs", 2]
    run = run_process([*command, "--json", *options])
    result = json.loads(run.output)
    click.echo(
        f"{path.name}: {run.seconds:.1f} s, {run.peak_bytes / 1e9:.2f} GB, {result['n_judged']} "
        f"evaluated, score {result['score']:.6f}, {len(result['selected'])} chosen: "
        + ", ".join(result["selected"][:15])
    )
    return run, result["selected"]


def run_simulation(directory: Path, n_rows: int, n_features: int) -> ProcessResult:
    """Search for five causes, each with a noisy copy, among independent columns."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.uniform(-2, 2, (n_rows, n_features))).add_prefix("x")
    causes, copies = list(X.columns[:5]), list(X.columns[5:10])
    X[copies] = X[causes].to_numpy() + rng.normal(0, 0.5, (n_rows, 5))
    y = sum(effect(X[name]) for effect, name in zip(EFFECTS, causes, strict=True))
    X.assign(y=rng.normal(y, 1)).to_parquet(path := directory / f"{n_rows}x{n_features}.parquet")
    run, selected = run_select(path, "y")
    cause_count, copy_count = (
        sum(name in selected for name in names) for names in (causes, copies)
    )
    click.echo(f"  {cause_count} of 5 causes, {copy_count} of their copies")
    return run


def run_part(part: str, shared: Path, directory: Path) -> ProcessResult:
    """Run one of ``PARTS``."""
    match part:
        case "california":
            return run_select(shared / "data" / "california_housing.csv", "MedHouseVal")[0]
        case "spambase":
            return run_select(shared / "data" / "spambase.csv", "spam")[0]
        case "scorecard":
            X, y = make_scorecard(200_000, 60, random_state=1)
            X.join(y).to_csv(path := directory / "scorecard.csv", index=False, float_format="%.6g")
            return run_select(
                path, "default", "--missing", "indicator", "--special-values", "-999"
            )[0]
        case "long":
            tenth, whole = (
                run_simulation(directory, n_rows, 30) for n_rows in (100_000, 1_000_000)
            )
            click.echo(
                f"  ten times the rows: {whole.seconds / tenth.seconds:.1f} times the time, "
                f"{whole.peak_bytes / tenth.peak_bytes:.1f} times the memory"
            )
            return whole
    return run_simulation(directory, 5_000, 500)


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
def main(shared: Path, parts: tuple[str, ...]) -> None:
    """Run credit before each part."""
    click.echo(describe_machine())
    credit = PROBLEMS["credit"]
    with tempfile.TemporaryDirectory() as directory:
        for part in parts:
            unit = run_select(credit.get_path(shared), credit.target)[0].seconds
            click.echo(
                f"  {run_part(part, shared, Path(directory)).seconds / unit:.1f} times credit"
            )


if __name__ == "__main__":
    main()
