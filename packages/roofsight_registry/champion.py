"""Move the aliases. Every move happens under the registry's lock."""

from roofsight_registry.lock import exclusive
from roofsight_registry.store import Store
from roofsight_registry.versions import CHALLENGER, CHAMPION, Version, aliases


def place_version(store: Store, version: Version, passes_floors: bool) -> str:
    """Give a freshly trained version its alias, and return that."""
    with exclusive(store, version.name):
        champion = aliases(store, version.name).get(CHAMPION)
        first = champion is None and passes_floors
        alias = CHAMPION if first or champion == version.number else CHALLENGER
        store.client.set_registered_model_alias(version.name, alias, str(version.number))
    return alias
