"""Commands that turn an inventory into totals, risk, change, exposure and a map."""

from typing import Annotated

from typer import Argument, Context, Option

import roofsight
from roofsight.cli import options
from roofsight.cli.options import IdColumn, Number, Text, Texts, ZoneColumn, Zones, given, takes

Inventory = Annotated[
    str, Argument(metavar="INVENTORY", help="From `roofsight score`, or your own survey.")
]
Out = Annotated[str, takes("FILE", "In any format of an inventory.")]
Truth = Annotated[Text, takes("FILE", "True classes of a random sample, in any form of labels.")]
AssumeRandom = Annotated[
    bool, Option("--assume-random", help="Every building had the same chance to be in --truth.")
]
Profile = Annotated[Text, takes("FILE", "Your own classes and numbers; see `roofsight profile`.")]
Material = Annotated[Text, takes("COLUMN", "The roof's material, where that is not plain.")]
Shape = Annotated[Text, takes("COLUMN", "The roof's shape, or 'none' to leave it out.")]
TrustUnfamiliar = Annotated[
    bool, Option("--trust-unfamiliar", help="Use the predictions of unfamiliar roofs too.")
]


def totals(
    context: Context,
    inventory: Inventory,
    out: Annotated[str, takes("FILE", "A .csv or .json table, or a layer of the zones.")],
    zones: Zones = None,
    zone_column: ZoneColumn = None,
    truth: Truth = None,
    assume_random: AssumeRandom = False,
    target: Annotated[Texts, takes("COLUMN", "What to count; by default, all.")] = None,
    id_column: IdColumn = None,
    assume_crs: options.AssumeCrs = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Count roofs by class and zone, with error bars from a checked sample."""
    from roofsight_report.outcomes import describe_totals

    table = roofsight.totals(**given(context))
    print(f"{describe_totals(table)}\n\nWrote {table.attrs['path']}.")


def risk(
    context: Context,
    inventory: Inventory,
    hazard: Annotated[str, takes("flood|wind|earthquake|heat", "Which hazard.")],
    out: Out,
    intensity: Annotated[
        Texts, takes("R|VALUE", "Depth, gust, shaking or heat: rasters, or one value like 180km/h.")
    ] = None,
    units: Annotated[
        Text, takes("UNIT", "Of --intensity; by default the raster's own, or m, m/s, g and C.")
    ] = None,
    gaps_are_dry: Annotated[
        bool, Option("--gaps-are-dry", help="The depth raster's nodata is dry land.")
    ] = False,
    dtm: Annotated[Texts, takes("R", "Terrain: for slope, elevation and derived floods.")] = None,
    surge: Annotated[Number, takes("METRES", "Flood the DTM from the sea, to this level.")] = None,
    river_rise: Annotated[Number, takes("METRES", "Flood the DTM from its streams.")] = None,
    height_units: options.HeightUnits = None,
    water: Annotated[Text, takes("FILE", "Rivers, lakes and the coast.")] = None,
    roads: Annotated[Text, takes("FILE", "Roads.")] = None,
    landslide: Annotated[Texts, takes("R", "Landslide susceptibility, from 0 to 1.")] = None,
    impervious: Annotated[Texts, takes("R", "The share of paved ground, from 0 to 1.")] = None,
    vegetation: Annotated[Texts, takes("R", "Vegetation cover or NDVI, up to 1.")] = None,
    full_scale: Annotated[
        Texts, takes("NAME=TOP", "For those three on another scale, as in impervious=100.")
    ] = None,
    profile: Profile = None,
    material: Material = None,
    shape: Shape = None,
    assume_material: Annotated[Text, takes("CLASS", "Give every roof this material.")] = None,
    trust_unfamiliar: TrustUnfamiliar = False,
    zones: Zones = None,
    zone_column: ZoneColumn = None,
    observed: Annotated[Text, takes("FILE", "Damage seen after an event, to test against.")] = None,
    observed_column: Annotated[Text, takes("COLUMN", "There, or in the inventory.")] = None,
    id_column: IdColumn = None,
    assume_crs: options.AssumeCrs = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score each dwelling's risk from 1 to 5: a screening rank, not a loss forecast."""
    from roofsight_report.outcomes import describe_risk

    result = roofsight.risk(**given(context))
    print(describe_risk(result, hazard.strip().lower()))
    print(f"\nWrote {result.attrs['path']}, and the ranked zones to {result.attrs['zones_path']}.")


def profile(
    out: Annotated[str, takes("FILE.yaml", "Where to write it.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write the default risk profile, to edit and pass as --profile."""
    print(f"Wrote {roofsight.profile(out, overwrite=overwrite)}.")


def change(
    context: Context,
    before: Annotated[str, Argument(metavar="BEFORE", help="The earlier inventory.")],
    after: Annotated[str, Argument(metavar="AFTER", help="The later inventory.")],
    out: Out,
    id_column: IdColumn = None,
    material: Material = None,
    shape: Annotated[Text, takes("COLUMN", "Compare the roof's shape instead.")] = None,
    profile: Profile = None,
    least_chance: Annotated[float, takes("P", "A change less likely is uncertain.")] = 0.7,
    before_area: Annotated[Text, takes("FILE", "The ground that the earlier survey saw.")] = None,
    after_area: Annotated[Text, takes("FILE", "The ground that the later survey saw.")] = None,
    accept_model_change: Annotated[
        bool, Option("--accept-model-change", help="Compare the answers of different models.")
    ] = False,
    trust_unfamiliar: TrustUnfamiliar = False,
    assume_crs: options.AssumeCrs = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find the roofs that were damaged or repaired, and the buildings that are new or gone."""
    from roofsight_report.outcomes import describe_change

    result = roofsight.change(**given(context))
    print(f"{describe_change(result)}\n\nWrote {result.attrs['path']}.")


def exposure(
    context: Context,
    inventory: Inventory,
    out: Annotated[str, takes("DIR", "The folder for exposure.csv and exposure.xml.")],
    profile: Profile = None,
    material: Material = None,
    shape: Shape = None,
    roofs_only: Annotated[
        bool, Option("--roofs-only", help="Do not infer the walls from the roof.")
    ] = False,
    trust_unfamiliar: TrustUnfamiliar = False,
    cost_per_m2: Annotated[Number, takes("COST", "Add structural values, by plan area.")] = None,
    currency: Annotated[str, takes("CODE", "Of that cost.")] = "USD",
    zones: Zones = None,
    zone_column: ZoneColumn = None,
    id_column: Annotated[Text, takes("COLUMN", "Names the assets.")] = None,
    assume_crs: options.AssumeCrs = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write an exposure model for OpenQuake, with GEM taxonomy strings."""
    from roofsight_report.outcomes import describe_assets

    assets = roofsight.exposure(**given(context))
    print(f"{describe_assets(assets)}\n\nWrote {assets.attrs['path']}, and its table beside it.")


def report(
    context: Context,
    inventory: Inventory,
    out: Annotated[str, takes("FILE.html", "The page.")],
    image: Annotated[Texts, takes("R", "Imagery to draw the buildings over.")] = None,
    before_image: Annotated[Texts, takes("R", "Earlier imagery, to swipe against it.")] = None,
    title: Annotated[Text, takes("TEXT", "The page's heading.")] = None,
    notice: Annotated[Text, takes("TEXT", "A line under it: a date, a source, a caution.")] = None,
    model: Annotated[Text, takes("MODEL", "The model that scored it, for its accuracy.")] = None,
    profile: Annotated[Text, takes("FILE", "The profile that gave the risk scores.")] = None,
    show: Annotated[Texts, takes("COLUMN", "A column of yours to show on a click.")] = None,
    target: Annotated[Texts, takes("COLUMN", "Another column of classes to colour by.")] = None,
    zones: Zones = None,
    zone_column: ZoneColumn = None,
    truth: Truth = None,
    assume_random: AssumeRandom = False,
    id_column: IdColumn = None,
    megapixels: Annotated[int, takes("N", "The most imagery to embed.")] = 250,
    bands: options.Bands = None,
    white_level: options.WhiteLevel = None,
    shift: options.Shift = None,
    assume_crs: options.AssumeCrs = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a map and summary as one web page that opens offline."""
    page = roofsight.report(**given(context))
    print(f"Wrote {page} ({page.stat().st_size / 1e6:.1f} MB). It opens in any browser, offline.")
