"""The gate on heights: the right kind of file, and roofs of a likely height."""

from dataclasses import replace

import numpy as np
import pandas as pd

from roofsight_gates.findings import Finding
from roofsight_gates.suite import Check, always, expect, run_suite
from roofsight_geo.footprints import Footprints
from roofsight_geo.placement import rows_on
from roofsight_geo.rasters import Heights, Rasters
from roofsight_geo.reading import cut_chips

COARSEST_SURFACE_M = 2.0
_SAMPLE = 64


def check_height_files(heights: Heights) -> list[Finding]:
    table = pd.DataFrame(
        {
            "file": name,
            "placed": np.isfinite(resolution := raster.resolution_m()),
            "single": raster.band_count - bool(raster.mask) == 1 and raster.palette is None,
            "resolution_m": resolution if mosaic is heights.surface else 0.0,
        }
        for mosaic in filter(None, (heights.surface, heights.terrain))
        for name, raster in zip(mosaic.names, mosaic.rasters, strict=True)
    )
    checks = [
        Check(
            "Heights have a CRS",
            always("placed"),
            lambda bad: f"{bad.some('file')}: no usable CRS. Use --assume-crs.",
        ),
        Check(
            "Heights have one band",
            always("single"),
            lambda bad: (
                f"{bad.some('file')}: wrong bands. Heights are one band of numbers; "
                "a picture of them, such as a hillshade, will not do."
            ),
        ),
        Check(
            "The surface is fine enough",
            expect.ExpectColumnValuesToBeBetween(
                column="resolution_m", max_value=COARSEST_SURFACE_M * 1.02
            ),
            lambda bad: (
                f"{bad.some('file')}: the resolution is too coarse to show a roof, at "
                f"{bad.rows.resolution_m.max():.3g} m a pixel; the limit is "
                f"{COARSEST_SURFACE_M:g} m."
            ),
        ),
    ]
    return run_suite(table, checks)


def check_roof_heights(name: str, footprints: Footprints, rasters: Rasters) -> list[Finding]:
    """Measure a sample of the buildings, which shows a wrong unit, datum or file."""
    assert rasters.heights
    covered = rows_on(rasters.heights.surface, footprints, rasters.shift)
    sample = footprints[covered[:: len(covered) // _SAMPLE + 1]]
    batches = cut_chips(replace(rasters, image=None, cube=None), sample, [], forgiving=True)
    found = pd.Series(
        [h for chips in batches if chips.heights for h in chips.heights.measures[:, 0]], dtype=float
    ).dropna()
    table = pd.DataFrame(
        {"found": [len(found) > 0], "height_m": [found.median() if len(found) else np.nan]}
    )
    checks = [
        Check(
            "Some footprints have heights",
            always("found"),
            lambda _: (
                f"{name} does not overlap any heights. Check their place, CRS and nodata value."
            ),
            refuses=False,
        ),
        Check(
            "Roofs have a likely height",
            expect.ExpectColumnValuesToBeBetween(column="height_m", min_value=-1, max_value=120),
            lambda bad: (
                f"The typical roof comes out {bad.rows.height_m.iloc[0]:.1f} m above the ground. "
                "Check that --dsm and --dtm are not swapped and share a vertical datum, that an "
                "--ndsm is not a DSM, and --height-units."
            ),
        ),
        Check(
            "Roofs stand above the ground",
            expect.ExpectColumnValuesToBeBetween(column="height_m", min_value=0.5),
            lambda _: (
                f"Most footprints of {name} are level with the ground. Unless the buildings are "
                "gone, the surface is a terrain model, or older than they are."
            ),
            refuses=False,
        ),
    ]
    return run_suite(table, checks)
