"""An inventory drawn over its imagery, as one picture."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from matplotlib.collections import PolyCollection

from roofsight_geo.inventory import PREDICTION, targets_of
from roofsight_report.figures import COLOURS, picture


def draw_overview(inventory: Any, image: Path, title: str, path: Path) -> None:
    """One panel for each target. The image is one 8-bit, north-up file in the inventory's CRS."""
    with rasterio.open(image) as dataset:
        pixels = np.moveaxis(dataset.read([1, 2, 3], out_shape=(1200, 1200)), 0, -1)
        west, south, east, north = dataset.bounds
    targets = targets_of(inventory)
    with picture(path, 8 * len(targets), 8.6) as figure:
        figure.suptitle(title, fontsize=14)
        panels = figure.subplots(1, len(targets), squeeze=False)[0]
        for axes, (target, classes) in zip(panels, targets.items(), strict=True):
            axes.imshow(pixels // 2 + 20, extent=(west, east, south, north))
            for index, name in enumerate(classes):
                shapes = inventory.geometry[inventory[target + PREDICTION].isin([name])]
                rings = [shapely.get_coordinates(shape) for shape in shapes]
                colour, label = COLOURS[index % len(COLOURS)], f"{name} ({len(rings):,})"
                axes.add_collection(PolyCollection(rings, color=colour, label=label))
            axes.legend(title=f"Predicted {target}", loc="lower left", framealpha=0.95)
            axes.set_axis_off()
