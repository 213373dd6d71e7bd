"""The standard GAM: REML, one term per feature, and a fixed basis size."""

from collections.abc import Collection, Iterable

import numpy as np

from gamr._utils.parameters import Choice
from gamr.model.fitted import FittedModel
from gamr.model.spec import FITTERS, FitOptions, FitterPolicy, ModelSpec, choose_fitter
from gamr.model.terms import DEFAULT_K, SizedTerms, Term, count_coefficients
from gamr.model.training_data import TrainingData
from gamr.search.space import SearchSpace

FITTER_CONSTRAINT = Choice(("auto", *FITTERS))


def list_standard_terms(space: SearchSpace, names: Collection[str]) -> list[Term]:
    """Return the terms of the features `names`, in mgcv's order."""
    return space.list_terms(space.find_subset(names))


def list_term_features(space: SearchSpace, names: Collection[str]) -> list[str]:
    """Return the features `names` in mgcv's order of their terms."""
    return [term.name for term in list_standard_terms(space, names)]


def count_standard_coefficients(space: SearchSpace, names: Collection[str]) -> int:
    """Count the coefficients, with the intercept, of the standard GAM of the features `names`."""
    return count_coefficients(_assign_default_k(list_standard_terms(space, names)))


def resolve_fitter(space: SearchSpace, names: Collection[str], fitter: str = "auto") -> str:
    """Resolve `fitter` to "gam" or "bam" for the standard GAM of the features `names`."""
    coefficient_count = count_standard_coefficients(space, names)
    return choose_fitter(fitter, FitterPolicy.SINGLE_FIT, space.n_rows, coefficient_count)


def fit_standard_gam(space: SearchSpace, names: Collection[str], fitter: str) -> FittedModel:
    """Fit the standard GAM of the features `names` with `fitter`, which is "gam" or "bam"."""
    return fit_terms(space, list_standard_terms(space, names), FitOptions(fitter=fitter))


def fit_terms(space: SearchSpace, terms: Collection[Term], options: FitOptions) -> FittedModel:
    """Fit a GAM of `terms`, at the default basis size, to the rows of `space`."""
    rows, aliases = space.data, {term.alias for term in terms}
    spec = ModelSpec.from_terms(
        _assign_default_k(terms), space.family, options, has_offset=rows.offset is not None
    )
    columns = {c: rows.values[c.alias] for c in rows.columns if c.alias in aliases}
    training_data = TrainingData(columns, rows.response, np.arange(rows.n_rows), rows.row_labels)
    return FittedModel.fit(spec, training_data)


def _assign_default_k(terms: Iterable[Term]) -> SizedTerms:
    return tuple((term, term.resolve_k(DEFAULT_K)) for term in terms)
