"""Checkpoints from release f6e5949 resume without repeating their stored work.

The arguments of each job are hashed into its checkpoint, so they must not change.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from click.testing import CliRunner
from compatibility.released_files import (
    FIXTURE_DIRECTORY,
    assert_matches,
    convert_to_json_types,
    read_data,
    read_json,
)
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.model_selection import GroupKFold

import gamr
from gamr.cli.main import main

FEATURES = ["x1", "x2", "x3"]
SEARCH_ATTRIBUTES = ("selected_", "score_", "terms_", "history_", "holdout_score_")


def run_search(
    checkpoint, search_class="HybridSearch", columns=FEATURES, target="y", fit=None, **parameters
):
    """Fit a search. ``fit`` maps arguments of the ``fit`` method to column names."""
    data = read_data()
    search = getattr(gamr, search_class)(
        **{"k": 4, "random_state": 0} | parameters, checkpoint=checkpoint, n_jobs=1
    )
    search.fit(data[columns], data[target], **{key: data[c] for key, c in (fit or {}).items()})
    return {attribute: getattr(search, attribute) for attribute in SEARCH_ATTRIBUTES}


def run_concurvity_path(checkpoint):
    data = read_data()
    path = gamr.concurvity_path(
        data[FEATURES], data["y"], limits=[0.3, 0.99], k=4, random_state=0, checkpoint=checkpoint
    )
    return {"table": path.table}


def run_stability(checkpoint, use_groups=False):
    data = read_data()
    options = {"cv": GroupKFold(2), "groups": data["day"]} if use_groups else {"n_resamples": 3}
    result = gamr.stability(
        data[FEATURES], data["y"], k=4, random_state=0, checkpoint=checkpoint, **options
    )
    return {"table": result.table, "sets": result.sets, "resamples": result.resamples}


def run_compare(checkpoint, use_test_set=False):
    data = read_data()
    methods, options = ["FullModel", "Stepwise", "HybridSearch"], {}
    if use_test_set:
        data, test = data.iloc[:90], data.iloc[90:]
        options = {"test": (test[FEATURES], test["y"]), "n_repeats": 2}
        methods = {
            "mRMR": gamr.selection.MRMR(max_features=2, criterion="pearson"),
            "F-test": SelectKBest(f_regression, k=1),
        }
    comparison = gamr.compare(
        data[FEATURES], data["y"], methods, random_state=0, checkpoint=checkpoint, **options
    )
    return {"table": comparison.table, "runs": comparison.runs}


def run_selection_map(checkpoint):
    data = read_data()
    study = gamr.selection_map(
        data[FEATURES],
        data[["y", "count"]],
        ["Correlation", "ForwardAIC"],
        max_features=[1, 2],
        n_resamples=2,
        groups=data["site"],
        random_state=0,
        checkpoint=checkpoint,
    )
    return {"runs": study.runs, "similarity": study.similarity}


def run_command(checkpoint, command_line):
    command, *options = command_line.split()
    arguments = [command, FIXTURE_DIRECTORY / "commands" / "train.csv", *options]
    arguments += ["--target", "y", "--jobs", 1, "--json", "--checkpoint", checkpoint]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return {key: value for key, value in json.loads(result.stdout).items() if key != "record"}


JOBS = {
    "guided": run_search,
    "stored_seed": partial(run_search, holdout=0.25, random_state=None),
    "paper": partial(run_search, variant="paper", memory_size=4, n_generations=2),
    "exact": partial(run_search, search_class="ExactSearch", target="count", family="nb"),
    "exact_k_growth": partial(
        run_search,
        search_class="ExactSearch",
        columns=[*FEATURES, "income", "site"],
        missing="drop",
        target="wave",
        max_concurvity=1.0,
        base="s(site, bs='re')",
    ),
    "bam": partial(run_search, fitter="bam"),
    "subsample": partial(run_search, subsample=80, grow_k=False, measure="observed"),
    "holdout_groups": partial(run_search, holdout=0.25, fit={"groups": "site"}),
    "out_of_time": partial(run_search, holdout=gamr.OutOfTime(0.3), fit={"groups": "date"}),
    "base": partial(run_search, columns=[*FEATURES, "region"], base="region", keep=["x1"]),
    "random_effect": partial(run_search, columns=[*FEATURES, "site"], base="s(site, bs='re')"),
    "negative_binomial": partial(
        run_search,
        target="count",
        family="nb",
        fit={"sample_weight": "weight", "offset": "log_exposure"},
    ),
    "binomial": partial(run_search, target="label", min_gain=0.001),
    "monotone": partial(run_search, monotone={"x2": "increasing", "x1": "decreasing"}),
    "column_types": partial(
        run_search,
        columns=["x1", "region", "grade", "flag", "timestamp", "income", "enquiries"],
        missing="indicator",
        special_values={"enquiries": -999},
    ),
    "missing_drop": partial(run_search, columns=["x1", "x2", "income"], missing="drop"),
    "concurvity_path": run_concurvity_path,
    "stability": run_stability,
    "stability_groups": partial(run_stability, use_groups=True),
    "compare": run_compare,
    "compare_test_set": partial(run_compare, use_test_set=True),
    "selection_map": run_selection_map,
    "cli_select": partial(run_command, command_line="select --k 4 --drop region --holdout 0.25"),
    "cli_select_exact": partial(run_command, command_line="select --exact --fixed-k --k 4"),
    "cli_compare": partial(run_command, command_line="compare --method FullModel --method CART"),
    "cli_map": partial(
        run_command,
        command_line="map --drop region --method Correlation --method ForwardAIC "
        "--max-features 2 --resamples 2",
    ),
}


def copy_checkpoint(name, output_directory):
    source = FIXTURE_DIRECTORY / "checkpoints" / f"{name}.sqlite"
    return shutil.copyfile(source, output_directory / source.name)


def execute_sql(checkpoint, statement):
    with closing(sqlite3.connect(checkpoint, autocommit=True)) as connection:
        return connection.execute(statement).fetchall()


def extract_record_schemas(value):
    """Return the tag and field names of each record in a stored result."""
    if isinstance(value, list):
        return set().union(*map(extract_record_schemas, value))
    if not isinstance(value, dict):
        return set()
    if value.get("type") != "dict":
        return extract_record_schemas(value["value"])
    record = dict(value["value"])
    schemas = extract_record_schemas(list(record.values()))
    if "record" in record:
        schemas |= {(record["record"], field) for field, _ in record["fields"]["value"]}
    return schemas


@pytest.mark.parametrize("name", JOBS)
def test_checkpoint_resumes_and_recomputes_only_deleted_row(name, tmp_path):
    checkpoint = copy_checkpoint(name, tmp_path)
    [(deleted_key, deleted_result)] = execute_sql(
        checkpoint,
        "DELETE FROM work WHERE rowid = (SELECT max(rowid) FROM work) RETURNING key, result",
    )
    # The trigger also logs a write that replaces a row, which a row count would miss.
    execute_sql(checkpoint, "CREATE TABLE writes (key, result)")
    execute_sql(
        checkpoint,
        "CREATE TRIGGER log_write AFTER INSERT ON work "
        "BEGIN INSERT INTO writes VALUES (new.key, new.result); END",
    )

    actual = convert_to_json_types(JOBS[name](checkpoint))

    assert_matches(actual, read_json(f"checkpoints/{name}.json"))
    writes = dict(execute_sql(checkpoint, "SELECT key, result FROM writes"))
    assert list(writes) == [deleted_key]
    expected_schemas = extract_record_schemas(json.loads(deleted_result))
    assert extract_record_schemas(json.loads(writes[deleted_key])) >= expected_schemas


def test_checkpoint_rejects_other_parameters(tmp_path):
    checkpoint = copy_checkpoint("guided", tmp_path)
    original_bytes = checkpoint.read_bytes()
    with pytest.raises(gamr.InputError, match="checkpoint"):
        run_search(checkpoint, alpha=0.01)
    assert checkpoint.read_bytes() == original_bytes
