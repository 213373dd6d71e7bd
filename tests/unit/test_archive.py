"""The zip container of a model file."""

import io
import zipfile

import pytest

from gamr import InputError
from gamr.prediction.archive import MANIFEST, Archive, encode_archive

# The offset of the compression method in a central directory header of the zip format.
METHOD_OFFSET = 10


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD])
def test_read_archive_reports_corrupt_compression_method(tmp_path, method):
    path = tmp_path / "model.gamr"
    # The member must be long enough for the LZMA decompressor to read a header from it.
    content = bytearray(encode_archive({"numbers": list(range(100_000))}, {}))
    content[content.rindex(b"PK\x01\x02") + METHOD_OFFSET] = method
    path.write_bytes(content)

    with pytest.raises(InputError, match="is damaged") as raised:
        Archive.read(path)

    assert not isinstance(raised.value.__cause__, zipfile.BadZipFile)


def test_archive_rejects_declared_size_above_the_limit():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.writestr(MANIFEST, '{"format": 2}')
        file.filelist[0].file_size = 2**31

    with pytest.raises(InputError, match="decompresses to 2,147,483,648"):
        Archive(content.getvalue(), "model.gamr")


def test_archive_reads_tree_after_file_is_deleted(tmp_path):
    (path := tmp_path / "model.gamr").write_bytes(encode_archive({}, {"tree": [1, "a"]}))
    archive = Archive.read(path)
    path.unlink()

    assert archive.read_tree("tree") == [1, "a"]
    assert not archive.has_tree("other")
