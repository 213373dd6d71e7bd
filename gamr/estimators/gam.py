"""Generalized additive models as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset, split_target_columns
from gamr.data.matrices import Matrices
from gamr.data.missing import SpecialValues
from gamr.data.series import AR1
from gamr.estimators.gam_base import BaseGAM
from gamr.estimators.scores import score_censored_target, score_grouped_target
from gamr.model.column_groups import ColumnTuples
from gamr.model.families import Family, create_family, resolve_classifier_family
from gamr.model.forms import Forms
from gamr.model.formula.objects import Objects
from gamr.model.inspection.design import TermSelector
from gamr.model.monotone import Monotone
from gamr.model.terms import DEFAULT_K
from gamr.prediction.tables import check_row_order


class GAMRegressor(RegressorMixin, BaseGAM):  # type: ignore[misc]
    """A generalized additive model for a numeric target, fitted by R's mgcv.

    Without a formula, a numeric or date column with more than two distinct values gets a thin
    plate spline. Any other column gets one parametric term, and a constant column none.

    Parameters
    ----------
    formula : str or list of str, optional
        The right-hand side of an mgcv formula, such as ``"s(age, by=sex) + sex"``. Quote
        non-syntactic column names with backticks. An array's columns are x0, x1 and so on. A
        family with several linear predictors takes one for each, such as the mean and the spread
        of "gaulss"; given one, the others are constant. A last formula such as
        ``"1 + 2 ~ s(age) - 1"`` has terms that those predictors share.
    family : str, default="gaussian"
        The distribution of the target: "gaussian", "binomial", "poisson", "Gamma",
        "inverse.gaussian", "quasi", "quasibinomial", "quasipoisson", "nb", "tw", "betar", "scat",
        "Tweedie", "negbin", "ziP", "cnorm", "clog", "cpois", "bcg", "gfam", "gaulss", "gammals",
        "gevlss", "gumbls", "shash", "twlss", "ziplss" or "mvn". "binomial" is for proportions,
        with the numbers of trials as weights; for labels, use `GAMClassifier`.
    link : str or list of str, optional
        The link function under R's name, or one for each linear predictor. The default is R's.
    family_params : dict, optional
        Further arguments of R's family, such as ``{"theta": 3}`` for "nb".
    k : int or dict, default=10
        Without a formula, the number of basis functions of each smooth, or of those of the named
        columns (the rest get 10). A smooth never has more than its column has distinct values.
    knots : dict, optional
        The knots of the named columns' smooths; for a cyclic smooth, the two end points suffice.
    method : {"REML", "ML", "GCV.Cp", "GACV.Cp", "P-REML", "P-ML", "NCV", "QNCV"}, default="REML"
        How the smoothing parameters are chosen. "bam" also takes "fREML".
    select : bool, default=False
        Whether to penalize each smooth's null space too, so that it can shrink to zero.
    gamma : float, default=1.0
        Values above 1 give smoother fits.
    fitter : {"gam", "bam", "scasm"}, default="gam"
        mgcv's function. "bam" is for large data. A shape constraint implies "scasm".
    base : str, optional
        Terms in mgcv's notation, such as ``"s(site, bs='re')"``, in addition to the automatic
        terms of the other columns.
    monotone : dict, optional
        "increasing" or "decreasing" for each named column. mgcv's ``scasm`` then fits the model.
    missing : {"raise", "drop", "indicator"}, default="raise"
        "drop" removes incomplete rows. "indicator" fits each column's curve on the rows that
        have a value, with an effect for being missing.
    special_values : dict, list or scalar, optional
        Sentinel values such as -999, by column or for all. Each gets its own indicator effect.
    forms : dict, optional
        Without a formula, the term of each named column: "line", "smooth", "log line" or
        "log smooth" for numbers, "factor" for categories, or "shrunken" for a ridge-penalized
        factor or slope. "unpenalized smooth" and "unpenalized log smooth" are regression splines.
        A key such as "age missing" names a missing-value indicator.
    interactions : list of (str, str), optional
        Without a formula, pairs of columns that get an interaction besides their own terms:
        ``ti(a, b)`` for two numbers, a curve or a slope for each level of a factor, or a penalized
        effect for each cell of two factors. It is 0 in a row in which either column is missing.
    joint : list of tuple of str, optional
        Without a formula, groups of two or three numeric or date columns that get one surface
        instead of their own terms, such as ``[("lon", "lat")]``.
    prior_precision : float, default=0.0
        The weight of a fixed penalty on the variance of each term over the rows. 1 is a standard
        normal prior on a standardized slope, which keeps a fit to separated classes finite.
    scale : float, optional
        The known scale of a family that would otherwise estimate it, such as "quasipoisson".
    matrices : dict, optional
        The columns of ``X`` that form each matrix argument of the formula, such as
        ``{"lag": ["lag0", "lag1"]}``.
    objects : dict, optional
        Data that the options of the formula's smooths refer to by name, such as the neighbors in
        ``s(district, bs="mrf", xt=list(nb=nb))``.
    correlation : AR1, optional
        Autoregressive errors, which mgcv's ``bam`` fits. The attribute ``rho_`` is their
        coefficient, and None without them.
    sp : array-like, optional
        The smoothing parameters in mgcv's order. A negative one is estimated.
    paraPen : dict, optional
        For each named parametric term, a list of penalty matrices, or a dict of such that may
        also have "sp", "rank" and "L".
    nei : dict, optional
        The folds of method "NCV" under mgcv's keys "a", "ma", "d" and "md". The rows of ``X`` are
        numbered from 1, as in R.
    optimizer : str or pair of str, optional
        "efs", or "outer" with "newton" (the default), "bfgs", "optim" or "nlm".
    discrete : bool, default=True
        Whether ``fitter="bam"`` discretizes the columns.
    fit_args : dict, optional
        Further arguments of the fitter, with underscores for dots: "control" (a dict) and
        "drop_intercept"; for gam and bam "min_sp" and "in_out"; for gam "H" and "start"; for bam
        "chunk_size", "nthreads", "samfrac", "gc_level", "use_chol" and "coef"; for scasm "bs".

    Attributes
    ----------
    coef_ : Series
        The coefficients, named as mgcv names them.
    feature_importances_ : ndarray of shape (n_features,)
        The standard deviation of each input column's effect, scaled to sum to 1.
    edf_ : Series
        The effective degrees of freedom of the intercept and of each term.
    deviance_, null_deviance_ : float
        The deviance of the model, and that of the intercept and offset alone.
    adjusted_r2_ : float
        The adjusted R² of mgcv's summary; NaN for several linear predictors.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray
        Their names, where all are strings.

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(300, random_state=0)
    >>> model = GAMRegressor().fit(X[["X1", "X5"]], y)
    >>> list(model.edf_.index)
    ['(Intercept)', 's(X1)', 's(X5)']
    >>> model.predict(X).shape
    (300,)
    """

    def __init__(
        self,
        formula: str | Sequence[str] | None = None,
        family: str = "gaussian",
        *,
        link: str | Sequence[str] | None = None,
        family_params: Mapping[str, Any] | None = None,
        k: int | Mapping[str, int] = DEFAULT_K,
        knots: Mapping[str, ArrayLike] | None = None,
        method: str = "REML",
        select: bool = False,
        gamma: float = 1.0,
        fitter: str = "gam",
        base: str | None = None,
        monotone: Monotone = None,
        missing: str = "raise",
        special_values: SpecialValues = None,
        forms: Forms = None,
        interactions: ColumnTuples = None,
        joint: ColumnTuples = None,
        prior_precision: float = 0.0,
        scale: float | None = None,
        matrices: Matrices = None,
        objects: Objects = None,
        correlation: AR1 | None = None,
        sp: ArrayLike | None = None,
        paraPen: Mapping[str, Any] | None = None,  # noqa: N803
        nei: Mapping[str, Any] | None = None,
        optimizer: str | Sequence[str] | None = None,
        discrete: bool = True,
        fit_args: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.family_params = family_params
        self.link = link
        self.k = k
        self.knots = knots
        self.method = method
        self.select = select
        self.gamma = gamma
        self.fitter = fitter
        self.base = base
        self.monotone = monotone
        self.missing = missing
        self.special_values = special_values
        self.forms = forms
        self.interactions = interactions
        self.joint = joint
        self.prior_precision = prior_precision
        self.scale = scale
        self.matrices = matrices
        self.objects = objects
        self.sp = sp
        self.paraPen = paraPen
        self.nei = nei
        self.optimizer = optimizer
        self.discrete = discrete
        self.fit_args = fit_args
        self.correlation = correlation

    def predict(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> FloatArray:
        """Return the expected value of the target for each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            A frame's columns are matched by name, and unused ones are ignored.
        offset : array-like of shape (n_samples,), optional
            Required if and only if the model was fitted with one.
        exclude : str or list of str, optional
            Terms to omit, by label or by a column that they use, such as a random effect for new
            sites. A column that only they use is not required.
        unseen : {"raise", "average"}, default="raise"
            What a category, missing value or special value that the training rows lacked does:
            it raises InputError, or each term that reads it takes its average over those rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.predict_response(X, offset, exclude, unseen=unseen)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the R² of the predictions.

        For a censored ``y`` this is the fraction of its deviance that the model explains, and for
        family "gfam" the mean of the R² of each family's rows.

        Parameters
        ----------
        X, offset
            As for `predict`.
        y : array-like of shape (n_samples,)
            The true targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row in the score.
        """
        check_row_order(X, y=y, sample_weight=sample_weight)
        model = self._get_model()
        if model.family.index_column:
            frame = self._prepare_prediction_data(X)
            return score_grouped_target(model, frame, y, sample_weight, offset)
        if model.family.is_censored and len(split_target_columns(y)) > 1:
            frame = self._prepare_prediction_data(X)
            return score_censored_target(model, frame, y, sample_weight, offset)
        return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))

    def _get_scale(self) -> float | None:
        return self.scale

    def _encode_target(self, dataset: Dataset) -> tuple[Family, FloatArray, None]:
        family = create_family(self.family, self.link, self.family_params).adapt_to_target(dataset)
        return family, family.encode_response(dataset), None


class GAMClassifier(ClassifierMixin, BaseGAM):  # type: ignore[misc]
    """A generalized additive model for class labels, fitted by R's mgcv.

    Columns get their terms as in `GAMRegressor`, whose attributes this shares.

    Parameters
    ----------
    formula : str or list of str, optional
        As in `GAMRegressor`. With more than two classes it applies to each class but
        ``reference_class_``; a list has one formula for each of those.
    family : {"auto", "binomial", "multinom", "ocat"}, default="auto"
        "auto" is binomial for two classes, and multinomial for more. "ocat" has one formula for
        three or more ordered classes, which are numbers or an ordered Categorical.
    link : {"logit", "probit", "cloglog", "cauchit", "log"}, optional
        The link function of two classes. The default is "logit".
    family_params : dict, optional
        For "ocat", ``theta`` fixes the distances between the cut points.
    k, knots, method, select, gamma, fitter, base, monotone, missing, special_values
        As in `GAMRegressor`.
    matrices, objects, forms, interactions, joint, prior_precision, correlation
        As in `GAMRegressor`.
    sp, paraPen, nei, optimizer, discrete, fit_args
        As in `GAMRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, in the order of the columns of `predict_proba`.
    reference_class_ : label
        The class against which the model describes each other one: the first category of a
        Categorical target, as in R, and otherwise ``classes_[0]``.

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(300, random_state=0)
    >>> labels = (y > 2).map({True: "high", False: "low"})
    >>> model = GAMClassifier(k=5).fit(X[["X1", "X5"]], labels)
    >>> model.classes_.tolist()
    ['high', 'low']
    >>> model.predict_proba(X).shape
    (300, 2)
    """

    def __init__(
        self,
        formula: str | Sequence[str] | None = None,
        *,
        family: str = "auto",
        link: str | None = None,
        family_params: Mapping[str, Any] | None = None,
        k: int | Mapping[str, int] = DEFAULT_K,
        knots: Mapping[str, ArrayLike] | None = None,
        method: str = "REML",
        select: bool = False,
        gamma: float = 1.0,
        fitter: str = "gam",
        base: str | None = None,
        monotone: Monotone = None,
        missing: str = "raise",
        special_values: SpecialValues = None,
        forms: Forms = None,
        interactions: ColumnTuples = None,
        joint: ColumnTuples = None,
        prior_precision: float = 0.0,
        matrices: Matrices = None,
        objects: Objects = None,
        correlation: AR1 | None = None,
        sp: ArrayLike | None = None,
        paraPen: Mapping[str, Any] | None = None,  # noqa: N803
        nei: Mapping[str, Any] | None = None,
        optimizer: str | Sequence[str] | None = None,
        discrete: bool = True,
        fit_args: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.family_params = family_params
        self.link = link
        self.k = k
        self.knots = knots
        self.method = method
        self.select = select
        self.gamma = gamma
        self.fitter = fitter
        self.base = base
        self.monotone = monotone
        self.missing = missing
        self.special_values = special_values
        self.forms = forms
        self.interactions = interactions
        self.joint = joint
        self.prior_precision = prior_precision
        self.matrices = matrices
        self.objects = objects
        self.sp = sp
        self.paraPen = paraPen
        self.nei = nei
        self.optimizer = optimizer
        self.discrete = discrete
        self.fit_args = fit_args
        self.correlation = correlation

    @property
    def reference_class_(self) -> Any:
        """The class against which the coefficients and curves describe each other class."""
        classes = self.get_fit_state().classes
        assert classes is not None
        return classes[0]

    def predict_proba(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> FloatArray:
        """Return each row's probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        X, offset, exclude, unseen
            As for `GAMRegressor.predict`.
        """
        return self.get_scorer().predict_probabilities(X, offset, exclude, unseen)

    def predict(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> NDArray[Any]:
        """Return the most probable class of each row.

        Parameters
        ----------
        X, offset, exclude, unseen
            As for `GAMRegressor.predict`.
        """
        probabilities = self.predict_proba(X, offset, exclude, unseen=unseen)
        return self.get_scorer().select_classes(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the accuracy of the predictions.

        Parameters
        ----------
        X, offset
            As for `predict`.
        y : array-like of shape (n_samples,)
            The true targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row in the score.
        """
        check_row_order(X, y=y, sample_weight=sample_weight)
        return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))

    def _encode_target(self, dataset: Dataset) -> tuple[Family, FloatArray, NDArray[Any]]:
        return resolve_classifier_family(dataset, self.family, self.link, self.family_params)
