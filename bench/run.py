"""Time the native kernels against the fallback and, with --peers, against other libraries."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import analysis
import kernels
import learning
import sampling
import tables
from harness import Result, duration, measure

ROWS = kernels.ROWS + analysis.ROWS + tables.ROWS + learning.ROWS + sampling.ROWS


def cells(result: Result, peers: bool) -> list[str]:
    seconds = result.seconds
    fallback = duration(seconds.get("fallback"))
    if fallback and result.fallback_scale != 1:
        fallback += "*"
    line = [result.name, result.unit, duration(seconds["native"]), fallback]
    if not peers:
        return line
    if result.ratio is None:
        return [*line, "", "", "", ""]
    target = "" if result.target is None else f"{result.target:.2g}"
    if result.target and result.ratio < result.target:
        target += " (missed)"
    return [*line, result.peer_name, duration(seconds["peer"]), f"{result.ratio:.1f}", target]


def table_line(texts: list[str]) -> str:
    return "| " + " | ".join(map(str.ljust, texts, [44, 6, 8, 9, 27, 8, 5, 6], strict=False)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", action="store_true", help="add peers, ratios and targets")
    parser.add_argument("--row", action="append", help="run only the rows whose name holds this")
    parser.add_argument("--no-fallback", action="store_true", help="leave out the fallback")
    parser.add_argument("--json", type=Path, help="write the results to this file too")
    arguments = parser.parse_args()
    texts = [text.lower() for text in arguments.row or [""]]
    rows = [row for row in ROWS if any(text in row.name.lower() for text in texts)]
    if not rows:
        parser.error("no row has that text. The rows are:\n" + "\n".join(row.name for row in ROWS))
    header = ["job", "per", "native", "fallback"]
    header += ["peer", "its time", "ratio", "target"] * arguments.peers
    print(table_line(header), table_line(["---"] * len(header)), sep="\n")
    results = []
    for row in rows:
        results.append(measure(row, arguments.peers, not arguments.no_fallback))
        print(table_line(cells(results[-1], arguments.peers)), flush=True)
    print("\n* on a smaller job of the same shape")
    if arguments.json:
        records = [asdict(result) | {"ratio": result.ratio} for result in results]
        arguments.json.write_text(json.dumps(records, indent=1) + "\n")


if __name__ == "__main__":
    main()
