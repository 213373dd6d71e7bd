"""Evaluation of R code from tests through the bridge."""

from gamr import _r
from gamr._r.interpreter import acquire_interpreter


def evaluate_r(code, /, *, translate=str, **values):
    """Evaluate the R `code`, with `values` and gamr's functions in scope."""
    with acquire_interpreter() as environment:
        parsed = _r.RObject(sexp=environment.find("str2expression")(code))
    return _r.call("eval", expr=parsed, envir=values, translate=translate)


def fit_with_seed(x, seed):
    """A task for workers, which can import this module but not a test module."""
    code = """
        set.seed(seed)
        y <- sin(6 * x) + rnorm(length(x))
        c(mgcv::gam(y ~ s(x), method = "REML")$deviance, runif(1))"""
    return evaluate_r(code, x=x, seed=seed)
