"""``evaluate``."""

from collections.abc import Mapping, Sequence

from roofsight_core.errors import InputError
from roofsight_geo.inventory import targets_of
from roofsight_geo.labels import clean_text
from roofsight_geo.layers import LayerSource, read_layer
from roofsight_metrics.evaluation import Evaluation, evaluate_inventory


def evaluate(
    predictions: LayerSource,
    *,
    truth: LayerSource,
    target: str | Sequence[str] = (),
    relabel: Mapping[str, str | None] | Sequence[str] = (),
    assume_crs: str | None = None,
) -> dict[str, Evaluation]:
    """Compare an inventory with true labels, by target. Buildings are matched by overlap.

    ``relabel`` maps classes of the truth to the model's, or to None to leave them out.
    """
    inventory, known = (read_layer(source, assume_crs) for source in (predictions, truth))
    for layer in (inventory, known):
        if layer.frame.empty:
            raise InputError(f"{layer.name} is empty: it holds no buildings.")
        if layer.frame.crs is None:
            raise InputError(f"{layer.name} has no usable CRS. Give it with --assume-crs.")
    predicted = list(targets_of(inventory.frame))
    if not predicted:
        raise InputError(
            f"{inventory.name} has no predictions. Name a file from `roofsight score`."
        )
    targets = [target] if isinstance(target, str) else list(target)
    targets = targets or [name for name in predicted if known.find(name)] or predicted
    pairs = relabel.items() if isinstance(relabel, Mapping) else map(_pair, relabel)
    names = {str(clean_text(old)): None if new is None else clean_text(new) for old, new in pairs}
    return {name: evaluate_inventory(inventory, known, name, names) for name in targets}


def _pair(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not equals:
        raise InputError(f"--relabel takes OLD=NEW, or OLD= to leave a class out, not '{text}'.")
    return old, new
