"""The smoothed pinball loss of R's qgam."""

from math import inf, log
from numbers import Real
from typing import Any, Self, override

from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.model.families.base import Family


class ExtendedLogF(Family):
    """A loss whose minimizer is a quantile of the target. ``parameters`` are ``qgam``'s."""

    name = "elf"
    links = ("identity",)
    parameter_names = ("qu", "err", "lsig")
    residual_types = ("deviance", "working", "response")
    has_known_scale = True
    is_quantile = True
    simulation_limitation = "models one quantile and no distribution"

    @classmethod
    def from_quantile(cls, quantile: Any, err: Any, lsig: Any) -> Self:
        """Validate the parameters of `GAMQuantileRegressor`; None leaves one to ``qgam``."""
        for name, value, low, high in (
            ("quantile", quantile, 0, 1),
            ("err", 1 if err is None else err, 0, inf),
            ("lsig", 0 if lsig is None else lsig, -inf, inf),
        ):
            if not (isinstance(value, Real) and low < float(value) < high):
                raise InputError(
                    f"{name} must be a number strictly between {low} and {high}, not {value!r}."
                )
        parameters = {"qu": quantile, "err": err, "lsig": lsig}
        return cls.from_arguments(None, {k: v for k, v in parameters.items() if v is not None})

    @property
    @override
    def formula_counts(self) -> tuple[int, ...]:
        """A second formula models the variance, in the Gaussian fit that calibrates the loss."""
        return 1, 2

    @property
    @override
    def r_arguments(self) -> dict[str, Any]:
        return dict(self.parameters)

    @property
    @override
    def quantile(self) -> float:
        return float(self.r_arguments["qu"])

    @property
    @override
    def prediction_name(self) -> str:
        return "quantile"

    @override
    def name_constants(self, theta: FloatArray | None, scale: float) -> dict[str, float]:
        return {}

    @override
    def describe_parameters(self, theta: FloatArray | None) -> dict[str, Any]:
        assert theta is not None
        return dict(self.parameters) | {"lsig": log(theta.item())}

    @override
    def check_dataset(self, dataset: Dataset) -> None:
        if dataset.has_nonunit_weights:
            raise InputError(
                "qgam chooses the smoothness of its loss without weights, so sample_weight must "
                "be 0 or 1. Omit sample_weight, or repeat rows instead."
            )
