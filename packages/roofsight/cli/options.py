"""Arguments and options that read alike in every command."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

Project = Annotated[str, Argument(metavar="[PROJECT]", help="The project's folder.")]
Model = Annotated[
    str,
    Argument(
        metavar="MODEL", help="A project (its champion), a bundle folder or models:/NAME@ALIAS."
    ),
]
Labels = Annotated[str | None, Option(metavar="FILE", help="Building polygons with their classes.")]
Unlabelled = Annotated[
    str | None,
    Option("--footprints", metavar="FILE", help="Buildings for `review` to choose from."),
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
    "shift": Annotated[
        str | None, Option(metavar="DX,DY", help="Move footprints east and north, in metres.")
    ],
    "bands": Annotated[
        str | None, Option(metavar="R,G,B", help="The numbers of the colour bands.")
    ],
    "white_level": Annotated[
        float | None,
        Option(metavar="VALUE", help="White in 16-bit or float imagery; measured by default."),
    ],
    "height_units": Annotated[
        str | None, Option(metavar="m|ft|us-ft|cm|mm", help="By default, what the files say.")
    ],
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
