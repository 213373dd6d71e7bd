"""Termination of a worker whose parent process has exited, for any cause including SIGKILL."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

# Bounds the lifetime of an orphaned worker, at a negligible cost in CPU time.
POLL_INTERVAL_SECONDS = 0.25


def initialize_worker(
    owner_pid: int, initializer: Callable[..., object] | None, initargs: Sequence[Any]
) -> None:
    """Monitor the process ``owner_pid``, then call the application's ``initializer``, if any."""
    if os.name == "posix":  # On Windows, the parent's ID never changes and os.kill terminates.
        threading.Thread(
            target=_exit_with_parent, args=(os.getppid(), owner_pid), name="monitor", daemon=True
        ).start()
    if initializer is not None:
        initializer(*initargs)


def _exit_with_parent(parent_pid: int, owner_pid: int) -> None:
    # Linux's PR_SET_PDEATHSIG is unsuitable: it fires when the spawning thread exits.
    try:
        while os.getppid() == parent_pid:
            os.kill(owner_pid, 0)  # Raises if the owner exited before parent_pid was read.
            time.sleep(POLL_INTERVAL_SECONDS)
    finally:
        os._exit(1)
