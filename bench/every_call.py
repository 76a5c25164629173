"""Time every public call, cold and warm, at three sizes, beside a peer or plain NumPy."""

import argparse
from collections.abc import Iterator

import inputs  # noqa: F401  (puts the tests' support package on the path)
from harness import duration
from sweep import chains, models, shapes, tables  # noqa: F401  (each adds its rows)
from sweep.table import ROWS, Row, Timing, measure, missing

HEADER = [
    "call",
    "tiny",
    "usual",
    "10 x",
    "10 x, cold",
    "peak",
    "plain / ours: tiny",
    "usual",
    "10 x",
    "behind",
]


def line(row: Row, timings: list[Timing]) -> str:
    """A row is behind if, less its time on the tiny input, it takes a tenth longer."""
    ours = [t.cold if row.cached else t.warm for t in timings]
    pairs = [(own, t.plain) for own, t in zip(ours, timings, strict=True) if t.plain]
    ratios = [
        f"{ratio:.2g}" if (ratio := plain / own) < 99 else f"{ratio:.0f}" for own, plain in pairs
    ]
    behind = "yes" * any(own - ours[0] > 1.1 * plain for own, plain in pairs)
    cold = [duration(timings[-1].cold), f"{timings[-1].peak / 1e6:.3g} MB"]
    cells = [row.names, *map(duration, ours), *cold, *(ratios or [""] * 3), behind]
    return f"| {' | '.join(cells)} |"


def results(only: list[str]) -> Iterator[tuple[Row, list[Timing]]]:
    for row in ROWS:
        if not only or any(text in row.names for text in only):
            yield row, [measure(row, size) for size in row.sizes]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="run only the rows whose name holds such a text")
    print("| " + " | ".join(HEADER) + " |\n" + "| --- " * len(HEADER) + "|")
    for row, timings in results(parser.parse_args().rows):
        print(line(row, timings), flush=True)
    print("\nPublic calls with no row:", ", ".join(missing()) or "none")
