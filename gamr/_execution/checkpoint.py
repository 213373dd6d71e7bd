"""The results of a job's completed tasks, stored in one SQLite file.

A resumed job runs from its beginning and looks up each task here. It therefore takes the same
steps as an uninterrupted job, and has the same result.
"""

import json
import logging
import secrets
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

from gamr._execution.hashing import compute_digest
from gamr._execution.records import RecordFormat, decode_records, encode_records
from gamr._execution.workers import stop_workers_on_interrupt
from gamr._utils.files import annotate_write_errors
from gamr._utils.json_codec import from_json, to_json
from gamr._utils.typing import PathLike, Seed
from gamr.errors import InputError, warn

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"gamr")
WRITE_ERROR_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
# Outlasts another process's query or commit. It applies to reads and to the job's last write.
LOCK_TIMEOUT_SECONDS = 5


class Checkpoint:
    """An open checkpoint of the job with digest ``job_digest``.

    Attributes
    ----------
    seed : int
        The seed for a job whose ``random_state`` is None, drawn when the file was created.
    key_prefix : str
        Prepended to each key, so that results stored under another prefix are not found.
    """

    def __init__(self, connection: sqlite3.Connection, job_digest: str, label: str) -> None:
        """Create the schema if ``connection`` is empty. ``label`` names the file in messages."""
        self.key_prefix = ""
        self._connection = connection
        self._label = label
        self._uncommitted_results: dict[str, str] = {}
        self._thread_id = threading.get_ident()
        self._job_digest = job_digest
        self._has_schema = bool(self._fetch_row("SELECT 1 FROM sqlite_master"))
        if not self._has_schema:
            self.seed: int = secrets.randbits(32)
            # If another process has locked the file, a later commit creates the schema.
            self._commit_results(timeout_seconds=0)
            return
        self._check_format(label)
        stored_digest, self.seed = self._fetch_row("SELECT digest, seed FROM job")
        if stored_digest != job_digest:
            raise InputError(
                f"{label} was created with other data or settings. Specify another path, or "
                "delete the file."
            )
        [result_count] = self._fetch_row("SELECT count(*) FROM work")
        logger.info("%s resumed with %d stored results.", label, result_count)

    @property
    def is_accessible(self) -> bool:
        """Whether the current thread opened the connection, as SQLite requires."""
        return threading.get_ident() == self._thread_id

    def load_result(self, key: str, formats: Sequence[RecordFormat]) -> Any:
        """Return the result stored under ``key``, or None. ``formats`` covers its dataclasses."""
        key = self.key_prefix + key
        text = self._uncommitted_results.get(key)
        row = (text,) if text else None
        if row is None and self._has_schema:
            row = self._fetch_row("SELECT result FROM work WHERE key = ?", key)
        return None if row is None else decode_records(from_json(json.loads(row[0])), formats)

    def store_result(self, key: str, result: Any, formats: Sequence[RecordFormat]) -> None:
        """Commit ``result`` under ``key``. ``formats`` covers its dataclasses.

        If another process has locked the file, the result is buffered until the next commit.
        """
        text = json.dumps(to_json(encode_records(result, formats)), allow_nan=False)
        self._uncommitted_results[self.key_prefix + key] = text
        self._commit_results(timeout_seconds=0)

    def flush_results(self) -> None:
        """Commit the buffered results, or warn if the file is still locked after the timeout."""
        if self._uncommitted_results and not self._commit_results(LOCK_TIMEOUT_SECONDS):
            warn(
                f"{self._label} is locked by another process, so it lacks "
                f"{len(self._uncommitted_results):,} of this job's results. A resumed job will "
                "compute them again."
            )

    def _commit_results(self, timeout_seconds: int) -> bool:
        """Commit the buffered results. Return False if locked for ``timeout_seconds``."""
        connection = self._connection
        try:
            connection.execute(f"PRAGMA busy_timeout = {timeout_seconds * 1000}")
            connection.execute("BEGIN EXCLUSIVE")
            if not self._has_schema:
                self._create_schema()
            connection.executemany(
                "INSERT OR REPLACE INTO work VALUES (?, ?)", self._uncommitted_results.items()
            )
            connection.execute("COMMIT")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")
            connection.execute(f"PRAGMA busy_timeout = {LOCK_TIMEOUT_SECONDS * 1000}")
        self._has_schema = True
        self._uncommitted_results.clear()
        return True

    def _fetch_row(self, statement: str, *parameters: Any) -> Any:
        return self._connection.execute(statement, parameters).fetchone()

    def _create_schema(self) -> None:
        execute = self._connection.execute
        execute(f"PRAGMA application_id = {APPLICATION_ID}")
        execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        execute("CREATE TABLE job (digest TEXT NOT NULL, seed INTEGER NOT NULL)")
        execute("CREATE TABLE work (key TEXT PRIMARY KEY, result TEXT NOT NULL)")
        execute("INSERT INTO job VALUES (?, ?)", (self._job_digest, self.seed))

    def _check_format(self, label: str) -> None:
        [application_id] = self._fetch_row("PRAGMA application_id")
        if application_id != APPLICATION_ID:
            raise InputError(f"{label} is not a checkpoint written by gamr. Specify another path.")
        [version] = self._fetch_row("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{label} has format {version}, but this version of gamr reads formats up to "
                f"{FORMAT_VERSION}. Upgrade gamr."
            )


def compute_job_digest(random_state: Seed, *job: Any) -> str:
    """Return the digest that `open_checkpoint` stores for the same ``random_state`` and ``job``."""
    return compute_digest(random_state, *job)


def read_job_digest(path: PathLike | None) -> str | None:
    """Return the job digest stored at ``path``; None if it has no readable checkpoint."""
    if path is None or not (absolute_path := _resolve_path(path)).is_file():
        return None
    try:
        with closing(sqlite3.connect(absolute_path, timeout=LOCK_TIMEOUT_SECONDS)) as connection:
            row = connection.execute("SELECT digest FROM job").fetchone()
    except sqlite3.Error:  # open_checkpoint reports the cause.
        return None
    return None if row is None else str(row[0])


def _resolve_path(path: PathLike) -> Path:
    return Path(path).expanduser().absolute()


@contextmanager
def open_checkpoint(
    path: PathLike | None, random_state: Seed, *job: Any
) -> Iterator[tuple[Checkpoint | None, Seed]]:
    """Yield the checkpoint at ``path`` (None if ``path`` is None) and the seed for the job.

    ``job`` is all the data and parameters that the results depend on. The seed is
    ``random_state``, or the checkpoint's seed if that is None. With or without a checkpoint, a
    KeyboardInterrupt in the block terminates the workers.
    """
    with stop_workers_on_interrupt():
        if path is None:
            yield None, random_state
            return
        if not isinstance(random_state, Integral | None):
            raise InputError(
                f"With a checkpoint, random_state must be an integer or None, not {random_state!r}."
            )
        label, absolute_path = f"The checkpoint {str(path)!r}", _resolve_path(path)
        try:
            connection = sqlite3.connect(
                absolute_path, timeout=LOCK_TIMEOUT_SECONDS, autocommit=True
            )
            with closing(connection):
                checkpoint = Checkpoint(connection, compute_job_digest(random_state, *job), label)
                try:
                    yield checkpoint, checkpoint.seed if random_state is None else random_state
                finally:
                    checkpoint.flush_results()
        except sqlite3.Error as error:
            # The low byte of an extended result code is its primary code.
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in WRITE_ERROR_CODES:
                with annotate_write_errors(path):
                    raise OSError(str(error)) from error
            raise InputError(f"{label} cannot be used: {error}. Specify another path.") from error
