"""The container of a model file: a zip of one JSON manifest and named trees.

A tree ``name`` is stored as the members ``name.json`` and ``name.bin``, and is decompressed only
when it is read, so a reader pays only for the trees that it uses.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from gamr._utils.typing import PathLike
from gamr._version import __version__
from gamr.errors import InputError
from gamr.prediction.trees import Tree, decode_tree, encode_tree

FORMAT = 2
MANIFEST = "gamr-model.json"
ZIP_SIGNATURE = b"PK"
# A small file must not exhaust the memory. Above this size in bytes, the members may be at most
# MAX_COMPRESSION_RATIO times the file; Deflate at the writer's level reaches 230 on zeros.
UNCHECKED_SIZE = 2**28
MAX_COMPRESSION_RATIO = 700


def encode_archive(fields: Mapping[str, Any], trees: Mapping[str, Tree]) -> bytes:
    """Return a model file with the JSON-serializable ``fields`` and the named ``trees``."""
    manifest = {"format": FORMAT, "gamr_version": __version__, **fields}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, allow_nan=False))
        for name, tree in trees.items():
            text, buffer = encode_tree(tree)
            archive.writestr(f"{name}.json", text)
            archive.writestr(f"{name}.bin", buffer)
    return content.getvalue()


class Archive:
    """A model file in memory, so that its trees can be read after the file has been replaced.

    Attributes
    ----------
    content : bytes
        The bytes of the file.
    name : str
        The path of the file, for error messages.
    manifest : dict
        The fields of the file, with its ``format`` and ``gamr_version``.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.content, self.name = content, name
        if not content.startswith(ZIP_SIGNATURE):
            raise _create_wrong_format_error(name)
        with self.translate_errors():
            self._zip = zipfile.ZipFile(io.BytesIO(content))
            if MANIFEST not in self._zip.namelist():
                raise _create_wrong_format_error(name)
            self._check_size()
            self.manifest: dict[str, Any] = json.loads(self.read_bytes(MANIFEST))
            if self.manifest["format"] > FORMAT:
                raise InputError(
                    f"{name!r} has format {self.manifest['format']}, and this gamr "
                    f"({__version__}) reads formats up to {FORMAT}. Upgrade gamr."
                )

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Read the model file at ``path``."""
        with Path(path).expanduser().open("rb") as file:
            # Any other file may be a large table, or a device without an end.
            if (signature := file.read(len(ZIP_SIGNATURE))) != ZIP_SIGNATURE:
                raise _create_wrong_format_error(str(path))
            return cls(signature + file.read(), str(path))

    def __reduce__(self) -> tuple[type[Self], tuple[bytes, str]]:
        return type(self), (self.content, self.name)

    def has_tree(self, name: str) -> bool:
        """Return whether the file holds the tree ``name``."""
        return f"{name}.json" in self._zip.namelist()

    def read_tree(self, name: str) -> Tree:
        """Return the tree ``name``. Its arrays are read-only."""
        with self.translate_errors():
            return decode_tree(self.read_bytes(f"{name}.json"), self.read_bytes(f"{name}.bin"))

    def read_bytes(self, member: str) -> bytes:
        """Return the content of the zip's ``member``."""
        with self.translate_errors(), self._zip.open(member) as file:
            # Without a count, zipfile decompresses past the size that the directory declares.
            return file.read(self._zip.getinfo(member).file_size + 1)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Turn a decoding error in the body of the ``with`` statement into an InputError."""
        try:
            yield
        except InputError:
            raise
        except _list_corruption_errors() as error:
            raise InputError(
                f"{self.name!r} is damaged, perhaps by an incomplete copy. Copy it again, or "
                "save the model again."
            ) from error

    def _check_size(self) -> None:
        size = sum(member.file_size for member in self._zip.infolist())
        if size > max(UNCHECKED_SIZE, MAX_COMPRESSION_RATIO * len(self.content)):
            raise InputError(
                f"{self.name!r} has {len(self.content):,} bytes but decompresses to {size:,}, "
                "which no file of save() does. Save the model again."
            )


def _create_wrong_format_error(name: str) -> InputError:
    return InputError(
        f"{name!r} is not a model that gamr saved. gamr.load opens the files of save(); "
        "open a pickle with pickle or joblib."
    )


def _list_corruption_errors() -> tuple[type[Exception], ...]:
    """Return what zipfile, json and the decoders of fields raise for corrupt bytes."""
    errors: list[type[Exception]] = [
        *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
        *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
    ]
    # A corrupt header can select any decompressor. Python can be built without these two.
    for module, name in (("compression.zstd", "ZstdError"), ("lzma", "LZMAError")):
        with suppress(ImportError):
            errors.append(getattr(import_module(module), name))
    return tuple(errors)
