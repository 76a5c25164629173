"""The conversion of tables and samples of several named variables."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from markovcore._core import arrow
from markovcore._core.axes import (
    is_labelled,
    last_labels,
    matched,
    matched_table,
    pairs_of,
    require_same_order,
    without_xarray,
)
from markovcore._core.copies import columns_of
from markovcore._core.labels import as_list, brief, is_collection, is_xarray
from markovcore._core.numbers import as_floats
from markovcore._core.states import States
from markovcore._core.tables import Matrix
from markovcore._core.vectors import by_state
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError


def as_table(table: Any, variables: dict[str, States[Any]], name: str) -> Floats:
    """An array with an axis for each variable. What has labels, or named axes, is matched."""
    axes, names = list(variables.values()), list(variables)
    table = without_xarray(table)
    if (
        is_xarray(table)
        and len(table.shape) > 2
        and (table.indexes or set(table.dims) & set(names))
    ):
        raise InputError(
            f"{name} has named axes. Put its axes and their labels in the order of {names}, and "
            "give its values."
        )
    if isinstance(table, Matrix) or hasattr(table, "iterrows"):
        if len(axes) != 2:
            raise InputError(f"{name} has two axes for the variables {names}. Give one for each.")
        if not isinstance(table, Matrix) and (
            table.index.name == names[1] or table.columns.name == names[0]
        ):
            table = table.T
        return as_floats(matched_table(table, axes[0], axes[1], name, 0.0), name)
    if is_labelled(table) and len(axes) == 1:
        return by_state(table, axes[0], name)[0]
    has_rows = isinstance(table, list | tuple) or arrow.header_of(table) or np.ndim(table) > 1
    if last_labels(table) is not None and len(axes) > 1 and not has_rows:
        raise InputError(f"{name} has one axis for the variables {names}. Give one for each.")
    return as_floats(matched(table, axes[-1], name, 0.0) if axes else table, name)


def as_columns(rows: Any, names: list[str]) -> dict[str, Any]:
    """The values of each variable. Fields that have names are found by name."""
    if not is_collection(rows) and not arrow.header_of(rows):
        raise InputError(f"rows is {brief(rows)}. Give a list of rows, or a table in memory.")
    if hasattr(type(rows), "levels") and set(names) <= set(rows.names):
        rows = rows.to_frame(index=False)
    fields = getattr(getattr(rows, "dtype", None), "names", None) or arrow.header_of(rows)
    if fields or isinstance(rows, Mapping) or hasattr(rows, "iterrows"):
        States.of(list(fields or rows), "the columns").positions(names, "names")
        columns = {name: _column(rows[name], name) for name in names}
        require_same_order(columns)
    elif isinstance(rows, np.ndarray) and rows.shape[1:] == (len(names),):
        columns = dict(
            zip(names, rows.T if np.ma.isMA(rows) else columns_of(rows, narrow=True), strict=True)
        )
    else:
        listed = as_list(rows)
        if listed and set(names) <= set(getattr(listed[0], "_fields", ())):
            listed = [row._asdict() for row in listed]
        if listed and is_labelled(listed[0]):
            listed = [row if type(row) is dict else dict(pairs_of(row)) for row in listed]
            columns = {name: [row.get(name) for row in listed] for name in names}
        else:
            for number, row in enumerate(listed):
                if not hasattr(row, "__len__") or len(row) != len(names):
                    raise InputError(
                        f"row {number} is {brief(row)}. Give a value for each of {names}."
                    )
            columns = {name: [row[k] for row in listed] for k, name in enumerate(names)}
    if len(lengths := set(map(len, columns.values()))) != 1 or lengths == {0}:
        raise InputError(
            f"the columns have lengths {sorted(lengths)}. Give one or more whole rows."
        )
    return columns


def _column(values: Any, name: str) -> Any:
    if not is_collection(values):
        raise InputError(f"column {name!r} is {brief(values)}. Give a value for each row.")
    return values if isinstance(values, Sized) else list(values)
