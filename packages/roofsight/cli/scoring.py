"""Commands that use a model, and judge what it made."""

import json
from typing import Annotated, Any

from typer import Argument, Context, Option

import roofsight
from roofsight.cli import options

_FOOTPRINTS = Option(metavar="FILE", help="Building polygons.")
OnlyCovered = Annotated[
    bool, Option("--only-covered", help="Leave out footprints where there are no rasters.")
]
MaxDamage = Annotated[
    float, Option(metavar="SHARE", help="Stop when damaged rasters cost more than this share.")
]


def export(
    model: options.Model,
    out: Annotated[str, Option(metavar="DIR", help="The bundle's folder.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Copy a model out as a bundle that scores with no project."""
    print(f"Wrote {roofsight.export(model, out, overwrite=overwrite)}.")


@options.with_rasters
def check(
    context: Context,
    model: Annotated[
        str | None,
        Argument(metavar="[MODEL]", help="The model to score with; alone, a project to check."),
    ] = None,
    footprints: Annotated[str | None, _FOOTPRINTS] = None,
    inventory: Annotated[str | None, Option(metavar="FILE", help="An inventory to check.")] = None,
    out: Annotated[
        str | None, Option(metavar="FILE.png", help="The sheet of chips; check.png by default.")
    ] = None,
    overwrite: options.Overwrite = False,
    **rasters: Any,
) -> None:
    """Run the gates alone, and draw footprints over the imagery."""
    checked = roofsight.check(**options.given(context))
    for finding in checked.findings:
        detail = f": {finding.message}" if finding.outcome == "warning" else ""
        print(f"{finding.outcome:8} {finding.check}{detail}")
    if checked.sheet:
        print(f"Look at {checked.sheet}: the outlines should sit on their roofs.")
    if not checked.passed:
        raise roofsight.GateError(
            "\n".join(f.message for f in checked.findings if f.outcome == "refused")
        )


@options.with_rasters
def score(
    context: Context,
    model: options.Model,
    out: Annotated[
        str,
        Option(
            metavar="FILE",
            help="The inventory: .gpkg, .parquet, .geojson, .fgb or .csv; for a cube, .tif.",
        ),
    ],
    footprints: Annotated[
        str | None, Option(metavar="FILE", help="Building polygons. A segmenter needs none.")
    ] = None,
    device: Annotated[
        str, Option(metavar="auto|cpu|cuda", help="Where the network runs.")
    ] = "auto",
    precision: Annotated[
        str, Option(metavar="auto|float32", help="auto takes the fastest that proves itself here.")
    ] = "auto",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    accept_drift: Annotated[
        bool, Option("--accept-drift", help="Score imagery unlike the training data, marked so.")
    ] = False,
    only_covered: OnlyCovered = False,
    max_damage: MaxDamage = 0.2,
    shard_size: Annotated[
        int | None,
        Option(
            metavar="N", help="Work is kept by so many buildings, or a segmenter's pixels a side."
        ),
    ] = None,
    square: Annotated[bool, Option("--square", help="Give found buildings right angles.")] = False,
    class_raster: Annotated[
        str | None, Option(metavar="FILE.tif", help="Also write found buildings as a raster.")
    ] = None,
    overwrite: options.Overwrite = False,
    **rasters: Any,
) -> None:
    """Judge every footprint, or find the buildings. After a stop, run it again to carry on."""
    inventory = roofsight.score(**options.given(context))
    _report(inventory)


@options.with_rasters
def heights(
    context: Context,
    footprints: Annotated[str, _FOOTPRINTS],
    out: Annotated[str, Option(metavar="FILE", help="In any format of an inventory.")],
    only_covered: OnlyCovered = False,
    max_damage: MaxDamage = 0.2,
    overwrite: options.Overwrite = False,
    **rasters: Any,
) -> None:
    """Measure each roof's height, slope and true area, with no model."""
    table = roofsight.heights(**options.given(context))
    _report(table)


def _report(inventory: Any) -> None:
    how = f" ({inventory.attrs['arithmetic']})" if "arithmetic" in inventory.attrs else ""
    if "roof_status" not in inventory:
        print(f"Wrote {inventory.attrs['path']}{how}.\n{inventory.to_string(index=False)}")
        return
    print(f"Wrote {inventory.attrs['path']}{how}: {_tally(inventory['roof_status'])}.")
    if "roof_match" in inventory:
        print(f"Against the footprints: {_tally(inventory['roof_match'].fillna('not seen'))}.")


def _tally(column: Any) -> str:
    return ", ".join(f"{n:,} {name}" for name, n in column.value_counts().items()) or "no buildings"


def evaluate(
    context: Context,
    predictions: Annotated[str, Argument(metavar="PREDICTIONS", help="An inventory.")],
    truth: Annotated[str, options.takes("FILE", "True classes, in any form of labels.")],
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="By default, all that both files have.")
    ] = None,
    relabel: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Map a class of the truth; OLD= drops it.")
    ] = None,
    labelled_area: options.LabelledArea = None,
    id_column: options.IdColumn = None,
    assume_crs: options.AssumeCrs = None,
    as_json: options.Json = False,
) -> None:
    """Compare an inventory with true labels."""
    from roofsight_report.text import describe_evaluations

    results = roofsight.evaluate(**options.given(context, "as_json"))
    if as_json:
        print(json.dumps({name: result.model_dump() for name, result in results.items()}, indent=1))
    else:
        print(describe_evaluations(results))
