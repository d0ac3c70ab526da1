import json

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from mlflow import MlflowClient

import roofsight
from roofsight_demo.files import write_island
from roofsight_pipelines.presets import BACKBONES
from tests.commands import cli
from tests.conftest import untrained_weights


def trials(project):
    """The names of the runs that are nested in the project's one training."""
    uri, (parent,) = f"sqlite:///{(project / 'mlflow.db').as_posix()}", roofsight.runs(project)
    client = MlflowClient(uri)
    found = client.search_runs(
        [client.get_run(parent.id).info.experiment_id], f"tags.mlflow.parentRunId = '{parent.id}'"
    )
    return [run.info.run_name for run in found]


def test_fusion_gains_survives_missing_heights_and_shows_a_storm(tmp_path, settings):
    before, after = (
        write_island(tmp_path / f"{storm}", 600, 0.75, 5, storm, overcast=True)
        for storm in (False, True)
    )
    project, heights = tmp_path / "island", {"dsm": before.dsm, "dtm": before.dtm}
    quick = settings | {"fusion.trials": 1}
    roofsight.init(
        project,
        labels=before.labels,
        target=["material", "shape"],
        set=quick,
        image=before.image,
        **heights,
    )
    roofsight.train(project)

    def scored(island, **rasters):
        return roofsight.score(project, footprints=island.footprints, image=island.image, **rasters)

    def f1(inventory):
        return roofsight.evaluate(inventory, truth=before.truth)["shape"].unseen.macro_f1.value

    both, alone = scored(before, **heights), scored(before)
    assert f1(both) > 0.85 and f1(both) > f1(alone) + 0.2
    assert both.roof_height_m.between(2, 10).mean() > 0.9 and "roof_height_m" not in alone
    assert "without heights" in (project / "reports/card.html").read_text()
    with pytest.raises(roofsight.InputError, match="--image"):
        roofsight.score(project, footprints=before.footprints, **heights)

    with rasterio.open(before.dsm) as source:
        profile, surface, (middle, _) = (
            source.profile,
            source.read(),
            source.xy(0, source.width // 2),
        )
    surface[:, :, : surface.shape[2] // 2] = np.nan
    with rasterio.open(half := tmp_path / "half.tif", "w", **profile) as dataset:
        dataset.write(surface)
    patchy, x = scored(before, dsm=half, dtm=before.dtm), both.centroid.x
    assert np.allclose(
        patchy.shape_conf[x < middle - 20], alone.shape_conf[x < middle - 20], atol=1e-4
    )
    assert np.allclose(
        patchy.shape_conf[x > middle + 20], both.shape_conf[x > middle + 20], atol=1e-4
    )

    was, now = (gpd.read_file(island.truth).material for island in (before, after))
    damaged = was != now
    stale, fresh = (
        (scored(after, **rasters).material_pred == now)[damaged].mean() for rasters in (heights, {})
    )
    assert stale > 0.8 and stale > fresh - 0.06


def test_every_cell_of_the_papers_matrix(tmp_path, island, truth):
    untrained_weights(tmp_path, *BACKBONES["classify"]["paper"])
    toy = {
        "chips.size": 32,
        "train.epochs": 1,
        "train.batch_size": 16,
        "train.precision": "float32",
        "export.precisions": [],
        "fusion.trials": 1,
    }
    toy |= {"machine.weights": str(tmp_path), "split.stratified": 0.25, "gate.min_per_class": 1}
    labels = truth[:110].assign(pitched=truth["shape"].isin(["gable", "hip"]))
    rasters = {"image": island.image, "dsm": island.dsm, "dtm": island.dtm}
    roofsight.init(
        project := tmp_path / "paper",
        labels=labels,
        target=["cover", "pitched"],
        preset="paper",
        set=toy,
        **rasters,
    )
    printed = cli("tables", project).stdout

    (run,) = roofsight.runs(project)
    folder = project / "mlartifacts" / run.id / "artifacts/tables"
    classes, networks, fusion = (
        json.loads((folder / f"table-{n}.json").read_text()) for n in (2, 3, 4)
    )
    assert sum(row["total"] for row in classes) == 2 * 110
    assert (len(networks), len(fusion)) == (2 * 2 * 3, 2 * 7)
    assert all(
        0 <= row[key] <= 100
        for row in networks + fusion
        for key in ("F1", "precision", "recall", "accuracy")
    )
    assert (
        "overstated by" in printed and "overstates" in (project / "reports/card.html").read_text()
    )
    assert len(trials(project)) == 2 * 6
    # What ships is the cell that validation chose.
    for target in ("cover", "pitched"):
        shipped = [
            row for row in networks + fusion if row["target"] == target and "*" in row["model"]
        ][-1]
        assert shipped["F1"] == pytest.approx(100 * run.metrics[f"{target}/macro_f1"], abs=0.01)


def test_accurate_on_heights_alone(tmp_path, island, truth, settings):
    budget = settings | {
        "tune.trials": 3,
        "tune.keep": 2,
        "train.epochs": 3,
        "train.learning_rate": "auto",
        "export.precisions": ["int8", "float16"],
        "fusion.trials": 1,
    }
    project = tmp_path / "lidar"
    roofsight.init(
        project,
        labels=truth[::3],
        target="shape",
        preset="accurate",
        set=budget,
        dsm=island.dsm,
        track_rasters=True,
    )
    log = cli("train", project).stderr
    assert log.count("Training heights") == 3  # The best trials are not trained a second time.
    assert sum(name.startswith("heights network") for name in trials(project)) == 3
    inventory = roofsight.score(project, footprints=island.footprints, dsm=island.dsm)
    assert roofsight.evaluate(inventory, truth=truth)["shape"].unseen.macro_f1.value > 0.8
    with pytest.raises(roofsight.InputError, match="--dsm"):
        roofsight.score(project, footprints=island.footprints, image=island.image)
