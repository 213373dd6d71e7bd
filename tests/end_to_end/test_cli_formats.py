"""The keys that the command line stores or prints, and the independence of --verbose from them."""

import json
import logging
import sqlite3
from contextlib import closing

import pytest
from command_line import run_gamr

from gamr.cli.main import main
from gamr.cli.records import get_study_key
from gamr.datasets import make_concurvity

JOB_KEYS = "json record verbose"
READING_KEYS = (
    "categorical na separator decimal encoding sheet skip_rows skip_footer date_order not_na "
    "numeric letter_case"
)
DATA_KEYS = f"data family drop missing {READING_KEYS}"
RESPONSE_KEYS = "target weights offset exposure"
EXECUTION_KEYS = "seed jobs checkpoint scheduler"
MODEL_KEYS = (
    "link k base special_values monotone save include_data script event class_order joint "
    "ar1_time ar1_groups ar1_rho"
)
STUDY_KEYS = {
    "select": f"{RESPONSE_KEYS} group time {EXECUTION_KEYS} {DATA_KEYS} report rule keep "
    f"max_concurvity measure alpha min_gain {MODEL_KEYS} fitter grow_k max_features exact "
    "time_limit variant restarts subsample holdout explain treatment interactions "
    "concurvity_scope",
    "fit": f"{RESPONSE_KEYS} {DATA_KEYS} formula keep {MODEL_KEYS} method fitter report "
    "strata interaction extra_target family_param quantile",
    "predict": "model data output id offset exposure exclude unseen reasons adverse at_time "
    + READING_KEYS,
    "compare": f"{RESPONSE_KEYS} group time {EXECUTION_KEYS} {DATA_KEYS} report method test "
    "repeats rule keep",
    "map": f"target {EXECUTION_KEYS} {DATA_KEYS} report method max_features resamples group "
    "clusters rule keep",
}


@pytest.fixture
def data_path(tmp_path):
    X, y = make_concurvity(200, random_state=0)
    table = X[["X1", "X5"]].assign(Y=(y > y.median()).astype(int))
    table.to_csv(path := tmp_path / "data.csv", index=False)
    return path


def run_select(data_path, *options):
    return run_gamr("select", data_path, "--target=Y", "--k=4", "--jobs=1", "--json", *options)


def read_job_digest(checkpoint_path):
    with closing(sqlite3.connect(checkpoint_path)) as connection:
        return connection.execute("SELECT digest FROM job").fetchone()


@pytest.mark.parametrize("command", STUDY_KEYS)
def test_study_keys_are_fixed(command):
    keys = sorted(map(get_study_key, main.commands[command].params))
    assert keys == sorted(f"{STUDY_KEYS[command]} {JOB_KEYS}".split())


def test_select_json_holdout_keys(data_path):
    holdout = json.loads(run_select(data_path, "--holdout=0.3").stdout)["holdout"]

    assert list(holdout) == ["score", "selected", "n_train", "n_test", "n_unseen", "calibration"]
    assert list(holdout["calibration"]) == ["brier", "gini", "ks", "bands"]
    assert list(holdout["calibration"]["bands"][0]) == ["n_rows", "predicted", "observed"]


def test_verbose_changes_only_stderr(data_path, tmp_path):
    logger = logging.getLogger("gamr")
    original_state = list(logger.handlers), logger.level

    verbose = run_select(data_path, "--verbose", "--checkpoint", tmp_path / "verbose.sqlite")
    default = run_select(data_path, "--checkpoint", tmp_path / "default.sqlite")

    assert "INFO gamr.search" in verbose.stderr
    assert "INFO" not in default.stderr
    assert verbose.stdout == default.stdout
    assert "verbose" not in json.loads(verbose.stdout)["record"]
    digests = {read_job_digest(tmp_path / f"{name}.sqlite") for name in ("verbose", "default")}
    assert len(digests) == 1
    assert (logger.handlers, logger.level) == original_state


def test_verbose_option_and_study_key_log_each_record_once(data_path, tmp_path):
    study_path = tmp_path / "study.yml"
    study_path.write_text("command: select\ndata: data.csv\ntarget: Y\njobs: 1\nverbose: true\n")

    counts = [
        run_gamr("run", study_path, *options).stderr.count("INFO gamr.search")
        for options in ([], ["--verbose"])
    ]

    assert counts[0] == counts[1] > 0
