"""The command that asks a person for labels."""

from typing import Annotated, Any

from typer import Argument, Context, Option

import roofsight
from roofsight.cli import options


@options.with_rasters
def review(
    context: Context,
    count: Annotated[int, Option(metavar="N", help="How many buildings to choose.")],
    out: Annotated[
        str, Option(metavar="FILE.gpkg", help="The layer; a page is written beside it.")
    ],
    inventory: Annotated[
        str | None, Argument(metavar="[INVENTORY]", help="By default, the project's footprints.")
    ] = None,
    project: Annotated[str, Option("--project", metavar="PROJECT", help="Its folder.")] = ".",
    random: Annotated[bool, Option("--random", help="Draw a sample for `totals`.")] = False,
    zones: options.Zones = None,
    zone_column: options.ZoneColumn = None,
    survey: Annotated[str | None, Option(metavar="NAME", help="The imagery to show.")] = None,
    suspects: Annotated[bool, Option(help="Also list labels that are probably wrong.")] = True,
    seed: Annotated[int, Option(metavar="N", help="Another number gives another choice.")] = 0,
    overwrite: options.Overwrite = False,
    **rasters: Any,
) -> None:
    """Choose the buildings most worth labelling, and make a page to label them on."""
    chosen = roofsight.review(**options.given(context))
    found = chosen.attrs
    shown = f", as survey '{found['survey']}' shows them" if found["survey"] else ""
    print(f"Chose {len(chosen):,} buildings{shown}. Label them on the page {found['page']},")
    print(f"or in QGIS in {found['path']}.")
    if "suspects" in found:
        print(f"{found['suspected']:,} labels look wrong. They come first in {found['suspects']}.")
    which = f"--survey {found['survey']}" if found["survey"] else "--survey NAME and its rasters"
    then = (
        "totals INVENTORY --truth FILE --out totals.csv" if random else f"add --labels FILE {which}"
    )
    print(f"Then: roofsight {then}")
