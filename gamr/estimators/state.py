"""The fitted state of an estimator, as records that do not depend on the estimator classes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import pandas as pd
from numpy.typing import NDArray

from gamr.data.dataset import Dataset
from gamr.model.fitted import FittedModel
from gamr.model.inspection import effects
from gamr.model.inspection.times import TimeMetadata, extract_time_metadata
from gamr.prediction.scorer import Scorer
from gamr.prediction.tables import InputSchema

DEFAULT_TARGET_NAME = "y"


@dataclass(frozen=True, eq=False)
class FitState:
    """A fitted model, and the metadata of its training data that R does not receive.

    Attributes
    ----------
    classes : ndarray or None
        The labels of a classifier in model order, the reference first; None for a regressor.
    time_metadata : dict
        By column name, the time zone of a timestamp column or the marker of a duration column.
    source : dict
        What the command line recorded about the training file.
    strata : tuple
        The label of each stratum of a survival model, in the order of its codes.
    adjustment_only : tuple of str
        The columns that a search with a treatment selected only to adjust its effect.
    """

    model: FittedModel
    schema: InputSchema
    target_name: str
    classes: NDArray[Any] | None
    time_metadata: Mapping[str, TimeMetadata]
    source: Mapping[str, Any] = field(default_factory=dict)
    strata: tuple[Any, ...] = ()
    adjustment_only: tuple[str, ...] = ()

    @classmethod
    def from_dataset(
        cls, model: FittedModel, schema: InputSchema, dataset: Dataset, classes: NDArray[Any] | None
    ) -> Self:
        """Combine ``model`` with the metadata of the ``dataset`` that it was fitted to."""
        target_name = get_target_name(dataset)
        return cls(model, schema, target_name, classes, extract_time_metadata(dataset.frame))

    @property
    def multiclass_labels(self) -> pd.Index | None:
        """The labels of a model with more than two classes or several targets: a row each."""
        if names := self.model.family.target_names:
            return pd.Index(names, name="target")
        return pd.Index(self.classes) if self.model.family.is_multiclass else None

    @property
    def modelled_class(self) -> Any:
        """The class whose probability a model of two classes describes; otherwise None."""
        return self.classes[1] if self.classes is not None and len(self.classes) == 2 else None

    @property
    def estimator_name(self) -> str:
        """The name of the estimator class that fits such a model."""
        if self.model.family.is_survival:
            return "GAMSurvival"
        if self.model.family.is_quantile:
            return "GAMQuantileRegressor"
        return "GAMRegressor" if self.classes is None else "GAMClassifier"

    @cached_property
    def scorer(self) -> Scorer:
        """The model as a function of the user's rows. R derives it, unless a file held it."""
        family = self.model.family
        return Scorer(
            estimator_name=self.estimator_name,
            schema=self.schema,
            encoder=self.model.row_encoder,
            predictor=self.model.predictor,
            classes=self.classes,
            is_ordinal=family.is_ordinal,
            direction=family.direction,
            target_names=family.target_names,
        )

    def restore_time_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """Convert the time columns of an effects ``table`` to their training types."""
        return effects.restore_time_columns(table, self.model, self.time_metadata)


def get_target_name(dataset: Dataset) -> str:
    """Return the name under which tables and pages show the target of ``dataset``."""
    return str(dataset.target.name or DEFAULT_TARGET_NAME)
