"""Measure how often interactions=5 finds a planted pair, and how often it selects a false one.

python benchmarks/interaction_recovery.py [--count 50] [--family binomial] [--scenario additive]

Each run has eight numeric and three categorical columns, from normal variables of which neighbors
have a correlation of 0.5. Four columns have main effects. Each scenario adds one pair, or none.
"""

from collections.abc import Callable
from dataclasses import dataclass

import click
import numpy as np
import pandas as pd
from scipy.linalg import toeplitz
from scipy.special import expit

import gamr

COLUMNS = ["x0", "x1", "g0", "g1", "x2", "x3", "x4", "x5", "x6", "x7", "g2"]
# At 0.6 the true model itself often exceeds the default max_concurvity.
CORRELATION = 0.5
# A binary target carries less information in each row.
ROW_COUNTS = {"gaussian": 600, "binomial": 2000}


@dataclass(frozen=True)
class Scenario:
    """The planted ``pair`` with its ``effect``, and the standard deviation of gaussian noise."""

    pair: tuple[str, str] | None = None
    effect: Callable[[pd.DataFrame], pd.Series | float] = lambda _: 0.0
    noise: Callable[[pd.DataFrame], pd.Series | float] = lambda _: 1.0


SCENARIOS = {
    "numeric": Scenario(("x0", "x1"), lambda X: np.tanh(X.x0) * np.sin(X.x1) * 1.5),
    "mixed": Scenario(("x1", "g0"), lambda X: np.sin(X.x1) * X.g0.map({"a": -1, "b": 0, "c": 1})),
    "categorical": Scenario(("g0", "g1"), lambda X: 0.9 * (X.g0 == X.g1)),
    "no_main_effects": Scenario(("x3", "x7"), lambda X: 0.4 * X.x3 * X.x7),
    "curved_no_main_effects": Scenario(("x3", "x7"), lambda X: np.sin(X.x7) * np.cos(2 * X.x3)),
    "additive": Scenario(),
    "unequal_variances": Scenario(noise=lambda X: np.exp(0.3 * (X.x0 + X.x2))),
}


def generate_table(seed: int, scenario: Scenario, family: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return the columns and the target of one run."""
    rng, row_count = np.random.default_rng(seed), ROW_COUNTS[family]
    covariance = toeplitz(CORRELATION ** np.arange(len(COLUMNS)))
    latent = rng.multivariate_normal(np.zeros(len(COLUMNS)), covariance, row_count)
    X = pd.DataFrame(latent, columns=COLUMNS)
    for name in X.filter(like="g"):
        X[name] = pd.cut(X[name], [-np.inf, -0.43, 0.43, np.inf], labels=list("abc")).astype(str)
    eta = 0.6 * X.x0 + np.sin(1.5 * X.x1) + 0.4 * (X.x2**2 - 1) + 0.7 * (X.g0 == "b")
    eta += scenario.effect(X)
    if family == "binomial":
        return X, pd.Series(rng.binomial(1, expit(eta - eta.mean())))
    return X, eta + scenario.noise(X) * rng.normal(size=row_count)


def measure_run(seed: int, scenario: Scenario, family: str) -> dict[str, bool]:
    """Search the table of ``seed``, and compare the selected pairs with the planted one."""
    search = gamr.HybridSearch(family, interactions=5, random_state=0, n_jobs=1)
    pairs = set(search.fit(*generate_table(seed, scenario, family)).interactions_)
    return {"found": scenario.pair in pairs, "false_pair": bool(pairs - {scenario.pair})}


@click.command(help=__doc__)
@click.option(
    "--scenario", "names", multiple=True, type=click.Choice(SCENARIOS), help="Repeatable."
)
@click.option("--family", default="gaussian", type=click.Choice(ROW_COUNTS))
@click.option("--count", default=50, type=click.IntRange(1), help="The runs of each scenario.")
@click.option("--first-seed", default=0, help="The seed of the first run.")
def main(names: tuple[str, ...], family: str, count: int, first_seed: int) -> None:
    """Print, for each scenario, the runs that found its pair and those with a false pair."""
    seeds = range(first_seed, first_seed + count)
    for name in names or SCENARIOS:
        totals = pd.DataFrame(measure_run(seed, SCENARIOS[name], family) for seed in seeds).sum()
        found = f"found={totals.found}/{count} " if SCENARIOS[name].pair else ""
        click.echo(f"{name} family={family} {found}false_pair={totals.false_pair}/{count}")


if __name__ == "__main__":
    main()
