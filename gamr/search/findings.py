"""The records of the checks that follow a search. They can be read without R."""

from collections.abc import Hashable
from dataclasses import dataclass

from gamr._utils.text import join_names
from gamr.model.metrics import Calibration

SCOPE_ADVICE = (
    'concurvity_scope="candidates" (--concurvity-scope candidates) applies the limit among the '
    "candidates only, and still shows the overlap of each with the base."
)


@dataclass(frozen=True, slots=True)
class HoldoutResult:
    """The test performance of a subset that was selected and fitted on training rows.

    Attributes
    ----------
    score : float
        The fraction of the test deviance explained, relative to the training null model. A family
        with a likelihood score has Cox and Snell's pseudo-R², and a Cox model its concordance.
    selected : tuple of str
        The features of the subset.
    n_train, n_test : int
        The numbers of training and test rows.
    n_unseen : int
        The number of test rows with a category that is not in the training rows. They get the
        average effect of its column.
    calibration : Calibration or None
        None unless the target is binary.
    interactions : tuple of str
        The names of the subset's pairs, and of its joint terms from the screening.
    """

    score: float
    selected: tuple[str, ...]
    n_train: int
    n_test: int
    n_unseen: int
    calibration: Calibration | None = None
    interactions: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class SpuriousConcurvity:
    """A feature that would probably improve the score, but for chance or a few extreme rows.

    Attributes
    ----------
    feature : str
        The name of the feature.
    concurvity : float
        The highest worst concurvity with the feature in the model.
    n_rows : int
        The number of rows on which that was measured.
    rows : tuple
        The labels of the extreme rows that cause it, if any.
    chance : float or None
        The concurvity that permuted columns reach, if that explains the violation.
    k : int or None
        If chance is the only cause, a basis size at which the feature is within the limit.

    Examples
    --------
    One row is extreme in both of two independent columns.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from gamr import HybridSearch
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    >>> X.loc[7] = 30
    >>> search = HybridSearch(rule="paper").fit(X, 2 * X["a"] + X["b"] + rng.normal(size=200))
    >>> [(artefact.feature, artefact.rows) for artefact in search.artefacts_]
    [('b', (7,))]
    """

    feature: str
    concurvity: float
    n_rows: int
    rows: tuple[Hashable, ...] = ()
    chance: float | None = None
    k: int | None = None


@dataclass(frozen=True, slots=True)
class ExcludedFeature:
    """A feature that would increase the score, and that only ``max_concurvity`` excludes.

    Attributes
    ----------
    feature : str
        The name of the feature.
    gain : float
        The increase in score if it joins the selected features.
    concurvity : float
        The highest concurvity of any term in that model.
    replaces : tuple of str
        The selected features that are not in that model.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from gamr import HybridSearch
    >>> a, other, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> X = pd.DataFrame({"a": a, "b": a + other / 2})
    >>> search = HybridSearch().fit(X, 3 * X["a"] + X["b"] + noise)
    >>> [excluded] = search.compute_limit_cost().excluded
    >>> excluded.feature, excluded.concurvity > search.max_concurvity
    ('b', True)
    """

    feature: str
    gain: float
    concurvity: float
    replaces: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class LimitCost:
    """What a search would gain without ``max_concurvity``, from a few mgcv fits.

    Attributes
    ----------
    score : float
        A lower bound on the best score under all the other constraints.
    features : tuple of str
        The subset that has ``score``.
    excluded : tuple of ExcludedFeature
        Up to three features, by decreasing gain.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from gamr import HybridSearch
    >>> a, other, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> X = pd.DataFrame({"a": a, "b": a + other / 2})
    >>> search = HybridSearch().fit(X, 3 * X["a"] + X["b"] + noise)
    >>> search.selected_, search.compute_limit_cost().features
    (['a'], ('a', 'b'))
    """

    score: float
    features: tuple[str, ...]
    excluded: tuple[ExcludedFeature, ...] = ()


@dataclass(frozen=True, slots=True)
class BaseOverlap:
    """The candidates that exceed ``max_concurvity`` only because the base terms count.

    Attributes
    ----------
    features : tuple of str
        Those that would probably improve the score, by decreasing estimated gain.
    excludes_all : bool
        Whether every candidate exceeds the limit beside the base terms alone.
    """

    features: tuple[str, ...]
    excludes_all: bool

    def describe(self) -> str:
        """Return the finding and its remedy."""
        names = join_names(self.features, len(self.features))
        finding = f"The overlap with base excludes {names}, which would probably improve the score."
        if self.excludes_all:
            finding = "Every candidate exceeds max_concurvity beside the base terms alone"
            finding += f", although {names} would probably improve the score." if names else "."
        return f"{finding} {SCOPE_ADVICE}"


@dataclass(frozen=True, slots=True)
class Estimate:
    """An ``estimate`` on the link scale, with its 95% interval from ``lower`` to ``upper``."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True, slots=True)
class ContrastShift:
    """One ``contrast`` of ``feature``, in the ``selected`` and in the ``augmented`` model."""

    feature: str
    contrast: str
    selected: Estimate
    augmented: Estimate


@dataclass(frozen=True, slots=True)
class PrespecifiedShift:
    """A kept or base term whose effect leaves its band when omitted features are added.

    Attributes
    ----------
    term : str
        The label of the term.
    features : tuple of str
        The columns that it reads.
    shift, share_outside, flagged, put_back
        As in the table of `omitted_variable_check`. Unless ``flagged``, chance explains the shift.
    contrasts : tuple of ContrastShift
        The effect sizes of ``features`` in both models.
    """

    term: str
    features: tuple[str, ...]
    shift: float
    share_outside: float
    flagged: bool
    put_back: tuple[str, ...]
    contrasts: tuple[ContrastShift, ...]


@dataclass(frozen=True, slots=True)
class EffectCheck:
    """The result of the omitted-variable check on the kept and base terms.

    Attributes
    ----------
    shifts : tuple of PrespecifiedShift
        The most serious first. Empty if every effect stays within its band.
    unchecked : tuple of str
        The omitted features that could not be added to the model.
    failure : str or None
        The error message, if the check could not run.
    """

    shifts: tuple[PrespecifiedShift, ...] = ()
    unchecked: tuple[str, ...] = ()
    failure: str | None = None
