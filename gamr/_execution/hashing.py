"""Content digests of jobs and tasks.

Checkpoints store these digests, so the bytes that are hashed are part of checkpoint format 1.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

# These parameters affect the speed or the duration of a job, but no stored result.
UNHASHED_PARAMETERS = ("checkpoint", "n_jobs", "progress", "time_limit")


def compute_digest(*values: Any) -> str:
    """Return a SHA-256 digest of the content of ``values``, which is equal in every process.

    An object with a ``get_hash_fields()`` method is hashed as the mapping that it returns, so its
    digest is independent of its attribute names. Estimators and other dataclasses are hashed with
    their parameter or field names. Mapping items whose value is None are omitted.
    """
    digest = hashlib.sha256()
    for chunk in _iter_chunks(values):
        digest.update(len(chunk).to_bytes(8) + chunk)
    return digest.hexdigest()


def _iter_chunks(value: Any) -> Iterator[bytes]:
    value = _normalize_value(value)
    if isinstance(value, Mapping):
        value = [item for item in value.items() if item[1] is not None]
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield value.astype(float).tobytes() if value.dtype.kind in "biuf" else value.tobytes()
    elif isinstance(value, list | tuple | np.ndarray):
        yield str(len(value)).encode()
        for item in value:
            yield from _iter_chunks(item)
    else:
        yield str(getattr(value, "__qualname__", value)).encode(errors="backslashreplace")


def _normalize_value(value: Any) -> Any:
    """Convert a pandas object, an estimator or a dataclass to built-in containers and arrays."""
    if isinstance(value, pd.DataFrame):
        return dict(value.items())
    if isinstance(value, pd.Series | pd.Index):
        if value.dtype.kind in "iuf":
            return value.to_numpy(float, na_value=np.nan)
        return json.dumps(list(map(str, value)))
    if isinstance(value, type):
        return value
    if hasattr(value, "get_hash_fields"):
        return value.get_hash_fields()
    if hasattr(value, "get_params"):
        return type(value).__name__, get_changed_parameters(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value


def get_changed_parameters(estimator: Any) -> dict[str, Any]:
    """Return the non-default parameters, so that adding a parameter changes no digest."""
    signature_parameters = signature(type(estimator)).parameters
    defaults = {name: parameter.default for name, parameter in signature_parameters.items()}
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in UNHASHED_PARAMETERS
        and compute_digest(value) != compute_digest(defaults.get(name))
    }
