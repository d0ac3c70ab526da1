"""Merge annotation batches into one set of labels for each building and survey."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roofsight_core.errors import InputError
from roofsight_gates.findings import Fate
from roofsight_geo.crs import LONLAT
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.inventory import DRAW, QUEUE
from roofsight_geo.labels import clean_column, commonest_first, folded, respell, translate
from roofsight_geo.layers import Layer, area_of, read_layer
from roofsight_geo.libraries import SPECTRUM
from roofsight_geo.matching import match_footprints
from roofsight_metrics.splits import SIDES, VALIDATION
from roofsight_pipelines.buildings import Buildings
from roofsight_pipelines.params import Params
from roofsight_pipelines.project import ANNOTATIONS, Project
from roofsight_pipelines.surveys import Catalogue

_SIDE_WORDS = {
    **{side: side for side in SIDES},
    **dict.fromkeys(("val", "valid"), VALIDATION),
    "training": "train",
    "testing": "test",
}


@dataclass(frozen=True)
class Drawn(Layer):
    """A batch."""

    area: Any = None
    """The ground, in longitude and latitude, on which it draws every building."""


@dataclass(frozen=True)
class Annotations:
    roofs: Any
    """A row for each building and survey: ``building``, ``survey``, its latest outline, and from
    the building's first batch ``lon``, ``lat`` and ``wanted`` (the side that the user gave it).
    ``has_area`` if a batch with a labelled area drew it, and ``queued`` if reviews chose it."""
    labels: Any
    """A column for each target, row for row, before ``relabel`` is applied."""
    fates: Any
    """What became of each row of each batch."""
    respelt: list[str]
    """Spellings that differ from a class in letter case only."""
    dropped: Any
    """The ``survey`` and ``outline`` of rows that could not be told to be any one building."""
    areas: list[tuple[str, Any]]
    """The stated labelled areas, each with its survey."""

    def unclear(self, params: Params) -> Any:
        """The roofs that a segmenter must neither learn nor be judged on."""
        ignored = [folded(name) for name in params.segment.ignore if params.task == "segment"]
        names = self._renamed(params).map(folded, na_action="ignore")
        return names.isin(ignored).any(axis=1)

    def labelled(self, params: Params, labels: Any) -> Any:
        """Which rows teach something. To a segmenter, an outline is a label."""
        return ~self.unclear(params) if params.task == "segment" else labels.notna().any(axis=1)

    def relabelled(self, params: Params) -> Any:
        return self._renamed(params).apply(lambda column: column.mask(self.unclear(params), None))

    def _renamed(self, params: Params) -> Any:
        columns = {
            target: translate(self.labels[target], params.relabel.get(target, {}))
            for target in self.labels.columns
        }
        for target, column in columns.items():
            wanted = [name for name in params.relabel.get(target, {}).values() if name]
            columns[target] = respell(column, wanted)
        return pd.DataFrame(columns, self.labels.index)


def read_batches(project: Project, catalogue: Catalogue) -> list[tuple[str, Drawn]]:
    batches = []
    for batch in catalogue.batches:
        if not (path := project / ANNOTATIONS / batch.file).exists():
            raise InputError(f"The batch {path} is missing. Fetch it with `dvc pull`.")
        frame = read_layer(path, keep_key=True).frame
        area = batch.area and area_of(read_layer(path.with_name(batch.area)))
        batches.append((batch.survey, Drawn(f"{ANNOTATIONS}/{batch.file}", frame, path, area)))
    return batches


def merge_batches(
    batches: Sequence[tuple[str, Drawn]], params: Params, held_out: Collection[str] = ()
) -> Annotations:
    """Later batches win, and a blank erases nothing."""
    if not batches:
        raise InputError(
            "The project has no labels. `roofsight review` helps to make them, and "
            "`roofsight add` takes them in."
        )
    targets = params.labels.targets
    for name in filter(
        None,
        [
            *targets,
            params.labels.id_column,
            params.split.column,
            params.split.group,
            *params.labels.where,
        ],
    ):
        if not any(layer.find(name) for _, layer in batches):
            batches[0][1].column(name)
    known = Buildings()
    rows, values, fates = [], [], []
    for index, (survey, layer) in enumerate(batches):
        numbers = _wanted_rows(layer, params.labels.where)
        for later in (b for owner, b in batches[index + 1 :] if owner == survey and b.area):
            numbers = numbers[~_redrawn(layer.frame.geometry.iloc[numbers], later)]
        layer = replace(layer, frame=layer.frame.iloc[numbers])
        footprints = measure_footprints(layer.frame.geometry)
        ids = _optional(layer, params.labels.id_column)
        wanted = _wanted_sides(layer, params.split.column)
        building, fate = known.identify(
            footprints, ids, wanted, _optional(layer, params.split.group or SPECTRUM)
        )
        labels = pd.DataFrame({target: _optional(layer, target) for target in targets}, ids.index)
        # Rows of one batch that disagree about a building leave it as it was.
        names = labels.map(folded, na_action="ignore")
        names = names.groupby(building).transform("nunique") if targets else names
        disputed = (names > 1) & np.repeat((building >= 0)[:, None], len(targets), axis=1)
        fate[disputed.any(axis=1)] = Fate.DISPUTED
        kept = building >= 0
        outlines = footprints.polygons()
        origin = {"has_area": layer.area is not None, "queued": _optional(layer, DRAW) == QUEUE}
        rows.append(
            pd.DataFrame({"number": building, "survey": survey, "outline": outlines} | origin)
        )
        values.append((labels.mask(disputed) if targets else labels)[kept])
        fates.append(pd.DataFrame({"batch": layer.name, "row": numbers + 1, "fate": fate}))

    every = pd.concat(rows, ignore_index=True)
    dropped, every = every[every.number < 0].dropna(), every[every.number >= 0].reset_index()
    keys = [every.number, every.survey]
    latest = (
        every.groupby(["number", "survey"])
        .agg({"outline": "last", "has_area": "any", "queued": "all"})
        .reset_index()
    )
    labels = pd.concat(values, ignore_index=True).groupby(keys).last().reset_index(drop=True)
    respelt = []
    for target in targets:
        # The first batch to use a class spells it, so that later ones never rename it.
        spellings = [name for batch in values for name in commonest_first(batch[target])]
        labels[target] = respell(labels[target], spellings)
        respelt += sorted({*spellings} - {*respell(pd.Series(spellings, dtype=object), spellings)})
    first = known.anchored().iloc[latest.number].reset_index(drop=True)
    roofs = gpd.GeoDataFrame(
        first.join(latest[["survey", "has_area", "queued"]]).assign(
            held_out=latest.survey.isin(list(held_out))
        ),
        geometry=latest.outline.to_numpy(),
        crs=LONLAT,
    )
    areas = [(survey, layer.area) for survey, layer in batches if layer.area]
    return Annotations(roofs, labels, pd.concat(fates, ignore_index=True), respelt, dropped, areas)


def _redrawn(geometry: Any, later: Drawn) -> Any:
    """The outlines in a later batch's area that it no longer has: fused, split or deleted."""
    own, new = (measure_footprints(each).polygons() for each in (geometry, later.frame.geometry))
    shapely.prepare(later.area)
    is_inside = shapely.intersects(later.area, shapely.point_on_surface(own))
    return is_inside & (match_footprints(own, new).partner < 0)


def _optional(layer: Layer, name: str | None) -> Any:
    """A column as clean text. A batch that lacks it has blanks there."""
    if (found := layer.find(name)) is None:
        return pd.Series([None] * len(layer.frame), dtype=object)
    return clean_column(layer.frame[found])


def _wanted_rows(layer: Layer, where: Mapping[str, list[str]]) -> Any:
    """A batch that lacks one of the columns is not filtered by it."""
    is_wanted = np.ones(len(layer.frame), bool)
    for name in filter(layer.find, where):
        column = _optional(layer, name).map(folded, na_action="ignore")
        is_wanted &= column.isin([folded(value) for value in where[name]])
        if not is_wanted.any():
            raise InputError(
                f"labels.where leaves no row of {layer.name}. Its '{name}' holds: "
                f"{', '.join(commonest_first(_optional(layer, name))[:20])}."
            )
    return np.flatnonzero(is_wanted)


def _wanted_sides(layer: Layer, column: str | None) -> Any:
    sides = translate(_optional(layer, column), _SIDE_WORDS)
    if unknown := sorted(set(sides.dropna()) - set(SIDES)):
        raise InputError(
            f"{layer.name}: the split column '{column}' holds '{unknown[0]}'. "
            "Use train, validation, test or a blank."
        )
    return sides
