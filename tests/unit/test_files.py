import pytest

from gamr import InputError
from gamr._utils.files import open_atomic


def test_open_atomic_keeps_original_after_error(tmp_path):
    path = tmp_path / "target"
    path.write_text("old")

    def write_partially():
        with open_atomic(path) as file:
            file.write(b"ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_partially()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"target": "old"}


def test_open_atomic_preserves_permissions_and_symlinks(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with open_atomic(link) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


@pytest.mark.parametrize(
    ("name", "message"), [("absent/file", "no directory"), (".", "is a directory")]
)
def test_open_atomic_rejects_invalid_path(tmp_path, name, message):
    with pytest.raises(InputError, match=message), open_atomic(tmp_path / name):
        pass
