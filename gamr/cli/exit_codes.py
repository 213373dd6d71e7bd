"""The documented exit codes."""

from enum import IntEnum


class ExitCode(IntEnum):
    """The exit code of a command. click also uses 2 for a usage error."""

    SUCCESS = 0
    R_FAILED = 1
    BAD_INPUT = 2
    NOTHING_FEASIBLE = 3
    WRITE_FAILED = 4
    INTERRUPTED = 130
