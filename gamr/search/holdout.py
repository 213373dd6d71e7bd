"""Scoring of a selected subset on rows that the search did not use."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import isfinite, nan

import numpy as np

from gamr import _r
from gamr._utils.typing import FloatArray
from gamr.data.columns import recode_factor, replace_aliases
from gamr.model.concordance import compute_concordance
from gamr.model.metrics import Calibration
from gamr.model.terms import SizedTerms
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.evaluation import Evaluation, get_fitted_terms
from gamr.search.findings import HoldoutResult
from gamr.search.objective import compute_likelihood_score
from gamr.search.space import SearchSpace


@dataclass(frozen=True, eq=False)
class Prediction:
    """The predicted ``mean`` of each test row.

    Attributes
    ----------
    theta : ndarray or None
        The fitted parameter of a family that has one.
    n_unseen : int
        The number of test rows with a category that is not in the training rows.
    """

    mean: FloatArray
    theta: FloatArray | None = None
    n_unseen: int = 0


class HoldoutScorer:
    """Scores models of ``train`` on the rows of ``test``, which has the same columns."""

    def __init__(self, train: SearchSpace, test: EncodedDataset) -> None:
        self.train, self.test = train, test
        self._family = train.family
        self._results: dict[tuple[str, ...], HoldoutResult] = {}

    def score_evaluation(
        self, evaluation: Evaluation, space: SearchSpace | None = None
    ) -> HoldoutResult:
        """Refit ``evaluation``, from a search of ``train``, at its final ``k`` and score it.

        ``space`` is that of the search's result, if the search added interactions to ``train``.
        """
        if evaluation.features not in self._results:
            space = space or self.train
            prediction = self._predict_mean(space, get_fitted_terms(space, evaluation))
            self._results[evaluation.features] = HoldoutResult(
                score=compute_concordance(self.test.y, prediction.mean)
                if self._family.is_survival
                else self.compute_deviance_explained(prediction),
                selected=evaluation.columns,
                n_train=self.train.n_rows,
                n_test=self.test.n_rows,
                n_unseen=prediction.n_unseen,
                calibration=self._compute_calibration(prediction),
                interactions=evaluation.interaction_names,
            )
        return self._results[evaluation.features]

    def compute_deviance_explained(self, prediction: Prediction) -> float:
        """Return the fraction of the deviance of `null_prediction` that ``prediction`` explains.

        The result is NaN if either deviance is not finite, or the null deviance is 0. A family with
        a likelihood score gets Cox and Snell's pseudo-R² instead.
        """
        if self._family.has_likelihood_score:
            change = self._compute_loss(prediction) - self._compute_loss(self.null_prediction)
            score = compute_likelihood_score(change, self.test.total_weight)
            return score if isfinite(score) else nan
        deviance, null_deviance = (
            self._family.compute_deviance(self.test.response, mean, prediction.theta)
            for mean in (prediction.mean, self.null_prediction.mean)
        )
        is_defined = isfinite(deviance + null_deviance) and null_deviance > 0
        return 1 - deviance / null_deviance if is_defined else nan

    @cached_property
    def null_prediction(self) -> Prediction:
        """The prediction of the intercept and offset alone, fitted to the training rows."""
        return self._predict_mean(replace(self.train, base_formula=""), ())

    def _compute_loss(self, prediction: Prediction) -> float:
        loss = _r.call(
            "compute_prediction_loss",
            response=self.test.response,
            mean=prediction.mean,
            family=self._family.to_r(),
            theta=prediction.theta,
        )
        return float(loss[0])

    def _compute_calibration(self, prediction: Prediction) -> Calibration | None:
        if not self._family.is_binary:
            return None
        return Calibration.from_predictions(self.test.y, prediction.mean, self.test.weights)

    def _predict_mean(self, space: SearchSpace, sized_terms: SizedTerms) -> Prediction:
        aliases, spec = space.list_aliases(sized_terms), space.create_spec(sized_terms)
        train, test = space.data.select_columns(aliases), self.test.select_columns(aliases)
        unseen = {}
        for alias, train_values in train.items():
            test_values = test.get(alias)
            if isinstance(train_values, _r.Factor) and isinstance(test_values, _r.Factor):
                codes = recode_factor(train_values, test_values).codes
                unseen[alias], test[alias] = codes < 0, replace(train_values, codes=codes.clip(0))
        with _r.limit_blas_threads():
            # The evaluation of this model already has mgcv's warnings.
            reply, _ = _r.call_capturing_warnings(
                "predict_holdout",
                translate=partial(replace_aliases, columns=space.data.columns),
                formula=list(spec.formulas),
                train=train,
                test=test,
                unseen=unseen,
                family=spec.family.to_r(),
                fitter=spec.options.fitter,
                settings=spec.options.r_arguments,
            )
        unseen.pop(space.group_alias, None)  # A split never repeats a group.
        n_unseen = int(np.any(list(unseen.values()), axis=0).sum())
        return Prediction(reply["mean"], reply["theta"], n_unseen)
