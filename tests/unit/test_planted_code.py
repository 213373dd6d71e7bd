"""Code that is planted in a model file of either format does not run.

The code only creates the file "marker" in the test's temporary directory.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_code import evaluate_r

import gamr
from gamr import InputError, _r
from gamr.model.storage.code import UnsafeContentError, check_code
from gamr.model.storage.extraction import extract_model_tree
from gamr.prediction.archive import MANIFEST, Archive, encode_archive

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "x": rng.uniform(size=80),
        "g": rng.choice(["marker", "other"], 80),
        "h": rng.choice(["a", "b", "c"], 80),
    }
)
Y = np.sin(3 * X["x"]) + rng.normal(0, 0.3, 80)
FORMULA = "s(x, k = 4) + g + s(h, bs = 're') + s(x, h, bs = 'fs', k = 3)"
MARKER = Path("marker")
CODE = 'file.create("marker")'

# Each changes the gam `m`. A file has no counterpart of a function or an environment.
DISCARDED_PLANTS = {
    "family_function": "m$family$linkinv <- function(eta) { CODE; eta }",
    "environment_function": "environment(m$pterms) <- list2env(list(list = function(...) CODE))",
    "promise": 'environment(m$pterms) <- e <- new.env(); delayedAssign("list", CODE, baseenv(), e)',
}
REJECTED_PLANTS = {
    "prediction_variables": 'attr(m$pterms, "predvars")[[3]] <- quote(CODE)',
    "formula": "m$pred.formula <- ~ gamr0_ + CODE",
    "response_name": """names(attr(m$terms, "dataClasses"))[1] <- 'CODE'""",
    "partially_matched_attribute": """
        attributes(m$terms)[c("dataClasses", "dataClasses2")] <- list(NULL, c('CODE' = 1))""",
    "names_as_dimnames": """
        s <- m$smooth[[1]]; s$term <- 'CODE'
        m$smooth[[1]] <- structure(array(s, length(s), list(names(s))), class = class(s))""",
    "function_as_argument": 'attr(m$pterms, "predvars")[[3]] <- as.call(list(function() CODE))',
    "smooth_term": "m$smooth[[1]]$term <- 'CODE'",
    "smooth_by": "m$smooth[[1]]$by <- 'CODE'",
    "partially_matched_by": "m$smooth[[1]]$by <- NULL; m$smooth[[1]]$by.level <- 'CODE'",
    "function_named_by_string": """m$smooth[[1]]$term <- '"file.create" ("marker")'""",
    "random_effect_formula": "m$smooth[[2]]$form <- ~ gamr2_ + CODE",
    "contrast": 'm$contrasts[[1]] <- "file.create"',
}


@pytest.fixture(scope="module")
def model():
    return gamr.GAMRegressor(FORMULA).fit(X, Y)


@pytest.fixture(scope="module")
def archive(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("planted") / "model.gamr", include_data=True)
    return Archive.read(path)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plant_code(model, statement):
    """Return the serialized gam after `statement`, having checked that plain R runs its code."""
    planted = evaluate_r(
        f"{statement.replace('CODE', CODE)}; handle(m)", m=model.get_fit_state().model.r_handle
    )
    serialized = planted.to_bytes()
    assert not MARKER.exists()
    evaluate_r(
        'try(suppressWarnings(mgcv::predict.gam(m, m$model[-1], "response")), silent = TRUE); 0',
        m=_r.RObject(serialized),
    )
    MARKER.unlink()  # The control: it raises unless R has run the code.
    return serialized


def write_model(file_format, manifest, serialized):
    manifest = manifest | {"format": file_format}
    if file_format == 2:
        trees = {"mgcv": extract_model_tree(serialized)}
        Path("planted.gamr").write_bytes(encode_archive(manifest, trees))
        return
    with zipfile.ZipFile("planted.gamr", "w") as file:
        file.writestr(MANIFEST, json.dumps(manifest))
        file.writestr("model.rds", serialized)


def use_model_file():
    loaded = gamr.load("planted.gamr")
    loaded.summary(), loaded.predict_interval(X), loaded.to_r_script()
    return loaded.predict(X)


@pytest.mark.parametrize("file_format", [1, 2])
@pytest.mark.parametrize("name", DISCARDED_PLANTS)
def test_function_in_gam_is_discarded(model, archive, name, file_format):
    write_model(file_format, archive.manifest, plant_code(model, DISCARDED_PLANTS[name]))
    assert_allclose(use_model_file(), model.predict(X))
    assert not MARKER.exists()


@pytest.mark.parametrize("name", REJECTED_PLANTS)
def test_code_in_gam_is_rejected(model, archive, name):
    serialized = plant_code(model, REJECTED_PLANTS[name])
    for file_format in (1, 2):
        write_model(file_format, archive.manifest, serialized)
        with pytest.raises(InputError, match="The file was altered"):
            use_model_file()
    assert not MARKER.exists()


@pytest.mark.parametrize("file_format", [1, 2])
@pytest.mark.parametrize(
    "fields",
    [
        {"formulas": [f"y ~ s(gamr0_, k = 3 + {CODE})"]},
        {"family": "gaulss", "family_parameters": {"b": CODE}},
        {"family_parameters": {f"a = {CODE}, b": 1}},
        {"link": {"name": "file.create", "arguments": {"a": "marker"}}},
        {"method": {"name": "file.create", "arguments": {"a": "marker"}}},
        {"rho": {"name": "file.create", "arguments": {"a": "marker"}}},
        {"column": {"alias": CODE}},
        {"column": {"label": "file.create(x)"}},
    ],
    ids=str,
)
def test_code_in_manifest_is_rejected(model, archive, fields, file_format):
    manifest = json.loads(archive.read_bytes(MANIFEST))
    manifest["model"] |= fields
    manifest["model"]["columns"][0] |= fields.get("column", {})
    write_model(file_format, manifest, model.get_fit_state().model.r_handle.to_bytes())
    with pytest.raises(InputError, match="The file was altered"):
        use_model_file()
    assert not MARKER.exists()


@pytest.mark.parametrize(
    "code",
    [
        f"mgcv::interpret.gam(y ~ s(gamr0_, k = 3 + {CODE}))",
        f"mgcv::gaulss(b = '{CODE}')$linfo[[2]]$linkinv(0)",
    ],
)
def test_mgcv_runs_unchecked_manifest_code(code):
    evaluate_r(f"{code}; 0")
    assert MARKER.exists()


@pytest.mark.parametrize(
    "attribute",
    [
        'class(m$Vp) <- "bibentry"',
        'attr(m$model, "na.action") <- "file.create"',
        'attr(m$model$gamr1_, "contrasts") <- "file.create"',
        'm$smooth[[3]]$base$bs <- "bibentry"',
        f"m$smooth[[3]]$fterm <- '{CODE}'",
        f"m$smooth[[3]]$fterm <- list(label = '{CODE}')",
        f"m$smooth[[2]]$form <- '{CODE}'",
        """m$smooth[[1]]$by <- 'I(gamr1_ == "gamr0_")'""",
        f"names(m$model)[2] <- '{CODE}'",
    ],
)
def test_value_that_selects_a_function_is_rejected(model, archive, attribute):
    planted = evaluate_r(f"{attribute}; handle(m)", m=model.get_fit_state().model.r_handle)
    write_model(2, archive.manifest, planted.to_bytes())
    with pytest.raises(InputError, match="The file was altered"):
        use_model_file()


@pytest.mark.parametrize(
    "text",
    [
        *('"c"(1)', '"c"\n(1)', "`c`(1)", "'c'(1)", '("base"::"c")(1)', "base::c(1)", 'r"(")"'),
        *("y <- 1", "1 -> y", "y; y", "y # y", "y[1]", "y$y", "y %o% y", r"\(y) y", '"y', "y\0"),
        *('structure(1, class = "a")', 'objects$r"(")"', "c(y)@y"),
    ],
)
def test_check_code_rejects_syntax_outside_the_grammar(text):
    with pytest.raises(UnsafeContentError):
        check_code(text)


@pytest.mark.parametrize(
    "text",
    [
        'y ~ I(gamr0_ %in% c("a(", "b\\"(", "é")) + I(gamr1_ < -1e-05) + splines::ns(gamr2_, 3L)',
        "1 + 2 ~ s(gamr0_, xt = list(nb = objects$régions, `a b` = NULL)) + offset(.offset) - 1",
        "~ te(gamr0_, gamr1_, m = structure(c(2, 1, 2, 1), dim = c(2L, 2L)))",
    ],
)
def test_check_code_accepts_compiled_formulas(text):
    check_code(text)
