from xml.etree import ElementTree

import pandas as pd
import pytest

from roofsight import InputError, exposure
from tests.commands import cli
from tests.risk.towns import inventory, judged, survey


def test_the_files_that_openquake_reads(tmp_path):
    frame = inventory(["healthy_metal", "concrete", "blue_tarpaulin", "incomplete", None])
    shapes = ["flat", "gable", "hip", "roofless"]
    frame = judged(frame, ["hip", "flat", "gable", "roofless", None], 0.9, shapes, "shape")
    frame.assign(osm_id=[f"way/{n}" for n in range(5)], ward="=A1").to_file(tmp_path / "a.gpkg")
    (tmp_path / "job.ini").write_text("mine")
    options = ("--zone-column", "ward", "--cost-per-m2", 100, "--out", ".")
    cli("exposure", "a.gpkg", *options, cwd=tmp_path)
    assets = pd.read_csv(tmp_path / "exposure.csv")
    assert list(assets.taxonomy) == [
        "MUR+MOM/RSH3+RMT6",
        "M+MOC/RSH1+RMN",
        "W+WBB/RSH2+RMT11",
        "UNK",
        "UNK",
    ]
    first = assets.iloc[0]
    assert (first.id, first.number, first.structural, first.zone) == ("way_0", 1, 4800, "'=A1")
    place = frame.centroid.to_crs(4326)[0]
    assert (first.lon, first.lat) == pytest.approx((place.x, place.y), abs=1e-6)
    model = ElementTree.parse(tmp_path / "exposure.xml").find("{*}exposureModel")
    assert model.findtext("{*}assets") == "exposure.csv"
    assert model.findtext("{*}tagNames").split() == ["roof", "status", "zone"]
    with pytest.raises(InputError, match="--overwrite"):
        exposure(frame, out=tmp_path)
    exposure(frame, out=tmp_path, overwrite=True)
    assert (tmp_path / "job.ini").read_text() == "mine"


def test_a_survey_of_points_with_ids_that_would_clash():
    frame = survey(["tile", "thatch", "tile"], id=["a/1", "a.1", "b"])
    frame = frame.set_geometry(frame.centroid)
    frame.loc[1, "geometry"] = None
    assets = exposure(frame, roofs_only=True)
    assert assets[["id", "taxonomy"]].values.tolist() == [["row_1", "RMT1"], ["row_3", "RMT1"]]
    assert "area" not in assets
