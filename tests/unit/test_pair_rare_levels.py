"""Pairs of a factor that has a level with one or two rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import orth

import gamr

ROW_COUNT = 150


def generate_data(rare_row_count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROW_COUNT, 2)), columns=["x", "z"])
    X["g"] = rng.choice(["b", "c", "d"], ROW_COUNT)
    X["h"] = rng.choice(["p", "q", "r", "s"], ROW_COUNT)
    X.loc[: rare_row_count - 1, "g"] = "a"
    y = X["z"] + X["x"] * np.where(X["g"] == "b", 2, -1) + rng.normal(0, 0.3, ROW_COUNT)
    return X, y


@pytest.mark.parametrize("form", ["factor", "shrunken"])
def test_level_with_one_row_adds_no_direction_to_concurvity(form):
    X, y = generate_data(rare_row_count=1)
    levels = pd.get_dummies(X["g"]).to_numpy(float)
    parents = orth(np.column_stack([levels, X["x"]]))
    slopes = levels * X[["x"]].to_numpy()
    residuals = orth(slopes - parents @ (parents.T @ slopes), rcond=1e-8)
    others = orth(np.column_stack([parents, X["z"]]))
    expected = np.linalg.norm(others.T @ residuals, 2) ** 2

    forms = {"x": "line", "z": "line", "g": form}
    model = gamr.GAMRegressor(interactions=[("x", "g")], forms=forms).fit(X[["x", "z", "g"]], y)
    search = gamr.HybridSearch(interactions=1, random_state=0).fit(X[["x", "z", "g"]], y)

    assert model.concurvity()["worst"].iloc[-1] == pytest.approx(expected)
    assert search.terms_.set_index("feature").loc["x:g", "concurvity"] == pytest.approx(expected)


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize(
    ("pair", "columns", "parameters"),
    [
        (("x", "g"), ["x", "g"], {"forms": {"x": "line"}}),
        (("g", "h"), ["g", "h"], {}),
        (("g", "h"), ["h", "g"], {"forms": {"h": "shrunken"}}),
        (("x", "g"), ["x", "g"], {"monotone": {}}),
    ],
)
def test_refit_without_a_level_matches_fit_of_remaining_rows(
    pair, columns, parameters, is_loaded, tmp_path
):
    X, y = generate_data(rare_row_count=2)
    X.loc[:1, ["x", "h"]] = 0.1, "p"
    y[:2] += [20, -20]
    X = X[columns]
    model = gamr.GAMRegressor(interactions=[pair], **parameters).fit(X, y)
    if is_loaded:
        model.save(tmp_path / "model.gamr", include_data=True)
        model = gamr.load(tmp_path / "model.gamr")
    expected = gamr.GAMRegressor(interactions=[pair], **parameters).fit(X[2:], y[2:])

    refit, distances = model.refit_without_influential()

    assert distances.index.tolist() == [0, 1]
    np.testing.assert_allclose(refit.predict(X[2:]), expected.predict(X[2:]), atol=0.01)


@pytest.mark.parametrize("fitter", ["gam", "bam"])
def test_search_selects_cell_effect_of_shrunken_factor(fitter):
    rng = np.random.default_rng(1)
    g, h = rng.choice(4, 300, p=[0.45, 0.35, 0.18, 0.02]), rng.choice(3, 300, p=[0.6, 0.3, 0.1])
    X = pd.DataFrame({"g": g, "h": h}).astype(str)
    y = np.array([0, 0.5, -0.3, 0.4])[g] + ((g == 1) & (h == 1)) + rng.normal(0, 0.4, 300)

    search = gamr.HybridSearch(interactions=1, fitter=fitter, random_state=0).fit(X, y)

    terms = search.terms_.set_index("feature")
    assert terms.loc["g", "form"] == "shrunken"
    assert terms.loc["g:h", "p_value"] < 1e-6
