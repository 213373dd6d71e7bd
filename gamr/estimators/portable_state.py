"""The state of a GAM estimator for serializers that run no code, such as MLflow's default."""

import copyreg
from collections.abc import Callable
from typing import Any, SupportsIndex

from gamr.errors import InputError
from gamr.estimators.model_file import decode_model_file, encode_model_file
from gamr.estimators.state import FitState
from gamr.prediction.archive import Archive

MODEL_FILE_KEY = "gamr_model_file"


class PortableStateMixin:
    """Gives skops a model file as the state, so that only the estimator's class must be trusted.

    skops calls ``__getstate__``, whose file has no training rows, because a model registry is
    shared. pickle and copy call ``__reduce_ex__``, which keeps the attributes themselves,
    including parameters and labels that a model file cannot hold.
    """

    _state: FitState
    get_params: Callable[..., dict[str, Any]]
    set_params: Callable[..., Any]
    set_fit_state: Callable[..., Any]

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), super().__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> object:
        if "_state" not in vars(self):
            return super().__getstate__()
        try:
            content = encode_model_file(self.get_params(deep=False), self._state, False)
        except InputError as error:
            error.add_note("skops stores no training rows. Store a file from save() instead.")
            raise
        return {MODEL_FILE_KEY: content}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if MODEL_FILE_KEY not in state:
            super().__setstate__(state)  # type: ignore[misc]
            return
        parameters, fit_state = decode_model_file(Archive(state[MODEL_FILE_KEY], MODEL_FILE_KEY))
        vars(self).update(vars(type(self)()))
        self.set_params(**parameters)
        self.set_fit_state(fit_state)
