"""The versions of mgcv that gamr supports."""

import re

from gamr.errors import RUnavailableError

# 1.9-4 introduced scasm(). rscripts/ calls unexported functions of mgcv and edits its set-up
# objects, which a new series may change without an error. environment.yml has the same range.
MGCV_MINIMUM_VERSION = "1.9_4"
MGCV_EXCLUDED_VERSION = "1.10"
MGCV_REQUIREMENT = f"r-mgcv>={MGCV_MINIMUM_VERSION},<{MGCV_EXCLUDED_VERSION}"


def parse_version(version: str) -> tuple[int, ...]:
    """Return the numeric components of ``version``, whatever separates them."""
    return tuple(map(int, re.findall(r"\d+", version)))


def check_mgcv_version(version: str) -> None:
    """Raise RUnavailableError if mgcv's ``version`` is outside the supported range."""
    minimum, excluded = map(parse_version, (MGCV_MINIMUM_VERSION, MGCV_EXCLUDED_VERSION))
    if not minimum <= parse_version(version) < excluded:
        raise RUnavailableError(
            f"mgcv {version} is installed, but this version of gamr requires {MGCV_REQUIREMENT}"
        )
