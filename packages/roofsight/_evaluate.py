"""``evaluate``."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from roofsight_core.errors import InputError
from roofsight_core.files import as_list
from roofsight_geo.attaching import is_table, lacks_outlines, on_footprints
from roofsight_geo.inventory import is_segmented, targets_of
from roofsight_geo.labels import clean_text
from roofsight_geo.layers import LayerSource, read_labels, read_layer, require_placed
from roofsight_metrics.evaluation import Evaluation, evaluate_inventory, evaluate_outlines


def evaluate(
    predictions: LayerSource,
    *,
    truth: LayerSource,
    target: str | Sequence[str] = (),
    relabel: Mapping[str, str | None] | Sequence[str] = (),
    labelled_area: LayerSource | None = None,
    id_column: str | None = None,
    assume_crs: str | None = None,
) -> dict[str, Evaluation]:
    """Compare an inventory with true labels, by target: polygons, points or a table of ids.

    ``relabel`` maps classes of the truth to the model's, or to None to leave them out.
    Polygons from a segmenter, or with no predictions, are also judged as ``outlines``, within
    ``labelled_area``.
    """
    inventory, targets = read_layer(predictions, assume_crs, id_column == "fid"), as_list(target)
    predicted = list(targets_of(inventory.frame))
    known = read_labels(truth, assume_crs, [id_column, *predicted, *inventory.attributes])
    is_drawn = is_segmented(inventory.frame) or labelled_area is not None or not predicted
    if not (is_drawn and inventory.frame.empty):  # Finding no building is an answer too.
        require_placed(inventory)
    if id_column and is_drawn:
        raise InputError("Found outlines are matched by overlap. Leave out --id-column.")
    if id_column:  # A row with an id is known by that alone.
        inventory.column(id_column)
        shapes = known.frame.geometry.where(known.text(id_column).isna(), None)
        known = replace(known, frame=known.frame.set_geometry(shapes))
    if not is_drawn and (id_column or lacks_outlines(known)):
        known = on_footprints(known, inventory, id_column)
    elif is_table(known):
        raise InputError(f"{known.name} has no geometry, and outlines are judged against polygons.")
    require_placed(known)
    if targets and not predicted:
        raise InputError(
            f"{inventory.name} has no predictions. Name a file from `roofsight score`."
        )
    targets = targets or [name for name in predicted if known.find(name)]
    pairs = relabel.items() if isinstance(relabel, Mapping) else map(_pair, relabel)
    names = {str(clean_text(old)): None if new is None else clean_text(new) for old, new in pairs}
    if is_drawn:
        area = None if labelled_area is None else read_layer(labelled_area, assume_crs)
        return evaluate_outlines(inventory, known, targets, names, area)
    return {
        name: evaluate_inventory(inventory, known, name, names) for name in targets or predicted
    }


def _pair(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not equals:
        raise InputError(f"--relabel takes OLD=NEW, or OLD= to leave a class out, not '{text}'.")
    return old, new
