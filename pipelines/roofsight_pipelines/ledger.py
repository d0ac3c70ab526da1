"""split.json: the grid, and the side of each block. Entries are added and never changed."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import shapely
from pydantic import Field

from roofsight_core.documents import Strict, read_record
from roofsight_core.errors import GateError, InputError
from roofsight_core.files import write_json
from roofsight_geo.grid import block_names
from roofsight_geo.layers import area_of, read_layer
from roofsight_metrics.splits import (
    HOLDOUT,
    RANDOM,
    SIDES,
    TEST,
    TRAIN,
    VALIDATION,
    assign_blocks,
    choose_block_size,
)
from roofsight_pipelines.annotations import Annotations
from roofsight_pipelines.params import Split
from roofsight_pipelines.project import LEDGER, Project

_ENOUGH_TO_JUDGE = 30
Side = Literal["train", "validation", "test"]


class Ledger(Strict):
    format: Literal[1] = 1
    block_m: int = Field(gt=0)
    column: str | None
    group: str | None = None
    test_area: str | None
    """As WKT, in longitude and latitude."""
    supplied: list[Side]
    """The sides that the user fills, to which no block is given."""
    blocks: dict[str, Side]
    stratified: float
    random: dict[str, bool]
    """Whether each building of the training blocks was drawn for the stratified sample."""

    def blocks_of(self, roofs: Any) -> Any:
        """A building stays in the block where it was first drawn, however it is redrawn."""
        return pd.Series(block_names(roofs[["lon", "lat"]].to_numpy(float), self.block_m))

    def pinned(self, roofs: Any) -> Any:
        """The sides that do not depend on a block, with None for the other buildings."""
        sides = roofs.wanted.astype(object)
        if VALIDATION not in self.supplied:
            sides = sides.mask(sides == TRAIN, None)  # Validation is carved out of these.
        if self.test_area:
            area = shapely.from_wkt(self.test_area)
            sides = sides.mask(shapely.intersects_xy(area, roofs.lon, roofs.lat), TEST)
        return sides

    def sides(self, roofs: Any) -> Any:
        by_block = self.blocks_of(roofs).map(self.blocks).astype(object)
        by_block = by_block.mask((by_block == TEST) & (roofs.wanted == TRAIN), TRAIN)
        pinned = self.pinned(roofs)
        sides = pinned.where(pinned.notna(), by_block)
        drawn = roofs.building.isin([name for name, is_drawn in self.random.items() if is_drawn])
        return sides.mask(drawn & (sides == TRAIN), RANDOM).mask(roofs.held_out, HOLDOUT)


def read_ledger(project: Project) -> Ledger:
    """The ledger, provided that params.yaml still asks for the split that it records."""
    ledger, split = read_record(Ledger, project / LEDGER), project.params.split
    agreed = {
        "block_m": split.block_m in ("auto", ledger.block_m),
        "stratified": split.stratified == ledger.stratified,
        "column": split.column == ledger.column,
        "group": split.group == ledger.group,
        "test_area": _same_area(_test_area(project), ledger.test_area),
    }
    for key in (key for key, same in agreed.items() if not same):
        raise InputError(
            f"split.{key} differs from the split recorded in {project / LEDGER}, and buildings "
            f"never change side. Put it back, or delete {LEDGER} to draw a new split, which may "
            "test on buildings that earlier versions trained on."
        )
    return ledger


def extended_ledger(project: Project, annotations: Annotations) -> Ledger:
    """The ledger with a side for every block that holds a label. Nothing is written."""
    labelled = (
        annotations.labelled(project.params, annotations.labels) & ~annotations.roofs.held_out
    )
    roofs = annotations.roofs[labelled].reset_index(drop=True)
    labels = annotations.relabelled(project.params)[labelled].reset_index(drop=True)
    ledger = read_ledger(project) if (project / LEDGER).exists() else _new_ledger(project, roofs)
    weights: list[Any] = [1]
    if project.params.task == "spectral" and len(roofs):  # It learns pixels; roofs judge it.
        areas = shapely.area(roofs.geometry.to_numpy())
        weights = [areas / areas.mean(), (areas / areas.mean()).clip(max=1)]
    return _with_sample(
        _with_blocks(ledger, roofs, labels, weights, project.params.split),
        roofs,
        labels,
        project.params.split.seed,
    )


def _with_sample(ledger: Ledger, roofs: Any, labels: Any, seed: int) -> Ledger:
    """Draw the same share of each combination of classes from the new training buildings."""
    if not ledger.stratified:
        return ledger
    new = (
        (ledger.sides(roofs) == TRAIN)
        & ~roofs.building.isin(list(ledger.random))
        & ~roofs.building.duplicated()
    )
    shuffled = (
        labels[new]
        .sample(frac=1, random_state=seed)
        .sort_values(list(labels.columns), kind="stable")
    )
    drawn = np.diff(np.floor(np.arange(len(shuffled) + 1) * ledger.stratified + 0.5)) > 0
    added = dict(zip(roofs.building[shuffled.index], drawn.tolist(), strict=True))
    return ledger.model_copy(update={"random": ledger.random | dict(sorted(added.items()))})


def _with_blocks(ledger: Ledger, roofs: Any, labels: Any, weights: Any, split: Split) -> Ledger:
    blocks, sides = ledger.blocks_of(roofs), ledger.sides(roofs)
    if sides.notna().all():
        return ledger

    # A review picks the model's hardest cases. They should teach, once others can judge.
    is_judged = (sides == TEST).groupby(roofs.survey).transform("sum") >= _ENOUGH_TO_JUDGE
    only_queued = (roofs.queued & is_judged)[sides.isna()].groupby(blocks).all()
    if only_queued.any():
        added = dict.fromkeys(only_queued.index[only_queued], TRAIN)
        ledger = ledger.model_copy(update={"blocks": ledger.blocks | added})
        return _with_blocks(ledger, roofs, labels, weights, split)

    # Each survey is balanced too, so that it gets test figures of its own.
    members = pd.get_dummies(
        pd.concat([labels, roofs.survey], axis=1)
        .set_axis(range(labels.shape[1] + 1), axis=1)
        .astype(object)
    )
    members = pd.concat([members.mul(each, axis=0) for each in weights], axis=1, ignore_index=True)
    new = members[sides.isna()].groupby(blocks).sum()
    fixed = members.groupby(sides.replace(RANDOM, TRAIN)).sum().reindex(SIDES, fill_value=0)
    shares = np.array([1 - split.validation - split.test, split.validation, split.test])
    shares[np.isin(SIDES, ledger.supplied)] = 0
    chosen = assign_blocks(new.to_numpy(), fixed.to_numpy(), shares, split.seed)
    added = {block: SIDES[side] for block, side in zip(new.index, chosen, strict=True)}
    return ledger.model_copy(update={"blocks": ledger.blocks | added})


def write_ledger(project: Project, ledger: Ledger) -> None:
    path = project / LEDGER
    if not path.exists() or read_record(Ledger, path) != ledger:
        write_json(path, ledger.model_dump())


def _new_ledger(project: Project, roofs: Any) -> Ledger:
    split, area = project.params.split, _test_area(project)
    if roofs.empty:
        raise GateError(
            f"No usable building has a label: "
            f"{', '.join(project.params.labels.targets)} is empty. Check --target."
        )
    supplied: set[Any] = {*roofs.wanted.dropna(), *([TEST] if area else [])} - {TRAIN}
    points = roofs[["lon", "lat"]].to_numpy(float)
    return Ledger(
        block_m=choose_block_size(points) if split.block_m == "auto" else split.block_m,
        column=split.column,
        group=split.group,
        test_area=area,
        supplied=sorted(supplied),
        blocks={},
        stratified=split.stratified,
        random={},
    )


def _test_area(project: Project) -> str | None:
    if project.params.split.test_area is None:
        return None
    area = area_of(read_layer(project / project.params.split.test_area))
    return str(shapely.to_wkt(area.normalize(), rounding_precision=8))


def _same_area(first: str | None, second: str | None) -> bool:
    if first is None or second is None:
        return first == second
    return bool(shapely.hausdorff_distance(*shapely.from_wkt([first, second])) < 1e-6)
