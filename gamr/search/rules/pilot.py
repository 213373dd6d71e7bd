"""The pilot: a forward selection that finds the strong terms, the scale and theta."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.model.interactions import MARGIN_K
from gamr.model.terms import ColumnTerm, Term, TermRole
from gamr.search.rules.clustering import compute_clustering, compute_group_correlation
from gamr.search.rules.glm import GLMFit, GLMSolver
from gamr.search.rules.spans import (
    LINE_KNOT_COUNT,
    build_product_span,
    build_span,
    orthonormalize_centred,
    remove_directions,
)
from gamr.search.rules.thresholds import (
    MAX_PILOT_CELLS,
    MAX_PILOT_ROWS,
    MIN_RESIDUAL_FRACTION,
    NEW_DIRECTION_TOLERANCE,
    PILOT_LEVEL,
    SMALL_K,
)
from gamr.search.space import SearchSpace
from gamr.search.workspace import RWorkspace

type SpanKey = tuple[ColumnTerm, int]
"""A term, and the number of knots of one of its spans."""


class Pilot:
    """The pilot of the default terms in ``space``, whose smooths have up to ``k`` knots.

    Every model has the base terms, unpenalized, but not their random effects. With
    ``knot_counts``, from an earlier pilot of ``space``, those terms enter without a selection.

    Attributes
    ----------
    terms : list of ColumnTerm
        The terms of all candidates.
    knot_counts : dict
        The terms that entered, each with the knots of its span.
    fit : GLMFit
        Their fit.
    """

    def __init__(
        self,
        space: SearchSpace,
        k: int,
        has_grouped_rows: bool,
        knot_counts: Mapping[ColumnTerm, int] | None = None,
    ) -> None:
        self.terms = list_column_terms(space)
        row_limit = min(MAX_PILOT_ROWS, MAX_PILOT_CELLS // max(len(self.terms), 1))
        rows = space.data.sample_row_indices(row_limit)
        self._space, self._rows = space, rows
        self.data = space.data.take_rows(rows)
        self._groups = self.data.groups if has_grouped_rows else None
        self.solver = GLMSolver(replace(space, data=self.data))
        self._workspace = RWorkspace(space)
        self._base_spans = list(self._iter_base_spans(TermRole.BASE))
        tested_terms = self.terms if knot_counts is None else list(knot_counts)
        self._spans = {
            (term, count): build_span(self.get_values(term), count)
            for term in tested_terms
            for count in _list_knot_counts(term, k)
        }
        self._clustering = {
            term: compute_clustering(self._spans[term, LINE_KNOT_COUNT], self._groups)
            for term in tested_terms
        }
        self._fits: dict[tuple[SpanKey, ...], GLMFit] = {}
        self.knot_counts: dict[ColumnTerm, int] = dict(knot_counts or {})
        if knot_counts is None:
            self.fit = self._select_terms()
        else:
            self.fit = self._update_theta(self.fit_terms(knot_counts))
        self.group_correlation = self._compute_group_correlation(self.fit)

    def get_values(self, term: Term) -> EncodedValues:
        """Return the column of ``term`` on the pilot's rows."""
        return self.data.values[term.alias]

    def get_span(self, term: ColumnTerm, knot_count: int) -> FloatArray:
        """Return the span of the untransformed column of ``term``."""
        span = self._spans.get((term, knot_count))
        return build_span(self.get_values(term), knot_count) if span is None else span

    def fit_terms(self, terms: Iterable[ColumnTerm]) -> GLMFit:
        """Return the fit of the base terms and of ``terms``, which are in `knot_counts`."""
        keys = tuple((term, self.knot_counts[term]) for term in terms)
        if keys not in self._fits:
            if len(self._fits) > 1:  # Each holds a design, and most features share the first.
                self._fits.popitem()
            spans = [*self._base_spans, *(self._spans[key] for key in keys)]
            self._fits[keys] = self.solver.extend_fit(self.solver.null_fit, spans)
        return self._fits[keys]

    def get_design_effect(self, term: ColumnTerm) -> float:
        """Return the factor by which groups inflate a test of ``term`` on the pilot's rows."""
        return 1 + self.group_correlation * self._clustering[term]

    def fit_with_random_effects(self) -> GLMFit:
        """Return `fit` with the random effects unpenalized, so that its scale excludes them."""
        spans = list(self._iter_base_spans(TermRole.RANDOM))
        has_residual_df = sum(span.shape[1] for span in spans) < self.fit.residual_df
        return self.solver.extend_fit(self.fit, spans) if spans and has_residual_df else self.fit

    def add_interactions(self, groups: Iterable[Sequence[Term]], count: int) -> float:
        """Extend `fit` by the ``count`` most promising of ``groups``, the terms of several columns.

        Returns the ratio of the new residual variance to the earlier one.
        """
        previous = self.fit
        residuals = previous.state.pearson_residuals
        variance = float(residuals @ residuals) / previous.residual_df
        spans = [
            build_product_span([build_span(self.get_values(term), MARGIN_K) for term in group])
            for group in groups
        ]
        spans.sort(key=lambda span: 2 * variance * span.shape[1] - np.sum((residuals @ span) ** 2))
        fit, design = previous, orthonormalize_centred(self.build_design())
        for span in spans[:count]:
            # Only new directions may count against the residual df.
            added = remove_directions(span, design)
            if fit.residual_df - added.shape[1] >= MIN_RESIDUAL_FRACTION * len(residuals):
                fit, design = self.solver.extend_fit(fit, [added]), np.hstack([design, added])
        self.fit, residuals = self._update_theta(fit), fit.state.pearson_residuals
        return float(residuals @ residuals) / fit.residual_df / variance if variance else 1

    def _update_theta(self, fit: GLMFit) -> GLMFit:
        return self.solver.update_theta(fit) if self.data.family.estimates_theta else fit

    def build_design(self) -> FloatArray:
        """Return the spans of the base terms, their random effects and the terms that entered."""
        spans = [*self._base_spans, *(self._spans[key] for key in self.knot_counts.items())]
        random_spans = list(self._iter_base_spans(TermRole.RANDOM))
        if sum(span.shape[1] for span in random_spans) < self.fit.residual_df:
            spans += random_spans
        return np.hstack([np.empty((self.data.n_rows, 0)), *spans])

    def compute_null_deviance(self) -> float:
        """Return the deviance of the intercept and offset on all rows."""
        solver = self.solver
        if len(self._rows) < self._space.n_rows:
            solver = GLMSolver(self._space, solver.theta)
        return solver.null_fit.state.deviance

    def _iter_base_spans(self, role: TermRole) -> Iterator[FloatArray]:
        for term in self._space.base_terms:
            if term.role is role:
                design = self._workspace.build_base_basis(term)["design"]
                yield orthonormalize_centred(design[self._rows])

    def _compute_group_correlation(self, fit: GLMFit) -> float:
        return compute_group_correlation(fit.state.pearson_residuals, self._groups)

    def _select_terms(self) -> GLMFit:
        """Add or enlarge terms until none is significant at the theta of the final model."""
        keys_by_width = defaultdict(list)
        for key, span in self._spans.items():
            if span.size:
                keys_by_width[span.shape[1]].append(key)
        batches = [
            (keys, np.stack([self._spans[key].T for key in keys]))
            for keys in keys_by_width.values()
        ]
        for keys, functions in batches:  # Views, so that no span is stored twice.
            self._spans.update(zip(keys, functions.mT, strict=True))
        fit, is_theta_stale = self.fit_terms(()), self.data.family.estimates_theta
        while True:
            tests = [test for batch in batches for test in self._iter_score_tests(fit, *batch)]
            best = min(tests, key=lambda test: test[:2], default=None)
            if best and best[0] <= PILOT_LEVEL / len(self.terms):
                term, knot_count = key = best[2]
                is_new = term not in self.knot_counts
                self.knot_counts[term] = knot_count
                self._fits.clear()
                if is_new:
                    fit = self.solver.extend_fit(fit, [self._spans[key]])
                else:
                    fit = self.fit_terms(self.knot_counts)
                is_theta_stale = self.data.family.estimates_theta
            elif is_theta_stale:
                fit, is_theta_stale = self.solver.update_theta(fit), False
            else:
                self._fits = {tuple(self.knot_counts.items()): fit}
                return fit

    def _iter_score_tests(
        self, fit: GLMFit, keys: list[SpanKey], functions: FloatArray
    ) -> Iterator[tuple[float, float, SpanKey]]:
        """Yield the p-value, negated statistic and key of each span that could enter ``fit``."""
        state, roots = fit.state, np.sqrt(fit.state.weights)
        basis = np.linalg.qr(fit.design * roots[:, None])[0]
        residuals = state.pearson_residuals - basis @ (state.pearson_residuals @ basis)
        weighted = functions * roots
        if whitener := self.data.whitener:
            columns = functions.reshape(-1, len(roots)).T
            weighted = whitener.whiten_columns(columns).T.reshape(functions.shape)
        shared = (weighted.reshape(-1, len(roots)) @ basis).reshape(*weighted.shape[:2], -1)
        variances, directions = np.linalg.eigh(weighted @ weighted.mT - shared @ shared.mT)
        is_new = variances > NEW_DIRECTION_TOLERANCE * state.weights.mean()
        scores = np.vecmat(weighted @ residuals, directions)
        statistics = np.sum(is_new * scores**2 / (np.abs(variances) + self.solver.ridge), axis=1)
        clustering = np.array([self._clustering[term] for term, _ in keys])
        design_effects = 1 + self._compute_group_correlation(fit) * clustering
        statistics /= self.solver.estimate_scale(fit) * design_effects
        ranks = is_new.sum(axis=1)
        max_rank = (1 - MIN_RESIDUAL_FRACTION) * len(roots) - len(fit.coefficients)
        p_values = chdtrc(ranks, statistics)
        for index in np.flatnonzero((ranks > 0) & (ranks <= max_rank)):
            term, knot_count = keys[index]
            if knot_count > self.knot_counts.get(term, 0):
                yield p_values[index], -statistics[index], keys[index]


def list_column_terms(space: SearchSpace) -> list[ColumnTerm]:
    """Return each term of the candidates of ``space`` once, in column order."""
    terms = dict.fromkeys(term for candidate in space.candidates for term in candidate.terms)
    return [term for term in terms if isinstance(term, ColumnTerm)]


def _list_knot_counts(term: ColumnTerm, k: int) -> list[int]:
    sizes = (term.resolve_k(min(SMALL_K, k)), term.resolve_k(k)) if term.is_smooth else ()
    return sorted({LINE_KNOT_COUNT, *sizes})
