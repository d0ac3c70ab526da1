"""Results that are dear to make, shared between threads so that each is made once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Memo(Generic[Key, Value]):
    """Forgets the least recently used once their sizes add up to more than ``limit``."""

    def __init__(self, size_of: Callable[[Value], int], limit: int) -> None:
        self._size_of, self._limit, self._held = size_of, limit, 0
        self._lock = threading.Lock()
        self._entries: OrderedDict[Key, Future[Value]] = OrderedDict()
        self._sizes: dict[Key, int] = {}

    def get(self, keys: Sequence[Key], make: Callable[[Key], Value]) -> list[Value]:
        """A thread makes all that nobody has begun before it waits for the others."""
        return [entry.result() for entry in [self._entry(key, make) for key in keys]]

    def _entry(self, key: Key, make: Callable[[Key], Value]) -> Future[Value]:
        with self._lock:
            if (entry := self._entries.get(key)) is not None:
                self._entries.move_to_end(key)
                return entry
            entry = self._entries[key] = Future()
        try:
            value = make(key)
        except BaseException as error:
            entry.set_exception(error)  # Other threads may be waiting for it.
            raise
        entry.set_result(value)
        with self._lock:
            if key in self._entries and key not in self._sizes:
                self._sizes[key] = self._size_of(value)
                self._held += self._sizes[key]
            while self._held > self._limit:
                self._held -= self._sizes.pop(self._entries.popitem(last=False)[0], 0)
        return entry
