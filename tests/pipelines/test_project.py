import json
import shutil

import pytest

import roofsight
from roofsight_pipelines.project import open_project
from roofsight_pipelines.template import COPIED
from tests.commands import ROOT, run, set_params


def test_init_leaves_a_committed_project_made_of_the_repositorys_files(start, tmp_path):
    (folder := tmp_path / "town").mkdir()
    (folder / "mine.gpkg").write_text("kept")
    start(folder, {"relabel.cover": {"open": "roofless"}, "train.learning_rate": 1e-5})
    assert (folder / "mine.gpkg").read_text() == "kept"
    assert run("git", "status", "--porcelain", cwd=folder).stdout == ""
    assert "annotations/0001-labels.gpkg.dvc" in run("git", "ls-files", cwd=folder).stdout
    for name in COPIED:
        assert (folder / name).read_text() == (ROOT / name).read_text()
    assert "# refuse imagery" in (folder / "params.yaml").read_text()
    assert "analytics = false" in (folder / ".dvc/config").read_text().lower()
    params = open_project(folder).params
    assert (params.relabel, params.train.learning_rate) == ({"cover": {"open": "roofless"}}, 1e-5)
    with pytest.raises(roofsight.InputError, match="a project already"):
        start(folder)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"train.epohcs": 3}, "Did you mean 'epochs'"),
        ({"train.epochs": "many"}, "train.epochs: use auto"),
        ({"train.batch_size": True}, "train.batch_size"),
        ({"chips.size": 50}, "multiple of 4"),
        ({"name": "a' OR 1"}, "letters, digits"),
        ({"labels.targets": ["covr"]}, "Did you mean 'cover'"),
        ({"relabel.shape": {"a": "b"}}, "not in labels.targets"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_nothing(start, tmp_path, setting, words):
    with pytest.raises(roofsight.InputError, match=words):
        start(tmp_path / "town", setting)
    assert list(tmp_path.iterdir()) == []


def test_a_refused_batch_changes_nothing(project, truth, island, tmp_path):
    def state():
        return [(project / name).read_bytes() for name in ("surveys.yaml", "split.json")], sorted(
            (project / "annotations").iterdir()
        )

    before, other = state(), shutil.copy(island.image, tmp_path)
    for options, words in (
        ({"labels": truth.set_geometry(truth.translate(9000))}, "does not overlap"),
        ({"labels": truth.drop(columns="cover")}, "no column 'cover'"),
        ({"labels": truth.assign(cover=None)}, "no labels"),
        ({"labels": truth, "survey": "mian"}, "Did you mean 'main'"),
        ({"labels": truth, "image": other}, "Name a new survey"),
        ({"labels": truth, "image": other, "survey": "../x"}, "letters, digits"),
    ):
        with pytest.raises(roofsight.RoofsightError, match=words):
            roofsight.add(project, **options)
    assert state() == before


def test_the_line_that_the_gate_prints_mends_real_tags(real_data, tmp_path):
    banepa, folder = real_data / "banepa", tmp_path / "town"
    labels = banepa / "buildings_as_mapped.geojson"
    roofsight.init(folder, labels=labels, image=banepa / "tiles", target="roof:material")
    done = run("roofsight", "train", folder, code=3)
    assert done.stderr.count("Refused") == 1
    line = done.stderr.splitlines()[-1].strip().removeprefix("relabel: ")
    assert json.loads(line) == {"roof:material": {"concerte": "concrete", "metal": None}}
    assert "concerte" in (folder / "reports/gate.html").read_text()
    set_params(folder, {"relabel": json.loads(line)})
    assert roofsight.check(folder, out=tmp_path / "sheet.png").passed
