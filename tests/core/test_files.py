import pytest

from roofsight_core.errors import InputError
from roofsight_core.files import atomic_file, atomic_folder, check_output, publish


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(RuntimeError), atomic_file(path) as draft:
        draft.write_text("half")
        raise RuntimeError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_is_replaced_whole(tmp_path):
    for name in ("old", "new"):
        with atomic_folder(tmp_path / "out") as draft:
            (draft / name).touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "new"]


def test_overwrite_is_needed_and_never_covers_an_input(tmp_path):
    path = tmp_path / "a.gpkg"
    path.touch()
    check_output(path, overwrite=True)
    with pytest.raises(InputError, match="--overwrite"):
        check_output(path, overwrite=False)
    for out in (path, tmp_path):
        with pytest.raises(InputError, match="an input"):
            check_output(out, overwrite=True, inputs=[path])


def test_a_file_that_is_open_elsewhere_is_kept(tmp_path):
    for name, text in (("a.gpkg", "old"), ("a.gpkg-wal", ""), ("draft", "new")):
        (tmp_path / name).write_text(text)
    written = publish(tmp_path / "draft", tmp_path / "a.gpkg")
    assert (written.name, written.read_text()) == ("a-2.gpkg", "new")
    assert (tmp_path / "a.gpkg").read_text() == "old"
