"""A kept pool of threads for kernels that release the GIL.

Work whose rounding depends on its cuts is cut without regard to the number of threads, and results
come back in the order of the jobs, so no answer depends on scheduling.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import count
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

from markovcore._core.options import thread_count

# Waking a thread costs about as much as this many elementary steps of a kernel.
_WORTH_A_THREAD = 75_000
_CHUNK = 1 << 16

# The failures of the `spread` that the current job belongs to.
_failures: ContextVar[list[BaseException] | None] = ContextVar("markovcore.failures", default=None)


class _Pool:
    """Threads that make the calls they are sent. A `ThreadPoolExecutor` costs up to twice as much
    for each, which short jobs feel."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._size, self._growing = 0, Lock()

    def send(self, calls: list[Callable[[], object]]) -> None:
        """Offer each call to a thread. Where none can be started, it is never made."""
        if self._size < len(calls) and not sys.is_finalizing():
            with self._growing, suppress(RuntimeError):
                while self._size < len(calls):
                    Thread(target=self._serve, name="markovcore", daemon=True).start()
                    self._size += 1
        for call in calls[: self._size]:
            self._calls.put(call)

    def _serve(self) -> None:
        while True:
            self._calls.get()()


_pool = cache(_Pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def threads_for(work: float) -> int:
    """How many threads a job of `work` elementary steps can keep busy."""
    if work < 2 * _WORTH_A_THREAD or _failures.get() is not None:
        return 1
    return int(min(thread_count(), work // _WORTH_A_THREAD))


def abandoned() -> bool:
    """Whether a sibling job has failed or was interrupted. Long jobs ask, and then return."""
    return bool(_failures.get())


def spread[T](task: Callable[[int], T], jobs: int, work: float) -> list[T]:
    """`[task(0), ..., task(jobs - 1)]`, on several threads if their total `work` is large."""
    helpers = min(threads_for(work), jobs) - 1
    if helpers <= 0:
        return [task(job) for job in range(jobs)]
    results: dict[int, T] = {}
    failures: list[BaseException] = []
    tickets, lent = count(), [task]

    def drain() -> None:
        _failures.set(failures)
        try:
            while not failures and (job := next(tickets)) < jobs:
                results[job] = lent[0](job)
        except BaseException as error:
            failures.append(error)

    def assist(turn: Lock) -> None:
        # A helper that comes too late finds its turn taken, and nobody waits for it.
        if turn.acquire(blocking=False):
            drain()
            turn.release()

    turns = [Lock() for _ in range(helpers)]
    try:
        _pool().send([partial(copy_context().run, assist, turn) for turn in turns])
        copy_context().run(drain)
        for turn in turns:
            turn.acquire()
    except BaseException as error:
        failures.append(error)
    # The pool holds on to `drain` for a while, which must not keep the arrays alive.
    lent.clear()
    if failures:
        raise failures[0]
    return [results.pop(job) for job in range(jobs)]


def side_by_side[T, U](first: Callable[[], T], second: Callable[[], U], work: float) -> tuple[T, U]:
    """The results of two calls, made at once if their `work` is large, and else in this order."""
    results: list[Any] = spread(lambda job: (first, second)[job](), 2, work)
    return results[0], results[1]


def even_count(size: int, most: int) -> int:
    """The fewest jobs of at most `most` into which to cut `size`: one, or so many that two threads
    share them evenly."""
    return 1 if size <= most else -(-size // (2 * most)) * 2


def by_chunk[T](task: Callable[[int, int], T], length: int, work_each: float) -> list[T]:
    """`task(first, last)` on each fixed chunk of `range(length)`."""
    if length <= _CHUNK:
        return [task(0, length)]
    jobs = even_count(length, _CHUNK)
    return spread(
        lambda job: task(job * length // jobs, (job + 1) * length // jobs), jobs, length * work_each
    )
