"""Cox's proportional hazards model."""

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset, build_response_columns
from gamr.errors import InputError
from gamr.model.families.base import Family
from gamr.model.families.support import NON_NEGATIVE


class CoxProportionalHazards(Family):
    """Right-censored times, whose log hazard is a baseline plus the linear predictor.

    The encoded target has the columns time, event and, optionally, stratum. The prediction is the
    linear predictor, which has no intercept.
    """

    name = "cox.ph"
    is_general = True
    links = ("identity",)
    support = NON_NEGATIVE
    response_widths = (2, 3)
    residual_types = ("deviance", "martingale", "schoenfeld", "score")
    has_known_scale = True
    is_survival = True
    predictor_description = "the log hazard"
    supports_search = True
    has_likelihood_score = True
    simulation_limitation = "has no distribution of times beyond the last event"

    @property
    def prediction_name(self) -> str:
        """The quantity that a prediction estimates."""
        return "log_hazard_ratio"

    @property
    def mean_bounds(self) -> tuple[float, float]:
        """The bounds of a log hazard ratio."""
        return -np.inf, np.inf

    def encode_response(self, dataset: Dataset) -> FloatArray:
        """Return the time, the event indicator and any stratum of each row of ``dataset``."""
        if not dataset.is_survival:
            raise InputError(
                f"Family {self.name!r} needs an event indicator with the time. Use "
                "GAMSurvival with y=data[['event', 'time']], or --event on the command line."
            )
        self.check_dataset(dataset)
        y = super().encode_response(dataset)
        if not y[:, 1].any():
            raise InputError(
                f"All {len(y):,} times are censored, so there is no hazard to estimate. The event "
                "indicator must be True or 1 where the event occurred."
            )
        return y

    def check_dataset(self, dataset: Dataset) -> None:
        """Raise InputError if ``dataset`` has weights, which mgcv would read as events."""
        if dataset.has_nonunit_weights:
            raise InputError(
                f"mgcv's {self.name!r} family has no case weights, so sample_weight must be 0 or "
                "1. Omit sample_weight, or repeat rows instead."
            )

    def build_response(
        self, y: FloatArray, weights: FloatArray | None, offset: FloatArray | None
    ) -> dict[str, FloatArray]:
        """Return mgcv's form: the time and any stratum as ``y``, and the events as weights."""
        return build_response_columns(y[:, 0] if y.shape[1] == 2 else y[:, ::2], y[:, 1], offset)
