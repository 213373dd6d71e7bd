"""The ``gamr`` command group."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

try:
    import click
except ModuleNotFoundError:  # gamr was installed with --no-deps.
    sys.stderr.write(
        "Error: The gamr command needs the Python package 'click', and gamr predict also needs "
        "pandas and pyarrow. Install them, or install gamr with its dependencies.\n"
    )
    raise SystemExit(2) from None  # ExitCode.BAD_INPUT

from gamr._r.call_thread import use_call_thread
from gamr._utils.files import describe_os_error
from gamr._version import __version__
from gamr.cli.commands.compare import compare_methods
from gamr.cli.commands.doctor import check_installation
from gamr.cli.commands.fit import fit_model
from gamr.cli.commands.map import map_methods
from gamr.cli.commands.predict import predict_rows
from gamr.cli.commands.run import run_study
from gamr.cli.commands.select import select_features
from gamr.cli.exit_codes import ExitCode
from gamr.cli.io.console import print_to_stderr
from gamr.cli.io.streams import configure_standard_streams
from gamr.errors import InputError, RError


class CommandGroup(click.Group):
    """A group that prints errors and warnings without tracebacks, and sets the exit code."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """List the commands in registration order, which is the order of a typical workflow."""
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse ``args`` into ``ctx``. This prints the output of --help and --version."""
        configure_standard_streams()
        with _exit_on_error():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand of ``ctx``."""
        with _exit_on_error(), use_call_thread(ExitCode.INTERRUPTED), warnings.catch_warnings():
            warnings.showwarning = _print_warning
            return super().invoke(ctx)


@contextmanager
def _exit_on_error() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        _exit_with_message(ExitCode.INTERRUPTED, "Interrupted.")
    except InputError as error:
        _exit_with_message(ExitCode.BAD_INPUT, f"Error: {error}")
    except RError as error:
        _exit_with_message(ExitCode.R_FAILED, f"Error: {error}")
    except ModuleNotFoundError as error:  # gamr was installed with --no-deps.
        _exit_with_message(
            ExitCode.BAD_INPUT,
            f"Error: This command needs the Python package {error.name!r}. Install it, or "
            "install gamr with its dependencies.",
        )
    except BrokenPipeError:  # By convention there is no message when a reader such as head exits.
        raise click.exceptions.Exit(ExitCode.WRITE_FAILED) from None
    except OSError as error:  # The readers convert theirs to InputError.
        # The destructors of a library's half-written temporary files repeat the error.
        sys.unraisablehook = lambda _: None
        _exit_with_message(ExitCode.WRITE_FAILED, f"Error: {describe_os_error(error)}")


def _exit_with_message(exit_code: ExitCode, message: str) -> NoReturn:
    with suppress(OSError):  # Standard error may be on the same full disk.
        print_to_stderr(message)
    raise click.exceptions.Exit(exit_code)


def _print_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print_to_stderr(f"Warning: {message}")


@click.group(
    cls=CommandGroup,
    commands=[
        select_features,
        fit_model,
        predict_rows,
        compare_methods,
        map_methods,
        run_study,
        check_installation,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="gamr")
def main() -> None:
    """Fit GAMs with R's mgcv, and select features under a concurvity limit.

    Exit codes: 0 done, 1 R failed, 2 bad input, 3 nothing is feasible, 4 a write failed,
    130 Ctrl-C.
    """
