"""The form of each numeric column, from lack-of-fit tests beside the pilot's other terms."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import chdtrc, fdtrc

from gamr._utils.typing import FloatArray
from gamr.data.resolution import find_far_values
from gamr.model.forms import Form
from gamr.model.logarithm import Logarithm
from gamr.model.terms import ColumnTerm, TermRole
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.form_decision import FormDecision, FormReason
from gamr.search.rules.glm import GLMFit
from gamr.search.rules.pilot import Pilot
from gamr.search.rules.spans import (
    LINE_KNOT_COUNT,
    build_span,
    compute_overlap,
    orthonormalize_centred,
)
from gamr.search.rules.thresholds import (
    BULK_QUANTILE,
    LACK_OF_FIT_LEVEL,
    LARGE_K_FACTOR,
    LARGE_SMOOTH_LEVEL,
    MAX_CONTEXT_OVERLAP,
    MAX_SYMMETRIC_SKEWNESS,
    MIN_LOG_SKEWNESS,
    MIN_ROWS_PER_FUNCTION,
    SMALL_K,
)


@dataclass(frozen=True, eq=False)
class _Curve:
    """The tests of one column: their ``decision``, the transformed ``values`` and ``context``."""

    decision: FormDecision
    values: FloatArray
    context: list[ColumnTerm]


class CurvatureAnalysis:
    """Gives each default smooth of ``pilot`` the smallest form that shows no lack of fit.

    ``data`` has all rows, of which the pilot may read a sample.
    """

    def __init__(self, pilot: Pilot, data: EncodedDataset, basis_size: BasisSizePolicy) -> None:
        self._pilot, self._data, self._k = pilot, data, basis_size.k
        self._small_k = min(SMALL_K, self._k)
        self._has_enough_rows = data.n_rows >= MIN_ROWS_PER_FUNCTION * self._k
        self._tests = [
            (self._small_k, self._k, LACK_OF_FIT_LEVEL, FormReason.COMPLEX_CURVE),
            (LINE_KNOT_COUNT, self._small_k, LACK_OF_FIT_LEVEL, FormReason.CURVATURE),
        ]
        if basis_size.grow_k and self._has_enough_rows:
            large_k = LARGE_K_FACTOR * self._k
            self._tests.insert(
                0, (self._k, large_k, LARGE_SMOOTH_LEVEL, FormReason.VERY_COMPLEX_CURVE)
            )
        self._date_aliases = {column.alias for column in data.columns if column.kind == "time"}
        self._curves = {term: self._test_column(term) for term in pilot.terms if term.is_smooth}

    def choose_form(self, term: ColumnTerm) -> FormDecision:
        """Return the form of ``term``. A small smooth gets ``k`` unless that risks concurvity."""
        curve = self._curves[term]
        decision = curve.decision
        if decision.reason is not FormReason.CURVATURE or term.resolve_k(self._k) <= self._small_k:
            return decision
        if not self._has_enough_rows:
            return replace(decision, reason=FormReason.CURVATURE_FEW_ROWS, count=self._data.n_rows)
        if curve.context:
            others = orthonormalize_centred(np.hstack(list(map(self._build_span, curve.context))))
            if (overlap := compute_overlap(self._build_span(term), others)) > MAX_CONTEXT_OVERLAP:
                return replace(decision, reason=FormReason.CURVATURE_OVERLAP, concurvity=overlap)
        # REML then finds the smoothness, which fits better than a small fixed basis.
        return replace(decision, k=self._k)

    def _build_span(self, term: ColumnTerm) -> FloatArray:
        """Return the span of ``term`` with ``k`` knots if it is curved, and else the smallest."""
        if (curve := self._curves.get(term)) is None:
            return self._pilot.get_span(term, LINE_KNOT_COUNT)
        return build_span(curve.values, self._k if curve.decision.k else LINE_KNOT_COUNT)

    def _test_column(self, term: ColumnTerm) -> _Curve:
        pilot, solver = self._pilot, self._pilot.solver
        values = np.asarray(pilot.get_values(term))
        if term.monotonicity:
            return _Curve(FormDecision(Form.SMOOTH, FormReason.MONOTONE, self._k), values, [])
        context = self._find_context(term)
        context_fit = pilot.fit_terms(context)
        if indicators := [
            pilot.get_span(other, LINE_KNOT_COUNT)
            for other in pilot.terms
            if other.alias in term.indicator_aliases and other not in context
        ]:
            context_fit = solver.extend_fit(context_fit, indicators)

        @cache
        def fit_curve(knot_count: int, logarithm: Logarithm | None) -> GLMFit:
            if logarithm is None:
                span = pilot.get_span(term, knot_count)
            else:
                span = build_span(logarithm.transform_values(values), knot_count)
            return solver.extend_fit(context_fit, [span], deviance_only=True)

        @cache
        def choose_size(logarithm: Logarithm | None) -> FormDecision:
            line, smooth = (
                (Form.LOG_LINE, Form.LOG_SMOOTH) if logarithm else (Form.LINE, Form.SMOOTH)
            )
            for small_k, large_k, level, reason in self._tests:
                fits = (fit_curve(term.resolve_k(k), logarithm) for k in (small_k, large_k))
                if (p_value := self._test_lack_of_fit(term, *fits)) < level:
                    return FormDecision(smooth, reason, large_k, p_value)
            return FormDecision(line, FormReason.NO_CURVATURE, None, p_value)

        logarithm, skewness = self._propose_logarithm(term)
        all_values = np.asarray(self._data.values[term.alias])
        # With far values, a spline of the untransformed column would be numerically unusable.
        if logarithm and not find_far_values(all_values).any():
            log_fit, raw_fit = (fit_curve(LINE_KNOT_COUNT, item) for item in (logarithm, None))
            if log_fit.penalized_deviance >= raw_fit.penalized_deviance or (
                choose_size(logarithm).form.is_smooth and _has_symmetric_bulk(all_values)
            ):
                logarithm = skewness = None
        return _Curve(
            replace(choose_size(logarithm), skewness=skewness),
            logarithm.transform_values(values) if logarithm else values,
            [other for other in context if other.role is TermRole.FEATURE],
        )

    def _find_context(self, term: ColumnTerm) -> list[ColumnTerm]:
        """Return the pilot's other terms, except proxies, which would hide a curve of ``term``."""
        pilot = self._pilot
        span = pilot.get_span(term, term.resolve_k(self._small_k))
        return [
            other
            for other, knot_count in pilot.knot_counts.items()
            if other is not term
            and compute_overlap(span, pilot.get_span(other, knot_count)) <= MAX_CONTEXT_OVERLAP
        ]

    def _propose_logarithm(self, term: ColumnTerm) -> tuple[Logarithm | None, float | None]:
        """Return the logarithm and skewness of a non-negative, right-skewed number column."""
        values = np.asarray(self._data.values[term.alias])
        if term.alias in self._date_aliases or values.min() < 0:
            return None, None
        if (skewness := _compute_skewness(values)) <= MIN_LOG_SKEWNESS:
            return None, None
        return Logarithm.from_values(values), skewness

    def _test_lack_of_fit(self, term: ColumnTerm, small: GLMFit, large: GLMFit) -> float:
        """Return the p-value of the likelihood ratio of ``large`` over ``small``."""
        df = len(large.coefficients) - len(small.coefficients)
        if df <= 0 or len(large.coefficients) >= len(large.design):
            return 1.0
        scale = self._pilot.solver.estimate_scale(large) * self._pilot.get_design_effect(term)
        statistic = max(small.penalized_deviance - large.penalized_deviance, 0) / scale
        if self._data.family.has_known_scale:
            return float(chdtrc(df, statistic))
        return float(fdtrc(df, large.residual_df, statistic / df))


def _compute_skewness(values: FloatArray) -> float:
    """Return the skewness of ``values``, which are non-negative and not all equal."""
    scaled = values / values.max()
    centred = scaled - scaled.mean()
    return float(centred**2 @ centred / len(centred) / centred.std() ** 3)


def _has_symmetric_bulk(values: FloatArray) -> bool:
    """Return whether only the values above ``BULK_QUANTILE`` skew ``values`` to the right."""
    bulk = values[values <= np.quantile(values, BULK_QUANTILE)]
    return bool(np.ptp(bulk)) and _compute_skewness(bulk) <= MAX_SYMMETRIC_SKEWNESS
