"""Labels as JSON. Text, integers, booleans and None stand as they are; others carry their type."""

from collections.abc import Callable
from datetime import date, datetime
from fractions import Fraction
from typing import Any

import numpy as np

from markovcore._core.labels import brief, plain
from markovcore.errors import InputError
from markovcore.sequence import Marker


def to_json(label: Any) -> Any:
    """The label, exactly."""
    kind = type(label := plain(label))
    if label is None or kind in (str, int, bool):
        return label
    if kind is tuple:
        return [to_json(part) for part in label]
    if kind not in _TAGGED or getattr(label, "tzinfo", None) is not None:
        raise InputError(
            f"the label {brief(label)}, a {kind.__name__}, cannot be saved exactly. Use text, "
            "numbers, bytes, Python's or NumPy's dates without a time zone, or tuples of those. "
            "pandas' own labels must be converted first, as by astype(str)."
        )
    return {kind.__name__: _TAGGED[kind][0](label)}


def from_json(value: Any) -> Any:
    """The label that `to_json` was given."""
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if isinstance(value, dict):
        ((name, content),) = value.items()
        return _READERS[name](content)
    return value


_TAGGED: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    float: (repr, float),
    bytes: (bytes.hex, bytes.fromhex),
    frozenset: (lambda label: to_json(tuple(label)), lambda parts: frozenset(from_json(parts))),
    Fraction: (str, Fraction),
    date: (date.isoformat, date.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    np.datetime64: (
        lambda label: [str(label), np.datetime_data(label.dtype)],
        lambda v: np.datetime64(v[0], tuple(v[1])),
    ),
    Marker: (lambda label: label.name, lambda name: Marker[name]),
}
_READERS = {kind.__name__: read for kind, (_, read) in _TAGGED.items()}
