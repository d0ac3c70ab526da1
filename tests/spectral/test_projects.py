import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
import spectral
from rasterio.features import rasterize

import roofsight
from roofsight_demo.cube import WAVELENGTHS, spectrum
from roofsight_geo import open_files
from roofsight_pipelines.project import open_project
from roofsight_pipelines.stages.gate import examine
from roofsight_serving.bundle import open_bundle
from tests.commands import cli
from tests.scenes import write_raster

pytestmark = pytest.mark.xdist_group("spectral")


@pytest.fixture(scope="module")
def model(once, island, truth):
    def fill(folder):
        rasters = {"cube": island.cube.with_suffix(".hdr"), "dsm": island.dsm, "dtm": island.dtm}
        labels = truth[::5].dissolve("material", as_index=False)[["material", "geometry"]]
        roofsight.init(folder / "project", task="spectral", labels=labels, **rasters)
        roofsight.train(folder / "project")

    return once("spectral", fill) / "project"


def test_roofs_are_judged_from_the_few_bands_that_are_read(model, island, truth, monkeypatch):
    read, real = set(), open_files.read_pixels
    monkeypatch.setattr(
        open_files, "read_pixels", lambda d, r, *a: read.add(r.bands) or real(d, r, *a)
    )
    inventory = roofsight.score(
        model, footprints=island.footprints, cube=island.cube, white_level=1e4
    )
    assert roofsight.evaluate(inventory, truth=truth)["material"].unseen.accuracy.value > 0.95
    wavelengths = open_bundle(model / "bundle").manifest.inputs.bands.wavelengths
    assert len(wavelengths) <= 10 and max(map(len, read)) <= len(wavelengths) + 10
    assert not any(1340 < nm < 1460 or 1790 < nm < 1960 for nm in wavelengths)
    assert "training spectra" in (model / "reports/card.html").read_text("utf-8")
    assert roofsight.totals(inventory)["count"].sum() == len(truth)
    assert roofsight.risk(inventory, hazard="flood").flood_risk.notna().mean() > 0.95


def test_the_class_raster_has_roofs_only_whatever_the_shards(model, island, truth, tmp_path):
    heights = ["--dsm", island.dsm, "--dtm", island.dtm]
    assert (
        "not a roof"
        in cli("score", model, "--cube", island.cube, *heights, "--out", tmp_path / "a.tif").stdout
    )
    with rasterio.open(tmp_path / "a.tif") as file:
        (classes, percent), names = file.read(), file.tags(1)
        codes = truth.material.map(
            {name: int(key[6:]) for key, name in names.items() if key.startswith("CLASS")}
        )
        inner = rasterize(
            zip(truth.buffer(-1.5), codes, strict=True), file.shape, transform=file.transform
        )
        built = rasterize(truth.buffer(1.5), file.shape, transform=file.transform)
        assert len({file.colormap(1)[code] for code in range(6)}) == 6
    judged = (inner > 0) & (classes > 0)
    assert (
        judged.sum() > 0.75 * (inner > 0).sum() and np.mean(classes[judged] == inner[judged]) > 0.9
    )
    assert np.mean(classes[built == 0] == 0) > 0.98 and 80 < percent[judged].mean() <= 100
    rasters = {"cube": island.cube, "dsm": island.dsm, "dtm": island.dtm}
    roofsight.score(model, **rasters, out=tmp_path / "b.tif", shard_size=600)
    with rasterio.open(tmp_path / "b.tif") as file:
        assert np.array_equal(file.read(1), classes)


def test_points_are_labels_and_a_cube_needs_its_task(island, truth, tmp_path):
    points = truth.set_geometry(truth.centroid)[:200]
    options = {"labels": points, "target": "material", "cube": island.cube}
    with pytest.raises(roofsight.InputError, match="--task spectral"):
        roofsight.init(tmp_path / "a", **options | {"labels": truth})
    assert sum(roofsight.init(tmp_path / "a", task="spectral", **options).sides.values()) == 200
    roofs = examine(open_project(tmp_path / "a"))[1].roofs.to_crs(truth.crs)
    assert shapely.distance(roofs.geometry.union_all(), points.geometry).max() == 0


def test_the_papers_ladder_from_a_filtered_and_grouped_library(tmp_path):
    random, roof = np.random.default_rng(0), np.arange(240) // 4
    kinds = np.array([spectrum(0.3, [(nm, 150, 0.6)]) for nm in (550, 1000, 2200)])
    spectra = kinds[roof % 3] * random.uniform(0.8, 1.2, 60)[roof, None] + random.normal(
        0, 0.004, (240, 69)
    )
    spectral.envi.SpectralLibrary(spectra * 10_000, {"wavelength": list(WAVELENGTHS)}).save(
        str(tmp_path / "lib")
    )
    rows = [f"{'abc'[r % 3] * 5},roof {r},{'field' if r < 6 else 'air'}" for r in roof]
    (tmp_path / "lib.csv").write_text("\n".join(["material,roof,scale", *rows]))
    chosen = {"labels.where": {"scale": "air"}, "split.group": "roof"}
    options = {"labels": tmp_path / "lib.sli", "target": "material", "set": chosen}
    sides = roofsight.init(tmp_path / "p", task="spectral", preset="paper", **options).sides
    assert sum(sides.values()) == 216 and all(count % 4 == 0 for count in sides.values())
    tables = roofsight.tables(tmp_path / "p")
    for file in ("footprints", "test"):
        assert set(
            gpd.read_parquet(tmp_path / f"p/work/{file}.parquet").block.value_counts() % 4
        ) == {0}
    accuracy = tables.accuracy.assign(classifier=tables.accuracy.classifier.str.strip(" *"))
    table = accuracy.pivot(index="subset", columns="classifier", values="overall")
    assert (
        table.shape == (15, 3)
        and table.loc[["all bands", "14 MNF", "14 PCA"], ["SVM", "ANN"]].min(axis=None) > 95
    )
    assert table.SAM["all bands"] > 95 and tables.plot.stat().st_size > 10_000
    assert tables.errors.filter(like="as ").to_numpy().sum() == 45 * sides["test"]


def test_a_cube_on_another_scale_is_refused_until_it_is_stated(model, island, tmp_path):
    with rasterio.open(island.cube) as cube:
        path = write_raster(tmp_path / "a.tif", cube.read()[:, 200:300, 200:300] // 10)
    with rasterio.open(path, "r+") as file:
        file.descriptions = [f"{nm} nm" for nm in WAVELENGTHS]
    with pytest.raises(roofsight.GateError, match="--white-level"):
        roofsight.score(model, cube=path, out=tmp_path / "b.tif")
    counts = roofsight.score(model, cube=path, out=tmp_path / "b.tif", white_level=1000)
    assert (counts.pixels > 0).all()


def test_berlins_land_cover_is_learned_from_its_multipolygons(real_data, tmp_path):
    labels, settings = next(real_data.glob("berlin/*.shp")), ["spectral.roof_mask=false"]
    options = {"cube": real_data / "berlin", "labels": labels, "target": "Level_2"}
    roofsight.init(tmp_path / "berlin", task="spectral", set=settings, **options)
    assert roofsight.train(tmp_path / "berlin").alias == "champion"
    roofsight.score(tmp_path / "berlin", cube=options["cube"], out=tmp_path / "a.tif")
    cover = gpd.read_file(labels).sort_values("Level_2")
    with rasterio.open(tmp_path / "a.tif") as file:
        inner = zip(cover.to_crs(file.crs).make_valid().buffer(-4.5), range(1, 6), strict=True)
        truth, found = rasterize(inner, file.shape, transform=file.transform), file.read(1)
    for pavement_roof_or_tree in (2, 3, 5):
        assert np.mean(found[truth == pavement_roof_or_tree] == pavement_roof_or_tree) > 0.75
