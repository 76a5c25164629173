"""What all pictures share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from markovcore._core.optional import optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# A label with dollar signs must not be read as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MOST_LABELS = 40


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        ax = optional("matplotlib.pyplot", "markovcore.plot").subplots(layout="constrained")[1]
    assert ax is not None
    return ax


def caption(label: object) -> str:
    """A label as one short line."""
    text = str(label)
    text = text if text.isprintable() and text.strip() else repr(text)
    return text if len(text) <= 32 else f"{text[:9]}…{text[-22:]}"


def name_ticks(axis: Axis, labels: Sequence[Any], upright: bool = False) -> None:
    """One tick for each label."""
    texts = [caption(label) for label in labels]
    turned = not upright and len(texts) * (max(map(len, texts)) - 2) > 60
    size = 10 if len(texts) <= 20 else 7
    axis.set_ticks(range(len(texts)), texts, rotation=90 * turned, fontsize=size, **LITERAL)
