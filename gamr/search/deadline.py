"""The time limit of a search."""

from dataclasses import dataclass
from math import inf
from time import time
from typing import Self


@dataclass(frozen=True, slots=True)
class Deadline:
    """A wall-clock ``timestamp``, which is comparable between processes. By default, never."""

    timestamp: float = inf

    @classmethod
    def from_time_limit(cls, seconds: float | None) -> Self:
        """Return the deadline ``seconds`` from now; None means no limit."""
        return cls(inf if seconds is None else time() + seconds)

    @property
    def is_expired(self) -> bool:
        """Whether the deadline has passed."""
        return time() > self.timestamp
