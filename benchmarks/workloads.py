"""The five models that peer_speed.py fits, at their own size or at any row count."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

GROUP_COUNT = 400
CREDIT_COLUMNS = [
    *("LIMIT_BAL", "AGE", "BILL_AMT1", "BILL_AMT6"),
    *("PAY_AMT1", "PAY_AMT2", "PAY_AMT3", "PAY_AMT4"),
]


@dataclass(frozen=True)
class Workload:
    """A model of the column ``y``, and the factor by which its default fit should beat mgcv."""

    make_table: Callable[[Path, int, np.random.Generator], pd.DataFrame]
    row_count: int
    target_speedup: float
    smooths: tuple[str, ...]
    family: str = "gaussian"
    tensor: tuple[str, ...] = ()
    group: str | None = None
    tensor_k: int = 8

    @property
    def formula(self) -> str:
        """The right side of the formula, in mgcv's syntax."""
        terms = [f"s({name})" for name in self.smooths]
        if self.tensor:
            terms.append(f"te({', '.join(self.tensor)}, k={self.tensor_k})")
        if self.group:
            terms.append(f's({self.group}, bs="re")')
        return " + ".join(terms)


def draw_waves(
    row_count: int, column_count: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.Series]:
    """Return independent uniform columns, and the sum of one wave in each."""
    X = pd.DataFrame({f"x{i}": rng.random(row_count) for i in range(column_count)})
    return X, sum(np.sin((3 + i) * X[name]) for i, name in enumerate(X))


def sample_rows(table: pd.DataFrame, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Sample ``table``. A larger sample gets noise in its features, so that no row repeats."""
    is_larger = row_count > len(table)
    sample = table.sample(row_count, replace=is_larger, random_state=rng, ignore_index=True)
    for name in sample.columns.drop("y") if is_larger else ():
        sample[name] = sample[name] + rng.normal(0, sample[name].std() / 100, row_count)
    return sample


def make_gaussian(shared: Path, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Generate six waves and gaussian noise."""
    X, signal = draw_waves(row_count, 6, rng)
    return X.assign(y=rng.normal(signal, 0.5))


def make_housing(shared: Path, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Sample California's house values."""
    table = pd.read_csv(shared / "data/california_housing.csv")
    table = table[["MedInc", "Longitude", "Latitude"]].assign(y=table["MedHouseVal"])
    return sample_rows(table, row_count, rng)


def make_groups(shared: Path, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Generate two waves, a random intercept and gaussian noise."""
    X, signal = draw_waves(row_count, 2, rng)
    groups = rng.integers(GROUP_COUNT, size=row_count)
    effects = rng.normal(0, 0.5, GROUP_COUNT)[groups]
    return X.assign(group=pd.Categorical(groups), y=rng.normal(signal + effects, 0.5))


def make_credit(shared: Path, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Sample the credit card defaults."""
    table = pd.read_csv(shared / "data/credit_train.csv")
    return sample_rows(table[CREDIT_COLUMNS].assign(y=table["default_nextMonth"]), row_count, rng)


def make_counts(shared: Path, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Generate four waves and negative binomial counts with a theta of 3."""
    X, signal = draw_waves(row_count, 4, rng)
    return X.assign(y=rng.negative_binomial(3, 3 / (3 + np.exp(1 + signal / 2))))


WORKLOADS = {
    "gaussian": Workload(make_gaussian, 5_000, 8, tuple(f"x{i}" for i in range(6))),
    "tensor": Workload(make_housing, 15_640, 8, ("MedInc",), tensor=("Longitude", "Latitude")),
    "random": Workload(make_groups, 5_000, 3, ("x0", "x1"), group="group"),
    "binomial": Workload(make_credit, 15_515, 1.5, tuple(CREDIT_COLUMNS), "binomial"),
    "nb": Workload(make_counts, 10_000, 1.5, tuple(f"x{i}" for i in range(4)), "nb"),
}
