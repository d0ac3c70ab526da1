"""Move the aliases. Every move happens under the registry's lock."""

from roofsight_registry.lock import exclusive
from roofsight_registry.store import Store
from roofsight_registry.versions import CHALLENGER, CHAMPION, Version, aliases, find_version

FROZEN_RUN = "roofsight.frozen_labels_run"
"""The decision that holds a champion's frozen test labels."""
_PREDECESSORS, _RETIRED = "roofsight.earlier_champions", "roofsight.retired"


def predecessors(version: Version) -> list[int]:
    """The champions before this one, oldest first."""
    return [int(number) for number in version.tags.get(_PREDECESSORS, "").split()]


def is_retired(version: Version) -> bool:
    """It was rolled back or replaced, so only a person who names it may promote it again."""
    return _RETIRED in version.tags


def place_challenger(store: Store, version: Version) -> str | None:
    """Make a trained version the challenger, unless it is or was champion. Return its alias."""
    with exclusive(store, version.name):
        if aliases(store, version.name).get(CHAMPION) == version.number:
            return CHAMPION
        if is_retired(find_version(store, version.name, version.number)):
            return None
        store.client.set_registered_model_alias(version.name, CHALLENGER, str(version.number))
    return CHALLENGER


def crown(store: Store, version: Version, over: Version | None, decision: str) -> bool:
    """Make the version champion, provided that ``over`` still is."""
    line = [*predecessors(over), over.number] if over else []
    tags = {_PREDECESSORS: " ".join(map(str, line)), FROZEN_RUN: decision}
    return _replace(store, version, over, tags, "replaced")


def restore(store: Store, version: Version, over: Version) -> bool:
    """Undo the promotion of ``over``, provided that it still is champion."""
    tags = {_PREDECESSORS: " ".join(map(str, predecessors(over)[:-1]))}
    return _replace(store, version, over, tags, "rolled back")


def _replace(
    store: Store, new: Version, old: Version | None, tags: dict[str, str], why: str
) -> bool:
    client, name = store.client, new.name
    with exclusive(store, name):
        held = aliases(store, name)
        if held.get(CHAMPION) != (old and old.number):
            return False
        # The alias moves in one call, after the tags, which mean nothing until it has moved.
        for key, value in tags.items():
            client.set_model_version_tag(name, str(new.number), key, value)
        if old:
            client.set_model_version_tag(name, str(old.number), _RETIRED, why)
        client.set_registered_model_alias(name, CHAMPION, str(new.number))
        if is_retired(new):
            client.delete_model_version_tag(name, str(new.number), _RETIRED)
        if held.get(CHALLENGER) == new.number:
            client.delete_registered_model_alias(name, CHALLENGER)
    return True
