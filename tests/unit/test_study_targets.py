"""The studies and ``gamr select`` with survival, ordinal and multi-class targets, and AR(1)."""

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr

import gamr
from gamr import AR1, HybridSearch, InputError

GRADES = ["poor", "fair", "good"]
TRAIN, TEST = slice(100), slice(100, None)
OPTIONS = {"limits": [0.5], "random_state": 0}


@pytest.fixture(scope="module")
def X():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(140, 2)), columns=["dose", "noise"])


@pytest.fixture(scope="module")
def survival_target(X):
    time = np.random.default_rng(3).exponential(np.exp(-1.5 * X["dose"]))
    return pd.DataFrame({"event": time < 2, "time": time.clip(max=2)})


@pytest.fixture(scope="module")
def grades(X):
    latent = 2 * X["dose"] + np.random.default_rng(2).logistic(size=len(X))
    return pd.cut(latent, [-np.inf, -1, 1, np.inf], labels=GRADES)


def test_stability_takes_survival_target(X, survival_target):
    result = gamr.stability(X, survival_target, n_resamples=2, random_state=0)
    assert result.sets["selected"].tolist() == [("dose",)]


def test_path_scores_survival_test_set_by_concordance(X, survival_target):
    test = X[TEST], survival_target[TEST]
    path = gamr.concurvity_path(X[TRAIN], survival_target[TRAIN], test=test, **OPTIONS)
    dose, (event, time) = test[0]["dose"].to_numpy(), test[1].to_numpy(float).T
    is_comparable = (time[:, None] < time) & (event[:, None] == 1)
    expected = (dose[:, None] > dose)[is_comparable].mean()
    assert path.table["selected"].tolist() == [("dose",)]
    assert path.table["holdout_score"].item() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:The model extrapolates")
@pytest.mark.parametrize("family", ["ocat", "multinom"])
@pytest.mark.parametrize("labels", [GRADES, [0, 1, 2], [1, 2, 3]])
def test_path_encodes_test_classes_as_training_classes(X, grades, family, labels):
    y = grades.cat.rename_categories(labels)
    y = y if labels is GRADES else y.astype(int)
    test = X[TEST], y[TEST]
    path = gamr.concurvity_path(X[TRAIN], y[TRAIN], test=test, family=family, **OPTIONS)
    search = HybridSearch(family, random_state=0).fit(X[TRAIN], y[TRAIN])
    columns = pd.Index(search.classes_).get_indexer(y[TEST])
    probabilities = search.predict_proba(X[TEST])[np.arange(len(columns)), columns]
    null_probabilities = y[TRAIN].value_counts(normalize=True)[y[TEST]].to_numpy()
    expected = 1 - np.exp(2 * np.log(null_probabilities / probabilities).mean())
    assert path.table["holdout_score"].item() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("study", [gamr.compare, gamr.selection_map])
def test_method_studies_reject_survival_and_correlation(X, survival_target, study):
    with pytest.raises(InputError, match="y is a survival target"):
        study(X, survival_target.to_records(index=False))
    with pytest.raises(InputError, match="scores the rows as independent"):
        study(X, survival_target["time"], [HybridSearch(correlation=AR1("dose"))])


def test_map_warns_that_survival_columns_are_separate_targets(X, survival_target):
    with pytest.warns(UserWarning, match="two separate targets"):
        gamr.selection_map(X, survival_target, ["Correlation"], 1, 2, random_state=0)


def test_select_takes_class_order(X, grades, tmp_path):
    X.assign(grade=grades).to_csv(path := tmp_path / "grades.csv", index=False)
    order = (f"--class-order={grade}" for grade in GRADES)
    record = tmp_path / "job.yml"
    result = run_gamr("select", path, "--target=grade", "--family=ocat", *order, "--record", record)
    assert "Ordered classes: 'poor' < 'fair' < 'good'" in result.stdout
    assert run_gamr("run", record).stdout == result.stdout


@pytest.mark.parametrize("study", [gamr.selection_map, gamr.compare])
def test_method_studies_name_proportions(X, study):
    with pytest.raises(InputError, match="'binomial' with proportions"):
        study(X, X["dose"].rank(pct=True), family="binomial")


def test_search_names_trials_for_unweighted_proportions(X):
    with pytest.raises(InputError, match="trials as sample_weight"):
        HybridSearch("binomial").fit(X, X["dose"].rank(pct=True))


@pytest.mark.parametrize(("command", "family"), [("fit", "ocat"), ("select", "binomial")])
def test_empty_target_cell_keeps_integer_labels(X, grades, tmp_path, command, family):
    labels = grades.cat.codes.clip(upper=2 if family == "ocat" else 1).astype("Int64")
    X.assign(grade=labels.mask(X.index == 0)).to_csv(path := tmp_path / "data.csv", index=False)
    model_path = tmp_path / "model.gamr"
    run_gamr(command, path, "--target=grade", f"--family={family}", "--k=4", "--save", model_path)
    header = run_gamr("predict", model_path, path).stdout.splitlines()[0]
    assert "probability_1," in header


def test_fit_accepts_strata_that_duplicate_a_feature(X, survival_target, tmp_path):
    table = X.join(survival_target).assign(site=X.index % 2, centre=X.index % 2)
    table.to_csv(path := tmp_path / "data.csv", index=False)
    result = run_gamr("fit", path, "--target=time", "--event=event", "--strata=centre", "--k=4")
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("response", ["Surv(time, event)", "survival::Surv(time, event)"])
def test_surv_error_shows_supported_calls(X, survival_target, response):
    data, formula = X.join(survival_target), f"{response} ~ dose"
    with pytest.raises(InputError, match="weights='event'"):
        gamr.gam(formula, data, "cox.ph")
    with pytest.raises(InputError, match="weights='event'"):
        gamr.GAMSurvival(formula).fit(X, survival_target)
