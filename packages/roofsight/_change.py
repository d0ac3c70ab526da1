"""``change``."""

from pathlib import Path

import geopandas as gpd

from roofsight_core.errors import GateError, InputError
from roofsight_core.files import StrPath
from roofsight_core.progress import note
from roofsight_geo.inventory import MODEL, UNJUDGED, targets_of, with_columns
from roofsight_geo.layer_files import check_layer_output, write_layer
from roofsight_geo.layers import LayerSource, files_of
from roofsight_geo.themes import has_change
from roofsight_risk.answers import constant_answers
from roofsight_risk.buildings import UNFAMILIAR, Buildings, open_buildings
from roofsight_risk.pairing import pair
from roofsight_risk.profile import Profile, read_profile
from roofsight_risk.roofs import MATERIAL, SHAPE, read_roofs, roof_column
from roofsight_risk.transitions import STATES, Survey, compare


def change(
    before: LayerSource,
    after: LayerSource,
    *,
    id_column: str | None = None,
    material: str | None = None,
    shape: str | None = None,
    profile: StrPath | None = None,
    least_chance: float = 0.7,
    before_area: LayerSource | None = None,
    after_area: LayerSource | None = None,
    accept_model_change: bool = False,
    trust_unfamiliar: bool = False,
    assume_crs: str | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> gpd.GeoDataFrame:
    """Return the later inventory and then the buildings that it lacks, with each one's change."""
    if not 0.5 <= least_chance <= 1:
        raise InputError(f"--least-chance is a probability from 0.5 to 1, not {least_chance:g}.")
    if material and shape:
        raise InputError("Give just one of --material and --shape: change compares one column.")
    if out is not None:
        inputs = files_of(before, after, before_area, after_area, profile)
        check_layer_output(Path(out), overwrite, inputs)
    model = read_profile(profile)
    old, new = (open_buildings(source, assume_crs, id_column) for source in (before, after))
    if not accept_model_change:
        _require_one_model(old, new)
    what = MATERIAL if material else SHAPE if shape else _common_subject(old, new, model)
    surveys = (
        _survey(layer, what, material or shape, model, trust_unfamiliar, area, assume_crs)
        for layer, area in ((old, before_area), (new, after_area))
    )
    earlier, later = surveys
    if old.segmented or new.segmented:
        note("A building that the model missed in one survey will pass for new or gone.")
    matches = pair(new, old, id_column)
    if (matches.partner < 0).all():
        raise InputError(
            f"{old.name} and {new.name} have no building in common. Check that both cover the "
            "same place, and their CRS. If one is shifted, match by --id-column."
        )
    frame, columns = compare(earlier, later, matches, least_chance)
    if has_change(frame):
        frame = frame.drop(columns=list(columns), errors="ignore")
    result = with_columns(frame, columns)
    if out is not None:
        result.attrs["path"] = str(write_layer(result, Path(out)))
    return result


def _require_one_model(old: Buildings, new: Buildings) -> None:
    first, second = (sorted(b.text(MODEL).categories) if b.find(MODEL) else [] for b in (old, new))
    if first != second or len(first) > 1:
        made = [", ".join(names) or "no model" for names in (first, second)]
        raise GateError(
            f"{old.name} was judged by {made[0]}, and {new.name} by {made[1]}. Their disagreements "
            "would pass for damage. Score both with one model, or add --accept-model-change."
        )


def _common_subject(old: Buildings, new: Buildings, profile: Profile) -> str | None:
    found = {
        what: [roof_column(layer, what, profile) for layer in (old, new)]
        for what in (MATERIAL, SHAPE)
    }
    for what, columns in found.items():
        if all(columns):
            return what
    if any(map(any, found.values())) or targets_of(old.frame) or targets_of(new.frame):
        raise InputError(
            f"No column is plainly the roof's material or shape in both {old.name} and {new.name}. "
            "Name it with --material, or compare only where buildings stand with --material none."
        )
    note("Neither file gives a roof's material or shape, so only new and gone buildings are found.")
    return None


def _survey(
    layer: Buildings,
    what: str | None,
    column: str | None,
    profile: Profile,
    trust_unfamiliar: bool,
    area: LayerSource | None,
    assume_crs: str | None,
) -> Survey:
    outline = None if area is None else open_buildings(area, assume_crs)
    if what and (reading := read_roofs(layer, what, column, profile, trust_unfamiliar)):
        kinds = profile.roofs if what == MATERIAL else profile.forms
        states = reading.kinds.grouped({name: kind.state for name, kind in kinds.items()}, STATES)
        return Survey(layer, reading.classes, states, outline)
    unseen = layer.has_status(*UNJUDGED, *[UNFAMILIAR] * (not trust_unfamiliar))
    standing = constant_answers("building", "building", len(layer)).without(unseen)
    return Survey(layer, standing, standing.grouped({"building": STATES[0]}, STATES), outline)
