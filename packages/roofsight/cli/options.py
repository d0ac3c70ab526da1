"""Arguments and options that read alike in every command."""

from typing import Annotated

from typer import Argument, Option

Project = Annotated[str, Argument(metavar="[PROJECT]", help="The project's folder.")]
Model = Annotated[
    str,
    Argument(
        metavar="MODEL", help="A project (its champion), a bundle folder or models:/NAME@ALIAS."
    ),
]
_IMAGE = Option(
    metavar="R",
    help="A file, VRT, folder, glob or URL. Repeat it; where they overlap, the last wins.",
)
Image = Annotated[list[str], _IMAGE]
OptionalImage = Annotated[list[str] | None, _IMAGE]
Labels = Annotated[str, Option(metavar="FILE", help="Building polygons with their classes.")]
AssumeCrs = Annotated[str | None, Option(metavar="CRS", help="The CRS of inputs that have none.")]
Shift = Annotated[
    str | None, Option(metavar="DX,DY", help="Move footprints east and north, in metres.")
]
Bands = Annotated[str | None, Option(metavar="R,G,B", help="The numbers of the colour bands.")]
WhiteLevel = Annotated[
    float | None,
    Option(metavar="VALUE", help="White in 16-bit or float imagery; measured by default."),
]
TrackRasters = Annotated[bool, Option("--track-rasters", help="Copy the rasters into DVC.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
