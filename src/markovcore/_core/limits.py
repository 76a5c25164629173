"""The limits of size. A request past one is refused before anything is allocated."""

import os
from functools import cache

from markovcore.errors import TooLargeError

MAX_STATES = 2**31 - 2

# The most cells of a table that grows as the square of its input: 16,384 x 16,384, or 2 GiB.
MAX_CELLS = 2**28


@cache
def physical_memory() -> int:
    """The machine's memory in bytes, or 128 GiB where the system does not say."""
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return 2**37


def require_cells(cells: int, what: str, remedy: str) -> None:
    """Refuse a table of more than `MAX_CELLS` cells."""
    if cells > MAX_CELLS:
        raise TooLargeError(f"{what} needs {cells:,} entries; the limit is {MAX_CELLS:,}. {remedy}")


def require_memory(size: int, what: str, remedy: str) -> None:
    """Refuse an allocation of `size` bytes if the machine has fewer."""
    if size > physical_memory():
        raise TooLargeError(
            f"{what} needs {size >> 30:,} GiB; this machine has {physical_memory() >> 30:,}. "
            f"{remedy}"
        )


def require_states(count: int) -> None:
    """Refuse more states than a 32-bit index can tell apart."""
    if count > MAX_STATES:
        raise TooLargeError(
            f"there are {count:,} states; the limit is {MAX_STATES:,}. If they are sparse "
            "identifiers, give only those in use, as the labels of mc.Edges."
        )
