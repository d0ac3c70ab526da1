"""Find the table in a CSV file or a spreadsheet: its separator, its header and its geometry."""

import csv
import gzip
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

GEOMETRY_HEADS = ("geometry", "geom", "wkt", "the_geom", "wkt_geom")
_X_HEADS = ("longitude", "lon", "lng", "long", "x", "easting")
_Y_HEADS = ("latitude", "lat", "y", "northing")
_SEPARATORS = {"\t": "TAB", ",": "COMMA", ";": "SEMICOLON", "|": "PIPE"}
_WKT = re.compile(r"(SRID=\d+;)?(MULTI|CURVE)?(POLYGON|POINT|SURFACE)[ ZM]*\(.*\)", re.I | re.S)
_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 100_000, 50


@dataclass(frozen=True)
class _Table:
    separator: str
    skipped: int
    """The bytes of the titles above it."""
    rows: list[list[str]]
    is_named: bool
    """Its first row holds a name that was looked for."""

    @property
    def shapes(self) -> list[int]:
        """The columns that hold WKT."""
        return sorted(
            {i for row in self.rows for i, cell in enumerate(row) if _WKT.fullmatch(cell)}
        )

    @property
    def has_header(self) -> bool:
        return not any(map(_WKT.fullmatch, self.rows[0]))

    def head(self, wanted: Collection[str]) -> str | None:
        found = (cell for name in wanted for cell in self.rows[0] if cell.casefold() == name)
        return next(found, None)


def csv_dataset(path: Path, plain: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """What GDAL should open in place of ``plain``, and how. The header may hold ``names``."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as stream:
        sample = stream.read(_SAMPLE_CHARACTERS)
    if sample.startswith("{"):  # Microsoft's footprints are lines of GeoJSON, named .csv.gz.
        return f"GeoJSONSeq:{plain}", {}
    lines = list(io.StringIO(sample, newline=""))
    known = {name.casefold() for name in (*names, *GEOMETRY_HEADS, *_X_HEADS)}
    tables = filter(None, (_table(lines, separator, known) for separator in _SEPARATORS))
    table = max(
        tables,
        key=lambda t: (t.is_named or bool(t.shapes), _filled(t.rows[0]), -t.skipped),
        default=None,
    )
    if table is None:
        raise ValueError("it is empty")
    options = {
        "SEPARATOR": _SEPARATORS[table.separator],
        "HEADERS": "YES" if table.has_header else "NO",
        "EMPTY_STRING_AS_NULL": "YES",
    }
    start = f"/vsisubfile/{table.skipped}," if table.skipped else ""
    return f"CSV:{start}{plain}", options | _geometry_options(table)


def _table(lines: list[str], separator: str, known: set[str]) -> _Table | None:
    """A title, or Excel's line ``sep=;``, fills far fewer cells than a header does."""
    reader, starts, rows = csv.reader(lines, delimiter=separator), [0], []
    for row in islice(reader, _SAMPLE_ROWS):
        rows.append([cell.strip().lstrip("\ufeff").strip('"') for cell in row])
        starts.append(reader.line_num)
    most = max(map(_filled, rows), default=0)
    wide = [number for number, row in enumerate(rows) if 2 * _filled(row) > most]
    named = [n for n in wide if any(cell.casefold() in known for cell in rows[n])]
    if not wide:
        return None
    first = (named or wide)[0]
    return _Table(
        separator, len("".join(lines[: starts[first]]).encode()), rows[first:], bool(named)
    )


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _geometry_options(table: _Table) -> dict[str, str]:
    heads = table.rows[0] if table.has_header else []
    held = [(heads[i : i + 1] or [""])[0] or f"field_{i + 1}" for i in table.shapes]
    named = table.head(GEOMETRY_HEADS)
    if column := held[0] if held and named not in held else named:
        return {"GEOM_POSSIBLE_NAMES": column, "KEEP_GEOM_COLUMNS": "NO"}
    x, y = table.head(_X_HEADS), table.head(_Y_HEADS)
    return {"X_POSSIBLE_NAMES": x, "Y_POSSIBLE_NAMES": y} if x and y else {}
