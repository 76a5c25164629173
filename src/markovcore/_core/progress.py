"""Reports from long loops, to whoever `options(progress=...)` names."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from threading import Lock

from markovcore._core.optional import optional
from markovcore._core.options import Callback, listener

Advance = Callable[[int], object]

# A job of fewer elementary steps ends before a report could be read.
_LONG_JOB = 1e6

_SILENT: AbstractContextManager[Advance] = nullcontext(int)


def progress(what: str, total: int | None, work: float) -> AbstractContextManager[Advance]:
    """A block in which any thread may add to what is done. Jobs within it stay silent."""
    wanted = listener.get()
    return _reported(what, total, wanted) if wanted and work >= _LONG_JOB else _SILENT


@contextmanager
def _reported(what: str, total: int | None, wanted: bool | Callback) -> Iterator[Advance]:
    done, lock = 0, Lock()
    with listener.set(False), ExitStack() as undo:
        if not callable(wanted):
            tqdm = optional("tqdm.auto", "progress=True").tqdm
            bar = undo.enter_context(tqdm(desc=what, total=total, unit_scale=True, leave=False))

        def advance(amount: int) -> None:
            nonlocal done
            with lock:
                done += amount
                if callable(wanted):
                    wanted(what, done, total)
                else:
                    bar.update(amount)

        yield advance
