"""The gam that is rebuilt from a model file equals the one that mgcv fitted."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from r_code import evaluate_r
from stored_models import FITS, X

import gamr
from gamr.model.storage.extraction import extract_model_tree
from gamr.model.storage.serialization import parse_serialized
from gamr.model.storage.stored_model import create_r_handle, get_model_tree
from gamr.prediction.trees import decode_tree, encode_tree

# The names of the fields, family functions and results that differ between the gams `a` and `b`.
LIST_DIFFERENCES = """
describe <- function(m) {
  update_fields <- c("G", "qrx", "AR.sname", "weights.name", "NA.action")
  fields <- unclass(m)[setdiff(names(m), c("family", "call", update_fields))]
  for (name in c("formula", "pterms")) environment(fields[[name]]) <- NULL
  c(
    fields,
    lapply(unclass(m$family), function(value) if (is.function(value)) TRUE else value)[
      setdiff(names(a$family), c("initialize", "linfo"))
    ],
    list(
      class = class(m), theta = if (!is.null(m$family$getTheta)) m$family$getTheta(),
      links = mgcv::predict.gam(m, se.fit = TRUE), deviance_residuals = residuals(m)
    )
  )
}
is_equal <- function(x, y) isTRUE(all.equal(x, y, tolerance = 0, check.environment = FALSE))
c(names(which(!mapply(is_equal, describe(a), describe(b)))), "")
"""


@pytest.mark.filterwarnings("ignore::gamr.errors.GamrWarning")
@pytest.mark.parametrize("name", FITS)
def test_rebuilt_gam_equals_fitted_gam(name):
    model = FITS[name]().get_fit_state().model
    rebuilt = create_r_handle(decode_tree(*encode_tree(get_model_tree(model))), model.family)
    assert evaluate_r(LIST_DIFFERENCES, a=model.r_handle, b=rebuilt) == [""]


def test_loaded_model_survives_pickle_and_second_save(tmp_path):
    model = FITS["nb"]()
    model.save(tmp_path / "first.gamr", include_data=True)
    unpickled = pickle.loads(pickle.dumps(gamr.load(tmp_path / "first.gamr")))
    unpickled.save(tmp_path / "second.gamr", include_data=True)
    loaded = gamr.load(tmp_path / "second.gamr")

    assert str(loaded.summary()) == str(model.summary())
    assert_frame_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.to_r_script() == model.to_r_script()


def test_tree_keeps_special_values_and_long_sums():
    value = evaluate_r("""handle(list(
      family = list(family = "gaussian"),
      numbers = c(a = NA, b = NaN, c = -Inf), flags = c(TRUE, NA), sequence = 1:200,
      text = c(NA, "NA", "", iconv("\\u00e9", "UTF-8", "latin1")), empty = list(character(), NULL),
      numerals = as.character(c(0.5, 2)), rows = paste(1:200), counts = c(NA, 1L),
      sum = str2lang(paste(rep("gamr0_", 1500), collapse = " + "))
    ))""")
    tree = decode_tree(*encode_tree(extract_model_tree(value.to_bytes())))
    assert evaluate_r("identical(value[-1], rebuild_value(node))", value=value, node=tree["model"])


def test_tree_encoding_preserves_values():
    array = np.asfortranarray(np.arange(6, dtype=">f8").reshape(2, 3))
    tree = {"$array": [None, True, -np.inf, "é"], "flags": np.array([True]), "matrix": array}
    decoded = decode_tree(*encode_tree(tree))

    assert decoded["$array"] == tree["$array"]
    assert decoded["flags"].dtype == bool
    assert_array_equal(decoded["matrix"], array)


@pytest.mark.parametrize("reference", ['["O", [1], 0]', '["<f8", [2], 0]', '["<f8", [-1], 0]'])
def test_decode_tree_rejects_invalid_array(reference):
    with pytest.raises(ValueError, match=r"Invalid array|buffer"):
        decode_tree(f'{{"$array": {reference}}}'.encode(), bytes(8))


def test_encode_tree_rejects_object_array():
    with pytest.raises(TypeError, match="array of object"):
        encode_tree(pd.Series(["a"]).to_numpy(object))


def test_parse_serialized_rejects_huge_sequence_and_truncation():
    with pytest.raises(ValueError, match="exceeds the limit"):
        parse_serialized(evaluate_r("handle(1:2e9)").to_bytes())
    content = evaluate_r("handle(list(a = 1, b = 'text'))").to_bytes()
    for length in range(3, len(content)):
        with pytest.raises(ValueError, match=r"truncated|lacks"):
            parse_serialized(content[:length])


@pytest.mark.parametrize("name", ["binomial", "cox"])
def test_skops_needs_to_trust_only_the_estimator_class(name):
    model = FITS[name]()
    content = skops.io.dumps(model)
    trusted = skops.io.get_untrusted_types(data=content)
    loaded = skops.io.loads(content, trusted=trusted)

    assert trusted == [f"{type(model).__module__}.{type(model).__name__}"]
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert str(loaded.summary()) == str(model.summary())
    with pytest.raises(gamr.InputError, match="include_data=True"):
        loaded.residuals()
