"""The choice between the native kernels and their fallback.

Each module of `fallback` documents its kernels and has a compiled twin of the same name in
`native`. Kernels trust their arguments: callers check them first.
"""

import os
import warnings
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from markovcore.errors import InputError

type Backend = Literal["native", "python"]

# Jobs of this many elementary steps are noticeably slower on the fallback.
LARGE_JOB = 1_000_000

_NOT_BUILT = (
    "markovcore was installed without its native kernels; install a C compiler and reinstall it"
)


class Kernels:
    """One backend's kernel modules, each imported on first use."""

    def __init__(self, name: Backend, package: str) -> None:
        self.name = name
        self._package = package

    def __getattr__(self, name: str) -> ModuleType:
        if name.startswith("_"):
            raise AttributeError(name)
        module = import_module(f"{__name__}.{self._package}.{name}")
        setattr(self, name, module)
        return module


NATIVE = Kernels("native", "native")
FALLBACK = Kernels("python", "fallback")
chosen: ContextVar[Kernels | None] = ContextVar("markovcore.backend", default=None)


@cache
def _is_built() -> bool:
    return find_spec(f"{__name__}.native._cyutility") is not None


def named(name: str, source: str) -> Kernels:
    """The backend called `name`; `source` says in an error where the name came from."""
    if name == "python":
        return FALLBACK
    if name != "native":
        raise InputError(f"{source} is {name!r}. Use 'native' or 'python'.")
    if not _is_built():
        raise InputError(f"{source} is 'native', but {_NOT_BUILT}.")
    return NATIVE


@cache
def _default() -> Kernels | None:
    """The process's backend, or None where the fallback stands in without being asked for."""
    if name := os.environ.get("MARKOVCORE_BACKEND"):
        return named(name, "MARKOVCORE_BACKEND")
    return NATIVE if _is_built() else None


@cache
def _warn_once() -> None:
    warnings.warn(
        f"{_NOT_BUILT} to speed up large jobs, or set MARKOVCORE_BACKEND=python to hide this.",
        RuntimeWarning,
        stacklevel=3,
    )


def current() -> Kernels:
    """The backend in force."""
    return chosen.get() or _default() or FALLBACK


def expect(work: float) -> None:
    """Announce a job of about `work` elementary steps, to warn if it lacks the native kernels."""
    if work >= LARGE_JOB and not (chosen.get() or _default()):
        _warn_once()


# `kernels.rows` is the module of that name of the backend in force.
if TYPE_CHECKING:
    from markovcore._kernels import native

    kernels = native
else:

    class _InForce:
        def __getattribute__(self, name):
            return getattr(chosen.get() or _default() or FALLBACK, name)

    kernels = _InForce()
