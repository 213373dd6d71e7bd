"""Rejection of models with far more coefficients than rows."""

import resource
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from gamr import GAMRegressor, HybridSearch, InputError

ROW_COUNT = 60


@pytest.fixture(scope="module")
def X():
    numbers = np.random.default_rng(0).random((ROW_COUNT, 6))
    rows = np.arange(ROW_COUNT)
    return pd.DataFrame(numbers, columns=list("abcdef")).assign(
        g=(rows % 30).astype(str), h=(rows // 2).astype(str)
    )


@pytest.mark.parametrize("fitter", ["gam", "bam"])
@pytest.mark.parametrize(
    ("formula", "coefficient_count"),
    [
        ("te(a, b, c, d, e, f)", 5**6),
        ("g * h", 30 * 30),
        ("s(a, by = g)", 1 + 30 * 9),
        ("s(a, g, bs = 'fs')", 30 * 10),
        ("s(g, h, bs = 're')", 30 * 30),
        ("s(a, b, c) + s(d, e, f) + s(a, d, k = 50)", 1 + 109 + 109 + 49),
    ],
)
def test_oversized_formula_is_rejected(X, formula, coefficient_count, fitter):
    with pytest.raises(InputError, match=f"{coefficient_count:,} coefficients from 60 rows"):
        GAMRegressor(formula, fitter=fitter).fit(X, X["a"] ** 2)


def test_oversized_base_of_search_is_rejected(X):
    with pytest.raises(InputError, match="3,125 coefficients from 60 rows"):
        HybridSearch(base="te(a, b, c, d, e)").fit(X, X["a"] ** 2)


def test_random_effect_for_each_row_is_accepted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(260), "unit": np.arange(260).astype(str)})
    model = GAMRegressor("x + s(unit, bs = 're')").fit(X, rng.normal(size=260))
    assert len(model.get_fit_state().model.coefficients) == 262


def test_wide_table_is_rejected_under_memory_limit(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((30, 601))).add_prefix("c")
    table.to_parquet(path := tmp_path / "wide.parquet")

    result = subprocess.run(
        [sys.executable, "-m", "gamr", "fit", path, "--target", "c0"],
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_AS, (6 << 30, 6 << 30)),
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )

    assert result.returncode == 2
    assert "5,401 coefficients from 30 rows" in result.stderr
