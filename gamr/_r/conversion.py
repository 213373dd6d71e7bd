"""Conversion between Python and R values. It is valid only inside `acquire_interpreter`.

========================  ========================================
Python                    R
========================  ========================================
None                      NULL
bool, int, float, str     a vector of length one (to R only)
ndarray                   a vector, matrix or array
list of str               a character vector
list, dict                a list, a named list or data frame
Factor                    a factor (to R only)
RObject                   any value that R wrapped in ``handle()``
========================  ========================================

NA becomes None in a character vector. Elsewhere it becomes NaN, and the array has dtype float64.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy from rpy2 import rinterface
lazy from rpy2.rinterface_lib import openrlib

from gamr._r.interpreter import acquire_interpreter
from gamr.errors import RError

NA_INTEGER = np.int32(-(2**31))

# Python can finalize an RObject in any thread, but releasing its value needs the interpreter lock.
_pending_releases: deque[Any] = deque()


@dataclass(frozen=True, slots=True)
class Factor:
    """A categorical vector: for each row, an index into ``levels``, or -1 if missing."""

    codes: NDArray[np.int32]
    levels: tuple[str, ...]
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.codes[rows], self.levels, self.ordered)

    def get_hash_fields(self) -> dict[str, Any]:
        """Return the content under the keys that checkpoint format 1 hashes."""
        return {"codes": self.codes, "levels": self.levels, "ordered": self.ordered}


class RObject:
    """A reference to an R value. It pickles in R's serialization format.

    Unpickling does not start R: the value is unserialized at its first use.
    """

    def __init__(self, serialized: bytes | None = None, *, sexp: Any = None) -> None:
        self._serialized = serialized
        self._sexp = sexp

    def to_bytes(self) -> bytes:
        """Return the result of R's ``serialize()`` for the value."""
        if (serialized := self._serialized) is not None:
            return serialized
        with acquire_interpreter() as environment:
            return _copy_bytes(environment["serialize_value"](to_r([self])))

    def get_sexp(self) -> Any:
        """Return the rpy2 object, unserializing it if necessary."""
        if self._sexp is None:
            assert self._serialized is not None
            raw = rinterface.ByteSexpVector.from_memoryview(memoryview(self._serialized))
            self._sexp, self._serialized = rinterface.baseenv["unserialize"](raw), None
        return self._sexp

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.to_bytes(),)

    def __del__(self, pending_releases: deque[Any] = _pending_releases) -> None:
        # The default argument keeps the queue reachable during interpreter shutdown.
        pending_releases.append(self.__dict__.pop("_sexp", None))


class DeferredRObject(RObject):
    """The handle that the R function ``function`` returns for ``arguments``, called at first use.

    It pickles as that call, so neither pickling nor unpickling starts R.
    """

    def __init__(self, function: str, arguments: Mapping[str, Any]) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments

    def get_sexp(self) -> Any:
        """Return the rpy2 object, calling ``function`` if necessary."""
        if self._sexp is None:
            with acquire_interpreter() as environment:
                call_function = environment["call_with_handlers"]
                response = from_r(call_function(self.function, to_r(self.arguments)))
                if response["error"]:
                    raise RError(response["error"][0])
                self._sexp = response["value"].get_sexp()
        return self._sexp

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.function, self.arguments)


def _copy_bytes(raw: Any) -> bytes:
    """Copy the vector ``raw`` in one operation; ``bytes(raw)`` would read it byte by byte."""
    ffi = openrlib.ffi
    return bytes(ffi.buffer(openrlib.rlib.RAW(ffi.cast("SEXP", raw.rid)), len(raw)))


def release_pending_objects() -> None:
    """Release the R values of finalized RObject instances to R's garbage collector."""
    _pending_releases.clear()


def to_r(value: Any) -> Any:
    """Copy ``value`` into R."""
    match value:
        case None:
            return rinterface.NULL
        case RObject():
            return value.get_sexp()
        case str():
            return rinterface.StrSexpVector([value])
        case Factor():
            codes = value.codes.astype(np.int32)
            factor = to_r(np.where(codes < 0, NA_INTEGER, codes + 1))
            factor.do_slot_assign("levels", rinterface.StrSexpVector(value.levels))
            factor.rclass = rinterface.StrSexpVector(["ordered"] * value.ordered + ["factor"])
            return factor
        case Mapping():
            named_list = rinterface.ListSexpVector([to_r(item) for item in value.values()])
            named_list.names = rinterface.StrSexpVector(list(value))
            return named_list
        case list() | tuple() if value and all(isinstance(item, str) for item in value):
            return rinterface.StrSexpVector(value)
        case list() | tuple():
            return rinterface.ListSexpVector([to_r(item) for item in value])
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"An array of {array.dtype} cannot be sent to R.")
    if array.dtype == np.bool_:
        vector_type, dtype = rinterface.BoolSexpVector, "int32"
    elif array.dtype == np.int32:
        vector_type, dtype = rinterface.IntSexpVector, "int32"
    else:  # Wider integers would overflow R's 32-bit integers.
        vector_type, dtype = rinterface.FloatSexpVector, "float64"
    flat = np.ascontiguousarray(array.ravel(order="F"), dtype=dtype)
    vector = vector_type.from_memoryview(memoryview(flat))
    if array.ndim > 1:
        vector.do_slot_assign("dim", rinterface.IntSexpVector(array.shape))
    return vector


def from_r(value: Any) -> Any:
    """Copy ``value`` into Python. No returned array is a view of R's memory."""
    r_type = value.typeof
    if r_type == rinterface.RTYPES.NILSXP:
        return None
    if r_type == rinterface.RTYPES.STRSXP:
        return [None if text is rinterface.NA_Character else text for text in value]
    if r_type == rinterface.RTYPES.VECSXP:
        if (r_names := value.names).typeof == rinterface.RTYPES.NILSXP:
            return [from_r(item) for item in value]
        names = list(r_names)
        if names == [".handle"]:
            return RObject(sexp=value[0])
        return {name: from_r(item) for name, item in zip(names, value, strict=True)}
    if r_type in (rinterface.RTYPES.REALSXP, rinterface.RTYPES.INTSXP, rinterface.RTYPES.LGLSXP):
        dtype = {rinterface.RTYPES.REALSXP: np.float64, rinterface.RTYPES.INTSXP: np.int32}.get(
            r_type, np.bool_
        )
        if len(value) == 0:
            shape = tuple(value.do_slot("dim")) if "dim" in value.list_attrs() else 0
            return np.empty(shape, dtype)
        view = np.asarray(value.memoryview())
        if view.dtype == np.int32 and (missing := view == NA_INTEGER).any():
            return np.where(missing, np.nan, view)
        if view.dtype == np.float64:
            # NA is a signaling NaN, on which numpy's arithmetic warns. The product is a quiet NaN
            # with the same payload, so R still reads it as NA.
            with np.errstate(invalid="ignore"):
                return view * 1.0
        return view.astype(dtype, copy=True)
    raise TypeError(f"An R value of type {r_type.name} must be wrapped in handle().")
