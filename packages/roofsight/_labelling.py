"""Hand buildings to a person to label: as a layer for QGIS, and as a page."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, check_output_file, scratch_beside
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.inventory import (
    CHANCE,
    CONFIDENCE,
    DRAW,
    NEW_IMAGERY,
    PREDICTION,
    PROBABILITY,
    SEEN,
    STRATUM,
    SURVEY,
    with_columns,
)
from roofsight_geo.labels import clean_column
from roofsight_geo.layer_files import check_layer_output, drafted_layer
from roofsight_geo.rasters import Rasters
from roofsight_report.labelling import labelling_form, write_labelling_page
from roofsight_report.sheet import view_buildings

_CHIP_PX = 320


@dataclass(frozen=True)
class Handout:
    frame: Any
    classes: dict[str, list[str]]
    hints: list[str]
    """One for each of the first rows, which are those that go on the page."""
    rasters: Rasters
    survey: str | None
    key: str | None
    """The column of ids."""


def check_handout(out: Path, overwrite: bool, inputs: Iterable[StrPath]) -> None:
    if out.suffix.lower() == ".html":
        raise InputError(f"End --out in .gpkg, not {out.name}. The page is written beside that.")
    check_layer_output(out, overwrite, inputs)
    check_output_file(out.with_suffix(".html"), overwrite)


def to_label(handout: Handout) -> Any:
    """The targets' columns start blank, so that only what a person puts there is a label."""
    blank = pd.array([None] * len(handout.frame), dtype="string")
    return with_columns(
        handout.frame,
        {SURVEY: [handout.survey or NEW_IMAGERY] * len(blank)}
        | dict.fromkeys(handout.classes, blank),
    )


@contextmanager
def drafted_handout(handout: Handout, frame: Any, out: Path) -> Iterator[Callable[[], Path]]:
    """Yield what puts the layer in place, and the page beside it."""
    # The model's answers would sway a check of the model.
    answers = tuple(
        t + end for t in handout.classes for end in (PREDICTION, CONFIDENCE, PROBABILITY)
    )
    hidden = [name for name in frame if CHANCE in frame and str(name).startswith(answers)]
    form = labelling_form(list(frame.columns), handout.classes, hidden)

    def put_in_place() -> Path:
        written = layer_in_place()
        if page.exists():
            page.replace(written.with_suffix(".html"))
        return written

    with drafted_layer(frame, out, form) as layer_in_place, scratch_beside(out) as draft:
        page = draft.with_suffix(".html")
        if handout.hints:
            _write_page(handout, frame[: len(handout.hints)].reset_index(drop=True), page)
        yield put_in_place


def _write_page(handout: Handout, shown: Any, page: Path) -> None:
    own = (DRAW, CHANCE, STRATUM, SURVEY, SEEN, *handout.classes)
    saved = shown[[*(name for name in own if name in shown), shown.geometry.name]]
    if handout.key and handout.key in shown:  # As text, since a browser would round a long number.
        saved = saved.assign(**{handout.key: clean_column(shown[handout.key])})
    sights = view_buildings(handout.rasters, measure_footprints(shown.geometry), {}, _CHIP_PX)
    advice = (
        "Give the saved file to roofsight totals --truth. Judge every building, hard ones too."
        if CHANCE in shown
        else "Give the saved file to roofsight add --labels."
    )
    write_labelling_page(page, page.stem, saved, sights, handout.classes, handout.hints, advice)
