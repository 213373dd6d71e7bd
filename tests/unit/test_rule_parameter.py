"""The ``rule`` parameter: its default, checkpoints and records, and its name in each result."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from command_line import run_gamr
from sklearn.feature_selection import SelectFromModel

import gamr
from gamr import ExactSearch, HybridSearch, InputError, OutOfTime
from gamr.estimators import search_base

ROW_COUNT = 150
FAST_PARAMETERS = {"k": 4, "grow_k": False, "random_state": 0}
RULES = ("adaptive", "paper")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(ROW_COUNT, 2)), columns=["a", "b"])
    return X, 3 * X["a"] + rng.normal(0, 0.3, ROW_COUNT)


@pytest.fixture
def data_path(data, tmp_path):
    X, y = data
    X.assign(y=y).to_csv(path := tmp_path / "data.csv", index=False)
    return path


def run_json(*arguments):
    return json.loads(run_gamr(*arguments, "--json").stdout)


def list_methods():
    return [HybridSearch(k=4, grow_k=False)]


# Each job returns the rule that its result names.
JOBS = {
    "search": lambda X, y, **options: HybridSearch(**FAST_PARAMETERS, **options).fit(X, y).rule_,
    "proof": lambda X, y, **options: ExactSearch(**FAST_PARAMETERS, **options).fit(X, y).rule_,
    "path": lambda X, y, **options: (
        gamr.concurvity_path(X, y, limits=[0.5], holdout=None, **FAST_PARAMETERS, **options).rule
    ),
    "stability": lambda X, y, **options: (
        gamr.stability(X, y, n_resamples=1, **FAST_PARAMETERS, **options).rule
    ),
    "compare": lambda X, y, **options: gamr.compare(
        X, y, list_methods(), random_state=0, **options
    ).rules["HybridSearch"],
    "map": lambda X, y, **options: gamr.selection_map(
        X, y, list_methods(), 1, 1, random_state=0, **options
    ).rules["HybridSearch"],
}


@pytest.mark.parametrize(
    ("parameters", "expected_rule"),
    [
        ({}, "adaptive"),
        ({"rule": "paper"}, "paper"),
        ({"variant": "paper"}, "paper"),
        ({"variant": "paper", "rule": "adaptive"}, "adaptive"),
    ],
)
def test_fit_resolves_rule_without_modifying_parameters(data, parameters, expected_rule):
    search = HybridSearch(**FAST_PARAMETERS, **parameters)
    original_parameters = search.get_params()
    assert search.fit(*data).rule_ == expected_rule
    assert search.get_params() == original_parameters
    assert f"{expected_rule} rule" in str(search.summary())


@pytest.mark.parametrize("name", JOBS)
def test_unknown_rule_raises(data, name):
    with pytest.raises(InputError, match=r"rule must be .*'adaptive'"):
        JOBS[name](*data, rule="best")


@pytest.mark.parametrize(("rule", "other_rule"), [RULES, RULES[::-1]])
@pytest.mark.parametrize("name", JOBS)
def test_checkpoint_resumes_under_its_rule(data, name, rule, other_rule, tmp_path):
    job, path = JOBS[name], tmp_path / "job.sqlite"
    assert job(*data, checkpoint=path, rule=rule) == rule
    original_bytes = path.read_bytes()

    assert job(*data, checkpoint=path) == rule
    with pytest.raises(InputError, match=f"created with rule='{rule}', but .*'{other_rule}'"):
        job(*data, checkpoint=path, rule=other_rule)
    assert path.read_bytes() == original_bytes


def test_study_rule_applies_only_to_searches_without_their_own(data):
    methods = {
        "open": HybridSearch(k=4),
        "own": HybridSearch(k=4, rule="adaptive"),
        "nested": SelectFromModel(HybridSearch(k=4)),
        "other": "FullModel",
    }
    comparison = gamr.compare(*data, methods, rule="paper", random_state=0)
    assert comparison.rules == {"open": "paper", "own": "adaptive", "nested": "paper"}
    assert "own used the adaptive rule." in str(comparison)
    assert methods["open"].rule == "auto"


def test_out_of_time_studies_add_no_group_effect(data, monkeypatch):
    X, y = data
    options = {"groups": np.arange(ROW_COUNT) // 10, "random_state": 0}
    path = gamr.concurvity_path(X, y, limits=[0.5], holdout=OutOfTime(), **options)
    spaces, run_search = [path.results[0.5].space], search_base.run_search

    def record_and_search(space, *arguments):
        spaces.append(space)
        return run_search(space, *arguments)

    monkeypatch.setattr(search_base, "run_search", record_and_search)
    gamr.compare(X, y, list_methods(), test_size=OutOfTime(), **options)
    gamr.compare(X, y, list_methods(), **options)

    assert [space.has_group_effect for space in spaces] == [False, False, True]


@pytest.mark.parametrize(("rule", "other_rule"), [RULES, RULES[::-1]])
def test_command_resumes_under_checkpoint_rule(data_path, rule, other_rule, tmp_path):
    command = "select", data_path, "--target=y", "--jobs=1", "--checkpoint", tmp_path / "job.sqlite"
    run_gamr(*command, "--rule", rule)

    output = run_json(*command)

    assert output["rule"] == output["record"]["rule"] == rule
    assert f"--rule {rule}" in run_gamr(*command, "--rule", other_rule, exit_code=2).stderr


@pytest.mark.parametrize(
    ("settings", "expected_rule"),
    [
        ({}, "adaptive"),
        ({"rule": "paper"}, "paper"),
        ({"variant": "paper"}, "paper"),
        ({"versions": {"gamr": "0.1.0"}}, "paper"),
        ({"versions": {"gamr": "0.1.0"}, "rule": "adaptive"}, "adaptive"),
    ],
)
def test_run_uses_paper_rule_for_record_without_rule(data_path, settings, expected_rule):
    study = {"command": "select", "data": data_path.name, "target": "y", "jobs": 1} | settings
    (path := data_path.with_name("study.yml")).write_text(yaml.safe_dump(study))
    assert run_json("run", path)["rule"] == expected_rule


@pytest.mark.parametrize("command", ["compare", "map --resamples 1"])
def test_study_command_names_rule(data_path, command):
    options = "--target=y", "--jobs=1", "--method=HybridSearch", "--rule=paper"
    assert run_json(*command.split(), data_path, *options)["rules"] == {"HybridSearch": "paper"}
