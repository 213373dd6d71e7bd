"""Calls of the kinds on mgcv's help pages that combine features, against plain R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamr

CALLS = {
    "conditional logistic": (
        "gam(cbind(one, stratum) ~ x, family = cox.ph, data = rows, weights = case)",
        lambda rows: gamr.gam("cbind(one, stratum) ~ x", rows, "cox.ph", weights="case"),
    ),
    "censored and monotone": (
        'scasm(cbind(low, high) ~ s(x, bs = "sc", xt = "m+"), family = cnorm, data = rows)',
        lambda rows: gamr.scasm('cbind(low, high) ~ s(x, bs = "sc", xt = "m+")', rows, "cnorm"),
    ),
}


@pytest.fixture(scope="module")
def rows():
    generator = np.random.default_rng(0)
    x = generator.uniform(size=120)
    latent = 3 * x**2 + generator.normal(0, 0.5, 120)
    table = pd.DataFrame({"x": x, "one": 1.0, "stratum": np.arange(120) // 4 + 1})
    return table.assign(
        low=np.minimum(latent, 2),
        high=np.where(latent > 2, np.inf, latent),
        case=(latent == pd.Series(latent).groupby(table.stratum).transform("max")).astype(int),
    )


@pytest.mark.parametrize("name", CALLS)
def test_coefficients_match_mgcv(rows, rscript, tmp_path, name):
    r_call, fit_model = CALLS[name]
    rows.to_csv(tmp_path / "rows.csv")
    code = f"library(mgcv); rows <- read.csv(commandArgs(TRUE)); model <- {r_call}\n"
    output = rscript(code + 'cat(sprintf("%.17g", coef(model)))', tmp_path / "rows.csv")

    model = fit_model(rows)

    assert_allclose(model.coef_, np.array(output.split(), float), rtol=1e-5, atol=1e-6)
    assert len(model.summary().terms) == 1


def test_gfam_predicts_the_dict_that_it_was_fitted_to(rows):
    index = np.arange(len(rows)) % 2 + 1
    data = {"y": np.c_[np.where(index == 1, rows.case, rows.low), index], "x": rows.x}

    model = gamr.gam("y ~ x", data, "gfam(list(binomial, gaussian))")

    assert_allclose(model.predict(data), model.fitted_values().fitted)
