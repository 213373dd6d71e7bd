"""The test of a monotone term in an extended family, whose covariance uses observed information."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gamr import GAMRegressor


@pytest.mark.parametrize("seed", [1, 4])
def test_negative_binomial_test_detects_strong_monotone_effect(seed):
    rng = np.random.default_rng(seed)
    x, theta = rng.lognormal(0, 1.3, 200), 2
    y = rng.negative_binomial(theta, theta / (theta + 2 * x**0.4))
    assert stats.spearmanr(x, y).pvalue < 1e-5

    model = GAMRegressor(family="nb", family_params={"theta": theta}, monotone={"x": "increasing"})
    term = model.fit(pd.DataFrame({"x": x}), y).summary().smooth.iloc[0]
    # The eigenvalues f of the influence matrix are in [0, 1], so sum(2f - f^2) >= sum(f).
    assert term["ref_df"] >= term["edf"]
    assert term["p_value"] < 1e-3
