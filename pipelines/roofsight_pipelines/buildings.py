"""Recognise the same building from batch to batch: by its id, else by its outline."""

from typing import Any

import numpy as np
import pandas as pd

from roofsight_gates.findings import Fate
from roofsight_geo.crs import offsets_in_metres
from roofsight_geo.footprints import Footprints
from roofsight_geo.matching import first_copies, match_footprints, only

_FARTHEST_REDRAW_M = 30


class Buildings:
    """The buildings met so far, numbered in the order of their first appearance."""

    def __init__(self) -> None:
        self.first = pd.DataFrame(columns=["building", "lon", "lat", "wanted", "group"])
        self.outlines = np.empty(0, object)
        self.by_id: dict[str, int] = {}

    def anchored(self) -> Any:
        """``first``, with a group's buildings in its first place and on its first stated side."""
        first, group = self.first.drop(columns="group"), self.first.group.dropna()
        shared = ["lon", "lat", "wanted"]
        first.loc[group.index, shared] = (
            first.loc[group.index, shared].groupby(group).transform("first")
        )
        return first

    def identify(
        self, footprints: Footprints, ids: Any, wanted: Any, groups: Any
    ) -> tuple[Any, Any]:
        """Each row's building, or -1 where it has none, and the row's fate."""
        outlines, count = footprints.polygons(), len(footprints)
        original = first_copies(outlines)
        fate = np.where(footprints.usable, Fate.USED, Fate.BAD_GEOMETRY).astype(object)
        has_id = ids.notna().to_numpy()
        places = pd.Series(original).where(footprints.usable).groupby(ids).transform("nunique")
        fate[(places > 1).to_numpy() & footprints.usable] = Fate.SHARED_ID

        building = np.array([self.by_id.get(name, -1) for name in ids], np.int64)
        named = np.flatnonzero((building >= 0) & (fate == Fate.USED))
        anchors = self.first[["lon", "lat"]].to_numpy(float)[building[named]]
        distance = np.linalg.norm(offsets_in_metres(footprints.centre[named], anchors), axis=1)
        reach = np.linalg.norm(footprints.axes[named], axis=2).max(axis=1) + _FARTHEST_REDRAW_M
        fate[named[distance > reach]] = Fate.SHARED_ID
        building[fate != Fate.USED] = -1

        open_rows = (building < 0) & (fate == Fate.USED) & (original == np.arange(count))
        unclaimed = self.outlines.copy()
        unclaimed[building[building >= 0]] = None
        matches = match_footprints(only(outlines, open_rows), unclaimed)
        building = np.where(open_rows, matches.partner, building)
        fate[matches.ambiguous & ~has_id] = Fate.AMBIGUOUS

        new = open_rows & (building < 0) & (fate == Fate.USED)
        building[new] = len(self.first) + np.arange(new.sum())
        lon, lat = footprints.centre[new].T
        place = [f"{x:.7f},{y:.7f}" for x, y in zip(lon, lat, strict=True)]
        names = np.where(has_id[new], ids[new], place)
        added = pd.DataFrame(
            {
                "building": names,
                "lon": lon,
                "lat": lat,
                "wanted": wanted[new].array,
                "group": groups[new].array,
            }
        )
        self.first = pd.concat([self.first, added], ignore_index=True) if len(self.first) else added
        self.outlines = np.concatenate([self.outlines, outlines[new]])

        copies = (building < 0) & (fate == Fate.USED)
        building[copies], fate[copies] = building[original[copies]], fate[original[copies]]
        kept = np.flatnonzero(building >= 0)
        self.outlines[building[kept]] = outlines[kept]
        self.by_id |= {ids[row]: building[row] for row in kept if has_id[row]}
        moved = wanted[kept].notna() & (
            wanted[kept] != self.first.wanted.to_numpy()[building[kept]]
        )
        fate[kept[moved]] = Fate.SIDE_KEPT
        return building, fate
