"""The estimator methods that explain the prediction for each row."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from gamr.model.inspection.design import TermSelector
from gamr.prediction.scorer import Scorer


class ContributionsMixin:
    """The contribution of each term to a row, and its most adverse features."""

    get_scorer: Callable[..., Scorer]

    def contributions(self, X: Any, offset: Any = None, *, unseen: str = "raise") -> pd.DataFrame:
        """Decompose each row's linear predictor by term, as mgcv's ``type="terms"`` does.

        Parameters
        ----------
        X, offset, unseen
            As for ``predict``.

        Returns
        -------
        DataFrame
            One row per row of ``X``, which sums to its linear predictor: "(Intercept)", one
            column per term, and "(offset)" where there is one.
        """
        table: pd.DataFrame = self.get_scorer().compute_contributions(X, offset, unseen)
        return table

    def reasons(
        self,
        X: Any,
        n: int = 3,
        adverse: Any = None,
        *,
        exclude: TermSelector = None,
        unseen: str = "raise",
    ) -> pd.DataFrame:
        """Rank the features with the most adverse contributions, relative to the training mean.

        Parameters
        ----------
        X, exclude, unseen
            As for ``predict``.
        n : int, default=3
            The maximum number of reasons per row.
        adverse : optional
            The unfavorable outcome: one of two classes, by default 1 or True; for a numeric
            target, "high" (the default) or "low".

        Returns
        -------
        DataFrame
            ``reason_1`` and so on, the largest contribution first. They are missing once no
            further feature contributes adversely. A term of several columns is one reason, such
            as "age & income".
        """
        table: pd.DataFrame = self.get_scorer().rank_reasons(X, n, adverse, exclude, unseen)
        return table
