import csv

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from rasterio.transform import from_origin

import roofsight
from roofsight import InputError, risk
from roofsight_geo.layer_files import write_layer
from roofsight_risk.profile import default_profile, list_numbers, read_profile
from tests.commands import cli
from tests.risk.towns import MATERIALS, field, inventory, judged, survey
from tests.scenes import NORTH, WEST, box, layer, village, write_raster

ROOFS = ["concrete", "metal", "tile", "thatch", "tarpaulin"]


def scores(frame, hazard="flood", **options):
    column = risk(frame, hazard=hazard, **options)[f"{hazard}_risk"]
    return [None if pd.isna(score) else score for score in column]


@pytest.mark.parametrize(
    ("hazard", "intensity", "indices", "expected"),
    [
        ("flood", 0.5, [0.22, 0.33, 0.33, 0.6, 0.76], [2, 3, 3, 4, 5]),
        ("wind", "162 km/h", [0.0375, 0.1682, 0.25, 0.8438, 1], [1, 2, 3, 5, 5]),
        ("earthquake", "30%g", [0.28, 0.5, 0.7, 0.22, 0.08], [3, 4, 4, 2, 2]),
        ("heat", "100.4 F", [0.25, 0.45, 0.2, 0.12, 0.6], [3, 4, 2, 2, 4]),
    ],
)
def test_worked_examples(hazard, intensity, indices, expected):
    result = risk(survey(ROOFS), hazard=hazard, intensity=intensity)
    assert list(result[f"{hazard}_index"]) == pytest.approx(indices, abs=1e-4)
    assert list(result[f"{hazard}_risk"]) == expected
    assert "tarpaulin roof, likely on bamboo or mud" in result[f"{hazard}_reason"][4]
    assert result[f"{hazard}_advice"].nunique() == len(set(expected))


@pytest.mark.parametrize(
    ("hazard", "top", "strongest_first"),
    [
        ("flood", 6, ["concrete", "metal", "irregular_metal", "thatch", "tarpaulin"]),
        ("wind", 100, ["concrete", "metal", "tile", "irregular_metal", "thatch", "tarpaulin"]),
        ("earthquake", 2, ["tarpaulin", "thatch", "metal", "irregular_metal", "tile"]),
        ("heat", 55, ["thatch", "tile", "concrete", "metal", "tarpaulin"]),
    ],
)
def test_risk_never_falls_as_intensity_rises_or_the_roof_weakens(
    hazard, top, strongest_first, tmp_path
):
    """Intensity rises eastward, and the roof weakens by steps of probability southward."""
    count = len(strongest_first)
    steps = np.linspace(0, count - 1, 4 * count - 3)
    chances = np.repeat((1 - np.abs(steps[:, None] - np.arange(count))).clip(0), 60, axis=0)
    frame = village(len(chances), across=60).assign(
        material_pred=np.array(strongest_first)[chances.argmax(axis=1)],
        **{f"material_p_{name}": chances[:, i] for i, name in enumerate(strongest_first)},
    )
    ramp = field(tmp_path / "a.tif", np.tile(np.linspace(0, top, 60), (30, 1)), cell=15)
    slides = field(tmp_path / "b.tif", np.full((30, 60), 0.7), cell=15)
    result = risk(frame, hazard=hazard, intensity=ramp, landslide=slides)
    for column in ("index", "risk"):
        grid = result[f"{hazard}_{column}"].to_numpy(float).reshape(-1, 60)
        assert (np.diff(grid, axis=0) >= 0).all()
        assert (np.diff(grid, axis=1) >= 0).all()
    assert set(grid.ravel()) == {1, 2, 3, 4, 5}


def test_a_hip_roof_stands_more_wind():
    frame = survey(["metal"] * 3, roof_shape=["gable", "hip", None])
    assert scores(frame, "wind", intensity="125 mph") == [4, 2, 4]
    assert scores(frame, "wind", intensity=125, units="mph", shape="none") == [4, 4, 4]


def test_probabilities_carry_through():
    frame = judged(village(2), ["concrete"] * 2, [1, 0.6], ["concrete", "tarpaulin"])
    result = risk(frame, hazard="flood", intensity=0.5)
    assert list(result.flood_index) == pytest.approx([0.22, 0.6 * 0.22 + 0.4 * 0.76])
    assert list(result.flood_high_chance) == [0, 0.4]
    assert (list(result.flood_risk_min), list(result.flood_risk_max)) == ([2, 2], [2, 5])
    frame.loc[0, "material_pred"] = "tarpaulin"  # Corrected by hand.
    assert scores(frame, intensity=0.5) == [5, 3]


def test_the_unknown_is_never_low_risk(tmp_path):
    frame = inventory(["concrete", None, "concrete", "concrete", "concrete", "concrete"])
    frame.loc[2, "roof_status"] = "unfamiliar"
    frame.loc[5, "geometry"] = None
    depth = np.zeros((20, 60))
    depth[:, 45:] = -9999
    raster = field(tmp_path / "depth.tif", depth, nodata=-9999)
    result = risk(frame, hazard="flood", intensity=raster)
    assert list(result.flood_risk.fillna(0)) == [1, 0, 0, 0, 0, 0]
    assert result.flood_reason[1:].str.startswith("Not assessed").all()
    options = {"intensity": raster, "gaps_are_dry": True, "trust_unfamiliar": True}
    assert scores(frame, **options) == [1, None, 1, 1, None, None]


def test_the_deepest_water_at_a_building_counts_even_if_its_middle_is_a_gap(tmp_path):
    depth = np.zeros((20, 45))
    depth[:, :7] = 2
    depth[7:9, 8:10] = depth[7:9, 23:25] = np.nan
    raster = field(tmp_path / "depth.tif", depth)
    assert scores(survey(["concrete"] * 3), intensity=raster) == [4, None, 1]


def test_units_and_implausible_values(tmp_path):
    frame = survey(ROOFS).to_crs(4326)
    raster = field(tmp_path / "cm.tif", np.full((20, 90), 50))
    with pytest.raises(InputError, match=r"cm\.tif: 50 m is not a plausible flood depth"):
        scores(frame, intensity=raster)
    expected = scores(frame, intensity="0,5")
    assert scores(frame, intensity=raster, units="cm") == expected
    with rasterio.open(raster, "r+") as dataset:
        dataset.units, dataset.scales = ["mm"], [10]
    assert scores(frame, intensity=raster) == expected
    assert risk(frame, hazard="earthquake", intensity="8 MMI").earthquake_pga_g[0] == 0.401
    for hazard, value in (("wind", 180), ("earthquake", 7), ("heat", 315), ("flood", -1)):
        with pytest.raises(InputError, match="not a plausible"):
            scores(frame, hazard, intensity=value)
    with pytest.raises(InputError, match="nodata"):
        scores(frame, intensity=field(tmp_path / "gaps.tif", np.full((20, 90), -9999)))
    with pytest.raises(InputError, match="covers no building"):
        scores(village(1, start=(900, 0), material=["tile"]), intensity=raster)


def test_a_surge_reaches_only_ground_that_is_open_to_the_sea(tmp_path):
    ground = np.full((150, 240), 5.0)
    ground[:, :60], ground[45:105, 120:180] = 1, 0
    ground[68:78, 18:30] = np.nan  # The first building is cut out of the terrain.
    frame = layer([box(x, 70) for x in (20, 80, 145)], material=["concrete"] * 3)
    dtm = field(tmp_path / "dtm.tif", ground)
    assert list(risk(frame, hazard="flood", dtm=dtm, surge=2.5).flood_depth_m) == [1.5, 0, 0]
    assert list(risk(frame, hazard="flood", dtm=dtm, surge=6).flood_depth_m) == [5, 1, 6]


def test_terrain_on_another_datum_lines_up_with_the_buildings(tmp_path):
    """The Dutch grid's datum lies over 100 m from WGS 84."""
    ground = np.full((1, 100, 100), 5, np.float32)
    ground[:, 40:60, 40:60], ground[:, :30] = 0, 1
    dtm = write_raster(tmp_path / "a.tif", ground, from_origin(120_000, 487_000, 3, 3), 28992)
    houses = [shapely.box(120_145, y, 120_153, y + 6) for y in (486_850, 486_960)]
    frame = gpd.GeoDataFrame({"material": ["tile"] * 2}, geometry=houses, crs=28992)
    assert list(risk(frame, hazard="flood", dtm=dtm, surge=2).flood_depth_m) == [0, 1]


def test_streams_flood_by_the_height_above_them(tmp_path):
    """A valley whose floor falls 20 m: only height above the stream tells who is flooded."""
    y, x = np.mgrid[:100, :61] * 10.0
    dtm = field(tmp_path / "dtm.tif", 500 - y * 0.02 + np.abs(x - 300) * 0.1, cell=10)
    places = [(311, 501), (311, 901), (401, 501), (401, 901)]
    layer([box(*at) for at in places], material=["tile"] * 4).to_file(tmp_path / "a.gpkg")
    options = ("--hazard", "flood", "--dtm", dtm, "--river-rise", 3, "--out", "b.gpkg")
    # Compiling pyflwdir takes far longer than running it on so few cells.
    done = cli("risk", "a.gpkg", *options, cwd=tmp_path, NUMBA_DISABLE_JIT="1")
    assert "streams rising 3 m" in done.stdout
    depths = gpd.read_file(tmp_path / "b.gpkg").flood_depth_m
    assert list(depths) == pytest.approx([2, 2, 0, 0], abs=0.4)


def test_each_factor_moves_the_risk_and_is_named(tmp_path):
    frame = layer([box(20, 20), box(420, 20)], material=["metal"] * 2)
    west = np.tile(np.arange(50) < 25, (6, 1))
    line = layer([shapely.LineString([(WEST + 20, NORTH), (WEST + 20, NORTH - 60)])])
    slope = np.tile(100 + np.minimum(np.arange(50), 10) * 7.0, (6, 1))
    for options, words, sign in (
        ({"water": line}, "close to water", 1),
        ({"water": layer([box(-200, -200, 400, 400)])}, "close to water", 1),
        ({"roads": line}, "far from a road", -1),
        ({"dtm": field(tmp_path / "a.tif", np.where(west, 1, 50), 10)}, "on low ground", 1),
        ({"dtm": field(tmp_path / "b.tif", slope, 10)}, "on a steep slope", 1),
        ({"landslide": field(tmp_path / "c.tif", west, 10)}, "prone to landslides", 1),
        ({"vegetation": tmp_path / "c.tif"}, "dense vegetation, which helps", -1),
        ({"impervious": tmp_path / "c.tif"}, "paved surroundings", 1),
    ):
        result = risk(frame, hazard="flood", intensity=1, **options)
        assert np.sign(result.flood_index[0] - result.flood_index[1]) == sign, words
        assert result.flood_reason.str.contains(words).sum() == 1
    hut = risk(layer([box(0, 0, 3, 3)], material=["metal"]), hazard="flood", intensity=1)
    assert hut.flood_index[0] == pytest.approx(0.49 * 1.25 / (0.49 * 1.25 + 0.51), abs=1e-4)
    percent = field(tmp_path / "d.tif", west * 100, 10)
    with pytest.raises(InputError, match="--full-scale impervious=100"):
        scores(frame, impervious=percent)
    scaled = risk(frame, hazard="flood", impervious=percent, full_scale=["impervious=100"])
    assert list(scaled.flood_index) == list(result.flood_index)


def test_clusters_and_zones_are_ranked_by_concentration(tmp_path):
    weak = village(20, start=(1000, 0), material=["thatch"] * 15 + ["concrete"] * 5, ward="east")
    strong = village(20, material=["thatch"] * 2 + ["concrete"] * 18, ward="west")
    hut = village(1, start=(2000, 0), material=["thatch"], ward="west")
    frame = pd.concat([strong, weak, hut], ignore_index=True)
    result = risk(frame, hazard="flood", intensity=0.5, out=tmp_path / "a.gpkg")
    assert list(result.flood_zone_rank) == [3] * 20 + [1] * 20 + [2]
    clusters = gpd.read_file(tmp_path / "a-zones.gpkg")
    assert list(clusters.high_share) == [0.75, 1, 0.1]
    assert weak.centroid.within(clusters.geometry[0]).all()
    top = risk(frame, hazard="flood", intensity=0.5, zone_column="ward").attrs["top_zones"]
    assert [(zone["zone"], zone["high_risk"]) for zone in top] == [("east", 15), ("west", 3)]
    city = risk(village(900, across=30, material=["tile"] * 900), hazard="heat")
    assert city.heat_zone.nunique() == 9


def test_columns_are_found_or_asked_for():
    tile = scores(survey(["tile"]), "earthquake")
    assert scores(village(1, cover=["Roof Tiles"], wall_material=["wood"]), "earthquake") == tile
    two = village(1, old=["thatch"], new=["tile"])
    with pytest.raises(InputError, match=r"any of old, new .* --material old"):
        scores(two)
    assert scores(two, "earthquake", material="new") == tile
    with pytest.raises(InputError, match="--assume-material"):
        scores(village(1))
    assert scores(village(1), "earthquake", assume_material="tile") == tile


def test_the_line_shown_for_an_unknown_class_mends_it(tmp_path):
    frame = survey(["tile", "Ardoise: bleue", "7"])
    with pytest.raises(InputError) as caught:
        scores(frame)
    lines = str(caught.value).split("\n\n")[1]
    (profile := tmp_path / "mine.yaml").write_text(lines.replace("unknown", "tile"))
    assert scores(frame, profile=profile) == scores(survey(["tile"] * 3))


def test_an_edited_profile_is_checked_and_loses_its_source(tmp_path):
    path = roofsight.profile(tmp_path / "mine.yaml")
    text = path.read_text("utf-8")
    path.write_text(text.replace("0.5: 0.22", "0.5: 0.3"), "utf-8")
    assert scores(survey(["concrete"]), intensity=0.5, profile=path) == [3]
    bases = {each.name: each.basis for each in list_numbers(read_profile(path), "flood")}
    assert bases["curves.concrete"] == "assumption: edited from jrc"
    assert (bases["curves.metal"], bases["scores"]) == ("sourced: jrc", "assumption")
    for old, new, words in (
        ("0.5: 0.22", "0.5: 0.9", "not fall"),
        ("tin: metal", "tin: metl", "Did you mean 'metal'"),
        ("\nscores:", "\nscore:", "unknown key"),
    ):
        path.write_text(text.replace(old, new), "utf-8")
        with pytest.raises(InputError, match=words):
            read_profile(path)
    for model in default_profile().hazards.values():
        assert set(model.curves) == set(default_profile().roofs)


def test_observed_damage_tests_the_ranking():
    frame = survey(["concrete", "metal", "thatch", "tarpaulin", None])
    seen = layer(
        frame.centroid.translate(0, 6), damage=["None", "minor", "no damage", "Destroyed", "major"]
    )
    found = risk(frame, hazard="flood", intensity=0.5, observed=seen).attrs["validation"]
    assert (found["buildings"], found["left_out"], found["auc"]) == (4, 1, 0.75)
    assert found["spearman"] == pytest.approx(0.6325, abs=1e-4)
    own = risk(
        frame.assign(loss=[0, 0, 1, 2, 0]), hazard="flood", intensity=0.5, observed_column="loss"
    )
    assert own.attrs["validation"]["auc"] == 1


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".geojson", ".fgb"])
def test_every_format_gives_the_same_scores_and_keeps_text_as_text(suffix, tmp_path):
    frame = inventory([*MATERIALS, None], 0.7).assign(owner="=cmd|' /C calc'!A0")
    source = write_layer(frame, tmp_path / f"roofs{suffix}")
    result = risk(source, hazard="wind", zone_column="owner", out=tmp_path / "risk.csv")
    assert result.wind_index.equals(risk(frame, hazard="wind").wind_index)
    for name, column in (("risk.csv", "owner"), ("risk-zones.csv", "zone")):
        with (tmp_path / name).open(encoding="utf-8-sig") as file:
            assert next(csv.DictReader(file))[column] == "'=cmd|' /C calc'!A0"
    again = risk(tmp_path / "risk.csv", hazard="wind", intensity=0)
    assert set(again.columns) == set(result.columns)
    assert again.wind_risk.max() == 1


def test_buildings_astride_the_antimeridian_stay_together():
    frame = survey(["tile"] * 10).translate(819_380 - WEST, 8_118_000 - NORTH)
    frame = gpd.GeoDataFrame({"material": ["tile"] * 10}, geometry=frame.values)
    frame = frame.set_crs(32760, allow_override=True).to_crs(4326)
    assert frame.bounds.maxx.max() - frame.bounds.minx.min() > 359
    assert risk(frame, hazard="wind").wind_zone.nunique() == 1
    assert roofsight.totals(frame).area_m2[0] == pytest.approx(480, abs=3)
