"""Time the commands that run no network, on a small and a tenfold synthetic town."""

import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin
from tabulate import tabulate

from benchmarks.commands import hardware, roofsight

COUNTS, PLOT_PX, CRS = (5_000, 50_000), 32, "EPSG:32620"


def timings(folder: Path, count: int) -> dict[str, float]:
    across = int(np.ceil(np.sqrt(count)))
    plot = np.zeros((PLOT_PX, PLOT_PX), np.float32)
    plot[8:24, 6:26] = 6 - 0.25 * np.abs(np.arange(16) - 7.5)[:, None]
    heights, side = np.tile(plot, (across, across)), across * PLOT_PX
    place = {"crs": CRS, "transform": from_origin(5e5, 17e5, 0.5, 0.5), "tiled": True}
    dsm, labels, inventory = folder / "dsm.tif", folder / "labels.gpkg", folder / "roofs.gpkg"
    with rasterio.open(
        dsm, "w", "GTiff", side, side, 1, dtype="float32", compress="deflate", **place
    ) as out:
        out.write(heights, 1)
    row, column = np.divmod(np.arange(count), across)
    x, y = 5e5 + 16 * column + 3, 17e5 - 16 * row - 12
    kind = np.random.default_rng(0).choice(["metal", "concrete"], count)
    roofs = gpd.GeoDataFrame({"kind": kind}, geometry=shapely.box(x, y, x + 10, y + 8), crs=CRS)
    roofs.to_file(labels)
    roofs.rename(columns={"kind": "kind_pred"}).to_file(inventory)
    commands = {
        "init": (folder / "town", "--labels", labels, "--dsm", dsm),
        "add": (folder / "town", "--labels", labels),
        "evaluate": (inventory, "--truth", labels),
        "heights": ("--footprints", labels, "--dsm", dsm, "--out", folder / "heights.gpkg"),
    }
    return {name: roofsight(name, *arguments).seconds for name, arguments in commands.items()}


def main() -> None:
    print(hardware())
    rows = []
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            rows.append({"buildings": count, **timings(Path(folder), count)})
    print(tabulate(rows, "keys", floatfmt=".1f", tablefmt="github"))


if __name__ == "__main__":
    main()
