"""The direct design matrix against predict.gam()."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_code import evaluate_r

from gamr import GAMRegressor


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(0.1, 1, (320, 3)), columns=list("abc"))
    rows["kind"] = rng.choice(list("pqr"), len(rows))
    rows["grade"] = pd.Categorical(rng.choice(list("wxyz"), len(rows)), ordered=True)
    rows["flag"] = rng.random(len(rows)) < 0.5
    rate = np.sin(5 * rows["a"]) + rows["b"] + (rows["kind"] == "q") + rows["grade"].cat.codes / 4
    return rows.assign(y=rng.poisson(np.exp(rate)))


@pytest.mark.parametrize(
    ("formula", "parameters", "is_supported"),
    [
        ("s(a) + b + kind + grade + flag", {}, True),
        ("s(a) + b + kind + grade + flag", {"fitter": "bam"}, True),
        ("s(a) + s(b, k=5, bs='sc', xt='m+') + kind", {}, False),
        ("te(a, b, k=3) + s(kind, bs='re')", {"family": "nb"}, True),
        ("kind + s(a, by=kind, k=4) + s(log(b), by=c, k=4)", {}, True),
        ("s(a, kind, bs='fs', k=4)", {}, True),
        ("s(a) + b:kind", {}, False),
        ("s(a) + log(b)", {}, False),
        ("s(a) + offset(b)", {}, False),
        ("s(a) + kind - 1", {}, False),
    ],
)
def test_predict_matches_predict_gam(table, formula, parameters, is_supported):
    X, y = table.drop(columns="y"), table["y"]
    estimator = GAMRegressor(formula, **{"family": "poisson"} | parameters).fit(X, y)
    model = estimator.get_fit_state().model
    for rows in (X[:1], X[:7], X):
        arguments = {"model": model.r_handle, "data": model.encode_rows(rows)}
        code = "mgcv::predict.gam(model, list2DF(data), type = 'response', se.fit = TRUE)"
        expected = evaluate_r(code, **arguments)

        assert evaluate_r("supports_direct_design(model, data)", **arguments)[0] == is_supported
        direct = model.predict_encoded(arguments["data"], len(rows))
        assert_allclose(direct, expected["fit"], rtol=1e-9)
        assert_allclose(estimator.predict(rows), expected["fit"], rtol=1e-6)
        assert_allclose(estimator.predict_interval(rows)["se"], expected["se.fit"], rtol=1e-9)
