"""The base class and helpers of methods that start from the GAM of all features."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import pandas as pd

from gamr import _r
from gamr._utils.parameters import Constraint
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.errors import InputError
from gamr.search.space import SearchSpace
from gamr.selection.base import GAM_FAMILIES, BaseSelectionMethod
from gamr.selection.data import SelectionData
from gamr.selection.result import SelectionResult
from gamr.selection.standard_gam import (
    FITTER_CONSTRAINT,
    count_standard_coefficients,
    list_term_features,
    resolve_fitter,
)


@dataclass(eq=False, repr=False, kw_only=True)
class FullGAMMethod(BaseSelectionMethod):
    """A method whose first fit is the full model, which determines the fitter of all its fits.

    Parameters
    ----------
    fitter : {"auto", "gam", "bam"}, default="auto"
        mgcv's fitting function; "auto" uses discrete ``bam`` where ``gam`` would be slow.

    Attributes
    ----------
    fitter_ : str
        The fitter that was used.
    """

    supported_families = GAM_FAMILIES
    supports_weights = supports_offset = True
    parameter_constraints: ClassVar[Mapping[str, Constraint]] = {"fitter": FITTER_CONSTRAINT}

    fitter: str = "auto"

    @abstractmethod
    def _select_with_fitter(self, data: SelectionData, fitter: str) -> SelectionResult:
        """Run the algorithm with `fitter`, which is "gam" or "bam"."""

    def _list_initial_features(self, space: SearchSpace) -> list[str]:
        return list(space.feature_names)

    def _check_preconditions(self, space: SearchSpace) -> None:
        coefficient_count = count_standard_coefficients(space, self._list_initial_features(space))
        if coefficient_count > space.n_rows:
            raise InputError(
                f"{type(self).__name__} needs the full model, which has {coefficient_count:,} "
                f"coefficients for {space.n_rows:,} rows. Use fewer columns or categories, or "
                "another method."
            )

    def _select_features(self, data: SelectionData) -> SelectionResult:
        fitter = resolve_fitter(data.space, self._list_initial_features(data.space), self.fitter)
        result = self._select_with_fitter(data, fitter)
        return replace(result, fitted_attributes={**result.fitted_attributes, "fitter": fitter})


@dataclass(frozen=True)
class AdditivePredictor:
    """A predictor that wraps the result of R's ``build_additive_model``."""

    model: _r.RObject

    def __call__(self, columns: Mapping[str, EncodedValues], row_count: int) -> FloatArray:
        """Return the expected response for the encoded `columns`."""
        predictions: FloatArray = _r.call(
            "predict_additive_model", model=self.model, data=columns, row_count=row_count
        )
        return predictions


def index_by_feature(space: SearchSpace, names: Collection[str], values: FloatArray) -> pd.Series:
    """Convert `values`, in mgcv's order of the terms of `names`, to a Series in column order."""
    series = pd.Series(values, list_term_features(space, names))
    return series[list(space.get_names(space.find_subset(names)))]


def rank_by_effect_size(effect_sds: pd.Series) -> list[str]:
    """Return the features in descending order of the standard deviation of their effect."""
    return list(effect_sds.sort_values(ascending=False, kind="stable").index)
