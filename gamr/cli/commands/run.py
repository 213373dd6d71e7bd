"""``gamr run``: run the job in a study file or in the record of a result."""

from pathlib import Path
from typing import Any

import click

from gamr.cli.examples import format_examples
from gamr.cli.io.console import print_to_stderr
from gamr.cli.job import STUDY_PATH_META_KEY, JobCommand
from gamr.cli.options.column_lists import COLUMN_LIST_METAVAR, format_column_lists
from gamr.cli.options.common import INPUT_PATH, OUTPUT_PATH, json_option, verbose_option
from gamr.cli.records import (
    COMMAND_KEY,
    HASHES_KEY,
    RULE_KEY,
    VERSIONS_KEY,
    collect_versions,
    get_study_key,
    hash_file,
)
from gamr.errors import InputError
lazy from gamr._utils.name_matching import find_name
lazy from gamr.cli.io.study_file import read_study_file
lazy from gamr.search.rule_resolution import PAPER_RULE


@click.command("run", epilog=format_examples("gamr run study.yml"))
@click.argument("study_path", metavar="STUDY", type=INPUT_PATH)
@json_option
@verbose_option
@click.pass_context
def run_study(context: click.Context, study_path: Path, as_json: bool) -> None:
    """Run the job that a YAML file describes, or repeat one from its --json output.

    The file has the key "command", and that command's options and arguments as further keys.
    Paths are relative to the file's directory.
    """
    try:
        settings = read_study_file(study_path)
        job = _find_job(context, settings.pop(COMMAND_KEY, None))
        recorded_hashes = _pop_mapping(settings, HASHES_KEY)
        recorded_versions = _pop_mapping(settings, VERSIONS_KEY)
        default_map = _build_default_map(job, settings, study_path.parent)
        if recorded_hashes or recorded_versions:
            # Only the first release wrote records without a rule, and it had only the paper's.
            default_map.setdefault(RULE_KEY, PAPER_RULE)
        if as_json:
            default_map["as_json"] = True
        context.meta[STUDY_PATH_META_KEY] = study_path
        job_context = job.make_context(job.name, [], context, default_map=default_map)
        _check_input_hashes(job_context, recorded_hashes)
    except (InputError, click.UsageError) as error:
        message = error.format_message() if isinstance(error, click.UsageError) else error
        raise InputError(f"{study_path}: {message}") from error
    if recorded_versions:
        _report_version_differences(recorded_versions)
    with job_context:
        job.invoke(job_context)


def _find_job(context: click.Context, command_name: object) -> JobCommand:
    group = context.find_root().command
    assert isinstance(group, click.Group)
    jobs = {name: job for name, job in group.commands.items() if isinstance(job, JobCommand)}
    if not isinstance(command_name, str):
        raise InputError(f"The key {COMMAND_KEY!r} must name the job, one of {', '.join(jobs)}.")
    return jobs[find_name(jobs, command_name, kind="command")]


def _pop_mapping(settings: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(mapping := settings.pop(key, {}), dict):
        raise InputError(f"{key!r} must be a mapping of names to values, not {mapping!r}.")
    return mapping


def _build_default_map(
    job: JobCommand, settings: dict[str, Any], base_directory: Path
) -> dict[str, Any]:
    """Key ``settings`` by the parameter names of ``job``. click converts and validates them."""
    parameters = {get_study_key(parameter): parameter for parameter in job.params}
    default_map = {}
    for key, value in settings.items():
        parameter = parameters[find_name(parameters, key, kind="key")]
        default_map[parameter.name or key] = _convert_setting(parameter, value, base_directory)
    return default_map


def _convert_setting(parameter: click.Parameter, value: Any, base_directory: Path) -> Any:
    """Convert a study file's ``value`` to the form that it has on the command line."""
    if isinstance(value, dict) and "=" in (parameter.metavar or ""):
        value = [
            f"{column}={item}"
            for column, items in value.items()
            for item in (items if isinstance(items, list) else [items])
        ]
    if isinstance(value, list) and parameter.metavar == COLUMN_LIST_METAVAR:
        value = format_column_lists(value)
    if parameter.multiple and isinstance(value, str):
        value = [value]
    if not isinstance(value, list if parameter.multiple else str):
        expected = "a list" if parameter.multiple else "one value"
        raise InputError(f"{get_study_key(parameter)!r} takes {expected}.")
    if parameter.multiple and not all(isinstance(item, str) for item in value):
        raise InputError(
            f"Each item of {get_study_key(parameter)!r} needs a scalar value. Quote a name that "
            "contains brackets or a colon."
        )
    if parameter.type in (INPUT_PATH, OUTPUT_PATH):
        return base_directory / Path(str(value)).expanduser()
    return value


def _check_input_hashes(context: click.Context, recorded_hashes: dict[str, Any]) -> None:
    for parameter in context.command.params:
        path = context.params.get(parameter.name or "")
        expected = recorded_hashes.get(get_study_key(parameter))
        if parameter.type is INPUT_PATH and path and expected and hash_file(path) != expected:
            raise InputError(
                f"{path} has changed since this record was made. Restore it or, to run on the "
                f"new data, remove the key {HASHES_KEY!r}."
            )


def _report_version_differences(recorded_versions: dict[str, Any]) -> None:
    for name, version in collect_versions().items():
        if (recorded_version := recorded_versions.get(name, version)) != version:
            print_to_stderr(
                f"The record was made with {name} {recorded_version}, and this is {version}."
            )
