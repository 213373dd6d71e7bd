"""The estimators pass scikit-learn's estimator checks."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from gamr import ExactSearch, GAMClassifier, GAMQuantileRegressor, GAMRegressor, HybridSearch

# Small bases and short searches keep the hundreds of fits fast.
SMALL_SEARCH = {"k": 3, "grow_k": False, "max_features": 1, "memory_size": 4, "n_generations": 2}
ESTIMATORS = [
    GAMRegressor(k=3),
    GAMClassifier(k=3),
    # A fixed learning rate replaces qgam's calibration, which takes ten fits or more.
    GAMQuantileRegressor(k=3, lsig=0.0, err=0.1),
    ExactSearch(k=3, grow_k=False, max_features=1),
    HybridSearch(**SMALL_SEARCH),
    HybridSearch(family="binomial", **SMALL_SEARCH),
]


def list_expected_failures(estimator):
    failures = {
        "check_dtype_object": (
            "A dict in a column of numbers raises an InputError that names the column, "
            "not the TypeError and message of float()."
        ),
    }
    if isinstance(estimator, GAMQuantileRegressor):
        for check in (
            "weights_list",
            "weights_not_overwritten",
            "weight_equivalence_on_dense_data",
        ):
            failures[f"check_sample_{check}"] = "qgam's calibration ignores weights."
        for check in ("check_sample_weights_shape", "check_regressors_no_decision_function"):
            failures[check] = "The target has no noise, by whose variance qgam scales its loss."
    elif isinstance(estimator, GAMRegressor | GAMClassifier):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "The check has 30 columns and 15 rows, too few for mgcv to fit a smooth of each."
        )
    elif estimator.family == "auto":
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "mgcv's gaussian weights are precisions, not counts of rows: repeating a row also "
            "changes the number of observations, and with it the smoothing parameters."
        )
    if isinstance(estimator, GAMClassifier):
        failures["check_sample_weights_list"] = (
            "The check weights three classes, and mgcv's multinom family ignores weights."
        )
    return failures


# The checks' tiny random data sets cause valid warnings, such as separation or no feasible subset.
@pytest.mark.filterwarnings("ignore::gamr.GamrWarning")
@parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=list_expected_failures, xfail_strict=True
)
def test_estimator_passes_scikit_learn_check(estimator, check):
    check(estimator)
