"""One writer at a time for a model's versions and aliases."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

from roofsight_core.progress import note
from roofsight_registry.store import DATABASE, Store, ignoring

ABANDONED_AFTER_S = 30.0


@contextmanager
def exclusive(store: Store, name: str) -> Iterator[None]:
    """Hold the lock. Keep it for a few calls only: one held for long counts as abandoned."""
    if store.folder:
        with FileLock(store.folder / f"{DATABASE}.lock"):
            yield
        return
    # MLflow has no compare-and-swap, but only one caller can create a model of a given name.
    lock, token = f"{name}.lock", uuid.uuid4().hex
    watched, since = None, time.monotonic()
    while not _create(store, lock, token):
        if (holder := _holder(store, lock)) != watched:
            watched, since = holder, time.monotonic()
            note("Waiting for another change to the registry to end.")
        elif holder and (waited := time.monotonic() - since) > ABANDONED_AFTER_S:
            # Of those who wait, just one may break the lock, or the next holder would lose it.
            claim = f"{lock}.{holder}.{int(waited / ABANDONED_AFTER_S)}"
            if _create(store, claim, token):
                _release(store, lock, holder)
                _release(store, claim, token)
        time.sleep(0.5)
    try:
        yield
    finally:
        _release(store, lock, token)


def _create(store: Store, lock: str, token: str) -> bool:
    with ignoring("RESOURCE_ALREADY_EXISTS"):
        store.client.create_registered_model(lock, {"holder": token}, "Held for a moment.")
        return True
    return _holder(store, lock) == token  # A retried request may meet its own first try.


def _holder(store: Store, lock: str) -> str | None:
    with ignoring("RESOURCE_DOES_NOT_EXIST"):
        return str(store.client.get_registered_model(lock).tags.get("holder"))
    return None


def _release(store: Store, lock: str, token: str) -> None:
    if _holder(store, lock) == token:
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            store.client.delete_registered_model(lock)
