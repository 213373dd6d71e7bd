"""Calls to R, conversion and threads. Tests that need a new process are in test_bridge_start.py."""

import copy
import pickle
import re
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from r_code import evaluate_r, fit_with_seed
from threadpoolctl import threadpool_info, threadpool_limits

from gamr import RError, RWarning, _r

SPECIAL_STRINGS = ["a b", "2x", "a-b", "größe", "日本", "", "NA", '"); stop("ran', "`", "a\\b\n"]


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.bool_])
@pytest.mark.parametrize("shape", [(0,), (1,), (5,), (3, 4), (1, 3), (3, 1), (0, 3), (2, 3, 4)])
def test_conversion_round_trips_arrays(shape, dtype):
    array = np.random.default_rng(0).normal(scale=9, size=shape).clip(0).astype(dtype)

    assert_array_equal(_r.call("identity", x=array), array, strict=True)


@pytest.mark.parametrize(
    ("value", "r_expression"),
    [
        (None, "NULL"),
        (True, "TRUE"),
        (3_000_000_000, "3e9"),
        (np.array([3_000_000_000, -1]), "c(3e9, -1)"),
        (np.array([np.nan, np.inf, 2.0**-1074]), "c(NaN, Inf, 2^-1074)"),
        (np.arange(6, dtype=np.int32).reshape(2, 3), "rbind(0:2, 3:5)"),
        (np.arange(6.0)[::-2], "c(5, 3, 1)"),
        (np.array([1, 2], dtype=">f4"), "c(1, 2)"),
        (np.broadcast_to(1.0, 2), "c(1, 1)"),
        (("a", "b"), "c('a', 'b')"),
        ([], "list()"),
        ({"a": None, "b": [1, "x"]}, "list(a = NULL, b = list(1, 'x'))"),
        (_r.Factor(np.int32([0, 1, -1]), ("z", "a")), "factor(c('z', 'a', NA), c('z', 'a'))"),
        (_r.Factor(np.int8([1]), ("lo", "hi"), True), "ordered('hi', c('lo', 'hi'))"),
    ],
)
def test_to_r_matches_native_r_values(value, r_expression):
    assert evaluate_r(f"identical(x, {r_expression})", x=value).item()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("rbind(1:3, 4:6)", np.int32([[1, 2, 3], [4, 5, 6]])),
        ("seq_len(3)", np.int32([1, 2, 3])),
        ("c(1.5, NA)", np.array([1.5, np.nan])),
        ("c(7L, NA)", np.array([7, np.nan])),
        ("c(FALSE, NA)", np.array([0, np.nan])),
    ],
)
def test_from_r_converts_vectors(code, expected):
    assert_array_equal(evaluate_r(code), expected, strict=True)


def test_conversion_round_trips_strings():
    assert evaluate_r("c(x, NA)", x=SPECIAL_STRINGS) == [*SPECIAL_STRINGS, None]
    assert evaluate_r("nchar(x)", x=SPECIAL_STRINGS).tolist() == [
        len(text) for text in SPECIAL_STRINGS
    ]


def test_conversion_rejects_unsupported_types():
    with pytest.raises(TypeError, match="cannot be sent"):
        _r.call("identity", x=np.array(["1", "2"]))
    with pytest.raises(TypeError, match="handle"):
        evaluate_r("function() 1")


def test_from_r_copies_memory():
    ones = evaluate_r("rep(1, 1000)")

    evaluate_r("gc(); invisible(lapply(1:500, function(i) rep(7, 1000))); NULL")

    assert ones.flags.owndata
    assert_array_equal(ones, 1)


def test_r_object_releases_value_when_deleted():
    log = evaluate_r("handle(new.env())")
    r_object = evaluate_r(
        "e <- new.env(parent = emptyenv()); reg.finalizer(e, function(e) log$freed <- 1)\n"
        "on.exit(rm(e)); handle(e)",
        log=log,
    )

    assert evaluate_r("gc(); log$freed", log=log) is None
    del r_object
    assert evaluate_r("gc(); log$freed", log=log) == 1


def test_r_object_supports_pickle_and_deepcopy():
    r_object = evaluate_r("handle(function(x) x + 1)")

    for duplicate in (pickle.loads(pickle.dumps(r_object)), copy.deepcopy(r_object)):
        assert evaluate_r("f(1)", f=duplicate) == 2
        assert evaluate_r("f(2)", f=pickle.loads(pickle.dumps(duplicate))) == 3


def test_call_passes_arguments_as_symbols():
    code = "handle(Find(function(call) identical(call[[1]], quote(eval)), sys.calls()))"

    recorded = evaluate_r(code, data=np.ones(100_000))

    assert evaluate_r("deparse(call)", call=recorded) == ["eval(expr = expr, envir = envir)"]
    assert len(recorded.to_bytes()) < 1000


def test_call_translates_errors_and_recovers():
    with pytest.raises(RError, match=r"^größe is constant$"):
        evaluate_r("stop('x1 is constant')", translate=lambda text: text.replace("x1", "größe"))

    assert evaluate_r("1 + 1") == 2


def test_call_reports_missing_package():
    with pytest.raises(RError, match=r'not installed.*install.packages\("gamrAbsent"\)'):
        evaluate_r("gamrAbsent::fit()")


def test_call_emits_each_warning_once_at_caller(capfd):
    with pytest.warns(RWarning) as caught:
        value = evaluate_r(
            "warning('x1'); message('chat'); warning('x1'); warning('b'); 5", translate=str.upper
        )

    assert value == 5
    assert [str(warning.message) for warning in caught] == ["X1", "B"]
    assert Path(caught[0].filename).name == "r_code.py"
    assert capfd.readouterr() == ("", "")


def test_call_capturing_warnings_returns_messages():
    with warnings.catch_warnings(action="error"):
        value, messages = _r.call_capturing_warnings("sqrt", x=-1)

    assert np.isnan(value).all()
    assert len(messages) == 1


def test_with_seed_matches_r_and_restores_rng_state(rscript):
    expected = np.array(rscript("set.seed(3); cat(sprintf('%.17g', runif(2)))").split(), float)

    draws = evaluate_r("set.seed(3); c(runif(1), with_seed(3, runif(2)), runif(1))")

    assert_array_equal(draws, expected[[0, 0, 1, 1]])


def test_call_is_thread_safe():
    x, seeds = np.linspace(0, 1, 100), range(12)

    with ThreadPoolExecutor(4) as threads:
        concurrent_results = list(threads.map(lambda seed: fit_with_seed(x, seed), seeds))

    assert_array_equal(concurrent_results, [fit_with_seed(x, seed) for seed in seeds])


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_limit_blas_threads_is_reference_counted():
    first, second = _r.limit_blas_threads(), _r.limit_blas_threads()
    with threadpool_limits(2):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        intermediate_counts = get_blas_thread_counts()
        second.__exit__(None, None, None)

        assert (intermediate_counts, get_blas_thread_counts()) == ({1}, {2})


def test_call_forwards_repeated_interrupts():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    progress = evaluate_r("handle(new.env())")
    code = """
        x <- seq(0, 1, length.out = 100)
        for (i in 1:500) {
          if (i == 2) tools::pskill(Sys.getpid(), tools::SIGINT)
          mgcv::gam(sin(99 * x) ~ s(x))
          progress$fits <- i
        }"""
    try:
        for _ in range(4):
            with pytest.raises(KeyboardInterrupt):
                evaluate_r(code, progress=progress)
            assert evaluate_r("progress$fits", progress=progress) < 100
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)


def test_r_scripts_define_unique_names(checkout):
    scripts = "".join(path.read_text() for path in (checkout / "rscripts").rglob("*.R"))
    names = re.findall(r"^([\w.]+) <- ", scripts, re.MULTILINE)
    assert len(names) == len(set(names)) > 100


def test_arithmetic_on_missing_double_raises_no_floating_point_error():
    values = evaluate_r("c(NA_real_, NaN, 0.1)")

    with np.errstate(invalid="raise"):
        assert_array_equal(values * 2, [np.nan, np.nan, 0.2])
    assert evaluate_r("identical(x, c(NA_real_, NaN, 0.1))", x=values).item()
