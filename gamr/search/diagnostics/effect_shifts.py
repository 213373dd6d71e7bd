"""The shift of each effect of a search's best model when the omitted features are added."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gamr import _r
from gamr._utils.typing import FloatArray
from gamr.errors import GamrWarning, InputError, RError, RUnavailableError
from gamr.model.inspection.design import FittedTerm
from gamr.model.inspection.effect_sizes import compute_effect_sizes
from gamr.model.inspection.posterior import compute_normal_multiplier
from gamr.search.diagnostics.augmented_models import (
    AugmentedModelFitter,
    CentredEffect,
    list_prespecified_aliases,
    select_prespecified_terms,
)
from gamr.search.findings import ContrastShift, EffectCheck, Estimate, PrespecifiedShift
from gamr.search.result import SearchResult
from gamr.search.subsets import Subset

ALPHA = 0.05
MULTIPLIER = compute_normal_multiplier(1 - ALPHA)


@dataclass(frozen=True, eq=False)
class EffectShift:
    """One term's effect in the ``original`` model and in the ``refit`` that adds ``batch``.

    Attributes
    ----------
    batch_p_value : float
        The joint p-value of the added features, corrected for the number of batches.
    refit_multiplier : float
        The half-width of the refit's band in standard errors, corrected for all comparisons.
    is_prespecified : bool
        Whether the term is in ``keep`` or ``base``.
    """

    original: CentredEffect
    refit: CentredEffect
    batch: Subset
    batch_p_value: float
    refit_multiplier: float
    is_prespecified: bool

    @property
    def distances(self) -> FloatArray:
        """The absolute change of the effect at each row."""
        return np.abs(self.refit.values - self.original.values)

    @property
    def half_widths(self) -> tuple[FloatArray, FloatArray]:
        """The half-width of the original band and of the refit's band at each row."""
        return (
            MULTIPLIER * self.original.standard_errors,
            self.refit_multiplier * self.refit.standard_errors,
        )

    @property
    def relative_shifts(self) -> list[float]:
        """The norm of ``distances``, relative to the norm of each of ``half_widths``."""
        # mgcv gives a standard error of zero to a term that it drops as aliased.
        norms = (float(np.linalg.norm(half_width)) or np.inf for half_width in self.half_widths)
        return [float(np.linalg.norm(self.distances)) / norm for norm in norms]

    @property
    def share_outside(self) -> float:
        """The fraction of the rows at which the refit's effect is outside the original band."""
        return float(np.mean(self.distances > self.half_widths[0]))

    @property
    def is_flagged(self) -> bool:
        """Whether the effect leaves its band, and chance does not explain that."""
        if min(self.relative_shifts) > 1:
            return True
        return self.is_prespecified and self._leaves_band and self._exceeds_chance

    @property
    def sort_key(self) -> tuple[bool, float]:
        """Sorts the most serious shift last."""
        shifts = self.relative_shifts
        return self.is_flagged, shifts[0] if self.is_prespecified else min(shifts)

    @property
    def _leaves_band(self) -> bool:
        # A valid band misses ALPHA of the rows. That of a line has no width at its centre, where
        # any change leaves it, so the shift must also exceed one standard error on average.
        return self.share_outside > ALPHA and self.relative_shifts[0] > 1 / MULTIPLIER

    @property
    def _exceeds_chance(self) -> bool:
        """Whether the added features are significant, or the shift is by Hausman's test."""
        variance = np.sum(self.refit.standard_errors**2 - self.original.standard_errors**2)
        is_significant = np.sum(self.distances**2) > self.refit_multiplier**2 * variance
        return self.batch_p_value < ALPHA or bool(is_significant)


def compute_shifts(
    result: SearchResult, fitter: AugmentedModelFitter, terms: Sequence[FittedTerm]
) -> tuple[dict[FittedTerm, EffectShift], list[Subset]]:
    """Return the most serious shift of each of ``terms``, and the batches that were fitted."""
    labels = {term.label for term in terms}
    original = fitter.compute_effects(fitter.original, labels)
    refits = fitter.fit_batches(labels)
    model_count = len(refits) or 1
    # Every term counts, so that a flag does not depend on which `terms` a caller requests.
    refit_multiplier = compute_normal_multiplier(1 - ALPHA / (len(fitter.terms) * model_count))
    prespecified_terms = select_prespecified_terms(result, terms)

    def iter_shifts(term: FittedTerm) -> Iterator[EffectShift]:
        for batch, refit in (refits or {(): original}).items():
            yield EffectShift(
                original.effects[term.label],
                refit.effects[term.label],
                batch,
                refit.p_value * model_count,
                refit_multiplier,
                term in prespecified_terms,
            )

    shifts = {term: max(iter_shifts(term), key=lambda shift: shift.sort_key) for term in terms}
    return shifts, list(refits)


def add_effect_check(result: SearchResult) -> SearchResult:
    """Return ``result`` with its ``effect_check``, unless it has one or needs none."""
    if result.config.treatment:  # Its fully adjusted effect is this check.
        return result
    has_omitted_features = bool(result.omitted_indices)
    if result.effect_check or not (has_omitted_features and list_prespecified_aliases(result)):
        return result
    # mgcv's warnings on the augmented models would read as warnings on the selected one.
    with _r.limit_blas_threads(), warnings.catch_warnings(action="ignore", category=GamrWarning):
        try:
            check = _check_prespecified_terms(result)
        except RUnavailableError:
            raise
        except (RError, InputError) as error:  # The summary of the search is still valid.
            check = EffectCheck(failure=str(error))
    return replace(result, effect_check=check)


def list_unchecked_features(result: SearchResult, batches: Sequence[Subset]) -> tuple[str, ...]:
    """Return the omitted features of ``result`` that are in none of ``batches``."""
    return result.space.get_names(tuple(sorted(set(result.omitted_indices).difference(*batches))))


def _check_prespecified_terms(result: SearchResult) -> EffectCheck:
    fitter = AugmentedModelFitter(result)
    shifts, batches = compute_shifts(
        result, fitter, select_prespecified_terms(result, fitter.terms)
    )
    # Terms of the same columns, such as the levels of a `by` smooth, have the same contrasts.
    largest: dict[tuple[str, ...], tuple[FittedTerm, EffectShift]] = {}
    for term, shift in sorted(shifts.items(), key=lambda item: item[1].sort_key, reverse=True):
        if shift.is_flagged or shift.relative_shifts[0] > 1:
            largest.setdefault(tuple(column.name for column in term.columns), (term, shift))
    records = tuple(
        PrespecifiedShift(
            term=term.label,
            features=names,
            shift=shift.relative_shifts[0],
            share_outside=shift.share_outside,
            flagged=shift.is_flagged,
            put_back=result.space.get_names(shift.batch),
            contrasts=_compare_contrasts(fitter, shift.batch, names),
        )
        for names, (term, shift) in largest.items()
    )
    return EffectCheck(records, list_unchecked_features(result, batches))


def _compare_contrasts(
    fitter: AugmentedModelFitter, batch: Subset, names: Sequence[str]
) -> tuple[ContrastShift, ...]:
    models = fitter.original, fitter.fit_model(batch)
    try:
        tables = [
            compute_effect_sizes(model, names, 1 - ALPHA, quartile_model=models[0])
            for model in models
        ]
    except InputError:  # A column without a contrast, such as a matrix, still has a shift.
        return ()
    original, refit = (table.to_dict("records") for table in tables)
    return tuple(
        ContrastShift(
            before["feature"],
            before["contrast"],
            *(Estimate(row["estimate"], row["lower"], row["upper"]) for row in (before, after)),
        )
        for before, after in zip(original, refit, strict=True)
        if np.isfinite(before["estimate"] + after["estimate"])
    )
