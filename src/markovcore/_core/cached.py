"""Keeping what is derived from an immutable object."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from markovcore._kernels import current

T = TypeVar("T")
_UNKNOWN = object()


class Cached:
    """An immutable object that keeps what is derived from it, apart for each backend."""

    __slots__ = ("_cache",)

    def __init__(self) -> None:
        self._cache: dict[object, Any] = {}

    def _derived(self, build: Callable[[Any], T]) -> T:
        """`build(self)`, computed once. Threads that race may each compute it."""
        key = build, current()
        if (result := self._cache.get(key, _UNKNOWN)) is _UNKNOWN:
            result = self._cache[key] = build(self)
        found: T = result
        return found
