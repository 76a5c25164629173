"""Rewrite docs/benchmarks.md and its chart. It takes half an hour, on an idle machine."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

BENCH = Path(__file__).parent
DOCS = BENCH.parent / "docs"
PEERS = ["numpy", "scipy", "pandas", "quantecon", "deeptime", "torch", "kenlm", "markovify"]
PEERS += ["dwave-samplers", "arviz", "networkx"]

PAGE = """\
# Benchmarks

`python bench/report.py` writes this page. It needs `pip install '.[bench]'` and
`bash bench/install_kenlm.sh`.

Measured on {machine}, with Python {python}, {versions}.
The machine is a shared virtual one, where a ratio can halve or double from run to run, so a row
near its target falls on either side of it.

![Each job's speed against its fastest peer](benchmarks.png)

## Native, fallback and peer

`python bench/run.py` gives the first two columns of times with NumPy alone; `--peers` adds the
rest, `--row TEXT` picks rows and `--json FILE` saves them.

A time is the best of several warm runs of the public call with its defaults, on all cores. The
peer takes turns with it in the same process, set up as its expert would, and the two answers are
checked against each other. The ratio is the peer's time over ours. The rows for PageRank,
stationary vectors, hitting times, classes and fits start from the user's data every time. Draws,
walkers and steps use tables that the first call built.

{rows}

{scaling}

## Right, wrong or refused

`python bench/accuracy.py --peers` solves chains whose answers are known in closed form. An answer
is right if every entry between 1e-290 and 1e290 is within 1e-9 of the truth, relatively, and none
is negative. An error or a warning is a refusal, and 10 seconds is too slow. markovcore solves each
chain in its own order and shuffled, and the worse counts. The peers get a dense matrix up to 5,000
states and a sparse one beyond; QuantEcon solves only densely, so those count as refused.

{totals}

{cases}

## Every public call

`python bench/every_call.py [TEXT ...]` times each call on a tiny input, a usual one and ten times
that. "Cold" is the first call on a new object, and "peak" is the memory that call allocates. Where
the library keeps the answer, all times are cold. "Plain" is a peer, or the NumPy, SciPy or pandas
that a user would write: it checks little or nothing, and its answers are not compared. The two take
turns, more of them in a close race, and the best time of each counts. The inputs and their sizes
are in `bench/sweep/`.

Public calls with no row: {missing}.

### Where plain code still wins

These {losing} of {compared} compared rows take over a tenth longer than plain code on the usual or
the large input, once their time on the tiny input is set aside as a fixed cost. Some do so by
design. The spectrum of a chain that is not reversible is solved twice, to judge its error, and
ARPACK is asked for more eigenvalues than are wanted, since it may miss the largest. `save` waits
for the disk, so that a crash leaves a whole file; a further row times it beside code that waits
too. The others mostly check their input or prove their answer, as plain code does not, and which of
them are listed changes from run to run.

{slower}

### All other rows

{others}
"""


def output(script: str, *arguments: str) -> str:
    """What a benchmark prints, from a process of its own."""
    print(script, flush=True)
    return subprocess.check_output([sys.executable, BENCH / script, *arguments], text=True).strip()


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = model[1] if model else platform.processor()
    return f"{os.cpu_count()} cores of an {name} ({platform.system()}, {platform.machine()})"


def chart(results: list[dict]) -> None:
    shown = [result for result in results if result["target"]][::-1]
    figure = Figure(figsize=(9, 0.9 + 0.2 * len(shown)), layout="constrained")
    ax = figure.subplots()
    names, ratios, targets = ([r[key] for r in shown] for key in ("name", "ratio", "target"))
    ax.barh(names, [ratio - 1 for ratio in ratios], left=1, color="#4a98c9", label="measured")
    ax.plot(targets, names, "k|", markersize=9, label="target")
    ax.set(xscale="log", xlabel="times as fast as the peer", ylim=(-1, len(shown)))
    ax.set_xticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
    ax.tick_params("y", labelsize=8)
    ax.legend(loc="lower right")
    figure.savefig(DOCS / "benchmarks.png", dpi=80)


def loses(line: str) -> bool:
    return line.endswith("| yes |")


def table(header: str, lines: Iterable[str]) -> str:
    """The sweep's lines without their last column, which says in which table they belong."""
    rule = "| --- " * (header.count("|") - 1) + "|"
    return "\n".join(line[: line.rindex("|", 0, -1) + 1] for line in [header, rule, *lines])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = output("run.py", "--peers", "--json", saved := f"{folder}/results.json")
        chart(json.loads(Path(saved).read_text()))
    cases, totals = output("accuracy.py", "--peers").split("\n\n")
    sweep, missing = output("every_call.py").split("\n\n")
    header, _, *lines = sweep.splitlines()
    page = PAGE.format(
        machine=machine(),
        python=platform.python_version(),
        versions=", ".join(f"{name} {version(name)}" for name in PEERS),
        rows=re.sub(" +", " ", rows).replace("\n* on", "\n\\* on"),
        scaling=output("scaling.py"),
        cases=cases,
        totals=totals,
        missing=missing.partition(": ")[2],
        losing=sum(map(loses, lines)),
        compared=sum(not line.endswith("|  |  |") for line in lines),
        slower=table(header, filter(loses, lines)),
        others=table(header, (line for line in lines if not loses(line))),
    )
    (DOCS / "benchmarks.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
