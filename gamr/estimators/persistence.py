"""`load`, which defers scikit-learn, pandas and R until a model is used for more than scoring."""

import sys
from _thread import RLock  # Importing threading would add a millisecond to a cold start.
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np

from gamr._utils.typing import PathLike
from gamr.prediction.archive import Archive
from gamr.prediction.scorer import Scorer, TermNames
from gamr.prediction.storage import SCORER_TREE, decode_scorer
lazy from gamr.estimators.restoration import ESTIMATOR_CLASSES, Estimator, restore_estimator

# Once this module is imported, deferring the estimator saves no time.
ESTIMATOR_MODULE = "gamr.estimators.gam_base"
SCORING_ATTRIBUTES = frozenset(
    [
        *("predict", "predict_proba", "predict_response", "contributions", "reasons"),
        *("classes_", "n_features_in_", "feature_names_in_", "get_scorer", "get_source"),
    ]
)
INSTALLATION_HINT = (
    "predict, predict_proba, contributions and reasons need only numpy. For the rest, install "
    "gamr with its dependencies, and R."
)

_conversion_lock = RLock()


def load(path: PathLike) -> Estimator:
    """Load a model that ``save`` wrote. No code in the file is run.

    ``predict``, ``predict_proba``, ``contributions`` and ``reasons`` need only numpy. The first use
    of anything else imports scikit-learn and pandas, and may start R.

    Parameters
    ----------
    path : str or Path
        The model file.

    Returns
    -------
    GAMRegressor, GAMClassifier, GAMSurvival or GAMQuantileRegressor
        The fitted estimator.

    Raises
    ------
    InputError
        If the file is corrupt, is not a model file, or has a format newer than this release.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from gamr import GAMRegressor
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> with TemporaryDirectory() as directory:
    ...     GAMRegressor().fit(X[["X1"]], y).save(f"{directory}/model.gamr")
    ...     model = load(f"{directory}/model.gamr")
    >>> model.predict({"X1": [0.2, 0.8]}).shape
    (2,)
    """
    return _open_archive(Archive.read(path))


def _open_archive(archive: Archive) -> Estimator:
    if not archive.has_tree(SCORER_TREE):
        try:
            return restore_estimator(archive)
        except ImportError as error:
            raise ImportError(
                f"{archive.name!r} has format {archive.manifest['format']}, which needs R and "
                "gamr's dependencies. Load it where they are installed and save it again: the new "
                "file predicts with numpy alone."
            ) from error
    if ESTIMATOR_MODULE in sys.modules:
        return restore_estimator(archive)
    scorer = decode_scorer(archive)
    if scorer.predictor.needs_r:
        with suppress(ImportError):  # The predictor's error names the term that needs R.
            return restore_estimator(archive)
    return cast("Estimator", DeferredEstimator(archive, scorer))


class DeferredEstimator:
    """A loaded model that scores rows, and becomes its estimator at any other attribute access.

    It changes its ``__class__``, as the modules of ``importlib.util.LazyLoader`` do, so existing
    references see the estimator. The methods are documented in `GAMRegressor`.
    """

    def __init__(self, archive: Archive, scorer: Scorer) -> None:
        # No attribute refers to self, so a call that is in progress survives the conversion.
        # The scoring methods are no closures, because multiprocessing pickles them.
        attributes: dict[str, Any] = {
            "predict": partial(_predict_target, scorer),
            "predict_response": scorer.predict_response,
            "contributions": scorer.compute_contributions,
            "reasons": partial(_rank_reasons, scorer),
            "n_features_in_": len(scorer.schema.column_names),
            "get_scorer": lambda: scorer,
            "get_source": lambda: archive.manifest.get("source", {}),
        }
        if scorer.classes is not None:
            attributes["predict_proba"] = scorer.predict_probabilities
            attributes["classes_"] = scorer.sorted_classes
        if scorer.schema.has_feature_names:
            attributes["feature_names_in_"] = np.array(scorer.schema.column_names, dtype=object)
        _get_attributes(self).update(attributes, _archive=archive)

    def __getattribute__(self, name: str) -> Any:
        if name in SCORING_ATTRIBUTES:
            return object.__getattribute__(self, name)
        if name == "__class__":
            # isinstance ignores a __class__ that equals type(self), so this must not convert.
            with suppress(ImportError):
                return ESTIMATOR_CLASSES.get(self.get_scorer().estimator_name, DeferredEstimator)
            return DeferredEstimator
        if error := _convert_to_estimator(self):
            try:
                return object.__getattribute__(self, name)
            except AttributeError:
                raise AttributeError(
                    f"{name} is unavailable: {error}. {INSTALLATION_HINT}"
                ) from error
        return getattr(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        _convert_to_estimator(self)
        object.__setattr__(self, name, value)

    def __dir__(self) -> list[str]:
        if _convert_to_estimator(self):
            return sorted(SCORING_ATTRIBUTES & _get_attributes(self).keys())
        return dir(self)

    def __repr__(self) -> str:
        if _convert_to_estimator(self):
            return f"<{self.get_scorer().estimator_name} from {self._archive.name!r}>"
        return repr(self)

    def __reduce__(self) -> tuple[Callable[[Archive], Estimator], tuple[Archive]]:
        return _open_archive, (_get_attributes(self)["_archive"],)


def _predict_target(
    scorer: Scorer, X: Any, offset: Any = None, exclude: TermNames = None, *, unseen: str = "raise"
) -> Any:
    if scorer.classes is None:
        return scorer.predict_response(X, offset, exclude, unseen)
    return scorer.select_classes(scorer.predict_probabilities(X, offset, exclude, unseen))


def _rank_reasons(
    scorer: Scorer,
    X: Any,
    n: int = 3,
    adverse: Any = None,
    *,
    exclude: TermNames = None,
    unseen: str = "raise",
) -> Any:
    return scorer.rank_reasons(X, n, adverse, exclude, unseen)


def _get_attributes(model: DeferredEstimator) -> dict[str, Any]:
    attributes: dict[str, Any] = object.__getattribute__(model, "__dict__")
    return attributes


def _convert_to_estimator(model: DeferredEstimator) -> ImportError | None:
    """Convert ``model`` in place, or return the error of a dependency that is not installed."""
    with _conversion_lock:
        if type(model) is not DeferredEstimator:
            return None
        attributes = _get_attributes(model)
        try:
            estimator = restore_estimator(attributes["_archive"])
        except ImportError as error:
            return error
        # In this order, another thread finds each scoring attribute at every step.
        obsolete_names = attributes.keys() - vars(estimator).keys()
        attributes.update(vars(estimator))
        object.__setattr__(model, "__class__", type(estimator))
        for name in obsolete_names:
            del attributes[name]
        return None
