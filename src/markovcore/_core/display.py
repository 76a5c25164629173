"""The corner of a table, as text or HTML."""

from collections.abc import Callable, Sequence
from typing import Any
lazy from html import escape

from markovcore._core.labels import brief

SHOWN = 8


def corner(
    rows: Sequence[Any], columns: Sequence[Any], value: Callable[[Any, Any], float]
) -> list[list[str]]:
    """The first cells, under a header and beside their labels, with dots for the rest."""
    more = ["..."] * (len(columns) > SHOWN)
    cells = [["", *map(brief, columns[:SHOWN]), *more]]
    cells += [
        [brief(r), *(f"{value(r, c):.4g}" for c in columns[:SHOWN]), *more] for r in rows[:SHOWN]
    ]
    return cells + [["..."] * len(cells[0])] * (len(rows) > SHOWN)


def as_text(title: str, cells: list[list[str]]) -> str:
    """Aligned columns under a title."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        [f"<{title}>", *("  ".join(map(str.rjust, line, widths, strict=True)) for line in cells)]
    )


def as_html(title: str, cells: list[list[str]]) -> str:
    """A table in which labels are only ever text: neither markup nor, in a notebook, TeX."""

    def line(texts: list[str], tag: str) -> str:
        others = "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts[1:])
        return f"<tr><th>{escape(texts[0])}</th>{others}</tr>"

    body = "".join(line(texts, "td") for texts in cells[1:])
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>'
        f"<thead>{line(cells[0], 'th')}</thead><tbody>{body}</tbody></table>"
    )
