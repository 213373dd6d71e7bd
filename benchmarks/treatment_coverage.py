"""Measure how often the 95% interval of a treatment's effect covers the truth.

python benchmarks/treatment_coverage.py [--count 200] [--effect 0 --effect 0.5] [--rows 300]

The treatment is a sine of the confounder plus noise, with a concurvity of about 0.7. The target
has the same sine, with an amplitude drawn from 0 to 1 in each run: a weak confounder is the one
that a selection on the target misses. One more column is a cause of the target, and three are
noise. Each table is searched with treatment= and with keep=.
"""

import click
import numpy as np
import pandas as pd

from gamr import HybridSearch, InputError
from gamr.model.inspection.effect_sizes import compute_effect_sizes

MEASURES = ["covered", "error", "width"]


def generate_table(seed: int, row_count: int, effect: float) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the columns and the target of one run, in which the treatment has slope ``effect``."""
    rng = np.random.default_rng(seed)
    names = ["confounder", "cause", "noise1", "noise2", "noise3"]
    X = pd.DataFrame(rng.uniform(size=(row_count, len(names))), columns=names)
    sine = np.sin(2 * np.pi * X["confounder"])
    X["dose"] = sine + rng.normal(0, 0.45, row_count)
    mean = effect * X["dose"] + rng.uniform() * sine + X["cause"]
    return X, rng.normal(mean)


def measure_run(seed: int, row_count: int, effect: float) -> dict[str, list[float]]:
    """Return ``MEASURES`` by method. They are NaN if ``keep`` raises, and so gives no interval."""
    X, y = generate_table(seed, row_count, effect)
    truth = effect * np.diff(X["dose"].quantile([0.25, 0.75])).item()
    table = HybridSearch(treatment="dose", random_state=0).fit(X, y).treatment_effect_
    intervals = {f"treatment, {row.model}": row for row in table.itertuples()}
    measures = {"keep": [np.nan] * len(MEASURES)}
    try:
        model = HybridSearch(keep="dose", random_state=0).fit(X, y).model_.get_fit_state().model
    except InputError:  # The kept column is not significant.
        pass
    else:
        [intervals["keep"]] = compute_effect_sizes(model, ["dose"]).itertuples()
    return measures | {
        method: [
            float(row.lower <= truth <= row.upper),
            row.estimate - truth,
            row.upper - row.lower,
        ]
        for method, row in intervals.items()
    }


@click.command(help=__doc__)
@click.option("--count", default=200, type=click.IntRange(1), help="The number of runs.")
@click.option("--rows", default=300, type=click.IntRange(50), help="The rows of each run.")
@click.option("--effect", "effects", default=[0.0, 0.5], multiple=True, help="A true slope.")
def main(count: int, rows: int, effects: tuple[float, ...]) -> None:
    """Print each method's number of intervals, coverage, bias and mean width."""
    for effect in effects:
        runs = [pd.DataFrame(measure_run(seed, rows, effect), MEASURES).T for seed in range(count)]
        table = (
            pd.concat(runs)
            .groupby(level=0)
            .agg(
                intervals=("covered", "count"),
                coverage=("covered", "mean"),
                bias=("error", "mean"),
                width=("width", "mean"),
            )
        )
        click.echo(f"effect={effect:g}\n{table.round(3)}")


if __name__ == "__main__":
    main()
