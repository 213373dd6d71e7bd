"""The output of a selection algorithm."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues

type Predictor = Callable[[Mapping[str, EncodedValues], int], FloatArray]
"""Maps encoded columns by alias (with ``.offset``) and their row count to the expected response."""


@dataclass(frozen=True)
class SelectionResult:
    """The features that a method selected, and its fitted model if it has one.

    Parameters
    ----------
    features : sequence of str
        The selected names, in descending order of importance.
    predictor : callable, optional
        The method's own model, which must be picklable. A filter has none.
    required_columns : sequence of str, optional
        The columns that `predictor` reads, if they are not just `features`.
    fitted_attributes : dict
        Further results. Each becomes an attribute of the estimator, with a trailing underscore.
    """

    features: Sequence[str]
    predictor: Predictor | None = None
    required_columns: Sequence[str] | None = None
    fitted_attributes: Mapping[str, Any] = field(default_factory=dict)
