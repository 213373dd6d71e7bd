"""gamr.gam, gamr.bam and gamr.scasm against the same calls in plain R."""

import pickle
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gamr

ROW_COUNT = 120
ROW_NUMBERS = np.arange(1, ROW_COUNT + 1)
# By name: the fitter, the formula, the arguments in Python, and those in R.
CASES: dict[str, tuple[str, str, dict[str, Any], str]] = {
    "transformed": ("gam", "log(y) ~ s(x) + g", {}, ""),
    "vectors": (
        "gam",
        "y ~ s(x)",
        {"family": "Gamma(log)", "weights": "w", "subset": "z > 0.1", "offset": "log(w)"},
        "family = Gamma(log), weights = w, subset = z > 0.1, offset = log(w)",
    ),
    "trials": ("gam", "cbind(n, 8 - n) ~ s(x)", {"family": "binomial"}, "family = binomial"),
    "factor": ("gam", "g ~ s(x)", {"family": "binomial"}, "family = binomial"),
    "extended": ("gam", "n ~ s(x)", {"family": "nb(3)"}, "family = nb(3)"),
    "scale": (
        "gam",
        "n ~ s(x)",
        {"family": "poisson", "scale": -1},
        "family = poisson, scale = -1",
    ),
    "sp": ("gam", "y ~ s(x) + s(z)", {"sp": [0.1, -1]}, "sp = c(0.1, -1)"),
    "paraPen": (
        "gam",
        "y ~ s(x) + g + tiny",
        {"paraPen": {"g": [np.eye(2)], "tiny": {"S": [[1]], "sp": 1e-9}}},
        "paraPen = list(g = list(diag(2)), tiny = list(diag(1), sp = 1e-9))",
    ),
    "nei": (
        "gam",
        "y ~ s(x)",
        {"method": "NCV", "nei": {"a": ROW_NUMBERS, "ma": ROW_NUMBERS[2::3]}},
        "method = 'NCV', nei = list(a = 1:120, ma = 1:40 * 3, d = 1:120, md = 1:40 * 3)",
    ),
    "optimizer": (
        "gam",
        "y ~ s(x)",
        {"method": "REML", "optimizer": ("outer", "bfgs"), "control": {"maxit": 50}},
        "method = 'REML', optimizer = c('outer', 'bfgs'), control = list(maxit = 50)",
    ),
    "strata": (
        "gam",
        "cbind(y, g) ~ s(x)",
        {"family": "cox.ph", "weights": "as.numeric(w > 0.3)"},
        "family = cox.ph, weights = as.numeric(w > 0.3)",
    ),
    "matched": (
        "gam",
        "cbind(0 * y + 1, g) ~ x",
        {"family": "cox.ph", "weights": "as.numeric(w > 0.8)"},
        "family = cox.ph, weights = as.numeric(w > 0.8)",
    ),
    "bam": ("bam", "y ~ s(x)", {"chunk_size": 50}, "chunk.size = 50"),
    "sc": ("scasm", "n ~ s(x, bs = 'sc', xt = 'm+', k = 6)", {}, ""),
    "scad": ("scasm", "n ~ s(x, bs = 'scad', xt = 'm+', k = 12, m = 3)", {}, ""),
    "scasm": ("scasm", "n ~ s(x, bs = 'bs')", {"family": "poisson"}, "family = poisson"),
}


@pytest.fixture(scope="module")
def data() -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(0.01, 1, (ROW_COUNT, 3)), columns=["x", "z", "w"])
    return frame.assign(
        y=np.exp(np.sin(6 * frame.x) + random.normal(0, 0.4, ROW_COUNT)),
        n=random.binomial(8, frame.x),
        g=random.choice(list("abc"), ROW_COUNT),
        tiny=frame.z * 1e-4,
    )


def run_r(code: str) -> list[np.ndarray]:
    """Return the numbers on each line that ``code`` prints."""
    result = subprocess.run(
        ["Rscript", "-"], input=code, capture_output=True, text=True, check=True
    )
    return [np.array(line.split(), dtype=float) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def expected(data: pd.DataFrame, tmp_path_factory: pytest.TempPathFactory) -> dict[str, np.ndarray]:
    path = tmp_path_factory.mktemp("calls") / "data.csv"
    data.to_csv(path, index=False)
    lines = [
        f"model <- {fitter}({formula}, data = d{', ' * bool(text)}{text})\n"
        "cat(sprintf('%.17g', coef(model)), '\\n')"
        for fitter, formula, _, text in CASES.values()
    ]
    preamble = f"library(mgcv); d <- read.csv('{path}', stringsAsFactors = TRUE)"
    return dict(zip(CASES, run_r("\n".join([preamble, *lines])), strict=True))


def fit_case(name: str, data: pd.DataFrame) -> Any:
    fitter, formula, arguments, _ = CASES[name]
    return getattr(gamr, fitter)(formula, data, **arguments)


@pytest.mark.parametrize("name", CASES)
def test_coefficients_equal_plain_r(
    name: str, data: pd.DataFrame, expected: dict[str, np.ndarray]
) -> None:
    np.testing.assert_allclose(fit_case(name, data).coef_, expected[name], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["paraPen", "nei"])
def test_arguments_are_cloned_saved_and_exported(
    name: str, data: pd.DataFrame, expected: dict[str, np.ndarray], tmp_path: Path
) -> None:
    unpickled = pickle.loads(pickle.dumps(fit_case(name, data)))
    unpickled.save(tmp_path / "model.gamr", include_data=True)
    loaded = gamr.load(tmp_path / "model.gamr")
    loaded.to_r_script(tmp_path / "fit.R")
    (exported,) = run_r(
        f"invisible(capture.output(source('{tmp_path / 'fit.R'}')))\n"
        "cat(sprintf('%.17g', coef(model)))"
    )
    for actual in (exported, clone(loaded).fit(data, data.y).coef_):
        np.testing.assert_allclose(actual, expected[name], rtol=1e-6, atol=1e-6)


def test_incomplete_rows_are_omitted_and_removed_from_folds(data: pd.DataFrame) -> None:
    incomplete = data.assign(x=data.x.mask(data.index < 3))
    with pytest.warns(gamr.GamrWarning, match="Omitted 3 of 120 rows"):
        model = fit_case("nei", incomplete)
    nei = {"a": ROW_NUMBERS[:-3], "ma": ROW_NUMBERS[2:-3:3]}
    np.testing.assert_allclose(model.coef_, gamr.gam("y ~ s(x)", data[3:], nei=nei).coef_)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("~ s(x)", {}, "has no response"),
        ("nchar(y) ~ s(x)", {}, "may not call 'nchar'"),
        ("cbind(n, nchar(n)) ~ s(x)", {"family": "binomial"}, "may not call 'nchar'"),
        ("y ~ s(x)", {"family": "nb(theta=nchar(1))"}, "may not call 'nchar'"),
        ("y ~ s(x)", {"family": "nchar(1)"}, "no family 'nchar'"),
        ("y ~ s(x)", {"weights": "nchar(w)"}, "may not call 'nchar'"),
        ("y ~ s(x)", {"chunk_size": 10}, "gam has no argument 'chunk_size'"),
        ("y ~ s(x) + s(z)", {"sp": [1]}, "one value for each smoothing parameter"),
        ("y ~ s(x)", {"paraPen": {"x": [np.eye(1)]}}, "not a parametric term"),
        ("y ~ s(x)", {"nei": {"a": [0, 1], "ma": [2]}}, "start at 1"),
        ("y ~ s(x)", {"nei": {"a": [1, 121], "ma": [2]}}, "has row 121"),
    ],
)
def test_invalid_call_raises_input_error(
    formula: str, arguments: dict[str, Any], message: str, data: pd.DataFrame
) -> None:
    with pytest.raises(gamr.InputError, match=message):
        gamr.gam(formula, data, **arguments)


def test_setup_takes_model_from_first_call_and_estimation_from_second(data, expected):
    setup = gamr.gam("n ~ s(x)", data, family="poisson", method="ML", fit=False)

    model = gamr.gam(G=setup, scale=-1)

    np.testing.assert_allclose(model.coef_, expected["scale"], rtol=1e-6, atol=1e-6)
    with pytest.raises(gamr.InputError, match="'family' would be ignored"):
        gamr.gam(G=setup, family="nb")
