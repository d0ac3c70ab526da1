"""The gate on rasters and footprints, before training and before scoring."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from roofsight_core.progress import counted
from roofsight_gates.findings import Finding, refused
from roofsight_gates.heights import check_height_files, check_roof_heights
from roofsight_gates.suite import Check, always, ever, expect, not_empty, run_suite
from roofsight_geo.footprints import LONGEST_M, Footprints, measure_footprints
from roofsight_geo.layers import Layer
from roofsight_geo.matching import first_copies
from roofsight_geo.mosaic import Mosaic
from roofsight_geo.placement import rows_on
from roofsight_geo.rasters import Rasters

_ASSUME = "Give it with --assume-crs, such as --assume-crs EPSG:32620."


def check_inputs(
    rasters: Rasters, layer: Layer, coarsest_m: float
) -> tuple[list[Finding], Footprints | None]:
    """The findings and, unless they stopped that, the footprints as measured."""
    findings = check_rasters(rasters, coarsest_m) + check_layer(layer)
    if refused(findings):
        return findings, None
    footprints = measure_footprints(layer.frame.geometry)
    return findings + check_placement(layer.name, footprints, rasters), footprints


def check_rasters(rasters: Rasters, coarsest_m: float) -> list[Finding]:
    findings = check_imagery(rasters.image, coarsest_m) if rasters.image else []
    if rasters.cube:  # Its pixels are judged one by one, however coarse.
        findings = check_imagery(rasters.cube.as_image(), 1000)
    return findings + (check_height_files(rasters.heights) if rasters.heights else [])


def check_placement(name: str, footprints: Footprints, rasters: Rasters) -> list[Finding]:
    what = "imagery" if rasters.picture else "heights"
    findings = check_footprints(name, footprints.shifted(rasters.shift), rasters.main, what)
    if rasters.heights and not refused(findings):
        findings += check_roof_heights(name, footprints, rasters)
    return findings


def check_imagery(mosaic: Mosaic, coarsest_m: float) -> list[Finding]:
    rasters = mosaic.rasters
    resolution = np.array([raster.resolution_m() for raster in rasters])
    table = pd.DataFrame(
        {
            "file": mosaic.names,
            "placed": np.isfinite(resolution),
            "bands": [raster.band_count for raster in rasters],
            "colour": [bool(raster.bands) for raster in rasters],
            "resolution_m": resolution,
        }
    )
    checks = [
        Check(
            "Imagery has a CRS",
            always("placed"),
            lambda bad: (
                f"{bad.some('file')}: no usable CRS or position. {_ASSUME} "
                "A picture also needs its world file or .aux.xml beside it."
            ),
        ),
        Check(
            "Imagery has red, green and blue",
            always("colour"),
            lambda bad: (
                f"{bad.some('file')}: wrong bands. Red, green and blue are not to be found among "
                f"{counted(bad.rows.bands.iloc[0], 'band')}. Leave out what is not colour imagery, "
                "or number the three with --bands, such as --bands 3,2,1."
            ),
        ),
        Check(
            "Imagery is fine enough",
            expect.ExpectColumnValuesToBeBetween(
                column="resolution_m", max_value=coarsest_m * 1.02
            ),
            lambda bad: (
                f"{bad.some('file')}: the resolution is too coarse, at "
                f"{bad.rows.resolution_m.max():.3g} m a pixel. Use imagery of {coarsest_m:.2g} m "
                "or finer, or train on imagery like this (gate.coarsest_m in params.yaml)."
            ),
        ),
    ]
    return run_suite(table, checks)


def check_layer(layer: Layer) -> list[Finding]:
    table = pd.DataFrame({"placed": [layer.frame.crs is not None][: len(layer.frame)]})
    filled = Check(
        "There are footprints",
        not_empty(),
        lambda _: f"{layer.name} is empty: it holds no buildings. Check the file and its layer.",
    )
    placed = Check(
        "Footprints have a CRS",
        always("placed"),
        lambda _: f"{layer.name} has no CRS, or one that its coordinates do not fit. {_ASSUME}",
    )
    return run_suite(table, [filled], [placed])


def check_footprints(name: str, footprints: Footprints, mosaic: Mosaic, what: str) -> list[Finding]:
    rows = np.arange(len(footprints))
    covered = np.isin(rows, rows_on(mosaic, footprints, (0, 0)))
    table = pd.DataFrame(
        {
            "row": rows + 1,
            "usable": footprints.usable,
            "valid": ~footprints.repaired,
            "unique": first_copies(footprints.polygons()) == rows,
            "covered": covered,
            "covered_if_usable": covered | ~footprints.usable,
        }
    )

    def remark(check: str, column: str, fault: str) -> Check:
        return Check(
            check,
            always(column),
            lambda bad: (
                f"{name}: {counted(bad.count, 'footprint')} {fault} (row {bad.some('row')})."
            ),
            refuses=False,
        )

    polygons = Check(
        "Footprints are polygons",
        ever("usable"),
        lambda _: (
            f"{name} has no usable geometry. Buildings must be polygons under {LONGEST_M:,.0f} m "
            "long, not points or lines. If they are, the file's CRS is wrong."
        ),
    )
    overlap = Check(
        f"Footprints overlap the {what}",
        ever("covered"),
        lambda _: (
            f"{name} does not overlap the {what}. The footprints lie around "
            f"{_around(footprints.centre)} and the {what} around "
            f"{_around(shapely.get_coordinates(mosaic.layout.outlines))}. "
            "Check that both are of the same place, and the CRS of each."
        ),
    )
    remarks = [
        remark("Every geometry is usable", "usable", "with bad geometry, which cannot be judged"),
        remark("Every geometry is valid", "valid", "with invalid geometry, read as mended"),
        remark("No duplicates", "unique", "with the duplicate outline of an earlier row"),
        remark(f"Every footprint is on the {what}", "covered_if_usable", f"off the {what}"),
    ]
    return run_suite(table, [polygons], [overlap], remarks)


def _around(lonlat: Any) -> str:
    longitude, latitude = np.nanmedian(lonlat, axis=0)
    return f"longitude {longitude:.4f}, latitude {latitude:.4f}"
