"""Messages and log records on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import click

lazy from gamr._utils.text import escape_control_characters

LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


def print_to_stderr(text: str) -> None:
    """Print ``text``, with escapes for the control characters that a data file may contain."""
    click.echo(escape_control_characters(text), err=True)


class _StderrHandler(logging.Handler):
    """A log handler that escapes control characters, since records contain column names."""

    def emit(self, record: logging.LogRecord) -> None:
        print_to_stderr(self.format(record))


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the records of the "gamr" logger at all levels. A nested call has no effect."""
    logger = logging.getLogger("gamr")
    if any(isinstance(handler, _StderrHandler) for handler in logger.handlers):
        yield
        return
    handler, previous_level = _StderrHandler(), logger.level
    handler.setFormatter(logging.Formatter(LOG_FORMAT, "%H:%M:%S"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.setLevel(previous_level)
        logger.removeHandler(handler)
