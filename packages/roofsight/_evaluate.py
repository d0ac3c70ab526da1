"""``evaluate``."""

from collections.abc import Mapping, Sequence

from roofsight_core.errors import InputError
from roofsight_geo.inventory import is_segmented, targets_of
from roofsight_geo.labels import clean_text
from roofsight_geo.layers import LayerSource, read_layer
from roofsight_metrics.evaluation import Evaluation, evaluate_inventory, evaluate_outlines


def evaluate(
    predictions: LayerSource,
    *,
    truth: LayerSource,
    target: str | Sequence[str] = (),
    relabel: Mapping[str, str | None] | Sequence[str] = (),
    labelled_area: LayerSource | None = None,
    assume_crs: str | None = None,
) -> dict[str, Evaluation]:
    """Compare an inventory with true labels, by target. Buildings are matched by overlap.

    ``relabel`` maps classes of the truth to the model's, or to None to leave them out.
    Polygons from a segmenter, or with no predictions, are also judged as ``outlines``, within
    ``labelled_area``.
    """
    inventory, known = (read_layer(source, assume_crs) for source in (predictions, truth))
    predicted = list(targets_of(inventory.frame))
    is_drawn = is_segmented(inventory.frame) or labelled_area is not None or not predicted
    for layer in (inventory, known):
        if layer.frame.empty and (layer is known or not is_drawn):
            raise InputError(f"{layer.name} is empty: it holds no buildings.")
        if layer.frame.crs is None:
            raise InputError(f"{layer.name} has no usable CRS. Give it with --assume-crs.")
    targets = [target] if isinstance(target, str) else list(target)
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
