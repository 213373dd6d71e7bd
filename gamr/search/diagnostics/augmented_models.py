"""Fits of a search's best model with omitted features added."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from gamr import _r
from gamr._utils.typing import BoolArray, FloatArray
from gamr.data.columns import to_floats
from gamr.errors import InputError, RError, RUnavailableError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import FittedTerm, compute_term_design, list_fitted_terms
from gamr.model.inspection.parts import tabulate_covariance
from gamr.model.terms import Linear, SizedTerms, Smooth, Term, TermRole, count_coefficients
from gamr.search.diagnostics.incomplete_confounders import find_incomplete_confounders
from gamr.search.evaluation import get_fitted_terms
from gamr.search.full_fit import fit_full_model
from gamr.search.result import SearchResult
from gamr.search.subsets import Subset

# With fewer rows per coefficient, the confidence bands are too wide to detect a shift.
MIN_ROWS_PER_COEFFICIENT = 4
# Bounds the time of one fit, which is quadratic in the number of coefficients.
MAX_ADDED_COEFFICIENTS = 120
# The rows that one feature lacks widen the bands of its whole batch, by up to 41% at this fraction.
MIN_OBSERVED_FRACTION = 0.5
# A smaller eigenvalue of a correlation matrix is rounding error in an exact linear dependence.
RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class CentredEffect:
    """The centred effect of one term at each training row, with its standard errors."""

    values: FloatArray
    standard_errors: FloatArray


@dataclass(frozen=True, eq=False)
class ModelEffects:
    """The ``effects`` of one model by term label, and the joint ``p_value`` of its added terms."""

    effects: dict[str, CentredEffect]
    p_value: float


class AugmentedModelFitter:
    """Fits the selected terms of ``result``, at their final k, with batches of other features.

    Attributes
    ----------
    original : FittedModel
        The model without added features.
    terms : list of FittedTerm
        Its terms, without the random effects of the base.
    """

    def __init__(self, result: SearchResult) -> None:
        self._space = result.space
        self._basis_size = result.config.basis_size
        self._omitted_indices = result.omitted_indices
        self._sized_terms = get_fitted_terms(result.space, result.best)
        self._selected_terms = [term for term, _ in self._sized_terms if not term.is_in_base]
        self._last_fit: tuple[Subset, FittedModel] | None = None
        self._observed_rows: dict[int, BoolArray] = {}
        self.original = self.fit_model(())
        self.terms = [
            term for term in list_fitted_terms(self.original) if not self._is_random(term)
        ]
        if self._space.data.missing_encoder.indicators:
            labels = {term.label for term in select_prespecified_terms(result, self.terms)}
            effects = self.compute_effects(self.original, labels).effects.values()
            self._observed_rows = find_incomplete_confounders(
                self._space, self._omitted_indices, [effect.values for effect in effects]
            )

    def fit_batches(self, labels: Collection[str]) -> dict[Subset, ModelEffects]:
        """Return the effects of ``labels`` for each batch of omitted features that mgcv fits."""
        return dict(
            fit for batch in self._iter_batches() for fit in self._fit_with_bisection(batch, labels)
        )

    def fit_model(self, batch: Subset) -> FittedModel:
        """Return the model that also contains ``batch``. The last one is cached."""
        if self._last_fit is None or self._last_fit[0] != batch:
            self._last_fit = batch, self._fit_observed_rows(batch)
        return self._last_fit[1]

    def compute_effects(self, model: FittedModel, labels: Collection[str]) -> ModelEffects:
        """Return the effects of the terms with ``labels`` in a result of `fit_model`."""
        terms, coefficients = list_fitted_terms(model), model.coefficients.to_numpy()
        covariance = tabulate_covariance(model, unconditional=False).to_numpy()
        effects = {}
        for term in (term for term in terms if term.label in labels):
            design, indices = self._build_design(model, term), term.coefficient_indices
            design -= design.mean(axis=0)
            variances = np.vecdot(design @ covariance[np.ix_(indices, indices)], design)
            values = design @ coefficients[indices]
            effects[term.label] = CentredEffect(values, np.sqrt(np.maximum(variances, 0)))
        added_terms = [
            term for term in terms if not set(term.columns) <= set(self.original.columns)
        ]
        return ModelEffects(effects, _compute_wald_p_value(model, covariance, added_terms))

    def _fit_observed_rows(self, batch: Subset) -> FittedModel:
        """Fit ``batch`` without the rows in which a possible confounder in it is imputed.

        If the other rows lack a level or are too few, all rows are fitted.
        """
        space, terms = self._space, self._augment_terms(batch)
        rows = np.flatnonzero(self._find_observed_rows(batch))
        if MIN_ROWS_PER_COEFFICIENT * count_coefficients(terms) <= len(rows) < space.n_rows:
            data = space.data.take_rows(rows)
            has_all_levels = all(
                values.levels == getattr(data.values[alias], "levels", None)
                for alias, values in space.select_columns(terms).items()
                if isinstance(values, _r.Factor)
            )
            if has_all_levels:
                varying_terms = [
                    (term, k)
                    for term, k in terms
                    if (term, k) in self._sized_terms
                    or term.role is not TermRole.MISSING_INDICATOR
                    or np.ptp(to_floats(data.values[term.alias]))
                ]
                return fit_full_model(replace(space, data=data), tuple(varying_terms))
        return fit_full_model(space, terms)

    def _find_observed_rows(self, batch: Subset) -> BoolArray:
        masks = [self._observed_rows[index] for index in batch if index in self._observed_rows]
        return np.asarray(np.all([np.ones(self._space.n_rows, dtype=bool), *masks], axis=0))

    def _loses_too_many_rows(self, batch: Subset, index: int) -> bool:
        """Return whether ``batch`` or ``index`` has far fewer observed rows with the other."""
        counts = [int(self._find_observed_rows(part).sum()) for part in (batch, (index,))]
        joint_count = self._find_observed_rows((*batch, index)).sum()
        return bool(joint_count < min(MIN_OBSERVED_FRACTION * self._space.n_rows, max(counts)))

    def _iter_batches(self) -> Iterator[Subset]:
        """Partition the omitted features greedily, in column order, into batches that fit."""
        row_count = self._space.n_rows
        selected_size = count_coefficients(self._sized_terms)
        max_size = min(
            row_count // MIN_ROWS_PER_COEFFICIENT, selected_size + MAX_ADDED_COEFFICIENTS
        )
        batch: Subset = ()
        for index in self._omitted_indices:
            if count_coefficients(self._augment_terms((index,))) >= row_count or self._is_aliased(
                (index,)
            ):
                continue
            is_full = count_coefficients(self._augment_terms((*batch, index))) > max_size
            is_full = is_full or self._loses_too_many_rows(batch, index)
            if batch and (is_full or self._is_aliased((*batch, index))):
                yield batch
                batch = ()
            batch += (index,)
        if batch:
            yield batch

    def _fit_with_bisection(
        self, batch: Subset, labels: Collection[str]
    ) -> Iterator[tuple[Subset, ModelEffects]]:
        """Fit ``batch`` or, if mgcv fails, each half of it recursively."""
        try:
            yield batch, self.compute_effects(self.fit_model(batch), labels)
        except RUnavailableError:
            raise
        except RError, InputError:
            if midpoint := len(batch) // 2:
                yield from self._fit_with_bisection(batch[:midpoint], labels)
                yield from self._fit_with_bisection(batch[midpoint:], labels)

    def _build_design(self, model: FittedModel, term: FittedTerm) -> FloatArray:
        data = self._space.data.select_columns({column.alias for column in model.columns})
        return compute_term_design(model, term, data, self._space.n_rows)

    def _is_random(self, term: FittedTerm) -> bool:
        """Return whether ``term`` is a random effect of the base, in any linear predictor."""
        aliases, base_terms = {column.alias for column in term.columns}, self._space.base_terms
        matches = [item for item in base_terms if set(item.column_aliases) == aliases]
        same_label = [item for item in matches if item.label == term.label]
        return any(item.role is TermRole.RANDOM for item in same_label or matches)

    def _is_aliased(self, batch: Subset) -> bool:
        """Return whether ``batch`` spans an unpenalized direction of the original model."""
        if not (added_terms := self._list_added_terms(batch)):
            return False
        original, rank = self._unpenalized_design
        added = self._list_linear_columns(added_terms)
        return _compute_rank(original + added) < rank + _compute_rank(added)

    @cached_property
    def _unpenalized_design(self) -> tuple[list[FloatArray], int]:
        """The linear effects and contrasts of the original model, and their rank."""
        columns, values = self._list_linear_columns(self._selected_terms), self._space.data.values
        base_aliases = self._space.list_aliases(())
        for term in self.terms:
            if term.has_matrix or not any(item.alias in base_aliases for item in term.columns):
                continue
            if term.is_smooth:
                columns += [np.asarray(values[item.alias]) for item in term.continuous]
            else:
                columns += list(self._build_design(self.original, term).T)
        columns = [column for column in columns if np.ptp(column)]
        return columns, _compute_rank(columns)

    def _list_linear_columns(self, terms: list[Term]) -> list[FloatArray]:
        columns = (
            self._space.data.values[alias] for term in terms for alias in term.column_aliases
        )
        return [
            pd.get_dummies(values.codes).to_numpy(float)
            if isinstance(values, _r.Factor)
            else values
            for values in columns
        ]

    def _augment_terms(self, batch: Subset) -> SizedTerms:
        return self._sized_terms + self._basis_size.assign_initial_k(self._list_added_terms(batch))

    def _list_added_terms(self, batch: Subset) -> list[Term]:
        terms = (term for index in batch for term in self._list_candidate_terms(index))
        return [term for term in dict.fromkeys(terms) if term not in self._selected_terms]

    def _list_candidate_terms(self, index: int) -> Sequence[Term]:
        terms = self._space.candidates[index].terms
        if (mask := self._observed_rows.get(index)) is None:
            return terms
        # The imputed rows also hid any curvature from the pilot that chose a line.
        return [
            Smooth.from_term(term).recount(self._space.data.values[term.alias][mask.nonzero()[0]])
            if isinstance(term, Linear) and term.role is TermRole.FEATURE
            else term
            for term in terms
        ]


def list_prespecified_aliases(result: SearchResult) -> set[str]:
    """Return the aliases of the columns in ``keep``, and in base terms that are not random."""
    space = result.space
    kept = space.find_subset(set(result.constraints.keep) & set(result.selected))
    terms = [
        term for term in space.list_terms(kept) if term.role in (TermRole.FEATURE, TermRole.BASE)
    ]
    return {alias for term in terms for alias in term.column_aliases}


def select_prespecified_terms(
    result: SearchResult, terms: Sequence[FittedTerm]
) -> list[FittedTerm]:
    """Return those of ``terms`` that read a column in ``keep`` or ``base``."""
    aliases = list_prespecified_aliases(result)
    return [term for term in terms if any(column.alias in aliases for column in term.columns)]


def _compute_rank(columns: list[FloatArray]) -> int:
    """Return the rank of the centred ``columns``, each of which is a vector or a matrix."""
    if not columns:
        return 0
    correlations = np.atleast_2d(np.corrcoef(np.column_stack(columns), rowvar=False))
    return int(np.linalg.matrix_rank(correlations, tol=RANK_TOLERANCE, hermitian=True))


def _compute_wald_p_value(
    model: FittedModel, covariance: FloatArray, terms: list[FittedTerm]
) -> float:
    """Return the approximate p-value that all ``terms`` are zero, on their total edf.

    The test is joint, because features that overlap each other are not significant one by one.
    """
    indices = [i for term in terms for i in term.coefficient_indices if covariance[i, i] > 0]
    if not indices:
        return 1.0
    errors = np.sqrt(covariance.diagonal()[indices])
    scores = model.coefficients.to_numpy()[indices] / errors
    correlations = covariance[np.ix_(indices, indices)] / np.outer(errors, errors)
    statistic = scores @ np.linalg.pinv(correlations, hermitian=True) @ scores
    edf = model.edf[[term.label for term in terms]].sum()
    return float(chdtrc(max(edf, 1), statistic))
