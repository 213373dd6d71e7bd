"""Count the searches that select a noise column, when the errors are AR(1).

Usage: python benchmarks/autocorrelated_noise.py [RUN_COUNT]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import gamr

ROW_COUNT, NOISE_COUNT, ERROR_RHO = 300, 8, 0.8
BURN_IN = 100


def draw_series(rng: np.random.Generator, rho: float) -> np.ndarray:
    """Return a stationary AR(1) series with coefficient ``rho`` and variance 1."""
    innovations = rng.normal(size=ROW_COUNT + BURN_IN)
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], innovations)[BURN_IN:]


def select_features(seed: int, noise_rho: float, correlation: gamr.AR1 | None) -> set[str]:
    """Search two causes and noise columns with the autocorrelation ``noise_rho``."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"line": draw_series(rng, 0.8), "curve": draw_series(rng, 0)})
    y = X["line"] + np.sin(2 * X["curve"]) + draw_series(rng, ERROR_RHO)
    X = X.assign(**{f"noise{index}": draw_series(rng, noise_rho) for index in range(NOISE_COUNT)})
    search = gamr.HybridSearch(correlation=correlation, random_state=seed, progress=False)
    with warnings.catch_warnings(action="ignore", category=gamr.GamrWarning):
        return set(search.fit(X.assign(day=range(ROW_COUNT)), y).selected_)


def main() -> None:
    """Print the counts for each kind of noise column, without and with ``correlation``."""
    run_count, causes = int(sys.argv[1]) if sys.argv[1:] else 30, {"line", "curve"}
    for correlation in (gamr.AR1("day"), None):
        for noise_rho in (0.9, 0):
            selections = [
                select_features(seed, noise_rho, correlation) for seed in range(run_count)
            ]
            print(
                f"correlation={correlation}, noise columns with rho={noise_rho}: noise in "
                f"{sum(bool(names - causes) for names in selections)} of {run_count} runs, both "
                f"causes in {sum(names >= causes for names in selections)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
