"""Roofsight: roof inventories from aerial imagery and a few hundred labels.

Each command of the ``roofsight`` program is a function here, with the same name and options.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from roofsight_core.errors import GateError, InputError, RoofsightError
from roofsight_core.version import __version__

if TYPE_CHECKING:
    from roofsight._change import change
    from roofsight._check import check
    from roofsight._ci import ci_retrain, ci_score
    from roofsight._demo import demo
    from roofsight._evaluate import evaluate
    from roofsight._exposure import exposure
    from roofsight._intake import add, init
    from roofsight._models import export
    from roofsight._promote import promote, rollback
    from roofsight._report import report
    from roofsight._review import review
    from roofsight._risk import profile, risk
    from roofsight._runs import runs, ui
    from roofsight._score import heights, score
    from roofsight._tables import tables
    from roofsight._totals import totals
    from roofsight._train import train
    from roofsight._weights import weights

# Loaded on first use: --help must not wait for GDAL, nor scoring for torch.
_HOMES = {
    "add": "_intake",
    "change": "_change",
    "check": "_check",
    "ci_retrain": "_ci",
    "ci_score": "_ci",
    "demo": "_demo",
    "evaluate": "_evaluate",
    "export": "_models",
    "exposure": "_exposure",
    "heights": "_score",
    "init": "_intake",
    "profile": "_risk",
    "promote": "_promote",
    "report": "_report",
    "risk": "_risk",
    "review": "_review",
    "rollback": "_promote",
    "runs": "_runs",
    "score": "_score",
    "tables": "_tables",
    "totals": "_totals",
    "train": "_train",
    "ui": "_runs",
    "weights": "_weights",
}

__all__ = [
    "GateError",
    "InputError",
    "RoofsightError",
    "__version__",
    "add",
    "change",
    "check",
    "ci_retrain",
    "ci_score",
    "demo",
    "evaluate",
    "export",
    "exposure",
    "heights",
    "init",
    "profile",
    "promote",
    "report",
    "review",
    "risk",
    "rollback",
    "runs",
    "score",
    "tables",
    "totals",
    "train",
    "ui",
    "weights",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'roofsight' has no attribute '{name}'")
        return getattr(import_module(f"roofsight.{_HOMES[name]}"), name)
