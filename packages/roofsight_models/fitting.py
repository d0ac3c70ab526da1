"""The conditions under which scikit-learn's small models are fitted."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def small_fits() -> Iterator[None]:
    """NumPy and SciPy each bring a BLAS, and their idle threads spin against each other's work.

    Warnings of rare classes and slow convergence are dropped, since validation judges the result.
    """
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
        yield
