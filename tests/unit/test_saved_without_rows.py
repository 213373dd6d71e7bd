"""A model file without training rows holds none of their values, and still gives its tables."""

import re
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr
from compatibility.released_files import FIXTURE_DIRECTORY, read_data
from pandas.testing import assert_frame_equal
from stored_models import FITS, ROWS, SMOOTH, X

import gamr
from gamr import GAMRegressor, InputError

NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
# Far below the spacing of a file's numbers, and above the error of 15 printed digits.
MATCH_TOLERANCE = 1e-12
# One model for each kind of state that a family, a basis or a fitter keeps for its rows.
MODEL_NAMES = ["cox", "gfam", "mvn", "qgam", "scasm", "bam", "serial", "splines", "factors", "soap"]
DATES = pd.Timestamp("2020-01-01") + pd.to_timedelta(ROWS["w"] * 900, "D")
MATRIX = ROWS[["x", "z", "w"]].set_axis(["m0", "m1", "m2"], axis=1)
# No row is near the corner of high x and high u.
MIXED = pd.concat([X, MATRIX], axis=1).assign(day=DATES, u=X.z * (1 - X.x), flag=X.z > 0.5)
EXTRA_FITS = {
    "plots": lambda: GAMRegressor(
        "te(x, u, k = 3) + s(log(w), k = 4) + day + flag + g + x:z:w"
    ).fit(MIXED, ROWS["y"]),
    "matrix": lambda: GAMRegressor("s(M, k = 4) + M:flag", matrices={"M": list(MATRIX)}).fit(
        MIXED, ROWS["y"]
    ),
    "surface": lambda: GAMRegressor("s(x, z, k = 8)").fit(X, ROWS["y"]),
}


@cache
def fit_model(name):
    return (FITS | EXTRA_FITS)[name]()


def save_and_load(model, directory, **options):
    model.save(directory / "model.gamr", **options)
    return gamr.load(directory / "model.gamr")


def read_numbers(path):
    """Return each decimal in the text members of the file, and each double in the others."""
    parts = []
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            if name.endswith(".json"):
                parts.append(np.array(NUMBER.findall(content.decode()), dtype=float))
            else:
                padded = content + bytes(8)
                parts += [np.frombuffer(padded, "<f8", len(content) // 8, i) for i in range(8)]
    numbers = np.concatenate(parts)
    return np.sort(numbers[np.isfinite(numbers)])


def count_stored_values(numbers, values):
    """Count the ``values`` among the sorted ``numbers``, other than the ends of their range."""
    interior = np.unique(values)[1:-1]
    low, high = np.searchsorted(numbers, [interior - MATCH_TOLERANCE, interior + MATCH_TOLERANCE])
    return int((high > low).sum())


def find_stored_columns(path, table):
    """Return the number of stored values of each column that has any, raw or centred as knots."""
    numbers = read_numbers(path)
    columns = dict(table.items()) | {f"centred {n}": x - x.mean() for n, x in table.items()}
    counts = {name: count_stored_values(numbers, values) for name, values in columns.items()}
    return {name: count for name, count in counts.items() if count}


def list_training_values(name):
    table = ROWS[["x", "z", "w", "y", "y2", "positive", "share"]]
    table = table.assign(log_x=np.log(X.x), log_w=np.log(X.w), product=X.x * X.z, u=MIXED.u)
    return table.assign(link=fit_model(name).fitted_values()["link"].to_numpy()[-len(X) :])


@pytest.mark.parametrize("name", [*MODEL_NAMES, *EXTRA_FITS])
def test_default_file_holds_no_training_value(name, tmp_path):
    fit_model(name).save(tmp_path / "model.gamr")
    assert find_stored_columns(tmp_path / "model.gamr", list_training_values(name)) == {}


def test_saving_a_loaded_model_removes_its_rows(tmp_path):
    loaded = save_and_load(fit_model("cox"), tmp_path, include_data=True)
    stored = find_stored_columns(tmp_path / "model.gamr", list_training_values("cox"))
    assert stored["x"] == stored["centred x"] == stored["positive"] == len(X) - 2
    for _ in range(2):
        loaded = save_and_load(loaded, tmp_path)
        assert find_stored_columns(tmp_path / "model.gamr", list_training_values("cox")) == {}
    assert (loaded.predict(X) == fit_model("cox").predict(X)).all()
    assert loaded.summary().text == fit_model("cox").summary().text


def test_saving_a_released_file_without_rows_removes_its_knots(tmp_path):
    path, data = FIXTURE_DIRECTORY / "models" / "without_data.gamr", read_data()
    released = gamr.load(path)
    loaded = save_and_load(released, tmp_path)
    np.testing.assert_allclose(
        loaded.predict_response(data), released.predict_response(data), atol=1e-6
    )
    assert find_stored_columns(tmp_path / "model.gamr", data[["x1", "x2"]]) == {}


def test_default_file_holds_no_row_labels_weights_or_neighborhoods(tmp_path):
    numbers, rows = np.arange(1, len(X) + 1), X.rename(index="patient-{}".format)
    model = GAMRegressor(SMOOTH, method="NCV", nei={"a": numbers, "ma": numbers})
    model.fit(rows, ROWS["y"].to_numpy(), X.w.to_numpy(), X.z.to_numpy())
    assert save_and_load(model, tmp_path).nei is None
    assert model.nei is not None
    assert find_stored_columns(tmp_path / "model.gamr", X[["w", "z"]]) == {}
    with zipfile.ZipFile(tmp_path / "model.gamr") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"patient" not in content
    assert b'"ma"' not in content


def test_save_rejects_a_quantile_knot_that_is_a_training_value(tmp_path):
    rows, y = X[:101], ROWS["y"][:101]  # The median of an odd count is a row's value.
    model = GAMRegressor("ns(x, 2)").fit(rows, y)
    with pytest.raises(InputError, match=r"ns\(x, 2\).*include_data=True"):
        model.save(tmp_path / "model.gamr")
    assert not list(tmp_path.iterdir())
    assert len(save_and_load(model, tmp_path, include_data=True).residuals()) == 101


TABLES = {
    "summary": lambda model: model.summary().terms,
    "effects": lambda model: model.partial_effects(
        terms=["u", "s(log(w))", "day", "flag"], se_with_mean=True
    ),
    "derivatives": lambda model: model.derivatives(terms="s(log(w))", n_points=5),
    "confidence": lambda model: model.predict_interval(MIXED[:4], unconditional=True),
    "prediction": lambda model: model.predict_interval(MIXED[:4], kind="prediction"),
    "response": lambda model: model.partial_effects(terms="g", scale="response"),
    "contrasts": lambda model: model.estimate_contrasts(MIXED[:4], {"g": "a"}),
    "marginal": lambda model: model.estimate_marginal_effects(MIXED[:4], features=["w", "flag"]),
    "covariance": lambda model: model.get_covariance(),
    "components": lambda model: model.get_variance_components(),
    "scalars": lambda model: pd.DataFrame(
        [model.aic_, *model.feature_importances_, *model.smoothing_params_]
    ),
}


@pytest.fixture(scope="module")
def loaded_model(tmp_path_factory):
    return save_and_load(fit_model("plots"), tmp_path_factory.mktemp("models"))


@pytest.mark.parametrize("name", TABLES)
def test_loaded_model_gives_the_table_of_the_fitted_model(name, loaded_model):
    tabulate = TABLES[name]
    assert_frame_equal(tabulate(loaded_model), tabulate(fit_model("plots")), atol=1e-5)


def test_loaded_surface_is_unsupported_far_from_the_rows(loaded_model):
    rows = MIXED[:3].assign(x=[0.3, 0.88, 0.3], u=[0.3, 0.7, -0.1])
    table = loaded_model.partial_effects(rows, terms="te(x,u)")
    assert table["supported"].tolist() == [True, False, False]


def test_loaded_model_gives_slices_and_a_report(loaded_model, tmp_path):
    expected, titles = (
        [ax.get_title("left") for ax in model.plot("x:z:w").axes]
        for model in (fit_model("plots"), loaded_model)
    )
    assert titles == expected
    save_and_load(FITS["binomial"](), tmp_path).report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "120 rows" in text
    assert "include_data=True" in text


@pytest.mark.parametrize(
    "method",
    [
        *("concurvity", "k_check", "fitted_values", "residuals", "leverage", "cooks_distance"),
        *("residual_quantiles", "plot_diagnostics", "check_residuals", "partial_residuals"),
        *("term_rows", "estimate_marginal_effects", "refit_without_influential", "to_r_script"),
    ],
)
def test_method_that_reads_rows_names_include_data(method, loaded_model):
    with pytest.raises(InputError, match="include_data=True"):
        getattr(loaded_model, method)()


def test_exports_comparisons_and_curves_name_include_data(loaded_model, tmp_path):
    cox = save_and_load(fit_model("cox"), tmp_path)
    for use_rows in (
        lambda: loaded_model.save_rds(tmp_path / "model.rds"),
        lambda: loaded_model.plot(residuals=True),
        lambda: gamr.anova(fit_model("plots"), loaded_model),
        lambda: cox.predict_survival_function(X),
        lambda: cox.predict_survival_interval(X),
        lambda: cox.residuals("schoenfeld"),
    ):
        with pytest.raises(InputError, match="include_data=True"):
            use_rows()


def test_command_line_saves_rows_only_on_request(tmp_path):
    ROWS[["x", "y"]].to_csv(data_path := tmp_path / "data.csv", index=False)
    arguments = "fit", data_path, "--target=y", "--k=4", "--save", tmp_path / "model.gamr"
    run_gamr(*arguments)
    assert find_stored_columns(tmp_path / "model.gamr", ROWS[["x", "y"]]) == {}
    run_gamr(*arguments, "--include-data")
    assert len(gamr.load(tmp_path / "model.gamr").residuals()) == len(ROWS)
