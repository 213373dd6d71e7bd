"""Measure how often each test of check_residuals rejects a correctly specified model.

Usage: python benchmarks/residual_checks.py [--repeats 200] [--rows 300] [MODEL ...]
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import gamr

SIGNIFICANCE_LEVEL = 0.05
FORMULA = "s(x, bs='cr') + s(day, bs='cr', k=15)"
TRIAL_COUNT = 8


def draw_tweedie(rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
    """Draw a Tweedie target with power 1.5 and scale 2, as a Poisson sum of gamma variables."""
    root = np.exp(eta / 2)
    return rng.gamma(rng.poisson(root), root)


def draw_serial_errors(rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
    """Add stationary AR(1) errors with rho = 0.6 to ``eta``."""
    return eta + lfilter([0.5], [1, -0.6], rng.normal(size=len(eta) + 50))[50:]


# The target at a linear predictor, and the parameters of the estimator that is correct for it.
MODELS: dict[str, tuple[Callable[..., np.ndarray], dict[str, Any]]] = {
    "gaussian": (lambda rng, eta: rng.normal(eta), {"family": "gaussian"}),
    "poisson": (lambda rng, eta: rng.poisson(np.exp(eta)), {"family": "poisson"}),
    "binary": (lambda rng, eta: rng.binomial(1, expit(eta)), {"family": "binomial"}),
    "proportion": (
        lambda rng, eta: rng.binomial(TRIAL_COUNT, expit(eta - 1)) / TRIAL_COUNT,
        {"family": "binomial"},
    ),
    "Gamma": (lambda rng, eta: rng.gamma(3, np.exp(eta)), {"family": "Gamma", "link": "log"}),
    "nb": (lambda rng, eta: rng.poisson(rng.gamma(2, np.exp(eta) / 2)), {"family": "nb"}),
    "tw": (draw_tweedie, {"family": "tw"}),
    "gaulss": (lambda rng, eta: rng.normal(eta), {"family": "gaulss"}),
    "AR1": (draw_serial_errors, {"correlation": gamr.AR1("day")}),
}


def check_simulated_model(name: str, row_count: int, seed: int) -> pd.Series:
    """Return the p-value of each test, for one data set from the model ``name``."""
    rng = np.random.default_rng([seed, row_count])
    X = pd.DataFrame(rng.random((row_count, 3)), columns=["x", "lon", "lat"])
    X["day"] = np.arange(row_count)
    eta = 0.3 + 0.7 * np.sin(6 * X["x"]) + 0.7 * np.sin(12 * X["day"] / row_count)
    draw_target, parameters = MODELS[name]
    weights = np.full(row_count, TRIAL_COUNT) if name == "proportion" else None
    model = gamr.GAMRegressor(FORMULA, **parameters)
    model.fit(X, draw_target(rng, eta.to_numpy()), sample_weight=weights)
    table = model.check_residuals(time="day", coordinates=X[["lon", "lat"]], random_state=seed)
    return table.set_index("test")["p_value"]


def main() -> None:
    """Print the percentage of rejections by each test, for each model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", choices=list(MODELS))
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--rows", type=int, default=300)
    arguments = parser.parse_args()
    for name in arguments.models or MODELS:
        p_values = pd.DataFrame(
            [check_simulated_model(name, arguments.rows, seed) for seed in range(arguments.repeats)]
        )
        rates = (p_values < SIGNIFICANCE_LEVEL).mean()
        print(name, *(f"{test} {rate:.1%}" for test, rate in rates.items()), sep=", ", flush=True)


if __name__ == "__main__":
    main()
