"""Invalid seeds and sizes of the functions that simulate."""

import pytest

from gamr import GAMRegressor, InputError
from gamr.datasets import make_concurvity, make_scorecard, make_survey

INVALID_SEEDS = [-1, 0.5, "seed"]


@pytest.fixture(scope="module")
def model():
    return GAMRegressor("s(X1, k = 4)").fit(*make_concurvity(60, random_state=0))


@pytest.mark.parametrize("seed", INVALID_SEEDS)
@pytest.mark.parametrize(
    "method",
    ["partial_effects", "posterior_draws", "k_check", "residual_quantiles", "check_residuals"],
)
def test_model_rejects_invalid_random_state(model, method, seed):
    with pytest.raises(InputError, match="random_state must be"):
        getattr(model, method)(random_state=seed)


@pytest.mark.parametrize("seed", INVALID_SEEDS)
@pytest.mark.parametrize("make_data", [make_concurvity, make_scorecard, make_survey])
def test_simulated_data_rejects_invalid_random_state(make_data, seed):
    with pytest.raises(InputError, match="random_state must be"):
        make_data(random_state=seed)


@pytest.mark.parametrize("size", [-1, 2.5])
@pytest.mark.parametrize(
    ("make_data", "parameter"),
    [
        (make_concurvity, "n_samples"),
        (make_scorecard, "n_samples"),
        (make_survey, "n_sites"),
        (make_survey, "n_visits"),
    ],
)
def test_simulated_data_rejects_invalid_size(make_data, parameter, size):
    with pytest.raises(InputError, match=parameter):
        make_data(**{parameter: size})
