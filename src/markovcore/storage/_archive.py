"""The container: named arrays, and a JSON header for all else."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.files import replacing
from markovcore._core.limits import require_memory
from markovcore._core.scipy_arrays import checked_rows
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore.errors import InputError, TooLargeError
from markovcore.storage._labels import from_json, to_json

FORMAT_VERSION = 1


class Archive:
    """What one file holds."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.header: dict[str, Any] = {}
        self.arrays: dict[str, NDArray[Any]] = {}

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replace the file at `path`."""
        header = np.frombuffer(json.dumps(self.header).encode(), np.uint8)
        members: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "header": header,
        }
        with replacing(path) as file:
            np.savez(file, **members, **self.arrays)  # type: ignore[arg-type]

    def array(self, name: str, dtype: type, ndim: int = 1) -> NDArray[Any]:
        """An array of the expected type, in this machine's byte order."""
        found = self.arrays[name]
        require(found.ndim == ndim, f"{name} has shape {found.shape}")
        return found.astype(dtype, "C", "equiv", copy=False)

    def put_states(self, name: str, states: States[Any]) -> None:
        """Store labels: a count for `range(n)`, an array for other integers, and else a list."""
        if states.are_positions:
            self.header[name] = len(states)
        elif states.array.dtype == np.int64:
            self.arrays[name] = states.array
        else:
            self.header[name] = [to_json(label) for label in states]

    def states(self, name: str) -> States[Any]:
        """The labels that `put_states` stored."""
        if name in self.arrays:
            return States.of(self.array(name, np.int64), name)
        stored: Any = self.header[name]
        return States.of(range(stored) if isinstance(stored, int) else map(from_json, stored), name)

    def put_sparse(self, name: str, matrix: Sparse) -> None:
        """Store compressed sparse rows."""
        for part in "indptr", "indices", "data":
            self.arrays[f"{name}_{part}"] = getattr(matrix, part)

    def sparse(self, name: str, n: int) -> Sparse:
        """An n x n matrix whose indices are valid."""
        data = self.array(f"{name}_data", np.float64)
        indptr = self.array(f"{name}_indptr", np.int64)
        indices = self.array(f"{name}_indices", np.int32)
        require(len(indices) == len(data) == indptr[-1], f"the arrays of {name} differ in length")
        return Sparse(*checked_rows(indptr, indices, len(data), n, n), data)


def require(condition: object, fault: str) -> None:
    """Refuse a file for a fault."""
    if not condition:
        raise ValueError(fault)


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Archive]:
    """The file's contents. Whatever goes wrong with them in the block is reported as damage."""
    name, version = os.fspath(path), None
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as members:
                if (version := int(members["format_version"])) == FORMAT_VERSION:
                    assert members.zip is not None
                    size = sum(member.file_size for member in members.zip.infolist())
                    require_memory(size, f"loading {name}", "Load it on a larger machine.")
                    archive = Archive(str(members["kind"]))
                    archive.header = json.loads(members["header"].tobytes())
                    archive.arrays = dict(members)
                    yield archive
                    return
        except TooLargeError, ImportError:
            raise
        # The readers of zip, npy and JSON each have errors of their own, and of many kinds.
        except Exception as error:
            fault = f"it lacks {error}" if type(error) is KeyError else str(error)
            raise InputError(
                f"{name} is damaged, or was not written by markovcore.save: {fault.rstrip('.')}. "
                "Restore it, or save the model again."
            ) from error
    raise InputError(
        f"{name} has format version {version}, and this markovcore reads {FORMAT_VERSION}. "
        "Upgrade to a newer one."
    )
