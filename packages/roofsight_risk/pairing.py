"""Tell which rows of two layers are the same building: by id, by overlap, or by a point on it."""

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from roofsight_core.errors import InputError
from roofsight_geo.attaching import SAME_SPOT_M, rows_at_points
from roofsight_geo.crs import Floats, Ints, moved, reproject
from roofsight_geo.ids import ids_of, rows_by_id
from roofsight_geo.matching import Matches, match_footprints, only
from roofsight_risk.buildings import Buildings


def pair(new: Buildings, known: Buildings, id_column: str | None = None) -> Matches:
    """For each row of ``new``, its row of ``known``. No row is used twice."""
    partner = _by_id(new, known, id_column) if id_column else np.full(len(new), -1)
    free = np.ones(len(known), bool)
    free[partner[partner >= 0]] = False
    left, right = new.sites, known.sites
    todo, free = (partner < 0) & left.placed, free & right.placed
    points = reproject(left.points, left.crs, right.local_crs) if todo.any() else left.points
    ambiguous = np.zeros(len(new), bool)

    def join(rows: Ints, others: Ints) -> None:
        partner[rows], todo[rows], free[others] = others, False, False

    if id_column:  # Two different ids are two buildings, but a blank says nothing.
        blank_left, blank_right = (np.asarray(b.text(id_column).isna()) for b in (new, known))
        if not (blank_left.any() or blank_right.any()):
            return Matches(partner, ambiguous)

    # Most footprints are copies, which need no costly intersection.
    if todo.any() and free.any():
        rows, others = _nearest(points, todo, right.metres, free, SAME_SPOT_M)
        same = np.isclose(left.area_m2[rows], right.area_m2[others], rtol=0.01, equal_nan=True)
        join(rows[same], others[same])
    areas_left, areas_right = np.isfinite(left.area_m2), np.isfinite(right.area_m2)
    if todo.any():
        shapes = moved(only(left.shapes, todo), left.crs, right.crs)
        shapes[~shapely.is_valid(shapes)] = None
        matches = match_footprints(only(shapes, areas_left), only(right.shapes, areas_right))
        found = matches.partner >= 0
        taken = found & ~free[matches.partner]
        ambiguous = matches.ambiguous | taken
        join(np.flatnonzero(found & ~taken), matches.partner[found & ~taken])
        todo &= ~ambiguous
    if (loose := np.flatnonzero(todo & ~areas_left)).size:
        rows, others = rows_at_points(left.lonlat[loose], right, free)
        join(*_once(loose[rows], others))
    if todo.any() and (loose := np.flatnonzero(free & ~areas_right)).size:
        others, rows = rows_at_points(right.lonlat[loose], left, todo & areas_left)
        join(*_once(rows, loose[others]))
    return Matches(partner, ambiguous)


def _by_id(new: Buildings, known: Buildings, column: str) -> Ints:
    for layer in (new, known):
        if (twice := (ids := ids_of(layer, column))[ids.duplicated()]).size:
            raise InputError(
                f"{layer.name} has the {column} '{twice.iloc[0]}' more than once. "
                "Mend it, or leave out --id-column to match by overlap."
            )
    partner = rows_by_id(new, known, column)
    if (partner < 0).all():
        raise InputError(
            f"{new.name} and {known.name} share no value of '{column}'. "
            "Name another --id-column, or leave it out to match by overlap."
        )
    return np.where(pd.Index(partner).duplicated(), -1, partner)


def _nearest(
    points: Floats, wanted: object, others: Floats, offered: object, within_m: float
) -> tuple[Ints, Ints]:
    """Pairs of a wanted point and the nearest offered one, which goes to its nearest suitor."""
    rows = np.flatnonzero(np.isfinite(points[:, 0]) & np.asarray(wanted))
    candidates = np.flatnonzero(np.asarray(offered))
    tree = KDTree(others[candidates], balanced_tree=False, compact_nodes=False)
    distance, index = tree.query(points[rows], distance_upper_bound=within_m)
    order = np.argsort(distance, kind="stable")[: np.isfinite(distance).sum()]
    return _once(rows[order], candidates[index[order]])


def _once(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    first = ~(pd.Index(left).duplicated() | pd.Index(right).duplicated())
    return left[first], right[first]
