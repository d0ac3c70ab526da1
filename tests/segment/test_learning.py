import shutil

import geopandas as gpd
import numpy as np
import pytest
import shapely
import torch

import roofsight
from roofsight_geo.views import View
from roofsight_models.segment.losses import Truth, instance_loss, paper_loss
from roofsight_models.segment.member import Segmenter
from roofsight_models.segment.network import SegmentNetwork
from roofsight_pipelines.paper_tables.segment import pixel_figures
from roofsight_pipelines.project import open_project
from roofsight_pipelines.stages.gate import examine
from tests.commands import cli, set_params
from tests.conftest import TINY

SMALL = {
    "segment.window": 128,
    "segment.pixel_m": 0.7,
    "segment.steps": 120,
    "train.learning_rate": 0.002,
}


@pytest.fixture(scope="module")
def west(truth):
    return truth[truth.centroid.x < truth.centroid.x.quantile(0.6)]


@pytest.fixture(scope="module")
def segmenter(once, start, west, island):
    def fill(folder):
        start(folder / "project", SMALL, labels=west, task="segment", dsm=island.dsm)
        roofsight.train(folder / "project")

    return once("segmenter", fill) / "project"


@pytest.mark.xdist_group("segmenter")
def test_buildings_are_found_where_none_was_labelled_and_serve_as_footprints(
    segmenter, bundle, island, truth, west, tmp_path
):
    east, out = truth.drop(west.index), tmp_path / "found.gpkg"
    cli("score", segmenter, "--image", island.image, "--dsm", island.dsm, "--out", out)
    results = roofsight.evaluate(out, truth=east)
    assert results["outlines"].overall.macro_f1.value > 0.85
    assert results["cover"].overall.per_class["tarpaulin"].f1.value > 0.7
    plain = roofsight.score(segmenter, image=island.image)  # Heights are optional.
    assert roofsight.evaluate(plain, truth=east)["outlines"].overall.macro_f1.value > 0.7
    classified = roofsight.score(bundle, footprints=out, image=island.image)
    assert roofsight.evaluate(classified, truth=east[::3])["cover"].overall.macro_f1.value > 0.7
    assert "pixel IoU" in (segmenter / "reports/card.html").read_text("utf-8")


@pytest.mark.xdist_group("segmenter")
def test_the_papers_recipe_gives_its_tables_and_loses_to_the_champion(segmenter, tmp_path):
    project = shutil.copytree(segmenter, tmp_path / "project")
    few = {"segment.steps": 2, "segment.batch_size": 2}
    set_params(project, {"preset": "paper", "train.backbone": ["fcn", TINY], **few})
    roofsight.train(project)
    tables = roofsight.tables(project)
    assert [name.strip(" *") for name in tables.multiclass.model] == ["FCN", "test_resnet + U-Net"]
    assert list(tables.binary.columns[1:]) == ["accuracy (%)", "precision", "recall"]
    with pytest.raises(
        roofsight.GateError, match=r"outlines on the current test labels: macro F1 falls"
    ):
        roofsight.promote(project)


def ground_of(project):
    findings, selection = examine(open_project(project))
    shares = gpd.GeoSeries.from_wkb(selection.roofs.ground, crs=4326)
    return shares, selection.roofs, " ".join(finding.message for finding in findings)


def test_only_labelled_ground_is_taught_and_unclear_roofs_are_not(start, truth, west, tmp_path):
    labels = west.assign(cover=west.cover.mask(west.index % 9 == 0, "ncr"))
    labels.loc[labels.index % 9 == 1, "cover"] = None
    shares, roofs, said = ground_of(start(tmp_path / "a", labels=labels, task="segment"))
    ground = shares.to_crs(truth.crs).buffer(0).union_all()
    shown = truth.intersection(ground).area / truth.area
    assert "inferred" in said and len(roofs) == (labels.cover != "ncr").sum()
    assert shown[labels.index[labels.cover == "ncr"]].max() < 0.01
    assert shown[labels.index[labels.cover.isna()]].min() > 0.99
    assert shown.drop(west.index).mean() < 0.02
    assert ground.area > 2 * west.area.sum()
    assert shares.to_crs(truth.crs).area.sum() == pytest.approx(ground.area, rel=0.01)


def test_a_stated_area_is_the_ground_and_no_target_is_needed(start, truth, west, tmp_path):
    area = gpd.GeoDataFrame(geometry=[shapely.box(*west.total_bounds).buffer(20)], crs=truth.crs)
    options = {"labels": west, "task": "segment", "target": (), "labelled_area": area}
    few = SMALL | {
        "segment.steps": 2,
        "promotion.min_f1": 0,
    }
    shares, _, said = ground_of(project := start(tmp_path / "a", few, **options))
    assert shares.to_crs(truth.crs).area.sum() == pytest.approx(area.area[0], rel=0.01)
    assert "inferred" not in said
    assert list(roofsight.train(project).scores) == ["outlines"]


def test_a_later_area_replaces_the_outlines_in_it_and_keeps_the_other_ground(start, west, tmp_path):
    before, _, _ = ground_of(project := start(tmp_path / "a", labels=west, task="segment"))
    patch = west.geometry.iloc[0].buffer(3)
    x, y = patch.centroid.coords[0]
    halves = [
        west.geometry.iloc[0].intersection(shapely.box(x - d, y - 99, x + 99 - d, y + 99))
        for d in (0, 99)
    ]
    drawn = (gpd.GeoDataFrame(geometry=shapes, crs=west.crs) for shapes in (halves, [patch]))
    roofsight.add(project, labels=next(drawn), labelled_area=next(drawn))
    after, roofs, _ = ground_of(project)
    assert len(roofs) == len(west) + 1 and west.building.iloc[0] not in set(roofs.building)
    areas = [each.to_crs(west.crs).area.sum() for each in (before, after)]
    assert areas[1] == pytest.approx(areas[0], rel=0.02)


@pytest.mark.parametrize("backbone", ["fcn", "unet", "vgg11.tv_in1k", "vgg16.tv_in1k"])
def test_each_of_the_papers_networks_gives_classes_and_background(backbone):
    views, numbers = (
        [View(layers="rgb", crop="window", size=64, grow=1)],
        dict.fromkeys(
            (
                "pixel_m",
                "rim_px",
                "steps",
                "batch_size",
                "crop_px",
                "learning_rate",
                "weight_decay",
                "light",
                "seed",
            ),
            1,
        ),
    )
    member = Segmenter(
        views=views, backbone=backbone, recipe="paper", losses=[], precision="", **numbers
    )
    network, window = SegmentNetwork(member, 7).eval(), torch.zeros(1, 64, 64, 3)
    assert network.logits(window).shape == (1, 8, 64, 64)
    assert network(window)[0].shape == (1, 64, 64, 9)
    if backbone.startswith("vgg"):
        layers = [m for m in network.model.encoder.modules() if isinstance(m, torch.nn.Conv2d)]
        assert len(layers) == int(backbone[3:5]) - 3


@pytest.mark.parametrize("kind", ["instances", "cross_entropy", "hinge", "soft_margin", "focal"])
def test_a_loss_learns_what_is_known_and_nothing_else(kind):
    # Pixels: background, class 1, a building with no class, and one that nobody labelled.
    known, building = torch.tensor([[[1, 1, 1, 0]]]).bool(), torch.tensor([[[0, 1, 1, 0]]]).bool()
    truth = Truth(known, building, building, torch.tensor([[[-1, 1, -1, -1]]]))
    logits = torch.zeros(1, 4 if kind == "instances" else 3, 1, 4, requires_grad=True)
    (
        instance_loss(logits, truth) if kind == "instances" else paper_loss(logits, truth, [kind])
    ).backward()
    pull = -logits.grad[0, :, 0]
    towards_building = pull[0] if kind == "instances" else -pull[0]
    assert towards_building.sign().tolist() == [-1, 1, 1, 0]
    assert pull[-1, 1] > pull[-2, 1] and pull[-1, 2] == pull[-2, 2] and not pull[:, 3].any()


def test_the_papers_figures_from_a_worked_example():
    confusion = np.array([[50, 5, 5], [4, 14, 2], [0, 5, 5], [6, 2, 2]])
    assert pixel_figures(confusion) == {
        "weighted accuracy (%)": round(100 * 69 / 90, 2),
        "weighted IoU": round((60 * 50 / 64 + 20 * 14 / 30 + 10 * 5 / 17) / 90, 3),
        "accuracy (%)": 80.0,
        "precision": 0.75,
        "recall": 0.75,
    }
