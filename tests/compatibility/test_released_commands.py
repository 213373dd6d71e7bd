"""Study files, records and ``--json`` output from release f6e5949 run with the same results."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from compatibility.released_files import (
    FIXTURE_DIRECTORY,
    assert_matches,
    list_fixture_names,
    read_json,
)

from gamr.cli.main import main

NAMES = list_fixture_names("commands/*.json")
# Unlike a record, a study file gets the current default of each key that it omits.
UPGRADE_STEPS = {"fit": {"include_data": True}, "select": {"include_data": True, "rule": "paper"}}


@pytest.fixture
def study_directory(tmp_path):
    return shutil.copytree(FIXTURE_DIRECTORY / "commands", tmp_path / "commands")


def run_study(path):
    """Return the JSON output of ``gamr run``, with bare file names in its record."""
    result = CliRunner().invoke(main, ["run", str(path), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    output = json.loads(result.stdout)
    record = output["record"]
    record |= {key: Path(record[key]).name for key in record["sha256"]}
    return output


@pytest.mark.parametrize("suffix", [".study.yml", ".record.yml", ".json"])
@pytest.mark.parametrize("name", NAMES)
def test_run_gives_expected_json(name, suffix, study_directory):
    path = study_directory / f"{name}{suffix}"
    if suffix == ".study.yml":
        study = path.read_text(encoding="utf-8")
        steps = UPGRADE_STEPS.get(name.partition("_")[0], {})
        lines = [f"{key}: {value}\n" for key, value in steps.items() if f"{key}:" not in study]
        path.write_text("".join([study, *lines]), encoding="utf-8")
    assert_matches(run_study(path), read_json(f"commands/{name}.json"))


def test_record_in_model_file_gives_expected_json(study_directory):
    with zipfile.ZipFile(study_directory / "claims.gamr") as archive:
        record = json.loads(archive.read("gamr-model.json"))["source"]["record"]
    path = study_directory / "source.yml"
    path.write_text(yaml.safe_dump(record), encoding="utf-8")
    assert_matches(run_study(path), read_json("commands/fit_exposure.json"))
