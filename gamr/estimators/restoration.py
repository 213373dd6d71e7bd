"""The estimator in a model file. `gamr.estimators.model_file` defines the format."""

from gamr._utils.text import format_list
from gamr._version import __version__
from gamr.errors import InputError
from gamr.estimators.gam import GAMClassifier, GAMRegressor
from gamr.estimators.model_file import decode_model_file
from gamr.estimators.quantile import GAMQuantileRegressor
from gamr.estimators.survival import GAMSurvival
from gamr.prediction.archive import Archive

type Estimator = GAMRegressor | GAMClassifier | GAMSurvival | GAMQuantileRegressor

ESTIMATOR_CLASSES: dict[str, type[Estimator]] = {
    "GAMRegressor": GAMRegressor,
    "GAMClassifier": GAMClassifier,
    "GAMSurvival": GAMSurvival,
    "GAMQuantileRegressor": GAMQuantileRegressor,
}


def restore_estimator(archive: Archive) -> Estimator:
    """Return the fitted estimator in ``archive``, without starting R."""
    parameters, state = decode_model_file(archive)
    estimator = ESTIMATOR_CLASSES[state.estimator_name]()
    if unknown_names := parameters.keys() - estimator.get_params().keys():
        raise InputError(
            f"{archive.name!r} has the parameters {format_list(sorted(unknown_names))}, which gamr "
            f"{__version__} does not support. Upgrade gamr."
        )
    estimator.set_params(**parameters)
    return estimator.set_fit_state(state)
