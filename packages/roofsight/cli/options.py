"""Arguments and options that read alike in every command."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Context, Option

Text = str | None
Texts = list[str] | None
Number = float | None


def takes(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


def given(context: Context, *own: str) -> dict[str, Any]:
    """A command's arguments, which are its function's too, apart from the program's ``own``."""
    stated = {name: value for name, value in context.params.items() if name not in own}
    return {name: value for name, value in stated.items() if value not in (None, (), [])}


Project = Annotated[str, Argument(metavar="[PROJECT]", help="The project's folder.")]
Model = Annotated[
    str,
    Argument(
        metavar="MODEL", help="A project (its champion), a bundle folder or models:/NAME@ALIAS."
    ),
]
Labels = Annotated[Text, takes("FILE", "Classes, on polygons, on points or in a table of ids.")]
IdColumn = Annotated[Text, takes("COLUMN", "Know buildings by this column, not by their place.")]
Zones = Annotated[Text, takes("FILE", "Polygons of wards, parishes or the like.")]
ZoneColumn = Annotated[
    Text, takes("COLUMN", "Names the zones; without --zones, a column of the inventory.")
]
Unlabelled = Annotated[
    str | None,
    Option("--footprints", metavar="FILE", help="Polygons for points, a table or `review`."),
]
LabelledArea = Annotated[
    str | None,
    Option(metavar="FILE", help="For a segmenter: the ground on which every building is drawn."),
]
Task = Annotated[
    str,
    Option(metavar="classify|segment|spectral", help="Judge footprints, find them, or read cubes."),
]
AssumeCrs = Annotated[str | None, Option(metavar="CRS", help="The CRS of inputs that have none.")]
TrackRasters = Annotated[bool, Option("--track-rasters", help="Copy the rasters into DVC.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Preset = Annotated[str, Option(metavar="fast|accurate|paper", help="The training recipe.")]
Shift = Annotated[Text, takes("DX,DY", "Move footprints east and north, in metres.")]
Bands = Annotated[Text, takes("R,G,B", "The numbers of the colour bands.")]
WhiteLevel = Annotated[Number, takes("VALUE", "White in 16-bit or float imagery; else measured.")]
HeightUnits = Annotated[Text, takes("m|ft|us-ft|cm|mm", "By default, what the files say.")]


def _paths(text: str) -> Any:
    return Annotated[list[str] | None, Option(metavar="R", help=text)]


_RASTERS = {
    "image": _paths(
        "Colour imagery. R is a file, VRT, folder, glob or URL; repeated, the last wins."
    ),
    "dsm": _paths("Surface heights."),
    "dtm": _paths("Terrain heights; without them the ground is estimated."),
    "ndsm": _paths("Heights above the ground."),
    "points": _paths("LAS or LAZ point clouds."),
    "cube": _paths("A hyperspectral image: ENVI (its header or its data) or GeoTIFF."),
    "assume_crs": AssumeCrs,
    "shift": Shift,
    "bands": Bands,
    "white_level": WhiteLevel,
    "height_units": HeightUnits,
}


def with_rasters(command: Callable[..., None]) -> Callable[..., None]:
    """Spell out a command's ``**rasters`` as options, for Typer to read."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _RASTERS.items()
    ]
    command.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return command
