"""The ``roofsight`` program: a thin layer over the functions of the same names."""

import io
import sys
from typing import Annotated

import typer

from roofsight.cli import inventories, projects, reviewing, scoring, versions
from roofsight_core.errors import GateError, RoofsightError
from roofsight_core.machine import collect_seldom
from roofsight_core.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    projects.demo,
    projects.init,
    projects.add,
    projects.train,
    projects.tables,
    versions.runs,
    versions.ui,
    versions.promote,
    versions.rollback,
    projects.weights,
    scoring.export,
    scoring.check,
    scoring.score,
    scoring.heights,
    scoring.evaluate,
    reviewing.review,
    inventories.totals,
    inventories.risk,
    inventories.profile,
    inventories.change,
    inventories.exposure,
    inventories.report,
):
    app.command()(_command)
app.command(hidden=True)(projects.stage)
_ci = typer.Typer(no_args_is_help=True, help="The steps of the retraining and scoring workflows.")
_ci.command("retrain")(versions.ci_retrain)
_ci.command("score")(versions.ci_score)
app.add_typer(_ci, name="ci")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"roofsight {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Roof inventories from aerial imagery and a few hundred labels.

    Exit codes: 0 done, 2 bad input or usage, 3 a gate refused.
    """


def main() -> None:
    collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Windows pipes lack most alphabets.
    try:
        app(prog_name="roofsight", windows_expand_args=False)
    except RoofsightError as error:
        print(f"{'Refused' if isinstance(error, GateError) else 'Error'}: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:  # A full disk, a read-only folder and the like.
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(RoofsightError.exit_code)
