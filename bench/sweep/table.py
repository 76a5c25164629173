"""The rows of the sweep, and their measurement."""

import inspect
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness import settle

import markovcore as mc


@dataclass
class Row:
    """`ours` and `plain` take an input that `make` builds for each of three `sizes`."""

    names: str  # the public names that it covers, and after a colon the variant
    make: Callable[[int], Any]
    sizes: tuple[int, int, int]
    ours: Callable[[Any], Any]
    plain: Callable[[Any], Any] | None
    cached: bool  # the answer is kept, so only the first call compares fairly


ROWS: list[Row] = []


def rows_for(
    make: Callable[[int], Any], sizes: tuple[int, int, int], variant: str = ""
) -> Callable[..., None]:
    """A function that adds rows on one kind of input."""

    def add(names: str, ours: Any, plain: Any = None, cached: bool = False) -> None:
        joined = f"{names}{', ' if ':' in names else ': '}{variant}" if variant else names
        ROWS.append(Row(joined, make, sizes, ours, plain, cached))

    return add


class Timing(NamedTuple):
    cold: float
    warm: float
    plain: float  # 0 where there is none
    peak: int


def once(call: Callable[[Any], Any], data: Any, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call(data)
    return (time.perf_counter() - start) / repeats


def best(call: Callable[[Any], Any], data: Any) -> float:
    """The least time in some 20 ms of calls. The first few after other work are often slow."""
    first = once(call, data)
    repeats = int(0.001 / first) + 1
    count = max(int(0.02 / (first * repeats)), 1) if first > 1e-4 else 4
    return min(first, *(once(call, data, repeats) for _ in range(count)))


def turns(times: list[tuple[float, float, float]], cached: bool) -> int:
    """How many turns to take: more in a close race, whoever leads, and fewer for long calls."""
    if not times:
        return 1
    cold, warm, plain = map(min, zip(*times, strict=True))
    if 0.7 < plain / (cold if cached else warm) < 1.3:
        return 3 if cold > 0.3 else 9
    return 1 if cold > 0.3 else 3


def measure(row: Row, size: int) -> Timing:
    """Cold is the first call on new objects, and warm any later one."""
    data = row.make(size)
    row.ours(data)
    times = []
    # The two take turns, so that a slow spell of the machine falls on both.
    while len(times) < (3 if size == row.sizes[0] else turns(times, row.cached)):
        if size != row.sizes[0]:
            settle()
            if not times or times[-1][0] < 0.1:
                row.ours(data.renewed())  # a core that has been idle is slow to wake
        cold = once(row.ours, data.renewed())
        times.append((cold, best(row.ours, data), best(row.plain, data) if row.plain else 0))
    cold, warm, plain = map(min, zip(*times, strict=True))
    data.renewed()
    tracemalloc.start()
    row.ours(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Timing(cold, warm, plain, peak)


def _defining(kind: type, member: str) -> str:
    """The public class that a member belongs to."""
    shown = [base for base in kind.__mro__ if base.__name__ in _CLASSES and hasattr(base, member)]
    return f"{shown[-1].__name__}.{member}"


def _public() -> Iterator[tuple[str, Any]]:
    for name in mc.__all__:
        thing = getattr(mc, name)
        yield from (
            ((n, getattr(thing, n)) for n in thing.__all__)
            if inspect.ismodule(thing)
            else [(name, thing)]
        )


_CLASSES = {name for name, thing in _public() if inspect.isclass(thing)}
_MADE_BY_USERS = {"Chain", "Counts", "Distribution", "Edges", "Ising", "Joint", "Simplex", "Vector"}
_PROPERTIES_THAT_WORK = {"Chain.is_irreducible", "Chain.is_reversible", "Chain.period"}


def missing() -> list[str]:
    """The public calls that have no row. Properties that only hand over a field are not calls."""
    wanted = _MADE_BY_USERS | _PROPERTIES_THAT_WORK
    for name, thing in _public():
        if inspect.isfunction(thing):
            wanted.add(name)
        elif inspect.isclass(thing):
            methods = inspect.getmembers(thing, inspect.isfunction)
            wanted.update(_defining(thing, member) for member, _ in methods if member[0] != "_")
    return sorted(
        wanted - {name for row in ROWS for name in row.names.partition(":")[0].split(", ")}
    )
