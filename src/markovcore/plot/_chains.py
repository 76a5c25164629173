"""Pictures of chains."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from markovcore._core.scalars import whole_number
from markovcore._core.vectors import Start
from markovcore._kernels.arrays import sums_at
from markovcore.chain import Chain
from markovcore.errors import InputError, TooLargeError
from markovcore.plot._canvas import LITERAL, MOST_LABELS, axes, caption, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NODES = 30
_MOST_NUMBERED_ARROWS = 24
_PIXELS = 200
_BEND = 0.16


def _require_chain(chain: object) -> None:
    if not isinstance(chain, Chain):
        raise InputError(f"a {type(chain).__name__} was given. Make a Chain of it first.")


def _figure(chance: float) -> str:
    """A chance in a few digits. Only certainty reads as 1."""
    if 0.99 < chance < 1:
        return f"{chance:.3g}" if chance < 0.9994 else ">.999"
    return f"{chance:.2g}"


def graph(chain: Chain[Any], *, ax: Axes | None = None) -> Axes:
    """The states on a circle, with an arrow for each transition, thicker if it is likelier.

    More than 30 states raise `TooLargeError`.
    """
    _require_chain(chain)
    if (n := len(chain)) > _MOST_NODES:
        raise TooLargeError(
            f"a diagram of {n:,} states cannot be read; the limit is {_MOST_NODES}. Use "
            "plot.matrix, or lump the chain."
        )
    ax = axes(ax)
    from matplotlib.patches import Circle

    places, radius = -np.exp(-2j * np.pi * np.arange(n) / n), min(0.24, 1.4 / n)
    nodes = [Circle((z.real, z.imag), radius, fc="#dbe9f6", ec="C0", zorder=3) for z in places]
    names = [caption(state) for state in chain.states]
    inside = max(map(len, names)) <= 30 * radius
    for node, name, place in zip(nodes, names, places, strict=True):
        ax.add_patch(node)
        at = place if inside else place * (1.1 + 3.3 * radius)
        side = "center" if inside or abs(at.real) < 0.1 else "left" if at.real > 0 else "right"
        size = 10 if n <= 12 else 8
        ax.text(at.real, at.imag, name, ha=side, va="center", size=size, zorder=4, **LITERAL)
    table = chain.to_numpy()
    for source, target in sorted(np.argwhere(table).tolist(), key=lambda pair: table[*pair]):
        at = _arrow(ax, nodes[source], nodes[target], chance := table[source, target], n)
        if np.count_nonzero(table) <= _MOST_NUMBERED_ARROWS:
            box = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none"}
            ax.text(at.real, at.imag, _figure(chance), ha="center", va="center", size=8, bbox=box)
    height = 1.2 + (2 if inside else 3.3) * radius
    width = height + 0.8 * (not inside)
    ax.set(xlim=(-width, width), ylim=(-height, height), aspect="equal")
    ax.set_axis_off()
    return ax


def _arrow(ax: Axes, source: Any, target: Any, chance: float, n: int) -> complex:
    """Draw a transition between two of n circles, and give the place for its number."""
    from matplotlib.patches import Circle, FancyArrowPatch

    a, b, radius = complex(*source.center), complex(*target.center), float(source.radius)
    style: dict[str, Any] = {
        "lw": 0.4 + min(2.5, 30 / n) * chance,
        "color": str(0.85 - 0.75 * chance**0.4),
    }
    if source is target:
        middle = a * (1 + 1.25 * radius)
        ax.add_patch(Circle((middle.real, middle.imag), 0.6 * radius, fill=False, **style))
        return a * (1 + 1.85 * radius + 0.1)
    style.update(arrowstyle="-|>", mutation_scale=13 if n <= 12 else 7, shrinkA=0, shrinkB=0)
    style.update(patchA=source, patchB=target, connectionstyle=f"arc3,rad={_BEND}")
    ax.add_patch(FancyArrowPatch(source.center, target.center, **style))
    return a + (b - a) * (0.42 - 0.487j * _BEND)


def matrix(chain: Chain[Any], *, ax: Axes | None = None) -> Axes:
    """The transition matrix in colour. Past 200 states, each cell is a block of them."""
    _require_chain(chain)
    ax, stored, n = axes(ax), chain._matrix, len(chain)
    from matplotlib.colors import LinearSegmentedColormap

    block = -(-n // _PIXELS)
    side = -(-n // block)
    table = sums_at(
        stored.sources() // block * side + stored.indices // block, stored.data, side * side
    ).reshape(side, side)
    table /= table.sum(axis=1, keepdims=True)
    edge = side * block - 0.5
    image = ax.imshow(
        np.ma.masked_equal(table, 0),
        cmap=LinearSegmentedColormap.from_list("chance", ["#dbe9f6", "#4a98c9", "#08306b"]),
        vmin=0,
        interpolation="nearest",
        extent=(-0.5, edge, edge, -0.5),
    )
    ax.figure.colorbar(
        image, ax=ax, label="probability" + f", between blocks of {block:,} states" * (block > 1)
    )
    if n <= MOST_LABELS:
        name_ticks(ax.xaxis, chain.states)
        name_ticks(ax.yaxis, chain.states, upright=True)
    if n <= 10:
        for row, column in np.argwhere(table).tolist():
            shade = "white" if table[row, column] > 0.45 * table.max() else "black"
            ax.text(
                column,
                row,
                _figure(table[row, column]) if table[row, column] >= 0.01 else "<.01",
                ha="center",
                va="center",
                c=shade,
                size=8,
            )
    suffix = " (position)" * (n > MOST_LABELS)
    ax.set(xlabel="to" + suffix, ylabel="from" + suffix)
    return ax


def convergence[S: Hashable](
    chain: Chain[S],
    steps: int | None = None,
    *,
    start: Start[S] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The total variation distance to the stationary distribution, from `start` or the worst state.

    By default it goes on until the distance is below 0.001, or for about 1,000 steps.
    """
    _require_chain(chain)
    if start is None and len(chain) > 500:
        raise TooLargeError(
            f"the worst of {len(chain):,} starts takes too long to draw. Pass start=."
        )
    for count in (16, 128, 1024) if steps is None else (whole_number(steps, "steps", 1),):
        if (distances := chain.distance_to_stationarity(count, start))[-1] < 1e-3:
            break
    if steps is None and distances[-1] < 1e-3:
        distances = distances[: max(int(np.argmax(distances < 1e-3)), 3) + 1]
    ax = axes(ax)
    ax.plot(distances, marker="o" if len(distances) <= 40 else "", markersize=4)
    ax.set(xlabel="step", ylabel="distance to stationarity", ylim=(0, 1.03))
    ax.locator_params("x", integer=True)
    return ax
