"""Saving and loading models. The manual's page on files describes the layout."""

import os
from typing import overload

from markovcore.errors import InputError
from markovcore.storage._archive import Archive, reading
from markovcore.storage._kinds import KINDS, Model

__all__ = ["load", "save"]


def save(obj: Model, path: str | os.PathLike[str]) -> None:
    """Write a model to `path`, as a NumPy .npz archive with no pickle in it.

    The file is replaced whole or not at all. A label that cannot be kept exactly raises
    `InputError`, which names it.
    """
    name = type(obj).__name__
    if name not in KINDS or type(obj) is not KINDS[name].type:
        raise InputError(f"a {name} cannot be saved. Give one of: {', '.join(KINDS)}.")
    KINDS[name].write(obj, archive := Archive(name))
    archive.write(path)


@overload
def load[M: Model](path: str | os.PathLike[str], kind: type[M]) -> M: ...
@overload
def load(path: str | os.PathLike[str], kind: None = None) -> Model: ...
def load(path: str | os.PathLike[str], kind: type | None = None) -> Model:
    """The model in a file that `save` wrote, checked like any input.

    A damaged file, one of a newer format, or one that holds no `kind` raises `InputError`.
    """
    with reading(path) as archive:
        model = KINDS[archive.kind].read(archive)
    if kind is not None and not isinstance(model, kind):
        raise InputError(f"{os.fspath(path)} holds a {archive.kind}. Load it as that.")
    return model
