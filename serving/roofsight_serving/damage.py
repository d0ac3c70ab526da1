"""Account for what damaged rasters cost a job, and stop it when that is too much."""

from collections import Counter
from dataclasses import dataclass, field

from roofsight_core.errors import GateError
from roofsight_core.progress import counted, note
from roofsight_geo.crs import Ints
from roofsight_geo.rasters import Rasters

DAMAGED = "damaged"
"""The array of a shard that holds, for each unit of work, a damaged raster or -1."""
MOST_DAMAGE = 0.2


@dataclass
class Damage:
    rasters: Rasters
    total: int
    unit: str
    most: float | None
    by_raster: Counter[int] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        for mosaic in self.rasters.mosaics:
            lost, kept = len(mosaic.unreadable), len(mosaic.rasters)
            self._limit(lost / (lost + kept), self._unreadable())

    def add(self, damaged: Ints) -> None:
        self.by_raster.update(damaged[damaged >= 0].tolist())
        self._limit(self.by_raster.total() / max(self.total, 1), self._undecodable())

    def report(self) -> None:
        for fault in filter(None, (self._unreadable(), self._undecodable())):
            note(f"WARNING: {fault} What nothing else shows is no_data. Copy the files again.")

    def _limit(self, share: float, fault: str) -> None:
        if share > (self.most or 0):
            raise GateError(
                f"{fault} That is over {self.most or 0:.0%} of them. Copy the files again, "
                "or allow more with --max-damage, such as --max-damage 0.5."
            )

    def _unreadable(self) -> str:
        files = [file for mosaic in self.rasters.mosaics for file in mosaic.unreadable]
        count = counted(len(files), "damaged raster")
        return f"{count} cannot be read at all: {_some(files)}." if files else ""

    def _undecodable(self) -> str:
        if not self.by_raster:
            return ""
        names = [name for mosaic in self.rasters.mosaics for name in mosaic.names]
        files = _some([names[raster] for raster, _ in self.by_raster.most_common()])
        count = f"{self.by_raster.total():,} of {counted(self.total, self.unit)}"
        return f"Damaged blocks, which cannot be decoded, lie under {count}: {files}."


def _some(files: list[str]) -> str:
    return ", ".join(files[:10]) + (f" and {len(files) - 10:,} more" if len(files) > 10 else "")
