"""The life cycle that select, fit, predict, compare and map share."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import permutations
from pathlib import Path
from typing import Any
lazy import tempfile

import click
lazy from distributed import Client
lazy from joblib import parallel_config

from gamr.cli.exit_codes import ExitCode
from gamr.cli.options.common import (
    INPUT_PATH,
    OUTPUT_PATH,
    json_option,
    record_option,
    verbose_option,
)
from gamr.cli.records import RULE_KEY, format_record, list_checkpoint_settings
from gamr.errors import InputError
lazy from gamr._execution.checkpoint import compute_job_digest, open_checkpoint, read_job_digest
lazy from gamr._execution.runner import TaskRunner
lazy from gamr._r.interpreter import start_in_background
lazy from gamr._utils.files import annotate_write_errors, describe_os_error, open_atomic
lazy from gamr.model.export.script_files import check_data_path, get_data_path
lazy from gamr.search.rule_resolution import get_requested_rule, resolve_rules

# A running scheduler responds well within this time.
SCHEDULER_TIMEOUT_SECONDS = 10
# The entry of click's Context.meta in which gamr run stores the path of its study file.
STUDY_PATH_META_KEY = "gamr.study_path"
# The job digest starts with a seed. A job's --seed is among its settings, so this is a constant.
_DIGEST_SEED = 0
_CHECKPOINT_META_KEY = "gamr.checkpoint"
# The first release detected this encoding, so its job digests lack the setting.
_CP1252_SETTING = ("encoding", "cp1252")


class JobCommand(click.Command):
    """A command that a study file can describe. It adds --json, --record and --verbose.

    The callback may return an ``ExitCode``. With ``execution_options``, it receives a
    ``TaskRunner`` as ``runner`` instead of --jobs, --checkpoint and --scheduler. Its --rule is
    resolved before the callback runs, so the record names the rule that was used. With
    ``starts_r=False``, R starts only if the callback calls it.
    """

    def __init__(self, *args: Any, starts_r: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._starts_r = starts_r
        self.context_settings = {"show_default": True}
        for add_option in (json_option, record_option, verbose_option):
            add_option(self)

    def invoke(self, ctx: click.Context) -> Any:
        """Check the output paths in ``ctx``, run the callback, and write the record."""
        assert self.callback is not None
        _check_output_paths(ctx)
        # R starts on another thread while the lazy imports of pandas and the rest resolve.
        if self._starts_r:
            start_in_background()
        if RULE_KEY in ctx.params:
            ctx.params[RULE_KEY] = _resolve_rule(ctx)
        arguments = dict(ctx.params)
        record_path = arguments.pop("record_path")
        with ExitStack() as stack:
            if address := arguments.pop("scheduler_address", None):
                stack.enter_context(_connect_to_dask(address))
            if "checkpoint_path" in arguments:
                path, n_jobs = arguments.pop("checkpoint_path"), arguments.pop("n_jobs")
                arguments["runner"] = stack.enter_context(_open_runner(ctx, path, n_jobs))
            exit_code = ctx.invoke(self.callback, **arguments)
        if record_path is not None:
            with open_atomic(record_path) as file:
                file.write(format_record(record_path.resolve().parent).encode())
        ctx.exit(exit_code or ExitCode.SUCCESS)


def separate_checkpoint_keys() -> None:
    """Hide the results that the running job's checkpoint has from another reading of its data."""
    context = click.get_current_context(silent=True)
    if context and (checkpoint := context.meta.get(_CHECKPOINT_META_KEY)):
        checkpoint.key_prefix = "reinterpreted:"


def _resolve_rule(context: click.Context) -> str:
    def compute_digests(rules: Sequence[str]) -> dict[str, Any]:
        return _collect_settings_by_digest(context, *rules)

    requested = get_requested_rule(context.params[RULE_KEY], context.params.get("variant"))
    [rule] = resolve_rules([requested], context.params["checkpoint_path"], compute_digests)
    return rule


def _collect_settings_by_digest(context: click.Context, rule: str) -> dict[str, Any]:
    """Return each form of the job's settings that a checkpoint may have, the current one first."""
    settings = list_checkpoint_settings(context, rule)
    forms = settings, [setting for setting in settings if setting != _CP1252_SETTING]
    return {compute_job_digest(_DIGEST_SEED, form): form for form in forms}


@contextmanager
def _open_runner(
    context: click.Context, checkpoint_path: Path | None, n_jobs: int
) -> Iterator[TaskRunner]:
    settings = None
    if checkpoint_path is not None:
        forms = _collect_settings_by_digest(context, context.params[RULE_KEY])
        settings = forms.get(read_job_digest(checkpoint_path) or "", next(iter(forms.values())))
    with open_checkpoint(checkpoint_path, _DIGEST_SEED, settings) as (checkpoint, _):
        context.meta[_CHECKPOINT_META_KEY] = checkpoint
        yield TaskRunner(n_jobs, checkpoint, progress="auto")


@contextmanager
def _connect_to_dask(address: str) -> Iterator[None]:
    try:
        client = Client(address, timeout=SCHEDULER_TIMEOUT_SECONDS)  # type: ignore[no-untyped-call]
    except ImportError as error:
        raise InputError("--scheduler needs Dask: python -m pip install distributed") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot connect to a Dask scheduler at {address}: {error}") from error
    with client, parallel_config("dask"):
        yield


def _check_output_paths(context: click.Context) -> None:
    """Reject an output path that is an input, is not writable, or equals another output path."""
    input_paths = _list_paths(context, INPUT_PATH)
    if study_path := context.meta.get(STUDY_PATH_META_KEY):
        input_paths.append(study_path)
    output_paths = [path.expanduser() for path in _list_paths(context, OUTPUT_PATH)]
    if script_path := context.params.get("script_path"):
        output_paths.append(get_data_path(script_path))
    for path in output_paths:
        if path.exists() and any(map(path.samefile, input_paths)):
            raise InputError(f"{path} is an input of this job. Write to another file.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a directory or a device. Give the path of a file.")
        try:
            with annotate_write_errors(path):
                tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):  # The path itself is valid.
                raise
            raise InputError(describe_os_error(error)) from error
    for path, other_path in permutations(output_paths, 2):
        if path.resolve() == other_path.resolve():
            raise InputError(f"Two outputs have the path {path}. Give each a different path.")
    if script_path:
        check_data_path(script_path)


def _list_paths(context: click.Context, path_type: click.Path) -> list[Path]:
    return [
        path
        for parameter in context.command.params
        if parameter.type is path_type and (path := context.params[parameter.name or ""])
    ]
