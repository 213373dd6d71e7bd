"""Model files from release f6e5949 load completely and give that release's results."""

import math

import pytest
from compatibility.released_files import (
    FIXTURE_DIRECTORY,
    assert_matches,
    convert_to_json_types,
    list_fixture_names,
    read_data,
    read_json,
)

import gamr

ATTRIBUTES = ("coef_", "edf_", "deviance_", "null_deviance_", "adjusted_r2_", "n_features_in_")


def compute_model_results(model, name):
    """Call the public members of a model on the first rows of the data."""
    data = read_data().head(8)
    X = data[["x1", "x2"]].to_numpy() if name == "array" else data
    options = {"offset": data["log_exposure"]} if "offset" in name else {}
    results = {attribute: getattr(model, attribute) for attribute in ATTRIBUTES}
    results |= {
        "estimator": type(model).__name__,
        "parameters": model.get_params(),
        "feature_names_in_": getattr(model, "feature_names_in_", None),
        "predict": model.predict(X, **options),
    }
    if name not in ("gaulss", "multiclass"):
        results["contributions"] = model.contributions(X, **options)
    if isinstance(model, gamr.GAMClassifier):
        results |= {"classes_": model.classes_, "predict_proba": model.predict_proba(X)}
    if name != "without_data":
        summary = model.summary()
        results |= {
            "aic_": model.aic_,
            "parametric": summary.parametric,
            "smooth": summary.smooth,
            "terms": summary.terms,
            "fitted_values": model.fitted_values().head(3).reset_index(),
            "partial_effects": model.partial_effects().iloc[[0, -1]][["term", "effect", "se"]],
        }
    return convert_to_json_types(results)


def compute_aic_correction(model, name):
    """Return what mgcv's AIC, which the release reported, lacks."""
    if name == "multiclass":  # 2 for each row of the first class.
        return 2 * model.fitted_values().groupby("class", sort=False)["observed"].sum().iloc[0]
    # 2 for the scale parameter, less the gain from estimating it by maximum likelihood.
    row_count, edf = len(model.fitted_values()), model.edf_.sum()
    return 2 + row_count * math.log(1 - edf / row_count) + edf


@pytest.mark.parametrize("name", list_fixture_names("models/*.gamr"))
def test_model_file_gives_expected_results(name, tmp_path):
    expected = read_json(f"models/{name}.json")
    model = gamr.load(FIXTURE_DIRECTORY / "models" / f"{name}.gamr")
    if name in ("multiclass", "monotone"):
        expected["aic_"] += float(compute_aic_correction(model, name))
    assert_matches(compute_model_results(model, name), expected)

    model.save(tmp_path / "copy.gamr", include_data=True)
    assert_matches(compute_model_results(gamr.load(tmp_path / "copy.gamr"), name), expected)


def test_model_file_without_data_rejects_summary():
    model = gamr.load(FIXTURE_DIRECTORY / "models" / "without_data.gamr")
    with pytest.raises(gamr.InputError):
        model.summary()


def test_model_file_keeps_time_zone():
    model = gamr.load(FIXTURE_DIRECTORY / "models" / "dates.gamr")
    assert str(model.partial_effects(terms="timestamp")["timestamp"].dt.tz) == "Europe/Budapest"
