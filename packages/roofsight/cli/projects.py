"""Commands that make and train projects."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

import roofsight
from roofsight.cli import options

if TYPE_CHECKING:
    from roofsight_pipelines.intake import Intake


def demo(
    folder: Annotated[str, Argument(metavar="[DIR]", help="A new folder.")] = "roofsight-demo",
    buildings: Annotated[int, Option(metavar="N", help="How many to draw.")] = 900,
) -> None:
    """Train on a synthetic island, score it and draw the map."""
    from roofsight_report.text import describe_scores

    result = roofsight.demo(folder, buildings=buildings)
    for target, evaluation in result.evaluations.items():
        if evaluation.unseen:
            print(describe_scores(f"SYNTHETIC {target} on unseen ground", evaluation.unseen) + "\n")
    project, inventory, island = _quoted(result.project), _quoted(result.inventory), result.island
    print(
        f"The map is {result.map}, and the inventory {result.inventory} opens in QGIS.\n\n"
        "Try next:\n"
        f"  roofsight evaluate {inventory} --truth {_quoted(island.truth)}\n"
        f"  roofsight heights --footprints {_quoted(island.footprints)} "
        f"--dsm {_quoted(island.dsm)} --out synthetic-heights.gpkg\n"
        f"  roofsight review {inventory} --project {project} --count 20 --out queue.gpkg\n"
        f"  roofsight check {project}\n"
        f"  roofsight add {project} --labels {_quoted(island.truth)}\n"
        f"  roofsight train {project}\n"
        f"  roofsight promote {project}\n"
        f"  roofsight ui {project}"
    )


@options.with_rasters
def init(
    context: Context,
    project: options.Project = ".",
    labels: options.Labels = None,
    footprints: options.Unlabelled = None,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to learn. May be repeated.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="[TARGET=]A,B", help="The classes to label, on day one.")
    ] = None,
    id_column: options.IdColumn = None,
    task: options.Task = "classify",
    preset: options.Preset = "fast",
    set: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any key of params.yaml.")
    ] = None,
    survey: Annotated[str, Option(metavar="NAME", help="A name for this imagery.")] = "main",
    labelled_area: options.LabelledArea = None,
    track_rasters: options.TrackRasters = False,
    **rasters: Any,
) -> None:
    """Make a project from rasters and labelled footprints."""
    intake = roofsight.init(**options.given(context))
    _report(f"Made the project {intake.project}.", intake, project)


@options.with_rasters
def add(
    context: Context,
    project: options.Project = ".",
    labels: options.Labels = None,
    footprints: options.Unlabelled = None,
    survey: Annotated[
        str | None, Option(metavar="NAME", help="The imagery that the labels describe.")
    ] = None,
    holdout: Annotated[bool, Option("--holdout", help="Only test on this new survey.")] = False,
    labelled_area: options.LabelledArea = None,
    track_rasters: options.TrackRasters = False,
    **rasters: Any,
) -> None:
    """Add a batch of annotations, for a known or a new survey."""
    intake = roofsight.add(**options.given(context))
    _report(
        f"Added {intake.batch or 'the footprints'} to survey '{intake.survey}'.", intake, project
    )


def train(
    project: options.Project = ".",
    from_champion: Annotated[
        bool,
        Option("--from-champion", help="Start from the champion's networks."),
    ] = False,
) -> None:
    """Rerun the stages that are out of date, and register the model."""
    from roofsight_pipelines.project import open_project
    from roofsight_report.text import describe_scores

    trained = roofsight.train(project, from_champion=from_champion)
    params = open_project(project).params
    if (params.task, params.preset) == ("spectral", "paper"):  # The comparison is its whole point.
        print(f"{roofsight.tables(project)}\n")
    for target, scores in trained.scores.items():
        print(describe_scores(f"{target} on the test side", scores) + "\n")
    standing = f"@{trained.alias}" if trained.alias else "a former champion"
    print(f"Version {trained.version} of {trained.name} is {standing}. Its card is {trained.card}.")
    if trained.alias != "champion":
        which = "" if trained.alias else f" --version {trained.version}"
        print(f"To score with it: roofsight promote {_quoted(project)}{which}")


def tables(project: options.Project = ".") -> None:
    """Print and log the tables of the paper that the project's task follows."""
    print(roofsight.tables(project))


def weights(
    context: Context,
    out: Annotated[str, Option(metavar="DIR", help="The folder to fill.")],
    task: options.Task = "classify",
    preset: options.Preset = "fast",
    backbone: Annotated[
        list[str] | None, Option(metavar="NAME", help="A timm network in place of the preset's.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fetch pretrained weights, for training without internet."""
    for path in roofsight.weights(**options.given(context)):
        print(f"Wrote {path}.")
    print("Name the folder in ROOFSIGHT_WEIGHTS, or as machine.weights in params.yaml.")


def stage(name: str) -> None:
    """Run one stage of dvc.yaml. DVC calls this."""
    from roofsight_pipelines.stages import run_stage

    run_stage(name)


def _report(headline: str, intake: "Intake", project: str) -> None:
    if intake.batch is None:
        options = f"--project {_quoted(project)} --survey {intake.survey} --count 200"
        print(f"{headline}\nNext: roofsight review {options} --out first.gpkg")
        return
    sides = ", ".join(f"{count:,} {side}" for side, count in intake.sides.items())
    print(f"{headline} Labelled buildings: {sides}.\nNext: roofsight train {_quoted(project)}")


def _quoted(path: object) -> str:
    return f'"{path}"' if " " in str(path) else str(path)
