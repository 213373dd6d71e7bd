"""Aggregates of the training rows, which a model keeps when `remove_training_rows` drops them."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, cast

from gamr.model.fitted import FittedModel

type Summarizer[**P, T] = Callable[Concatenate[FittedModel, P], T]


def cache_row_summary[**P, T](name: str) -> Callable[[Summarizer[P, T]], Summarizer[P, T]]:
    """Cache a function of a model, or of a model and a term, in ``model.row_summaries``.

    ``name`` is a key of the model file. The result is written to files without training rows, so
    it must hold no row's value. It is an array, a list of strings or a dict of those.
    """

    def decorate(compute: Summarizer[P, T]) -> Summarizer[P, T]:
        @wraps(compute)
        def get_summary(model: FittedModel, *terms: Any) -> Any:
            key = "_".join([name, *(str(term.r_start) for term in terms)])
            if key not in model.row_summaries:
                model.require_training_data()
                model.row_summaries[key] = cast("Any", compute)(model, *terms)
            return model.row_summaries[key]

        return cast("Summarizer[P, T]", get_summary)

    return decorate
