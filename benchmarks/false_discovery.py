"""Measure the false discovery proportion and the power of the adaptive rule.

python benchmarks/false_discovery.py [--columns 50] [--family binomial] [--count 100]

Each run has 500 rows of independent uniform columns. Three are strong causes (a sine, a line and a
parabola), one is a weak line, and the rest are noise. It prints one line a run, then the means.
"""

from time import process_time

import click
import numpy as np
import pandas as pd
from scipy.special import expit

from gamr._execution.runner import TaskRunner
from gamr.data.dataset import validate_dataset
from gamr.search.api import run_search
from gamr.search.config import SearchConfig

ROW_COUNT = 500
STRONG_CAUSES = {"x0", "x1", "x2"}
WEAK_CAUSE = "x3"


def generate_table(seed: int, column_count: int, family: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the columns and the target of one run."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(size=(ROW_COUNT, column_count))).add_prefix("x")
    x0, x1, x2, x3 = X.to_numpy().T[:4]
    eta = np.sin(2 * np.pi * x0) + 2 * (x1 - 0.5) + 6 * (x2 - 0.5) ** 2 - 0.5 + 0.5 * (x3 - 0.5)
    if family == "binomial":
        return X, rng.binomial(1, expit(2 * eta))
    return X, eta + rng.normal(size=ROW_COUNT)


def measure_run(seed: int, column_count: int, family: str) -> dict[str, float]:
    """Search the table of ``seed`` with the default options, and score the selection."""
    dataset = validate_dataset(*generate_table(seed, column_count, family))
    config, start = SearchConfig(random_state=0, rule="adaptive"), process_time()
    selected = set(run_search(dataset, config, TaskRunner(progress=False)).selected)
    false_count = len(selected - STRONG_CAUSES - {WEAK_CAUSE})
    return {
        "false_discovery_proportion": false_count / max(len(selected), 1),
        "strong_found": len(selected & STRONG_CAUSES) / len(STRONG_CAUSES),
        "weak_found": float(WEAK_CAUSE in selected),
        "cpu_seconds": process_time() - start,
    }


def format_measures(measures: dict[str, float] | pd.Series) -> str:
    """Format ``measures`` as name=value pairs."""
    return " ".join(f"{name}={value:.3f}" for name, value in measures.items())


@click.command(help=__doc__)
@click.option("--columns", default=50, type=click.IntRange(4), help="The number of columns.")
@click.option("--family", default="gaussian", type=click.Choice(["gaussian", "binomial"]))
@click.option("--count", default=100, type=click.IntRange(1), help="The number of runs.")
@click.option("--first-seed", default=0, help="The seed of the first run.")
def main(columns: int, family: str, count: int, first_seed: int) -> None:
    """Print the measures of each run, then their means and standard errors."""
    runs, label = [], f"columns={columns} family={family}"
    for seed in range(first_seed, first_seed + count):
        runs.append(measure_run(seed, columns, family))
        click.echo(f"seed={seed} {label} {format_measures(runs[-1])}")
    table = pd.DataFrame(runs)
    click.echo(f"mean {label} {format_measures(table.mean())}")
    click.echo(f"standard_error {label} {format_measures(table.sem())}")


if __name__ == "__main__":
    main()
