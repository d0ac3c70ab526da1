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
_SEPARATORS = {"\t": "TAB", ",": "COMMA", ";": "SEMICOLON", "|": "PIPE", " ": "SPACE"}
_HEX_OR_JSON = re.compile(r"(\\x)?[0-9a-f]{40,}|\{.*", re.I | re.S)
_WKT = re.compile(r"(SRID=\d+;)?(MULTI|CURVE)?(POLYGON|POINT|SURFACE)[ ZM]*\(.*\)", re.I | re.S)
_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 100_000, 50


@dataclass(frozen=True)
class _Table:
    separator: str
    skipped: int
    """The bytes of the titles above it."""
    rows: list[list[str]]
    named: int
    """How many of the names that were looked for its first row holds."""

    @property
    def shapes(self) -> list[int]:
        """The columns that hold WKT, those of polygons first."""
        cells = [(i, cell) for row in self.rows for i, cell in enumerate(row)]
        found = {("POINT" in cell.upper(), i) for i, cell in cells if _WKT.fullmatch(cell)}
        return [column for _, column in sorted(found)]

    @property
    def fitness(self) -> tuple[int, ...]:
        is_possible = self.separator != " " or bool(self.shapes)  # Any title has spaces.
        return is_possible, self.named, bool(self.shapes), _filled(self.rows[0]), -self.skipped


def csv_dataset(path: Path, plain: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """What GDAL should open in place of ``plain``, and how. The header may hold ``names``."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as stream:
        sample = stream.read(_SAMPLE_CHARACTERS)
    if "\0" in sample:  # GDAL would drop the rest of the line.
        raise UnicodeError
    if sample.startswith("{"):  # Microsoft's footprints are lines of GeoJSON, named .csv.gz.
        return f"GeoJSONSeq:{plain}", {}
    lines = list(io.StringIO(sample, newline=""))
    known = {name.casefold() for name in (*names, *GEOMETRY_HEADS, "id")}
    tables = filter(None, (_table(lines, separator, known) for separator in _SEPARATORS))
    table = max(tables, key=lambda table: table.fitness, default=None)
    if table is None:
        raise ValueError("it is empty")
    options = {
        "SEPARATOR": _SEPARATORS[table.separator],
        "HEADERS": "NO" if _has_shape(table.rows[0]) else "YES",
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
    if not any(map(_filled, rows)):
        return None
    end = next((number for number, row in enumerate(rows) if _has_shape(row)), len(rows))
    named = [
        len(known & {cell.casefold() for cell in row}) + 2 * all(_coordinates(row)) for row in rows
    ]
    if any(named[:end]):
        first = max(range(end), key=lambda number: (named[number], _filled(rows[number])))
    else:
        most = max(map(_filled, rows[: end + 1]))
        first = next(number for number, row in enumerate(rows) if 2 * _filled(row) > most)
    skipped = len("".join(lines[: starts[first]]).encode())
    return _Table(separator, skipped, rows[first:], named[first])


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _has_shape(row: list[str]) -> bool:
    return any(map(_WKT.fullmatch, row))


def _head(row: list[str], wanted: Collection[str]) -> str:
    return next((cell for name in wanted for cell in row if cell.casefold() == name), "")


def _coordinates(row: list[str]) -> tuple[str, str]:
    return _head(row, _X_HEADS), _head(row, _Y_HEADS)


def _geometry_options(table: _Table) -> dict[str, str]:
    heads = [] if _has_shape(table.rows[0]) else table.rows[0]
    held = [(heads[i : i + 1] or [""])[0] or f"field_{i + 1}" for i in table.shapes]
    column = _head(heads, GEOMETRY_HEADS)
    cells = [cell for row in table.rows[1:] if column for cell in row[heads.index(column) :][:1]]
    if held and column not in held and not any(map(_HEX_OR_JSON.fullmatch, cells)):
        column = held[0]
    if column:
        return {"GEOM_POSSIBLE_NAMES": column, "KEEP_GEOM_COLUMNS": "NO"}
    x, y = _coordinates(heads)
    return {"X_POSSIBLE_NAMES": x, "Y_POSSIBLE_NAMES": y} if x and y else {}
