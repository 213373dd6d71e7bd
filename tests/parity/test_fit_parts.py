"""The matrices and parameters of a fit, and its RDS file, against plain R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plain_mgcv import read_reports

from gamr import GAMClassifier, GAMRegressor, InputError

PRINT_FIGURE = r"""
    suppressMessages(library(mgcv))
    print_figure <- function(case, name, values) {
      cat("figure", case, name, sprintf("%.17g", values), sep = "\t")
      cat("\n")
    }
    rows <- read.csv(commandArgs(TRUE)[1], check.names = FALSE, stringsAsFactors = TRUE)
"""
FORMULA = "s(x) + s(site, bs='re') + offset(log(z))"
FIT_PARTS = """
    model <- gam(count ~ s(x) + s(site, bs = "re") + offset(log(z)), nb, rows, method = "REML")
    print_figure("nb", "covariance", vcov(model))
    print_figure("nb", "unconditional", vcov(model, unconditional = TRUE))
    print_figure("nb", "design", predict(model, rows[1:5, ], type = "lpmatrix"))
    print_figure("nb", "components", gam.vcomp(model, conf.lev = 0.9)$vc)
    print_figure("nb", "sp", model$sp)
    print_figure("nb", "theta", model$family$getTheta(TRUE))
    print_figure("gcv", "components", gam.vcomp(gam(y ~ s(x), data = rows))$vc)
"""
USE_MODELS = """
    pdf(NULL)
    for (path in commandArgs(TRUE)[-1]) {
      model <- readRDS(path)
      text <- capture.output(summary(model), anova(model), gam.check(model, k.rep = 5), model)
      plot(model, all.terms = TRUE)
      stopifnot(!grepl("gamr[0-9]", c(text, names(coef(model)))))
      print_figure(basename(path), "predicted", as.matrix(predict(model, rows, "response"))[, 1])
      cat(deparse(c(model$formula)[[1]][[2]]), "is the response of", basename(path), "\\n")
    }
"""


@pytest.fixture(scope="module")
def table():
    generator = np.random.default_rng(0)
    x, z = generator.uniform(0.5, 2, (2, 150))
    site = generator.integers(6, size=150)
    signal = np.sin(4 * x) + 0.3 * site
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "wind (m/s)": generator.normal(size=150),
            "soil type": generator.choice(["clay", "sand", "peat"], 150),
            "site": [f"site{code}" for code in site],
            "dose": site % 3,
            "y": signal + generator.normal(0, 0.5, 150),
            "count": generator.negative_binomial(3, 3 / (3 + z * np.exp(signal))),
        }
    )


@pytest.fixture(scope="module")
def table_path(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("parts") / "rows.csv"
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def reference(rscript, table_path):
    return read_reports(rscript(PRINT_FIGURE + FIT_PARTS, table_path))


def test_parts_match_mgcv(table, reference):
    model = GAMRegressor(FORMULA, "nb").fit(table, table["count"])
    components = model.get_variance_components(level=0.9)
    parts = {
        "covariance": model.get_covariance(),
        "unconditional": model.get_covariance(unconditional=True),
        "design": model.build_model_matrix(table[:5]),
        "components": components[["sd", "lower", "upper"]],
        "sp": model.smoothing_params_,
        "theta": model.family_params_["theta"],
    }

    for name, values in parts.items():
        assert_allclose(np.ravel(values, "F"), reference["nb"][name], 1e-6, 1e-9, err_msg=name)
    assert list(components.term) == list(model.smoothing_params_.index) == ["s(x)", "s(site)"]
    assert parts["design"].columns.equals(model.coef_.index)


def test_gcv_fit_has_no_intervals_or_unconditional_covariance(table, reference):
    model = GAMRegressor("s(x)", method="GCV.Cp").fit(table, table.y)
    components = model.get_variance_components()

    assert_allclose(components.sd, reference["gcv"]["components"], rtol=1e-6)
    assert components[["lower", "upper"]].isna().all(axis=None)
    with pytest.raises(InputError, match="method='REML'"):
        model.get_covariance(unconditional=True)


def test_linear_model_has_no_smoothing_parameters(table):
    model = GAMRegressor("x").fit(table, table.y, offset=table.z)

    assert model.smoothing_params_.empty
    assert model.get_variance_components().empty
    assert model.family_params_ == {}
    assert model.get_covariance(unconditional=True).equals(model.get_covariance())
    assert_allclose(model.build_model_matrix(table), np.c_[np.ones(len(table)), table.x])
    assert model.build_model_matrix(table[:0]).shape == (0, 2)


def test_plain_r_uses_rds_files(table, table_path, rscript, tmp_path):
    cases = {
        "names": (GAMRegressor("s(`wind (m/s)`) + `soil type` + s(x, by=`soil type`)"), "y"),
        "expressions": (GAMRegressor("te(z, y) + factor(dose) + s(log(x))"), "wind (m/s)"),
        "random": (GAMRegressor("s(x, site, bs='fs', k=4) + s(`soil type`, bs='re')"), "y"),
        "offset": (GAMRegressor(FORMULA, "nb"), "count"),
        "gaulss": (GAMRegressor(["s(x) + `soil type`", "s(z)"], "gaulss"), "y"),
        "bam": (GAMRegressor("s(x) + `soil type` + s(`wind (m/s)`)", fitter="bam"), "y"),
        "classes": (GAMClassifier("s(x, k=4)"), "soil type"),
    }
    for name, (model, target) in cases.items():
        model.fit(table, table[target]).save_rds(tmp_path / name)

    output = rscript(PRINT_FIGURE + USE_MODELS, table_path, *(tmp_path / name for name in cases))

    reports = read_reports(output)
    for name, (model, target) in cases.items():
        expected = model.predict_response(table).reshape(len(table), -1)[:, 0]
        assert_allclose(reports[name]["predicted"], expected, 1e-6, 1e-8, err_msg=name)
        assert f"{target} is the response of {name}" in output
