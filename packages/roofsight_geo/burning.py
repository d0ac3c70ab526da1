"""From shapes to pixels and back, in any thread."""

import threading
from typing import Any

import numpy as np
import shapely
from rasterio.features import rasterize, shapes

# Both set the process's warning filters for a moment, and two at once would spoil them.
_ONE_AT_A_TIME = threading.Lock()


def trace(numbers: Any, transform: Any) -> dict[int, Any]:
    """The exact outline of each number but zero, in their order."""
    with _ONE_AT_A_TIME:
        patches = list(shapes(numbers, numbers > 0, 4, transform))
    found: dict[int, list[Any]] = {}
    for patch, value in patches:
        found.setdefault(int(value), []).append(shapely.geometry.shape(patch))
    return {number: shapely.MultiPolygon(found[number]) for number in sorted(found)}


class Stencil:
    """From pairs of shapes and their values. A later shape covers an earlier one."""

    def __init__(self, *parts: tuple[Any, Any]) -> None:
        self._shapes = np.concatenate([own for own, _ in parts])
        self._values = np.concatenate([np.broadcast_to(v, len(own)) for own, v in parts])
        self._tree = shapely.STRtree(self._shapes)

    def drawn(self, transform: Any, shape: tuple[int, int], fill: int) -> Any:
        """None where no shape is near."""
        window = shapely.box(*transform @ (0, shape[0]), *transform @ (shape[1], 0))
        near = np.sort(self._tree.query(window))
        if not len(near):
            return None
        pairs = zip(self._shapes[near], self._values[near].tolist(), strict=True)
        with _ONE_AT_A_TIME:
            return rasterize(pairs, shape, fill, transform=transform, dtype="int32")
