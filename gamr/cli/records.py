"""The record of a job: its settings, the hashes of its input files, and library versions.

Records and study files are stored formats. Their keys are the documented spellings on the command
line and never Python names, so renaming a callback's parameter does not change them.
"""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
lazy from importlib import metadata

import click
lazy import yaml

from gamr._version import __version__
from gamr.cli.io.json_output import print_json
from gamr.cli.options.common import OUTPUT_PATH
from gamr.errors import RUnavailableError
lazy from gamr import _r
lazy from gamr.search.rule_resolution import PAPER_RULE

COMMAND_KEY = "command"
RULE_KEY = "rule"
HASHES_KEY = "sha256"
VERSIONS_KEY = "versions"
RECORDED_PYTHON_PACKAGES = ("rpy2", "numpy", "scipy", "pandas", "scikit-learn")
# These options affect how a result is computed or printed, and never the result.
UNRECORDED_KEYS = ("json", "verbose", "jobs", "scheduler")
# These options are recorded, but may change between runs on one checkpoint.
UNHASHED_KEYS = ("time_limit", "explain", "include_data")


def get_study_key(parameter: click.Parameter) -> str:
    """Return the key of ``parameter``: ``max_features`` for --max-features, ``data`` for DATA."""
    if isinstance(parameter, click.Argument):
        assert parameter.metavar, "An argument of a job needs an explicit metavar."
        return parameter.metavar.lower()
    return parameter.opts[0].removeprefix("--").replace("-", "_")


def build_record() -> dict[str, Any]:
    """Return the record of the running job, with absolute input paths."""
    return _collect_settings(click.get_current_context()) | {VERSIONS_KEY: collect_versions()}


def format_record(base_directory: Path | None = None) -> str:
    """Format the record as YAML, with paths relative to ``base_directory`` or as bare names."""
    record = build_record()
    for key in record[HASHES_KEY]:
        path = Path(record[key])
        record[key] = path.name if base_directory is None else os.path.relpath(path, base_directory)
    return str(yaml.safe_dump(record, sort_keys=False, allow_unicode=True))


def print_json_with_record(result: Mapping[str, Any]) -> None:
    """Print ``result`` and the record of the running job as one JSON object."""
    print_json({**result, "record": build_record()})


def list_checkpoint_settings(context: click.Context, rule: str) -> list[tuple[str, Any]]:
    """List the key-value pairs that a checkpoint's job digest hashes.

    These are the command, the input hashes and the non-default settings. Paths and defaults are
    omitted, so that neither moving a file nor adding an option invalidates a checkpoint. The
    job's ``rule`` is omitted if it is the paper's, which was the only one in the first release.
    """
    settings = _collect_settings(context) | {RULE_KEY: rule}
    # The job's own context has a study file's values as its defaults; the root context has none.
    defaults = {
        get_study_key(parameter): parameter.get_default(context.find_root())
        for parameter in context.command.params
    }
    defaults[RULE_KEY] = PAPER_RULE
    unhashed_keys = {*UNHASHED_KEYS, *settings[HASHES_KEY]}
    return sorted(
        (key, value)
        for key, value in settings.items()
        if key not in unhashed_keys and value != defaults.get(key)
    )


def hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of the file at ``path``."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def collect_versions() -> dict[str, str]:
    """Return the versions of gamr, R and the packages that affect results, where installed."""
    versions = {"gamr": __version__}
    with suppress(ImportError, RUnavailableError):  # gamr predict needs no R.
        versions |= {name: text[0] for name, text in _r.call("get_installed_versions").items()}
    for name in RECORDED_PYTHON_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _collect_settings(context: click.Context) -> dict[str, Any]:
    settings: dict[str, Any] = {COMMAND_KEY: context.command.name}
    hashes = {}
    for parameter in context.command.params:
        key, value = get_study_key(parameter), context.params.get(parameter.name or "")
        if value in (None, ()) or parameter.type is OUTPUT_PATH or key in UNRECORDED_KEYS:
            continue
        if isinstance(value, Path):
            hashes[key], value = hash_file(value), os.fspath(value.resolve())
        settings[key] = list(value) if isinstance(value, tuple) else value
    return settings | {HASHES_KEY: hashes}
