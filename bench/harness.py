"""Timing: contenders take turns, and their answers are checked against each other."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import markovcore as mc

Call = Callable[[], Any]


@dataclass
class Job:
    """One piece of work. `peer` sets up the peer's call, and imports it only then."""

    ours: Call
    peer: Callable[[], Call] | None = None
    agree: Callable[[Any, Any], bool] | None = None  # of our answer and the peer's
    units: float = 1


@dataclass
class Row:
    """A named job. The fallback runs it at `fallback` times the size, and is timed per unit."""

    name: str
    build: Callable[[float], Job]
    unit: str = "call"
    peer: str = ""
    target: float | None = None
    fallback: float = 1


@dataclass
class Result:
    """Seconds per unit."""

    name: str
    unit: str
    peer_name: str
    target: float | None
    fallback_scale: float
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        """The peer's time over ours."""
        return self.seconds["peer"] / self.seconds["native"] if "peer" in self.seconds else None


def close(tolerance: float) -> Callable[[Any, Any], bool]:
    """Agreement of two vectors in L1, relatively."""

    def check(ours: Any, theirs: Any) -> bool:
        ours, theirs = np.ravel(ours), np.ravel(theirs)
        return bool(abs(ours - theirs).sum() <= tolerance * abs(ours).sum())

    return check


def same_shares(ours: Any, theirs: Any) -> bool:
    """Whether two samples of integers have nearly the same distribution function."""
    size = max(np.max(ours), np.max(theirs)) + 1
    first, second = (np.cumsum(np.bincount(np.ravel(x), minlength=size)) for x in (ours, theirs))
    return bool(abs(first / first[-1] - second / second[-1]).max() < 0.02)


def settle() -> None:
    """Wait until no thread spins, as those of a BLAS do for a while after a call."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def race(calls: dict[str, Call], patience: float) -> tuple[dict[str, float], dict[str, Any]]:
    """The best time of each call, warm, over turns that last about `patience` seconds in all."""
    answers, repeats, best = {}, {}, dict.fromkeys(calls, np.inf)
    for name, call in calls.items():
        answers[name] = call()
        start = time.perf_counter()
        call()
        best[name] = time.perf_counter() - start
        repeats[name] = int(0.01 / best[name]) + 1
    rounds = int(patience / sum(max(best[name], 0.01) for name in calls))
    for _ in range(min(max(rounds, 1), 7)):
        for name, call in calls.items():
            gc.collect()
            if len(calls) > 1:
                settle()
            start = time.perf_counter()
            for _ in range(repeats[name]):
                call()
            best[name] = min(best[name], (time.perf_counter() - start) / repeats[name])
    return best, answers


def measure(row: Row, peers: bool, fallback: bool) -> Result:
    """Time one row."""
    result = Result(row.name, row.unit, row.peer, row.target, row.fallback)
    job = row.build(1)
    calls = {"native": job.ours}
    if peers and row.peer and job.peer:
        calls["peer"] = job.peer()
    with mc.options(backend="native"):
        best, answers = race(calls, 4 if peers else 0.15)
    result.seconds = {name: seconds / job.units for name, seconds in best.items()}
    if "peer" in answers and job.agree and not job.agree(answers["native"], answers["peer"]):
        raise AssertionError(f"{row.name}: markovcore and {row.peer} disagree")
    if fallback:
        job = job if row.fallback == 1 else row.build(row.fallback)
        with mc.options(backend="python"):
            result.seconds["fallback"] = race({"ours": job.ours}, 0.1)[0]["ours"] / job.units
    return result


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for scale, unit in (1, "s"), (1e-3, "ms"), (1e-6, "µs"):
        if seconds >= 0.9995 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"
