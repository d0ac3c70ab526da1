"""Account for what damaged rasters cost a job, and stop it when that is too much."""

from collections import Counter
from dataclasses import dataclass, field

from roofsight_core.errors import GateError
from roofsight_core.progress import counted, note
from roofsight_geo.crs import Ints
from roofsight_geo.mosaic import Mosaic
from roofsight_geo.rasters import Rasters

DAMAGED = "damaged"
"""The array of a shard that holds, for each unit of work, a damaged raster or -1."""
MOST_DAMAGE = 0.2


def refuse_damaged_files(rasters: Rasters, most: float) -> None:
    """Before any work: too many of the files are truncated, or have no header."""
    for mosaic in rasters.mosaics:
        lost = _damaged_files(mosaic)
        _limit(len(lost) / (len(mosaic.unreadable) + len(mosaic.rasters)), most, _described(lost))


@dataclass
class Damage:
    rasters: Rasters
    total: int
    unit: str
    most: float | None
    by_raster: Counter[int] = field(default_factory=Counter)

    def add(self, damaged: Ints) -> None:
        self.by_raster.update(damaged[damaged >= 0].tolist())
        _limit(self.by_raster.total() / max(self.total, 1), self.most or 0, self._undecodable())

    def report(self) -> None:
        files = [file for mosaic in self.rasters.mosaics for file in _damaged_files(mosaic)]
        for fault in filter(None, (_described(files), self._undecodable())):
            note(f"WARNING: {fault} What nothing else shows is no_data. Copy the files again.")

    def _undecodable(self) -> str:
        if not self.by_raster:
            return ""
        names = [name for mosaic in self.rasters.mosaics for name in mosaic.names]
        files = _some([names[raster] for raster, _ in self.by_raster.most_common()])
        count = f"{self.by_raster.total():,} of {counted(self.total, self.unit)}"
        return f"Damaged blocks, which cannot be decoded, lie under {count}: {files}."


def _damaged_files(mosaic: Mosaic) -> list[str]:
    return [*mosaic.unreadable, *(raster.path for raster in mosaic.rasters if raster.is_cut_short)]


def _described(files: list[str]) -> str:
    count = counted(len(files), "raster is", "rasters are")
    return f"{count} truncated or unreadable: {_some(files)}." if files else ""


def _limit(share: float, most: float, fault: str) -> None:
    if share > most:
        raise GateError(
            f"{fault} That is {share:.0%} of them, and over {most:.0%}. Copy the files again, or "
            "score what is left with a higher --max-damage, up to 1."
        )


def _some(files: list[str]) -> str:
    return ", ".join(files[:10]) + (f" and {len(files) - 10:,} more" if len(files) > 10 else "")
