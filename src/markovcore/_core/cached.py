"""Keeping what is derived from an immutable object."""

from collections.abc import Callable
from typing import Any

from markovcore._kernels import current

_UNKNOWN = object()


class Cached:
    """An immutable object that keeps what is derived from it, apart for each backend."""

    __slots__ = ("_cache",)

    def __init__(self) -> None:
        self._cache: dict[object, Any] = {}

    def _derived[T](self, build: Callable[[Any], T]) -> T:
        """`build(self)`, computed once. Threads that race may each compute it."""
        key = build, current()
        if (result := self._cache.get(key, _UNKNOWN)) is _UNKNOWN:
            result = self._cache[key] = build(self)
        found: T = result
        return found
