"""Penalties that can shrink a whole term to zero (Marra and Wood 2011)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, cast

from gamr._utils.parameters import POSITIVE_NUMBER
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.model.fitted import FittedModel
from gamr.model.spec import FitOptions
from gamr.model.terms import ColumnTerm, RandomEffect, Smooth, Term
from gamr.selection.data import SelectionData
from gamr.selection.numerics.scaling import UnitRangeScaler
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.standard_gam import fit_terms, list_standard_terms
from gamr.selection.templates.full_gam import FullGAMMethod, index_by_feature, rank_by_effect_size


@dataclass(eq=False, repr=False, kw_only=True)
class TermShrinkageMethod(FullGAMMethod):
    """A method that fits one GAM with every term penalized, and thresholds the edf of the terms.

    Parameters
    ----------
    min_edf : float, default=0.1
        A term with fewer effective degrees of freedom is not selected.

    Attributes
    ----------
    edf_ : Series
        The effective degrees of freedom of each candidate.
    """

    kind = "penalised"
    smooth_basis: ClassVar[str | None] = None
    penalizes_null_space: ClassVar[bool] = False
    parameter_constraints: ClassVar = {"min_edf": POSITIVE_NUMBER}

    min_edf: float = 0.1

    def _select_with_fitter(self, data: SelectionData, fitter: str) -> SelectionResult:
        space, names = data.space, data.feature_names
        terms = list_standard_terms(space, names)
        # mgcv does not center a random slope, so it misses the effect of a column far from zero.
        scaler = UnitRangeScaler.fit(
            {t.alias: data.values[t.alias] for t in terms if not t.is_smooth}
        )
        scaled_rows = replace(space.data, values=scaler.transform(space.data.values))
        model = fit_terms(
            replace(space, data=scaled_rows),
            [self._penalize_term(term) for term in terms],
            FitOptions(select=self.penalizes_null_space, fitter=fitter),
        )
        edf = index_by_feature(space, names, model.edf.to_numpy()[1:])
        effect_sds = index_by_feature(space, names, model.call_r("compute_effect_sds"))
        return SelectionResult(
            rank_by_effect_size(effect_sds[edf >= self.min_edf]),
            RescalingPredictor(model, scaler),
            required_columns=names,
            fitted_attributes={"edf": edf},
        )

    def _penalize_term(self, term: Term) -> Term:
        if isinstance(term, Smooth):
            return replace(term, basis=self.smooth_basis)
        # Neither penalty applies to a parametric term, but a random effect can shrink to zero.
        return RandomEffect.from_term(cast(ColumnTerm, term))


@register(compare={})
class DoublePenalty(TermShrinkageMethod):
    """Add a second penalty on the null space of each smooth: mgcv's ``select=TRUE``.

    Categorical and two-valued columns enter as random effects. No term becomes exactly zero, so
    `predict` reads every candidate.
    """

    penalizes_null_space = True


@register(compare={})
class ShrinkageSmooth(TermShrinkageMethod):
    """Extend the penalty of each smooth to its null space: mgcv's ``bs="ts"``.

    Categorical and two-valued columns enter as random effects. No term becomes exactly zero, so
    `predict` reads every candidate.
    """

    smooth_basis = "ts"


@dataclass(frozen=True)
class RescalingPredictor:
    """A predictor whose `model` was fitted to columns that `scaler` transformed."""

    model: FittedModel
    scaler: UnitRangeScaler

    def __call__(self, columns: Mapping[str, EncodedValues], row_count: int) -> FloatArray:
        """Return the expected response for the encoded `columns`, in their original units."""
        return self.model.predict_encoded(self.scaler.transform(columns), row_count)
