"""Bases, matrix arguments and objects give the fit of plain mgcv."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose
from plain_mgcv import REPORT, read_reports

import gamr
from gamr import GAMRegressor, InputError

ROW_COUNT, WIDTH, SIDE = 120, 4, 4
rng = np.random.default_rng(0)
VECTORS = pd.DataFrame(
    {
        "x": rng.uniform(0.05, 0.95, ROW_COUNT),
        "z": rng.uniform(0.05, 0.95, ROW_COUNT),
        "g": pd.Categorical(rng.integers(1, 4, ROW_COUNT)),
        "time": rng.uniform(size=ROW_COUNT),
        "flag": rng.integers(0, 2, ROW_COUNT),
        # The last region has no data.
        "region": pd.Categorical(rng.permutation(ROW_COUNT) % (SIDE**2 - 1)),
    }
)
DATA = dict(VECTORS.items()) | {
    "dose": rng.uniform(size=(ROW_COUNT, WIDTH)),
    "lag": np.tile(np.arange(WIDTH, dtype=float), (ROW_COUNT, 1)),
    "member": rng.choice(list("abcde"), (ROW_COUNT, WIDTH)),
}
Y = (
    np.sin(4 * VECTORS.x)
    + VECTORS.x * VECTORS.z
    + VECTORS.region.astype(int) / 8
    + DATA["dose"] @ [1, 0.3, 0.1, 0]
    + (DATA["dose"] * (DATA["member"] == "a")).sum(axis=1)
    + rng.normal(0, 0.2, ROW_COUNT)
)
CELLS = np.array(np.divmod(np.arange(SIDE**2), SIDE)).T
ADJACENCY = np.abs(CELLS[:, None] - CELLS).max(axis=2) == 1
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], dtype=float)
OBJECTS = {
    "nb": {region: set(np.flatnonzero(row).tolist()) for region, row in enumerate(ADJACENCY)},
    "polys": {region: SQUARE + cell for region, cell in enumerate(CELLS)},
    "laplacian": pd.DataFrame(np.diag(ADJACENCY.sum(axis=1)) - ADJACENCY),
    "bnd": [{"z": SQUARE[:, 1], "x": SQUARE[:, 0]}],
    "known": [{"x": SQUARE[:, 0], "z": SQUARE[:, 1], "f": SQUARE.sum(axis=1)}],
    "penalties": [np.diag([1.0, 2, 3])],
    "sizes": [4, 3],
}
KNOTS = {"x": [0.3, 0.3, 0.7, 0.7], "z": [0.3, 0.7, 0.3, 0.7]}
R_SETUP = """
    table <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
    get_matrix <- function(name) unname(as.matrix(table[paste0(name, 0:3)]))
    data <- c(as.list(table), lapply(c(dose = "dose", lag = "lag"), get_matrix))
    data$member <- structure(factor(get_matrix("member")), dim = dim(data$dose))
    data$g <- factor(data$g)
    data$region <- factor(data$region, 0:15)
    square <- cbind(c(0, 1, 1, 0, 0), c(0, 0, 1, 1, 0))
    polys <- setNames(lapply(0:15, function(i) t(t(square) + c(i %/% 4, i %% 4))), 0:15)
    nb <- mgcv:::pol2nb(polys)$nb
    laplacian <- diag(lengths(nb)) - sapply(nb, function(indices) 1:16 %in% indices)
    dimnames(laplacian) <- list(0:15, 0:15)
    bnd <- list(list(x = square[, 1], z = square[, 2]))
    known <- list(c(bnd[[1]], list(f = rowSums(square))))
    penalties <- list(diag(1:3))
    sizes <- c(4, 3)
    knots <- list(x = c(0.3, 0.3, 0.7, 0.7), z = c(0.3, 0.7, 0.3, 0.7))
"""
MATRIX_TERMS = "s(x, k = 5) + s(lag, by = dose, k = 4)"
MAP = "s(region, bs = 'mrf', xt = list(polys = polys))"
NEIGHBORS = "s(region, bs = 'mrf', k = 6, xt = list(nb = nb))"
PENALTY = "s(region, bs = 'mrf', xt = list(penalty = laplacian))"
SOAP = "s(x, z, bs = 'so', k = 6, xt = list(bnd = bnd, nmax = 30))"
KNOWN_SOAP = "s(x, z, bs = 'so', xt = list(bnd = known, nmax = 30))"
FORMULAS = [
    *(f"s(x, bs = '{name}', k = 6)" for name in ("ts", "cs", "cc", "cp", "ps", "bs", "gp", "ds")),
    "s(x, bs = 'ad', k = 12, m = 3, xt = list(bs = 'cr'))",
    "s(I(60 * x), I(90 * z), bs = 'sos', k = 10)",
    "s(g, x, bs = 'sz', k = 4)",
    "s(x, g, bs = 'fs', k = 4)",
    "s(g, bs = 're', xt = list(S = penalties, rank = 3))",
    "te(x, z, k = sizes, bs = c('ds', 'cr'), m = list(c(1, 0), 0))",
    "s(x, z, k = 8, pc = list(z = 0.2, x = 0.6))",
    "s(x, k = 5, by = as.numeric(g == 1)) + s(z, k = 5, by = ordered(!flag))",
    "interaction(g, factor(flag))",
    MATRIX_TERMS,
    "te(dose, lag, k = 3)",
    "dose + s(x, k = 5)",
    "s(member, by = dose, bs = 're')",
    MAP,
    NEIGHBORS,
    PENALTY,
    SOAP,
    KNOWN_SOAP,
    f"{SOAP.replace("'so'", "'sf'")} + {SOAP.replace("'so'", "'sw'")}",
    "te(x, z, time, d = c(2, 1), k = c(4, 3), bs = c('sw', 'tp'), "
    "xt = list(list(bnd = bnd, nmax = 30), NULL))",
]


def fit_formula(formula, **parameters):
    knots = KNOTS if "bnd" in formula else None
    return GAMRegressor(formula, objects=OBJECTS, knots=knots, **parameters).fit(DATA, Y)


def expand_matrices():
    columns = {
        f"{name}{index}": DATA[name][:, index]
        for name in ("dose", "lag", "member")
        for index in range(WIDTH)
    }
    return VECTORS.assign(**columns)


@pytest.fixture(scope="module")
def references(rscript, tmp_path_factory):
    path = tmp_path_factory.mktemp("terms") / "data.csv"
    expand_matrices().assign(y=Y).to_csv(path, index=False, float_format="%.17g")
    fits = [
        f"""report({index}, gam(y ~ {formula}, data = data, method = "REML",
        knots = {"knots" if "bnd" in formula else "NULL"}, drop.unused.levels = FALSE), data)"""
        for index, formula in enumerate(FORMULAS)
    ]
    return read_reports(rscript("\n".join([REPORT, R_SETUP, *fits]), path))


@pytest.mark.parametrize("formula", FORMULAS)
def test_term_matches_plain_mgcv(formula, references):
    expected, model = references[str(FORMULAS.index(formula))], fit_formula(formula)
    assert_allclose(model.coef_, expected["coef"], rtol=1e-6, atol=1e-7)
    assert_allclose(model.edf_.sum(), expected["edf"][0], rtol=1e-6)
    assert_allclose(model.predict_interval(DATA).se, expected["se"], rtol=1e-6)
    for predicted in (
        model.predict(DATA),
        model.predict_interval(DATA).prediction,
        model.contributions(DATA).sum(axis=1),
    ):
        assert_allclose(predicted, expected["predicted"], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    "formula", [f"{MATRIX_TERMS} + s(member, by = dose, bs = 're') + {PENALTY}", SOAP]
)
def test_saved_model_and_r_script_repeat_the_fit(formula, rscript, tmp_path):
    model = fit_formula(formula)
    for include_data in (False, True):
        model.save(tmp_path / "model.gamr", include_data=include_data)
        loaded = gamr.load(tmp_path / "model.gamr")
        assert_allclose(loaded.predict(DATA), model.predict(DATA))
    loaded.to_r_script(tmp_path / "fit.R")
    code = (
        "invisible(capture.output(source(commandArgs(TRUE)))); cat(sprintf('%.17g', coef(model)))"
    )
    coefficients = np.array(rscript(code, tmp_path / "fit.R").split(), dtype=float)
    assert_allclose(coefficients, model.coef_, rtol=1e-6, atol=1e-7)


def test_named_columns_equal_a_matrix_and_incomplete_rows_are_dropped():
    frame = expand_matrices()
    frame.loc[0, "dose2"] = np.nan
    matrices = {name: [f"{name}{i}" for i in range(WIDTH)] for name in ("dose", "lag")}
    model = GAMRegressor(MATRIX_TERMS, matrices=matrices, missing="drop").fit(frame, Y)
    arrays = {name: values[1:] for name, values in DATA.items()}
    expected = GAMRegressor(MATRIX_TERMS).fit(arrays, Y[1:])
    assert_allclose(model.predict(frame[1:]), expected.predict(arrays))
    assert_allclose(
        model.predict(frame[["x"]], exclude="dose"),
        expected.predict({"x": DATA["x"]}, exclude="dose"),
    )


def test_matrix_term_is_the_weighted_sum_of_its_underlying_function():
    model = fit_formula(MATRIX_TERMS)
    curve = model.partial_effects(terms="lag", n_points=WIDTH)
    assert_allclose(curve.lag, np.arange(WIDTH))
    expected = DATA["dose"] @ curve.effect
    assert_allclose(model.contributions(DATA)["s(lag):dose"], expected)
    assert_allclose(model.partial_effects(DATA, terms="lag").effect, expected)
    assert_allclose(model.partial_residuals(terms="lag").effect, expected)
    assert len(model.plot(residuals=True).axes) == 2


def test_report_of_matrix_terms_has_a_surface_between_the_lags(tmp_path):
    model = fit_formula("te(dose, lag, k = 3)")
    assert model.partial_effects().supported.all()
    model.report(tmp_path / "report.html")
    assert "te(dose,lag)" in (tmp_path / "report.html").read_text()


def test_linear_constraint_from_an_object_fixes_the_mean_of_a_smooth():
    points = np.linspace(0.1, 0.9, 20)
    constraint = [{"x": points[None], 0: np.full((1, 20), 1 / 20), 1: 3}]
    formula = "s(x, bs = 'sc', xt = '+', k = 8, pc = constraint) - 1"
    model = GAMRegressor(formula, objects={"constraint": constraint}).fit(DATA, Y)
    assert_allclose(model.predict({"x": points}).mean(), 3)
    assert_allclose(model.contributions({"x": points}).sum(axis=1).mean(), 3)
    assert_allclose(model.partial_effects({"x": points}).effect.mean(), 3)


def test_parametric_matrix_has_an_effect_for_each_column():
    model = fit_formula("dose")
    assert_allclose(model.partial_effects().effect, model.coef_[1:])


@pytest.mark.parametrize("parametric_term", ["dose", "dose:x"])
def test_smooth_of_a_parametric_matrix_has_its_underlying_function(parametric_term, tmp_path):
    model = fit_formula(f"s(dose, k = 5) + {parametric_term}")
    model.save(tmp_path / "model.gamr")
    for estimator in (model, gamr.load(tmp_path / "model.gamr")):
        curve = estimator.partial_effects(terms="s(dose)", n_points=WIDTH)
        row = {"dose": curve.dose.to_numpy(float)[None], "x": [0.5]}
        assert_allclose(model.contributions(row)["s(dose)"], curve.effect.sum(), atol=1e-6)
        assert len(estimator.plot().axes) >= 2


def test_region_without_data_is_the_mean_of_its_neighbors_and_is_mapped():
    model = fit_formula(MAP)
    predicted = model.predict({"region": np.arange(SIDE**2)})
    assert_allclose(predicted[-1], predicted[ADJACENCY[-1]].mean())
    (regions,) = model.plot().axes[0].findobj(PathCollection)
    assert_allclose(regions.get_array(), predicted - model.coef_.iloc[0])
    assert_allclose([path.vertices.min(axis=0) for path in regions.get_paths()], CELLS)


def test_soap_film_is_undefined_outside_its_boundary():
    triangle = np.array([[0, 0], [2, 0], [0, 2]])
    model = GAMRegressor(SOAP, objects={"bnd": triangle}, knots=KNOTS).fit(DATA, Y)
    grid = model.partial_effects(n_points=12)
    assert grid.effect[grid.x + grid.z > 2.2].isna().all()
    assert (grid.supported == grid.effect.notna()).all()
    assert grid.supported[(grid.x + grid.z < 1.8) & (grid.x * grid.z > 0)].all()
    for predict in (model.predict, model.predict_interval, model.contributions):
        with pytest.raises(InputError, match="outside its boundary"):
            predict({"x": [0.5, 1.03], "z": [0.5, 1.03]})


def test_region_labels_stay_data(rscript, tmp_path):
    labels = ['"); stop("code"); ("', "gamr0_", "`Zürich`\\", "x"]
    frame = pd.DataFrame({"x": np.resize(labels, ROW_COUNT)})
    nb = {label: [other for other in labels if other != label] for label in labels}
    model = GAMRegressor("s(x, bs = 'mrf', xt = list(nb = nb))", objects={"nb": nb})
    model.fit(frame, Y + np.resize([0, 1, 2, 3], ROW_COUNT)).to_r_script(tmp_path / "fit.R")
    code = (
        "invisible(capture.output(source(commandArgs(TRUE)))); cat(sprintf('%.17g', fitted(model)))"
    )
    fitted = np.array(rscript(code, tmp_path / "fit.R").split(), dtype=float)
    assert_allclose(fitted, model.predict(frame), rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "parameters", "message"),
    [
        (NEIGHBORS, {}, "key of objects"),
        (NEIGHBORS, {"objects": {"nb": {0: [1], 1: [0]}}}, "lacks"),
        (NEIGHBORS, {"objects": {"nb": OBJECTS["nb"] | {0: [1]}}}, "not the reverse"),
        (NEIGHBORS, {"objects": {"nb": OBJECTS["nb"] | {0: [99]}}}, "not among its keys"),
        (NEIGHBORS.replace("region", "flag"), {"objects": OBJECTS}, "inside factor"),
        (PENALTY, {"objects": {"laplacian": np.eye(3)}}, "symmetric matrix"),
        (SOAP, {"objects": {"bnd": [{"a": [0], "b": [0]}]}}, "coordinates"),
        ("s(x, xt = a)", {"objects": {"a": object()}}, "not an array"),
        ("s(x)", {"objects": {"a b": 1}}, "ASCII"),
        ("s(m)", {"matrices": {"m": ["x", "absent"]}}, "absent"),
        ("s(x)", {"matrices": {"x": ["z", "flag"]}}, "another name"),
        ("s(m, by = dose)", {"matrices": {"m": ["x", "z"]}}, "same number of columns"),
        ("s(x, by = dose)", {}, "same number of columns"),
        (None, {"matrices": {"m": ["x", "z"]}}, "for a formula"),
    ],
)
def test_invalid_input_is_named(formula, parameters, message):
    with pytest.raises(InputError, match=message):
        GAMRegressor(formula, **parameters).fit(DATA, Y)


def test_matrix_of_another_width_is_rejected():
    with pytest.raises(InputError, match="same width"):
        fit_formula("dose").predict({"dose": np.ones((2, WIDTH + 1))})
