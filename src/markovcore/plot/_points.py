"""Pictures of distributions, points of the simplex, and series."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from markovcore._core.axes import last_labels, matched
from markovcore._core.batches import as_points
from markovcore._core.encoding import encode, own_order
from markovcore._core.numbers import as_array, as_floats
from markovcore._core.states import States
from markovcore._core.tables import Matrix
from markovcore._core.vectors import Labelled, Numbers
from markovcore._kernels.arrays import Floats
from markovcore.distribution import Distribution
from markovcore.errors import InputError, TooLargeError
from markovcore.plot._canvas import LITERAL, MOST_LABELS, axes, caption, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
_MOST_POINTS = 4000
_MOST_CHAINS = 20
_LONGEST_PATH = 10_000


def distribution(probs: Labelled[Any] | Numbers, *, ax: Axes | None = None) -> Axes:
    """A bar for each state. Past 40 states: a line if the labels are numbers, else the top 30."""
    d: Distribution[Any] = probs if isinstance(probs, Distribution) else Distribution(probs)
    ax = axes(ax)
    if len(d) > MOST_LABELS and (numbers := _numbers(d.states)) is not None:
        order = np.argsort(numbers)
        _line(ax, numbers[order], d.probs[order])
        ax.set(xlabel="state", ylim=(0, None))
    else:
        shown = dict(d.top(30) if len(d) > MOST_LABELS else d.items())
        ax.bar(range(len(shown)), list(shown.values()))
        name_ticks(ax.xaxis, list(shown))
        if len(shown) < len(d):
            ax.set_title(
                f"the likeliest 30 of {len(d):,} states, which hold {sum(shown.values()):.1%}"
            )
    ax.set_ylabel("probability")
    return ax


def _numbers(labels: States[Any]) -> Floats | None:
    """The labels as numbers, if all are finite ones."""
    if labels.array.dtype.kind in "if" or set(map(type, labels)) <= {int, float}:
        with suppress(OverflowError):
            numbers = labels.array.astype(np.float64)
            return numbers if np.isfinite(numbers).all() else None
    return None


def _line(ax: Axes, x: Any, y: Any, **style: Any) -> None:
    """A line, or past a few thousand points the least and greatest of each stretch."""
    if len(y) > _MOST_POINTS:
        # A stretch is short both in points and in width, so none is drawn far from its place.
        shares = np.linspace(0, 1, _MOST_POINTS // 4, endpoint=False)
        edges = x.searchsorted((1 - shares) * x[0] + shares * x[-1]).clip(max=len(y) - 1)
        starts = np.union1d((shares * len(y)).astype(int), np.append(edges, len(y) - 1))
        extremes = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
        x, y = np.repeat(x[starts], 2), extremes.ravel()
    ax.plot(x, y, **style)


def simplex(
    points: ArrayLike | Sequence[Distribution[Any]],
    *,
    path: bool | None = None,
    labels: Sequence[Hashable] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Distributions on three outcomes in their triangle: as dots, or joined as a `path`.

    What `Chain.evolve` gives is a path by default, and shape (paths, steps, 3) is several. Past
    4,000 dots the density is drawn instead. Labelled points are matched to `labels` by label.
    """
    own = last_labels(points)
    names = States.of((range(3) if own is None else own) if labels is None else labels)
    array = np.atleast_2d(as_floats(matched(points, names, "points", 0.0), "points"))
    if path is None:
        path = isinstance(points, Matrix) or array.ndim > 2
    if array.shape[-1] != 3 or len(names) != 3 or array.size == 0:
        raise InputError(
            f"points has shape {array.shape}, and a triangle shows three outcomes. Add the others "
            "together, or use plot.distribution."
        )
    flat = as_points(array, 3, "points") @ _CORNERS
    if path and (length := np.linalg.norm(np.diff(flat, axis=-2), axis=-1).sum()) > _LONGEST_PATH:
        raise TooLargeError(
            f"a path {length:,.0f} times as long as a side would hide itself; the limit is "
            f"{_LONGEST_PATH:,}. Give fewer steps, or pass path=False."
        )
    ax = axes(ax)
    ax.plot(*_CORNERS[[0, 1, 2, 0]].T, c="0.3", lw=1)
    for (x, y), name in zip(_CORNERS, names, strict=True):
        ax.text(
            x,
            y + (0.03 if y else -0.03),
            caption(name),
            ha="center",
            va="bottom" if y else "top",
            **LITERAL,
        )
    if path:
        for line in flat.reshape(-1, *flat.shape[-2:]):
            (drawn,) = ax.plot(*line.T, marker="." if len(line) <= 100 else "", lw=1)
            ax.plot(*line[0], marker="o", mfc="white", c=drawn.get_color())
    elif (count := flat.size // 2) > _MOST_POINTS:
        ax.hexbin(
            *flat.reshape(-1, 2).T,
            gridsize=60,
            mincnt=1,
            cmap="Blues",
            bins="log",
            extent=(0, 1, 0, 0.866),
        )
    else:
        ax.scatter(
            flat[..., 0],
            flat[..., 1],
            s=30 if count < 50 else 6,
            alpha=1 if count < 50 else 0.5,
            linewidths=0,
        )
    ax.set(xlim=(-0.12, 1.12), ylim=(-0.1, 0.97), aspect="equal")
    ax.set_axis_off()
    return ax


def trace(x: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """A series of numbers or of labels against its steps, or one for each of up to 20 chains."""
    if isinstance(x, list) and x and not isinstance(x[0], list | np.ndarray | Real):
        x = np.fromiter(x, object, len(x))
    series: Any = np.atleast_2d(as_array(x, "x"))
    if series.ndim != 2 or series.size == 0:
        raise InputError(f"x has shape {np.shape(x)}. Give (draws,) or (chains, draws).")
    if len(series) > _MOST_CHAINS:
        raise TooLargeError(
            f"{len(series):,} chains would hide one another. Give (chains, draws), with at "
            f"most {_MOST_CHAINS} chains."
        )
    labels = None
    if series.dtype.kind not in "fiu":
        labels, (codes,) = encode({"x": x if own_order([x]) else series.ravel()})
        if (heights := _numbers(labels)) is not None:
            labels = None
        elif len(labels) > MOST_LABELS:
            raise TooLargeError(
                f"{len(labels):,} labels cannot be read. Give numbers, such as positions."
            )
        else:
            heights = np.arange(len(labels), dtype=float)
        # A missing value has the code -1.
        series = np.append(heights, np.nan)[codes].reshape(series.shape)
    ax = axes(ax)
    for number, row in enumerate(series):
        style = {"lw": 0.8, "alpha": 1 if len(series) == 1 else 0.7, "label": f"chain {number}"}
        _line(
            ax,
            np.arange(len(row)),
            row,
            drawstyle="default" if labels is None else "steps-post",
            **style,
        )
    if labels is not None:
        name_ticks(ax.yaxis, labels, upright=True)
    if 1 < len(series) <= 10:
        ax.legend(ncols=5, fontsize=8, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    ax.set_xlabel("draw")
    return ax
