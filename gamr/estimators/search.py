"""The hybrid and exact searches as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from gamr._execution.progress import Progress
from gamr._utils.typing import PathLike, Seed
from gamr.data.missing import SpecialValues
from gamr.data.series import AR1
from gamr.estimators.search_base import BaseSearch
from gamr.model.column_groups import ColumnTuples
from gamr.model.monotone import Monotone
from gamr.search.config import SearchOptions
from gamr.search.rule_resolution import get_requested_rule


class HybridSearch(BaseSearch):
    """Find the best subset of features that are significant and have limited concurvity.

    The best subset has the highest penalized fraction of deviance explained among those in which
    every term satisfies ``alpha`` and ``max_concurvity``, so that each effect can be interpreted
    separately. mgcv fits every subset that is reported.

    Parameters
    ----------
    family : str, default="auto"
        "gaussian", "binomial", "poisson", "Gamma", "nb", "tw", "betar", "ziP", "ocat", "multinom",
        "cox.ph", "quasipoisson", "quasibinomial", or a call such as "quasi(log, mu^2)". "binomial"
        takes proportions if ``sample_weight`` has their trials. "auto" is binomial for a target
        with two values, multinom for more labels, and gaussian for other numbers. Pass
        "binomial" to have scikit-learn treat the search as a classifier before it is fitted,
        and so stratify its folds.
    rule : {"auto", "adaptive", "paper"}, default="auto"
        The definition of the best subset. "adaptive" gives each feature a form (a line, a smooth,
        either of its logarithm, or a shrunken factor), scores by AIC and controls the false
        discovery rate. "paper" gives each numeric feature a smooth, and scores by the adjusted
        fraction of deviance explained. "auto" is "adaptive", except that it is "paper" with
        ``variant="paper"``, and that an existing ``checkpoint`` resumes under its own rule.
    link : str, optional
        The link function under R's name. The default is R's for the family.
    max_concurvity : float, default=0.5
        The largest fraction of a term that the other terms may explain.
    measure : {"worst", "observed", "estimate"}, default="worst"
        mgcv's measure of concurvity.
    concurvity_scope : {"all", "candidates"}, default="all"
        The terms that count towards a candidate's concurvity. With "candidates", those of ``base``
        do not, and ``terms_`` has the overlap with them as ``base_concurvity``.
    alpha : float, default=0.05
        The false discovery rate: a feature's p-value may be at most ``alpha`` times the fraction
        of the candidates that are selected. Under the paper's rule, it may be at most ``alpha``.
    k : int, default=10
        The usual number of basis functions of a smooth.
    grow_k : bool, default=True
        Whether a smooth may get more than ``k`` basis functions where they are too few.
    variant : {"guided", "paper"}, default="guided"
        "guided" prunes and ranks subsets, and mgcv fits the top candidates. "paper" is the
        published search, which fits every subset that it proposes.
    keep : str or sequence of str, default=()
        Columns that every subset must contain.
    max_features : int, optional
        The maximum number of features in a subset.
    min_gain : float, optional
        The minimum that each feature must add to the score. It costs one additional fit per
        feature; 0 only reports the gains in ``terms_``.
    base : str, optional
        Terms in mgcv's notation that are in every fit, such as ``"s(lon, lat) + s(site,
        bs='re')"``. Their columns are not candidates, and no constraint applies to them.
    monotone : dict, optional
        "increasing" or "decreasing" for each named column.
    missing : {"raise", "drop", "indicator"}, default="raise"
        "drop" removes, once for the whole search, each row with a missing value. "indicator"
        gives a column an effect for being missing, which is selected together with its smooth.
    special_values : dict, list or scalar, optional
        Sentinel values such as -999, by column or for all. Each gets its own indicator effect.
    n_restarts : int, default=1
        The number of runs, each from a new random population.
    memory_size : int, default=15
        The number of subsets in each generation.
    n_generations : int, default=15
        The maximum number of generations in one run.
    patience : int, default=5
        A run stops after this many generations without improvement.
    hmcr, mutation : pair of float, default=(0.05, 0.35) and (0.9, 0.1)
        For ``variant="paper"``, in the first and the last generation: the probability that a new
        subset derives from a surviving one, and the probability that each of its features is then
        flipped.
    subsample : int or splitter, optional
        Search on this many random rows, or on the training rows of a scikit-learn splitter's last
        split. The best subset is evaluated again on all rows.
    fitter : {"auto", "gam", "bam"}, default="auto"
        mgcv's fitting function; "auto" is ``bam(discrete = TRUE)`` above 50,000 rows, and for a
        large table whose two classes are nearly separated.
    time_limit : float, optional
        Stop after about this many seconds, with the best subset so far.
    holdout : float or splitter, optional
        Also run the search without this fraction of the rows, or without the test rows of a
        splitter's last split, and score its model on them. ``selected_`` still comes from all rows.
    random_state : int, RandomState, Generator or None, default=None
        An int gives the same result each time, for any ``n_jobs`` and any order of the rows.
    checkpoint : str or Path, optional
        A file that stores completed evaluations, from which the same job resumes.
    n_jobs : int, optional
        The number of worker processes, as in joblib.
    progress : bool or "auto", default="auto"
        Whether to show a progress bar; "auto" does so at a terminal or in a notebook.
    correlation : AR1, optional
        Autoregressive errors in every model, for family "gaussian" with the identity link. A
        fraction in ``holdout`` is then the latest rows, unless ``fit`` receives ``groups``.
    treatment : str or sequence of str, optional
        Columns whose effect is to be estimated. They, the columns that predict them and those in
        ``keep`` are in every subset, significant or not. ``max_concurvity`` then excludes no
        column, and marks the terms above it as "adjustment only". No column of ``X`` may be a
        consequence of a treatment.
    interactions : int, default=0
        The maximum number of pairs of features that get an interaction, besides their own terms.
        All pairs are screened on the residuals of the best additive model, and the most promising
        become candidates. A joint term that the search offers counts as one pair.
    joint : list of tuple of str, optional
        Groups of two or three numeric or date columns, such as ``[("lon", "lat")]``. Each group is
        one candidate, with one surface instead of a term for each column.

    Attributes
    ----------
    selected_ : list of str
        The selected columns, in column order. Empty, with a warning, where nothing is feasible.
    interactions_ : list of (str, str)
        The columns of each selected pair, and of each selected joint term that the search offered.
    score_ : float
        The penalized fraction of deviance explained. After a search it is optimistic, as are the
        p-values in ``terms_``.
    holdout_score_ : float or None
        With ``holdout``, the fraction of the held-out rows' deviance that the second search's
        model explains: an out-of-sample score of the whole procedure.
    holdout_selected_ : list of str or None
        The columns that the second search selected.
    model_ : GAMRegressor or GAMClassifier
        Their model, on the rows that the search used.
    family_ : str
        The family that was used.
    rho_ : float or None
        The AR(1) coefficient of every fit; None without ``correlation``.
    rule_ : str
        The rule that was used: "adaptive" or "paper".
    terms_ : DataFrame
        One row for each selected term. The adaptive rule adds its ``form`` and ``form_reason``.
        Here and in the other tables, a pair is the feature "a:b", and a joint term is "a,b".
    treatment_effect_ : DataFrame or None
        With ``treatment``, the ``estimate``, ``se``, ``lower`` and ``upper`` of each ``feature``
        and ``contrast`` on the link scale, in each ``model``: "unadjusted", "as selected" and
        "fully adjusted". ``terms_`` then has each term's ``role``.
    adjusted_for_ : list of str
        The columns for which the selected model adjusts that effect; empty without ``treatment``.
    alternatives_ : DataFrame
        The other feasible subsets, the best first.
    history_ : DataFrame
        One row for each subset that mgcv evaluated.
    set_aside_ : dict
        The exclusion reason of each column that was not a candidate.
    artefacts_ : list of SpuriousConcurvity
        The features that exceed ``max_concurvity`` only because of the sample size or a few
        extreme rows.
    separating_ : list of str
        The columns that separate the classes perfectly.
    n_rows_, n_incomplete_ : int
        The numbers of rows used, and of rows dropped for a missing value.
    result_ : SearchResult
        All of the above but the model, as a record that can be read without R. It contains the
        training rows of every candidate, and so does a pickle of the search.

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(random_state=0)
    >>> search = HybridSearch(random_state=0).fit(X, y)
    >>> search.selected_
    ['X1', 'X5', 'X6']
    >>> search.transform(X).shape
    (1000, 3)
    """

    def __init__(
        self,
        family: str = "auto",
        *,
        rule: str = "auto",
        link: str | None = None,
        max_concurvity: float = 0.5,
        measure: str = "worst",
        concurvity_scope: str = "all",
        alpha: float = 0.05,
        k: int = 10,
        grow_k: bool = True,
        variant: str = "guided",
        keep: str | Sequence[str] = (),
        max_features: int | None = None,
        min_gain: float | None = None,
        base: str | None = None,
        monotone: Monotone = None,
        missing: str = "raise",
        special_values: SpecialValues = None,
        n_restarts: int = 1,
        memory_size: int = 15,
        n_generations: int = 15,
        patience: int = 5,
        hmcr: tuple[float, float] = (0.05, 0.35),
        mutation: tuple[float, float] = (0.9, 0.1),
        subsample: Any = None,
        fitter: str = "auto",
        time_limit: float | None = None,
        holdout: Any = None,
        random_state: Seed = None,
        checkpoint: PathLike | None = None,
        n_jobs: int | None = None,
        progress: Progress = "auto",
        correlation: AR1 | None = None,
        treatment: str | Sequence[str] | None = None,
        interactions: int = 0,
        joint: ColumnTuples = None,
    ) -> None:
        self.family = family
        self.rule = rule
        self.link = link
        self.max_concurvity = max_concurvity
        self.measure = measure
        self.concurvity_scope = concurvity_scope
        self.alpha = alpha
        self.k = k
        self.grow_k = grow_k
        self.variant = variant
        self.keep = keep
        self.max_features = max_features
        self.min_gain = min_gain
        self.base = base
        self.monotone = monotone
        self.missing = missing
        self.special_values = special_values
        self.n_restarts = n_restarts
        self.memory_size = memory_size
        self.n_generations = n_generations
        self.patience = patience
        self.hmcr = hmcr
        self.mutation = mutation
        self.subsample = subsample
        self.fitter = fitter
        self.time_limit = time_limit
        self.holdout = holdout
        self.random_state = random_state
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.progress = progress
        self.correlation = correlation
        self.treatment = treatment
        self.interactions = interactions
        self.joint = joint

    def get_requested_rule(self) -> str:
        """Return ``rule``, or "paper" if that is "auto" and ``variant`` is "paper"."""
        return get_requested_rule(self.rule, self.variant)

    def _get_fitter(self) -> str:
        return self.fitter

    def _build_search_options(self) -> SearchOptions:
        return SearchOptions(
            variant=self.variant,
            n_restarts=self.n_restarts,
            memory_size=self.memory_size,
            n_generations=self.n_generations,
            patience=self.patience,
            hmcr=self.hmcr,
            mutation=self.mutation,
            subsample=self.subsample,
            time_limit=self.time_limit,
        )


class ExactSearch(BaseSearch):
    """Find the best feasible subset of features, and prove that it is optimal.

    After the guided search, every other subset is either fitted by mgcv or pruned, by its
    concurvity or by an upper bound on its score. It has the attributes of `HybridSearch` too.

    Parameters
    ----------
    family, rule, link, max_concurvity, measure, alpha, k, grow_k, keep, max_features, min_gain
        As in `HybridSearch`.
    base, monotone, missing, special_values, holdout, random_state, checkpoint, n_jobs, progress
        As in `HybridSearch`.
    concurvity_scope, correlation, treatment, interactions, joint
        As in `HybridSearch`.
    time_limit : float, optional
        Stop after about this many seconds, with the best subset so far and a bound. Without it,
        a search of more than two or three dozen features may not finish in practical time.

    Attributes
    ----------
    proven_ : bool
        Whether no feasible subset is better than ``selected_``. With ``interactions``, that covers
        the pairs that screening kept, which `summary` lists.
    upper_bound_ : float
        A score that no feasible subset exceeds. It equals ``score_`` where that is proven.

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> search = ExactSearch().fit(*make_concurvity(random_state=0))
    >>> search.selected_, search.proven_
    (['X1', 'X5', 'X6'], True)
    """

    def __init__(
        self,
        family: str = "auto",
        *,
        rule: str = "auto",
        link: str | None = None,
        max_concurvity: float = 0.5,
        measure: str = "worst",
        concurvity_scope: str = "all",
        alpha: float = 0.05,
        k: int = 10,
        grow_k: bool = True,
        keep: str | Sequence[str] = (),
        max_features: int | None = None,
        min_gain: float | None = None,
        base: str | None = None,
        monotone: Monotone = None,
        missing: str = "raise",
        special_values: SpecialValues = None,
        time_limit: float | None = None,
        holdout: Any = None,
        random_state: Seed = None,
        checkpoint: PathLike | None = None,
        n_jobs: int | None = None,
        progress: Progress = "auto",
        correlation: AR1 | None = None,
        treatment: str | Sequence[str] | None = None,
        interactions: int = 0,
        joint: ColumnTuples = None,
    ) -> None:
        self.family = family
        self.rule = rule
        self.link = link
        self.max_concurvity = max_concurvity
        self.measure = measure
        self.concurvity_scope = concurvity_scope
        self.alpha = alpha
        self.k = k
        self.grow_k = grow_k
        self.keep = keep
        self.max_features = max_features
        self.min_gain = min_gain
        self.base = base
        self.monotone = monotone
        self.missing = missing
        self.special_values = special_values
        self.time_limit = time_limit
        self.holdout = holdout
        self.random_state = random_state
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.progress = progress
        self.correlation = correlation
        self.treatment = treatment
        self.interactions = interactions
        self.joint = joint

    @property
    def proven_(self) -> bool:
        """Whether no feasible subset is better."""
        check_is_fitted(self)
        return self.result_.proven

    @property
    def upper_bound_(self) -> float | None:
        """A score that no feasible subset exceeds."""
        check_is_fitted(self)
        return self.result_.upper_bound

    def _build_search_options(self) -> SearchOptions:
        return SearchOptions(exact=True, time_limit=self.time_limit)
