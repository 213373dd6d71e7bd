"""The bridge to R, and the only package that imports rpy2. Importing it does not start R."""

lazy from gamr._r.blas import limit_blas_threads
lazy from gamr._r.calls import call, call_capturing_warnings
lazy from gamr._r.conversion import DeferredRObject, Factor, RObject
lazy from gamr._r.interpreter import find_r_home, start_in_background

__all__ = [
    "DeferredRObject",
    "Factor",
    "RObject",
    "call",
    "call_capturing_warnings",
    "find_r_home",
    "limit_blas_threads",
    "start_in_background",
]
