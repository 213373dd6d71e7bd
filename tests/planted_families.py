"""Data with two planted causes and a correlated decoy of each, for each kind of search target."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from gamr.search.evaluator import SubsetEvaluator

CAUSES = ["line", "curve"]
FAMILY_BY_KIND = {
    "ordinal": "ocat",
    "multiclass": "auto",
    "zero_inflated": "ziP",
    "beta": "betar",
    "trials": "binomial",
    "quasibinomial": "quasibinomial",
    "quasipoisson": "quasipoisson",
    "quasi": "quasi(link=log, variance=mu^2)",
    "survival": "cox.ph",
}


def make_planted_data(kind, seed, row_count=300, noise_count=1):
    """Return X, y and the sample weights. Each decoy has a correlation of 0.85 with its cause."""
    rng = np.random.default_rng(seed)
    line, curve = rng.uniform(-1.7, 1.7, (2, row_count))
    columns = {"line": line, "curve": curve}
    columns |= {
        f"{name}_decoy": 0.85 * columns[name] + 0.52 * rng.normal(size=row_count) for name in CAUSES
    }
    columns |= {f"noise{index}": rng.normal(size=row_count) for index in range(noise_count)}
    effects = np.column_stack([0.9 * line, 0.9 * (curve**2 - 1)])
    eta, weights = effects.sum(axis=1), None
    match kind:
        case "ordinal":
            y = np.digitize(1.5 * eta + rng.logistic(size=row_count), [-1.5, 0, 2])
        case "multiclass":  # Each cause affects only one class.
            cumulative = softmax(np.pad(1.8 * effects, [(0, 0), (1, 0)]), axis=1).cumsum(axis=1)
            y = np.array(["a", "b", "c"])[(rng.random((row_count, 1)) > cumulative).sum(axis=1)]
        case "zero_inflated":
            y = rng.poisson(np.exp(1 + eta / 2)) * (rng.random(row_count) < expit(0.5 + eta / 2))
        case "beta":
            y = rng.beta(8 * expit(eta / 2), 8 * expit(-eta / 2))
        case "trials" | "quasibinomial":
            weights = rng.integers(5, 30, row_count)
            y = rng.binomial(weights, rng.beta(9 * expit(eta / 2), 9 * expit(-eta / 2))) / weights
        case "quasipoisson":
            y = 3 * rng.poisson(np.exp(eta / 2))
        case "quasi":
            y = rng.gamma(3, np.exp(eta / 2))
        case "survival":
            time, limit = rng.exponential(np.exp(-eta)), rng.exponential(3, row_count)
            y = pd.DataFrame({"event": time <= limit, "time": np.minimum(time, limit)})
    return pd.DataFrame(columns), y, weights


def find_best_by_brute_force(result):
    """Fit every subset of the space of ``result``, and return the best feasible evaluation."""
    evaluator = SubsetEvaluator(result.space, result.config.basis_size)
    features = range(len(result.space.candidates))
    subsets = (subset for size in features for subset in combinations(features, size + 1))
    return result.constraints.sort_feasible(map(evaluator.evaluate_subset, subsets))[0]
