"""Decompression of gzip, bzip2, xz and zip files."""

import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import PurePath

from gamr.cli.io import limits
from gamr.errors import InputError

# The signature identifies the codec, because the suffix .rds does not.
_OPENERS = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_CODEC_SUFFIXES = (".gz", ".bz2", ".xz")


def unpack_content(content: bytes, name: str) -> tuple[bytes, str]:
    """Return the decompressed ``content`` of the file ``name``, and its format's suffix."""
    path = PurePath(name.lower())
    if path.suffix == ".zip":
        content, path = _read_zip_member(zipfile.ZipFile(io.BytesIO(content)))
    for signature, open_stream in _OPENERS.items():
        if content.startswith(signature):
            stream = open_stream(io.BytesIO(content))  # type: ignore[operator]
            # seek() decompresses in constant memory, and stops at the end of the stream.
            limits.check_size(stream.seek(limits.MAX_BYTES + 1))
            stream.seek(0)
            content = stream.read()
            break
    return content, PurePath(path.stem).suffix if path.suffix in _CODEC_SUFFIXES else path.suffix


def _read_zip_member(archive: zipfile.ZipFile) -> tuple[bytes, PurePath]:
    # macOS adds hidden metadata files to an archive.
    names = [name for name in archive.namelist() if name.rpartition("/")[2][:1] not in ("", ".")]
    if len(names) != 1:
        raise InputError(f"The archive has {len(names):,} files. Extract the one with the table.")
    limits.check_size(byte_count := archive.getinfo(names[0]).file_size)
    return archive.open(names[0]).read(byte_count), PurePath(names[0].lower())
