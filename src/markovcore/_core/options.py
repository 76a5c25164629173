"""Settings for a block of code or a process."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache

from markovcore import _kernels
from markovcore._core.scalars import whole_number
from markovcore._kernels import Backend
from markovcore.errors import InputError

Callback = Callable[[str, int, int | None], object]

listener: ContextVar[bool | Callback] = ContextVar("markovcore.progress", default=False)
_threads: ContextVar[int | None] = ContextVar("markovcore.threads", default=None)


def backend() -> Backend:
    """The kernels in force: `"native"`, or `"python"` for the fallback.

    >>> with mc.options(backend="python"):
    ...     mc.backend()
    'python'
    """
    return _kernels.current().name


@contextmanager
def options(
    *,
    backend: Backend | None = None,
    threads: int | None = None,
    progress: bool | Callback | None = None,
) -> Iterator[None]:
    """Choose the backend, the most threads to use, and progress reports, within a `with` block.

    The settings belong to the current thread or task. `MARKOVCORE_BACKEND` and
    `MARKOVCORE_THREADS` give the defaults for a process; without them, the native kernels run on
    every core. Draws and paths do not depend on either setting, but for rounding in draws from
    logits.

    `progress=True` shows a bar for long calls, and needs tqdm. A function is instead called with
    `(what, done, total)`, where `total` is None if it is not known, perhaps from another thread.

    >>> with mc.options(threads=1):
    ...     mc.Distribution([0.5, 0.5]).sample(4, rng=0)
    array([1, 0, 0, 0])
    """
    with ExitStack() as undo:
        if backend is not None:
            undo.enter_context(_kernels.chosen.set(_kernels.named(backend, "backend")))
        if threads is not None:
            undo.enter_context(_threads.set(whole_number(threads, "threads", 1)))
        if progress is not None:
            if not (isinstance(progress, bool) or callable(progress)):
                raise InputError(f"progress is {progress!r}. Give True, False or a function.")
            undo.enter_context(listener.set(progress))
        yield


@cache
def _default_threads() -> int:
    if text := os.environ.get("MARKOVCORE_THREADS"):
        return whole_number(int(text) if text.isdecimal() else text, "MARKOVCORE_THREADS", 1)
    return os.process_cpu_count() or 1


def thread_count() -> int:
    """The most threads that a call may use."""
    return _threads.get() or _default_threads()
