"""Reading whatever holds numbers as an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.labels import brief, is_row
from markovcore._core.limits import MAX_CELLS, require_memory
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError


def as_array(values: Any, name: str) -> NDArray[Any]:
    """`np.asarray`, with the library's errors."""
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} is ragged. Give rows of equal length.") from None
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"NumPy cannot view {name}: {str(error).rstrip('.')}. For a tensor, pass "
            "x.detach().float().cpu()."
        ) from error


def as_floats(values: Any, name: str) -> Floats:
    """Real numbers of any type as a float64 array, which may share the caller's memory."""
    try:
        return _converted(values, name)
    except OverflowError:
        raise InputError(f"{name} has an integer past float64's range. Scale it down.") from None


def _converted(values: Any, name: str) -> Floats:
    if type(values) is list and (listed := _from_lists(values)) is not None:
        return listed
    array = as_array(values, name)
    is_column = array.dtype == object and array.ndim == 1 and type(values) is not list
    if is_column and array.size and is_row(array[0]):
        return _converted(array.tolist(), name)
    if isinstance(values, list | tuple) and array.ndim > 1 and any(map(np.ma.isMA, values)):
        values = np.ma.array(values)
    require_memory(8 * array.size, name, "Give less, or a sparse form.")
    if array.dtype.kind in "OUST":
        are_plain = array.dtype == object and set(map(type, array.flat)) <= {int, float}
        for place, item in () if are_plain else np.ndenumerate(array):
            if isinstance(item, str | bytes) or is_row(item) or not hasattr(item, "__float__"):
                raise _not_a_number(name, values, place)
    elif array.dtype.kind not in "fiub":
        raise InputError(f"{name} has dtype {array.dtype}. Give real numbers.")
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, array.astype(np.float64))
    return array.astype(np.float64, copy=False)


def _from_lists(values: list[Any]) -> Floats | None:
    """A list, or list of lists, of Python's own numbers, which NumPy is slow to read."""
    rows = values if values and type(values[0]) is list else [values]
    # Other sizes are left to NumPy, which finds a ragged list before it allocates.
    if not 0 < len(rows) * len(rows[0]) <= MAX_CELLS:
        return None
    array = kernels.lists.floats(rows)
    return array if array is None or rows is values else array.reshape(-1)


def _not_a_number(name: str, values: Any, place: tuple[int, ...]) -> InputError:
    # Among text, NumPy has turned every number into text too: look at the originals.
    objects = np.asarray(values, object)
    place = next((at for at, item in np.ndenumerate(objects) if isinstance(item, str)), place)
    where = f" at {list(place)}" if place else ""
    return InputError(f"{name} has {brief(objects[place])}{where}. Give numbers.")
