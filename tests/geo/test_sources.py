from pathlib import Path

import pytest

from roofsight_core.errors import InputError
from roofsight_geo.sources import find_rasters


def names(*sources):
    return [Path(path).name for path in find_rasters(sources)]


def test_folders_and_globs_are_expanded_in_natural_order(tmp_path):
    folder = tmp_path / "flight [2]"
    folder.mkdir()
    for name in ("10.tif", "9.TIF", "9.TIF.aux.xml", "all.vrt", "._9.tif", "notes.txt"):
        (folder / name).touch()
    assert names(folder) == names(tmp_path / "*" / "*") == ["9.TIF", "10.tif"]
    assert names(folder, folder / "9.TIF") == ["10.tif", "9.TIF"]
    assert names(folder / "all.vrt") == ["all.vrt"]


def test_nothing_found_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no usable file"):
        find_rasters([tmp_path])
    with pytest.raises(InputError, match="does not exist"):
        find_rasters([tmp_path / "*.tif"])


def test_pictures_without_a_world_file_are_skipped(tmp_path, capsys):
    for name in ("a.jpg", "a.jgw", "b.tif", "check.png"):
        (tmp_path / name).touch()
    assert names(tmp_path) == ["a.jpg", "b.tif"]
    assert "check.png" in capsys.readouterr().err
