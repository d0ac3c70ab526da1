"""``report``."""

from collections.abc import Sequence
from pathlib import Path

import shapely

from roofsight._options import Paths, parse_rasters
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, as_list, check_output_file
from roofsight_geo.crs import moved
from roofsight_geo.inventory import MODEL, PREDICTION
from roofsight_geo.layers import LayerSource, files_of
from roofsight_geo.rasters import RasterOptions, open_rasters
from roofsight_geo.themes import main_theme, readable
from roofsight_metrics.scores import Scores
from roofsight_report import briefing
from roofsight_report.map_data import make_views, map_data
from roofsight_report.map_page import write_map
from roofsight_report.tiles import tile_imagery
from roofsight_risk.buildings import Buildings, open_buildings, open_checks
from roofsight_risk.profile import default_profile, read_profile
from roofsight_risk.tally import derived_targets, read_target, roof_targets, tally
from roofsight_risk.zones import open_zones

MOST_BUILDINGS = 300_000


def report(
    inventory: LayerSource,
    *,
    out: StrPath,
    image: Paths = None,
    before_image: Paths = None,
    title: str | None = None,
    notice: str | None = None,
    model: StrPath | None = None,
    profile: StrPath | None = None,
    show: str | Sequence[str] = (),
    target: str | Sequence[str] = (),
    zones: LayerSource | None = None,
    zone_column: str | None = None,
    truth: LayerSource | None = None,
    assume_random: bool = False,
    id_column: str | None = None,
    megapixels: float = 250,
    bands: str | Sequence[int] | None = None,
    white_level: float | None = None,
    shift: str | Sequence[float] | None = None,
    assume_crs: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the map and its summary as one page that opens offline.

    Of the user's own columns it holds only an id and those in ``show``, since pages get passed on.
    """
    page = Path(out)
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page} is not named as a web page. End --out in .html.")
    if before_image and not image:
        raise InputError("--before-image is swiped against --image. Give that too.")
    if not 1 <= megapixels <= 2000:
        raise InputError("--megapixels must be from 1 to 2,000, or no browser would open the page.")
    shared = {"bands": bands, "white_level": white_level, "shift": shift, "assume_crs": assume_crs}
    flights = {
        name: open_rasters(parse_rasters(RasterOptions, {"image": paths, **shared}))
        for name, paths in (("imagery", image), ("before", before_image))
        if paths
    }
    inputs = [file for rasters in flights.values() for file in rasters.files]
    check_output_file(page, overwrite, [*inputs, *files_of(inventory, zones, truth, profile)])
    buildings = open_buildings(inventory, assume_crs, id_column)
    if len(buildings) > MOST_BUILDINGS:
        raise InputError(
            f"{buildings.name} has {len(buildings):,} buildings, and a page holds "
            f"{MOST_BUILDINGS:,}. Make one for each district, or open the file in QGIS."
        )
    scores = None if model is None else _test_figures(model, buildings)
    areas = open_zones(buildings, zones, zone_column, assume_crs)
    checked = None if truth is None else open_checks(truth, buildings, id_column, assume_crs)
    named = [name.removesuffix(PREDICTION) for name in as_list(target)]
    targets = list(dict.fromkeys(named + roof_targets(buildings)))
    views = make_views(buildings, [read_target(buildings, name) for name in targets])
    counted_too = targets + derived_targets(buildings)
    totals = tally(buildings, areas, checked, counted_too, assume_random, id_column)

    sites, offset = buildings.sites, next((each.shift for each in flights.values()), (0, 0))
    shapes = moved(sites.shapes, sites.crs, sites.local_crs)
    shapes = shapely.transform(shapes, lambda points: points + offset)
    shown = [*filter(None, [id_column or buildings.id_column()]), *as_list(show)]
    data = map_data(buildings, shapes, views, areas, shown)
    data["first"] = theme.column if (theme := main_theme(buildings.frame)) and not named else None
    for name, rasters in flights.items():
        points = sites.metres[sites.placed] + offset
        data[name] = tile_imagery(rasters.main, sites.local_crs, points, megapixels / len(flights))
    trust = briefing.accuracy(buildings, scores)
    write_map(
        page,
        data,
        title=title or (readable(buildings.path.stem) if buildings.path else "Roofs"),
        notice=notice,
        headlines=briefing.headlines(buildings, views),
        sections=[*briefing.sections(buildings, views, totals, areas), *filter(None, [trust])],
        limits=briefing.limits(buildings, totals),
        assumptions=briefing.assumptions(buildings, [read_profile(profile), default_profile()]),
    )
    return page


def _test_figures(model: StrPath, buildings: Buildings) -> dict[str, Scores]:
    from roofsight._models import resolve_model  # It loads far more than a map otherwise needs.

    manifest = resolve_model(model).manifest
    used = list(buildings.text(MODEL).categories) if buildings.find(MODEL) else []
    if used != [manifest.label]:
        raise InputError(
            f"{buildings.name} was judged by {', '.join(used[:5]) or 'no model'}, and {model} is "
            f"{manifest.label}, so its accuracy would mislead. Name the model that scored it."
        )
    return {name: Scores(**each) for name, each in manifest.metrics.get("test", {}).items()}
