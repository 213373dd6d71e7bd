"""The two files of an exported R script. The user names only the script."""

import hashlib
import re
from pathlib import Path

from gamr._utils.files import open_atomic
from gamr._utils.typing import PathLike
from gamr.errors import InputError

SCRIPT_SIGNATURE = "# A generalized additive model, as gamr "
DIGEST_PREFIX = "# SHA-256 of the data file: "
# The header and the first row of a data file: syntactic names, the response columns, and numbers.
_DATA_START = re.compile(rb"(\w+,)*y(,\.weights)?(,\.offset)?\n[-+.,\dA-Fa-fpx]+\n")


def get_data_path(script_path: PathLike) -> Path:
    """Return the path of the data file of the script at ``script_path``."""
    return Path(script_path).expanduser().with_suffix(".data.csv")


def check_data_path(script_path: PathLike) -> None:
    """Raise InputError if the data file of ``script_path`` would replace a file of the user's."""
    data_path = get_data_path(script_path)
    if data_path.exists(follow_symlinks=False) and not _is_exported_pair(
        Path(script_path).expanduser(), data_path
    ):
        raise InputError(
            f"The script's data would replace {str(data_path)!r}, which is not the file that gamr "
            f"wrote for {str(script_path)!r}. Move that file, or give the script another name."
        )


def write_script_files(script_path: PathLike, script: str, data: bytes) -> str:
    """Write ``script`` with the digest of ``data`` appended, and ``data``. Return the script."""
    check_data_path(script_path)
    script += f"\n{DIGEST_PREFIX}{hashlib.sha256(data).hexdigest()}\n"
    with open_atomic(script_path) as script_file:
        script_file.write(script.encode())
        script_file.flush()  # A full disk must fail before either file is replaced.
        with open_atomic(get_data_path(script_path)) as data_file:
            data_file.write(data)
    return script


def _is_exported_pair(script_path: Path, data_path: Path) -> bool:
    if not (script_path.is_file() and data_path.is_file()):
        return False
    script, data = script_path.read_text("utf-8", "replace"), data_path.read_bytes()
    if DIGEST_PREFIX in script:
        return DIGEST_PREFIX + hashlib.sha256(data).hexdigest() in script
    # Earlier releases wrote no digest.
    return (
        script.startswith(SCRIPT_SIGNATURE)
        and f'"{data_path.name}"' in script
        and _DATA_START.match(data) is not None
    )
