"""Atomic file writes, and their errors."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gamr._utils.typing import PathLike
from gamr.errors import InputError


@contextmanager
def annotate_write_errors(destination: PathLike) -> Iterator[None]:
    """Add a note that names ``destination`` to an OSError, since a failed write has no filename."""
    try:
        yield
    except OSError as error:
        error.add_note(f"Cannot write {os.fspath(destination)}")
        raise


def describe_os_error(error: OSError) -> str:
    """Describe ``error`` in one line, with the innermost note of `annotate_write_errors`."""
    [context, *_] = getattr(error, "__notes__", [error.filename or "Input or output failed"])
    return f"{context}: {error.strerror or error}."


@contextmanager
def open_atomic(path: PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces ``path`` only if the block raises no exception.

    A replaced file keeps its permissions. If ``path`` is a symbolic link, its target is replaced.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"There is no directory {str(target.parent)!r}. Create it first.")
    if target.exists() and not target.is_file():
        raise InputError(f"{os.fspath(path)!r} is a directory or a device. Specify a file path.")
    temporary_path = target.with_name(f".gamr-{secrets.token_hex(8)}.tmp")
    with annotate_write_errors(path):
        try:
            with temporary_path.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary_path)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
