"""Labels as JSON. Text, integers, booleans and None stand as they are; others carry their type."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from fractions import Fraction
from typing import Any

import numpy as np

from markovcore._core.labels import brief, plain
from markovcore._core.optional import optional
from markovcore.errors import InputError
from markovcore.sequence import Marker

# What writes the content of a label, and what reads it.
type _Coders = tuple[Callable[[Any], Any], Callable[[Any], Any]]


def to_json(label: Any) -> Any:
    """The label, exactly."""
    kind = type(label := plain(label))
    if label is None or kind in (str, int, bool):
        return label
    if kind is tuple:
        return [to_json(part) for part in label]
    is_of_pandas = kind.__module__.partition(".")[0] == "pandas"
    coders = _OF_PANDAS.get(kind.__name__) if is_of_pandas else _TAGGED.get(kind)
    if coders is None or getattr(label, "tzinfo", None) is not None:
        raise InputError(
            f"the label {brief(label)}, a {kind.__name__}, cannot be saved exactly. Use text, "
            "numbers, bytes, times without a zone, pandas' intervals, or tuples of those."
        )
    return {kind.__name__: coders[0](label)}


def from_json(value: Any) -> Any:
    """The label that `to_json` was given."""
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if isinstance(value, dict):
        ((name, content),) = value.items()
        return _BY_NAME[name][1](content)
    return value


def _by_parts(split: Callable[[Any], tuple[Any, ...]], join: Callable[..., Any]) -> _Coders:
    return lambda label: to_json(split(label)), lambda parts: join(*from_json(parts))


def _pandas() -> Any:
    return optional("pandas", "a file with pandas' labels")


_TAGGED: dict[type, _Coders] = {
    float: (repr, float),
    bytes: (bytes.hex, bytes.fromhex),
    frozenset: _by_parts(tuple, lambda *parts: frozenset(parts)),
    Fraction: (str, Fraction),
    date: (date.isoformat, date.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    timedelta: _by_parts(lambda span: (span.days, span.seconds, span.microseconds), timedelta),
    np.datetime64: _by_parts(lambda time: (str(time), np.datetime_data(time.dtype)), np.datetime64),
    np.timedelta64: _by_parts(
        lambda span: (span.astype(np.int64), np.datetime_data(span.dtype)), np.timedelta64
    ),
    Marker: (lambda label: label.name, lambda name: Marker[name]),
}
_OF_PANDAS = {
    "Timestamp": _by_parts(lambda time: (time.asm8,), lambda time: _pandas().Timestamp(time)),
    "Timedelta": _by_parts(lambda span: (span.asm8,), lambda span: _pandas().Timedelta(span)),
    "Period": _by_parts(
        lambda period: (period.ordinal, period.freqstr),
        lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq),
    ),
    "Interval": _by_parts(
        lambda span: (span.left, span.right, span.closed),
        lambda *parts: _pandas().Interval(*parts),
    ),
}
_BY_NAME = {kind.__name__: coders for kind, coders in _TAGGED.items()} | _OF_PANDAS
