"""Progress bars."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

lazy from tqdm import tqdm

from gamr._utils.parameters import Choice

type Progress = bool | Literal["auto"]


@contextmanager
def open_progress_bar(progress: Progress, **tqdm_options: Any) -> Iterator[Any]:
    """Yield a tqdm bar on standard error, created with ``tqdm_options``.

    With ``progress="auto"``, the bar is visible only in a terminal or a notebook.
    """
    Choice((True, False, "auto")).check_value("progress", progress)
    # With disable=None, tqdm is visible only if standard error is a terminal.
    auto_disable = False if "ipykernel" in sys.modules else None
    disable = auto_disable if progress == "auto" else not progress
    with tqdm(disable=disable, leave=False, **tqdm_options) as bar:
        yield bar
