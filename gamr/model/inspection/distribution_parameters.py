"""The parameters of the target's distribution at new rows."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gamr._utils.typing import FloatArray
from gamr.model.families.distributional import DistributionalFamily
from gamr.model.fitted import FittedModel
from gamr.prediction.scorer import argsort_classes, to_class_probabilities


def tabulate_parameters(
    model: FittedModel, frame: pd.DataFrame, offset: Any, classes: NDArray[Any] | None
) -> pd.DataFrame:
    """Return a column for each parameter. ``classes`` has a classifier's labels in model order."""
    family = model.family
    if isinstance(family, DistributionalFamily):
        data = model.encode_rows(frame, offset)
        columns = model.call_r("predict_natural_parameters", data=data, n_rows=len(frame))
        return pd.DataFrame(columns, frame.index)
    prediction = model.predict(frame, offset)
    if classes is not None:
        prediction = to_class_probabilities(prediction)
        columns = {f"probability_{classes[i]}": prediction[:, i] for i in argsort_classes(classes)}
    elif family.target_names:
        columns = _describe_targets(model, prediction)
    else:
        theta, scale = model.call_r("get_family_theta"), model.call_r("get_scale").item()
        columns = {family.prediction_name: prediction} | family.name_constants(theta, scale)
    return pd.DataFrame(columns, frame.index)


def _describe_targets(model: FittedModel, means: FloatArray) -> dict[str, Any]:
    names, covariance = model.family.target_names, model.call_r("compute_target_covariance")
    sd = np.sqrt(np.diag(covariance))
    return {
        **{f"mean_{name}": means[:, i] for i, name in enumerate(names)},
        **{f"standard_deviation_{name}": sd[i] for i, name in enumerate(names)},
        **{
            f"correlation_{names[i]}_{names[j]}": covariance[i, j] / (sd[i] * sd[j])
            for i, j in combinations(range(len(names)), 2)
        },
    }
