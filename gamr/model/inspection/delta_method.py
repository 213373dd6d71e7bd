"""Predictions with their gradients in the coefficients, from which effects get standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.model.families.distributional import DistributionalFamily
from gamr.model.fitted import FittedModel
from gamr.model.inspection.averaged_terms import build_predictor_masks
from gamr.model.inspection.design import FittedTerm, find_excluded_coefficients, list_fitted_terms
from gamr.model.inspection.posterior import Posterior
from gamr.model.inspection.training import EncodedRows
from gamr.prediction.means import FAMILY_INDEX


class PartialDesign(NamedTuple):
    """The columns ``indices`` of the model matrix, and the offsets as row × linear predictor."""

    indices: IndexArray
    matrix: FloatArray
    offsets: FloatArray


class Prediction(NamedTuple):
    """``values`` as row × output, and their ``jacobian`` as row × output × linear predictor."""

    values: FloatArray
    jacobian: FloatArray


@dataclass(frozen=True, slots=True, eq=False)
class DeltaMethod:
    """Evaluates a model without its excluded terms.

    Attributes
    ----------
    terms : list of FittedTerm
        The terms that are not excluded.
    membership : ndarray
        Whether each linear predictor (row) has each coefficient (column) that is not excluded.
    """

    model: FittedModel
    posterior: Posterior
    terms: list[FittedTerm]
    membership: BoolArray

    @classmethod
    def from_model(cls, model: FittedModel) -> Self:
        """Prepare ``model``, which may be a result of `create_variant`."""
        membership = build_predictor_masks(model).astype(bool)
        membership[:, find_excluded_coefficients(model)] = False
        return cls(model, Posterior.from_model(model), list_fitted_terms(model), membership)

    def compute_design(
        self, data: EncodedRows, row_count: int, terms: Sequence[FittedTerm] | None = None
    ) -> PartialDesign:
        """Evaluate ``terms``, by default all and the intercepts, at ``data``."""
        if terms is None:
            indices = np.flatnonzero(self.membership.any(axis=0))
        else:
            parts = [term.coefficient_indices for term in terms]
            indices = np.sort(np.concatenate([np.empty(0, np.intp), *parts]))
        reply = self.model.call_r(
            "compute_design_columns", data=data, n_rows=row_count, columns=indices + 1.0
        )
        matrix = reply["design"].reshape(row_count, len(indices))
        return PartialDesign(indices, matrix, np.column_stack(reply["offsets"]))

    def compute_links(self, design: PartialDesign) -> FloatArray:
        """Return the part of each linear predictor that ``design`` gives, with its offsets."""
        coefficients = (self.membership * self.posterior.mean)[:, design.indices]
        return np.asarray(design.matrix @ coefficients.T + design.offsets)

    def transform_links(self, links: FloatArray, data: EncodedRows, is_link: bool) -> Prediction:
        """Return the means at the linear predictors ``links``, or ``links`` if ``is_link``."""
        if is_link:
            identity = np.eye(links.shape[1])
            return Prediction(links, np.broadcast_to(identity, (len(links), *identity.shape)))
        reply = self.model.call_r(
            "differentiate_inverse_link", eta=links, index=data.get(FAMILY_INDEX)
        )
        values, *slopes = (
            self.model.family.extract_prediction(matrix).reshape(len(links), -1)
            for matrix in (reply["mean"], *reply["slopes"])
        )
        return Prediction(values, np.stack(slopes, axis=2))

    def compute_row_gradients(self, jacobian: FloatArray, design: PartialDesign) -> FloatArray:
        """Return the gradients of a prediction as row × output × column of ``design``."""
        membership = self.membership[:, design.indices].astype(float)
        factors = np.tensordot(jacobian, membership, axes=1)
        return np.asarray(factors * design.matrix[:, None, :])

    def sum_gradients(self, jacobian: FloatArray, design: PartialDesign) -> FloatArray:
        """Return the sum over rows of `compute_row_gradients`, as output × coefficient."""
        sums = np.tensordot(jacobian, design.matrix, axes=(0, 0))
        gradients = np.zeros((len(sums), len(self.posterior.mean)))
        gradients[:, design.indices] = (sums * self.membership[:, design.indices]).sum(axis=1)
        return gradients


def list_outputs(model: FittedModel, is_link: bool, classes: pd.Index | None) -> pd.Index | None:
    """Name the linear predictors if ``is_link``, and else the means; None if there is only one.

    ``classes`` has the labels of a model with more than two classes or several targets.
    """
    family = model.family
    if is_link and family.predictor_count == 1:
        return None
    if is_link and isinstance(family, DistributionalFamily):
        return pd.Index([predictor.label for predictor in family.predictors], name="parameter")
    if classes is None:
        return pd.RangeIndex(1, family.predictor_count + 1, name="predictor") if is_link else None
    labels = classes[1:] if is_link and family.is_multiclass else classes
    return labels.rename(classes.name or "class")
