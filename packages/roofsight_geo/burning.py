"""Draw many shapes as pixels, one window at a time."""

from typing import Any

import numpy as np
import shapely
from rasterio.features import rasterize


class Stencil:
    """From pairs of shapes and their values. A later shape covers an earlier one."""

    def __init__(self, *parts: tuple[Any, Any]) -> None:
        self._shapes = np.concatenate([shapes for shapes, _ in parts])
        self._values = np.concatenate([np.broadcast_to(v, len(shapes)) for shapes, v in parts])
        self._tree = shapely.STRtree(self._shapes)

    def drawn(self, transform: Any, shape: tuple[int, int], fill: int) -> Any:
        """None where no shape is near."""
        window = shapely.box(*transform @ (0, shape[0]), *transform @ (shape[1], 0))
        near = np.sort(self._tree.query(window))
        pairs = zip(self._shapes[near], self._values[near].tolist(), strict=True)
        return rasterize(pairs, shape, fill, transform=transform, dtype="int32") if len(near) else None
