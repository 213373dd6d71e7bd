"""Time `gamr select --interactions 5` on 100 features against the additive search.

python benchmarks/interaction_speed.py ../shared [--rounds 2]

Both are whole processes on communities and crime, run alternately.
"""

import sys
from pathlib import Path
from statistics import median

import click
from timing import PROBLEMS, run_process

PAIR_COUNT = 5


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=2, type=click.IntRange(1), help="The runs of each search.")
def main(shared: Path, rounds: int) -> None:
    """Print the time and peak memory of each run, then the median ratio of the times."""
    problem = PROBLEMS["crime"]
    command = [sys.executable, "-m", "gamr", "select", problem.get_path(shared)]
    command += ["--target", problem.target, "--seed", 0]
    ratios = []
    for _ in range(rounds):
        runs = {
            count: run_process([*command, "--interactions", count]) for count in (0, PAIR_COUNT)
        }
        for count, run in runs.items():
            click.echo(f"interactions={count}: {run.seconds:.1f} s, {run.peak_bytes / 1e9:.2f} GB")
        ratios.append(runs[PAIR_COUNT].seconds / runs[0].seconds)
    click.echo(f"ratio: {median(ratios):.2f}")


if __name__ == "__main__":
    main()
