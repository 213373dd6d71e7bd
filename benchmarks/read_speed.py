"""Time the command line's reader on a CSV file of a million rows by 30 columns.

python benchmarks/read_speed.py [--rows N] [--keep FILE]

The columns are 20 of decimals with missing cells, 5 of integers, 4 of categories and 1 of dates.
"""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from gamr.cli.io.reading import read_table


def write_table(path: Path, row_count: int) -> None:
    """Write a seeded table of `row_count` rows to `path`."""
    rng = np.random.default_rng(0)
    columns = {
        f"x{index}": pa.array(
            rng.normal(size=row_count).round(5), mask=rng.random(row_count) < 0.01
        )
        for index in range(20)
    }
    columns |= {f"count{index}": rng.integers(0, 5000, row_count) for index in range(5)}
    labels = ["north", "south", "east", "west"]
    columns |= {f"group{index}": rng.choice(labels, row_count) for index in range(4)}
    columns["day"] = rng.choice(pd.date_range("2020", periods=1000).strftime("%Y-%m-%d"), row_count)
    pa.csv.write_csv(pa.table(columns), path, pa.csv.WriteOptions(quoting_style="none"))


@click.command()
@click.option("--rows", "row_count", default=1_000_000)
@click.option("--rounds", "round_count", default=3)
@click.option("--keep", "kept_path", type=Path, help="Write the CSV file here, and keep it.")
def main(row_count: int, round_count: int, kept_path: Path | None) -> None:
    """Print the median time of `read_table`."""
    with TemporaryDirectory() as directory:
        write_table(path := kept_path or Path(directory, "table.csv"), row_count)
        durations = []
        for _ in range(round_count):
            start = perf_counter()
            assert read_table(path).shape == (row_count, 30)
            durations.append(perf_counter() - start)
    click.echo(f"{row_count:,} rows by 30 columns: {median(durations):.2f} s")


if __name__ == "__main__":
    main()
