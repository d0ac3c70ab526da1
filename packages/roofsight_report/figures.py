"""What every picture shares: style, colours and saving."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from roofsight_core.files import atomic_file


@contextmanager
def picture(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure, measured in inches, and save it in the format of the path's extension."""
    # A dollar sign in a class name is text, not the start of a formula.
    style = matplotlib.rc_context({"text.parse_math": False, "font.size": 9})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        with atomic_file(path) as draft:
            figure.savefig(draft)
