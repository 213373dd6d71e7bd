"""Standard streams on which a failed write raises one error that names the stream."""

import io
import sys
from collections.abc import Buffer
from typing import TextIO

from gamr._utils.files import annotate_write_errors


class _StandardFile(io.FileIO):
    """A file that discards output after an error, so that the flush at exit cannot fail again."""

    def __init__(self, descriptor: int, label: str) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._label, self._has_failed = label, False

    def write(self, data: Buffer, /) -> int:
        if self._has_failed:
            return memoryview(data).nbytes
        try:
            with annotate_write_errors(self._label):
                return super().write(data)
        except OSError:
            self._has_failed = True
            raise


def configure_standard_streams() -> None:
    """Reopen the redirected standard streams, and escape what their encoding lacks."""
    if sys.stdout is sys.__stdout__:
        sys.stdout = _reopen_stream(sys.stdout, "standard output")
    if sys.stderr is sys.__stderr__:
        sys.stderr = _reopen_stream(sys.stderr, "standard error")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _reopen_stream(stream: TextIO | None, label: str) -> TextIO | None:
    if not isinstance(stream, io.TextIOWrapper) or stream.isatty():
        return stream
    # The buffer retries a partial write, which a stream under PYTHONUNBUFFERED silently truncates.
    buffer = io.BufferedWriter(_StandardFile(stream.fileno(), label))
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
