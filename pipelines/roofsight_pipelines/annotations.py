"""Merge annotation batches into one set of labels for each building and survey."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_gates.findings import Fate
from roofsight_geo.crs import LONLAT
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.labels import clean_column, commonest_first, respell, translate
from roofsight_geo.layers import Layer, read_layer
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
class Annotations:
    roofs: Any
    """A row for each building and survey: ``building``, ``survey``, its latest outline, and from
    the building's first batch ``lon``, ``lat`` and ``wanted`` (the side that the user gave it)."""
    labels: Any
    """A column for each target, row for row, before ``relabel`` is applied."""
    fates: Any
    """What became of each row of each batch."""
    respelt: list[str]
    """Spellings that differ from a class in letter case only."""
    dropped: Any
    """The ``survey`` and ``outline`` of rows that could not be told to be any one building."""

    def unclear(self, params: Params) -> Any:
        """The roofs that a segmenter must neither learn nor be judged on."""
        ignored = [name.casefold() for name in params.segment.ignore if params.task == "segment"]
        folded = self._renamed(params).map(str.casefold, na_action="ignore")
        return folded.isin(ignored).any(axis=1)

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


def read_batches(project: Project, catalogue: Catalogue) -> list[tuple[str, Layer]]:
    batches = []
    for batch in catalogue.batches:
        if not (path := project / ANNOTATIONS / batch.file).exists():
            raise InputError(f"The batch {path} is missing. Fetch it with `dvc pull`.")
        frame = read_layer(path, keep_key=True).frame
        batches.append((batch.survey, Layer(f"{ANNOTATIONS}/{batch.file}", frame, path)))
    return batches


def read_areas(project: Project, catalogue: Catalogue) -> list[tuple[str, Layer]]:
    """The labelled areas that came with batches, each with its survey."""
    stated = (batch for batch in catalogue.batches if batch.area)
    return [(each.survey, read_layer(project / ANNOTATIONS / str(each.area))) for each in stated]


def merge_batches(
    batches: Sequence[tuple[str, Layer]], params: Params, held_out: Collection[str] = ()
) -> Annotations:
    """Later batches win, and a blank erases nothing."""
    if not batches:
        raise InputError(
            "The project has no labels. `roofsight review` helps to make them, and "
            "`roofsight add` takes them in."
        )
    targets = params.labels.targets
    for name in filter(None, [*targets, params.labels.id_column, params.split.column]):
        if not any(layer.find(name) for _, layer in batches):
            batches[0][1].column(name)
    known = Buildings()
    rows, values, fates = [], [], []
    for survey, layer in batches:
        footprints = measure_footprints(layer.frame.geometry)
        ids = _optional(layer, params.labels.id_column)
        wanted = _wanted_sides(layer, params.split.column)
        building, fate = known.identify(footprints, ids, wanted)
        labels = pd.DataFrame({target: _optional(layer, target) for target in targets}, ids.index)
        # Rows of one batch that disagree about a building leave it as it was.
        folded = labels.map(str.casefold, na_action="ignore")
        names = folded.groupby(building).transform("nunique") if targets else folded
        disputed = (names > 1) & np.repeat((building >= 0)[:, None], len(targets), axis=1)
        fate[disputed.any(axis=1)] = Fate.DISPUTED
        kept = building >= 0
        outlines = footprints.polygons()
        rows.append(pd.DataFrame({"number": building, "survey": survey, "outline": outlines}))
        values.append((labels.mask(disputed) if targets else labels)[kept])
        fates.append(pd.DataFrame({"batch": layer.name, "row": labels.index + 1, "fate": fate}))

    every = pd.concat(rows, ignore_index=True)
    dropped, every = every[every.number < 0].dropna(), every[every.number >= 0].reset_index()
    keys = [every.number, every.survey]
    latest = every.outline.groupby(keys).last().reset_index()
    labels = pd.concat(values, ignore_index=True).groupby(keys).last().reset_index(drop=True)
    respelt = []
    for target in targets:
        # The first batch to use a class spells it, so that later ones never rename it.
        spellings = [name for batch in values for name in commonest_first(batch[target])]
        labels[target] = respell(labels[target], spellings)
        respelt += sorted({*spellings} - {*respell(pd.Series(spellings, dtype=object), spellings)})
    first = known.first.iloc[latest.number].reset_index(drop=True)
    roofs = gpd.GeoDataFrame(
        first.assign(survey=latest.survey, held_out=latest.survey.isin(list(held_out))),
        geometry=latest.outline.to_numpy(),
        crs=LONLAT,
    )
    return Annotations(roofs, labels, pd.concat(fates, ignore_index=True), respelt, dropped)


def _optional(layer: Layer, name: str | None) -> Any:
    """A column as clean text. A batch that lacks it has blanks there."""
    if (found := layer.find(name)) is None:
        return pd.Series([None] * len(layer.frame), dtype=object)
    return clean_column(layer.frame[found])


def _wanted_sides(layer: Layer, column: str | None) -> Any:
    sides = translate(_optional(layer, column), _SIDE_WORDS)
    if unknown := sorted(set(sides.dropna()) - set(SIDES)):
        raise InputError(
            f"{layer.name}: the split column '{column}' holds '{unknown[0]}'. "
            "Use train, validation, test or a blank."
        )
    return sides
