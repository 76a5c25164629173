"""Right, wrong or refused: markovcore and its peers on chains whose answers are known."""

import argparse
import multiprocessing
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import inputs  # noqa: F401  (puts the tests' support package on the path)
import numpy as np
from scipy.sparse import csr_matrix, identity
from scipy.sparse.linalg import spsolve
from support.checks import by_class, chain_of, sparse_of, worst_error
from support.hard_chains import CASES
from support.invented_chains import INVENTED

SECONDS = 10
TOLERANCE = 1e-9
MOST_DENSE = 5000
VERDICTS = ["right", "wrong", "refused", "too slow"]


def ours(case: Any, job: str) -> Any:
    chain = chain_of(case)
    if job == "stationary":
        return list(chain.stationary_distributions())
    return (
        chain.hitting_time(case.targets) if job == "hitting" else np.asarray(chain.absorption()).T
    )


def usual_form(case: Any) -> Any:
    return case.dense() if case.n <= MOST_DENSE else csr_matrix(sparse_of(case))


def quantecon(case: Any, job: str) -> Any:
    if case.n > MOST_DENSE:
        raise MemoryError("it solves only densely")
    found = import_module("quantecon").MarkovChain(case.dense()).stationary_distributions
    return found[np.argsort((found > 0).argmax(axis=1))]


def deeptime(case: Any, job: str) -> Any:
    analysis = import_module("deeptime.markov.tools.analysis")
    if job == "hitting":
        return analysis.mfpt(usual_form(case), case.targets)
    return [analysis.stationary_distribution(usual_form(case))]


def scipy(case: Any, job: str) -> Any:
    system = (identity(case.n) - csr_matrix(sparse_of(case))).tocsr()
    if job == "hitting":
        rest, times = np.delete(np.arange(case.n), case.targets), np.zeros(case.n)
        times[rest] = spsolve(system[rest][:, rest].tocsc(), np.ones(len(rest)))
        return times
    x = np.append(1, spsolve(system[1:, 1:].T, -system[0, 1:].toarray().ravel()))
    return [x / x.sum()]


Solver = Callable[[Any, str], Any]
PEERS: dict[str, tuple[Solver, list[str]]] = {
    "QuantEcon": (quantecon, ["stationary"]),
    "deeptime": (deeptime, ["stationary", "hitting"]),
    "SciPy spsolve": (scipy, ["stationary", "hitting"]),
}


def truths(case: Any) -> Iterator[tuple[str, Any]]:
    yield "stationary", by_class(case, case.stationary)
    if case.hitting_times is not None:
        yield "hitting", case.hitting_times
    if case.absorption is not None:
        yield "absorption", by_class(case, case.absorption.T)


def attempt(solver: Solver, case: Any, job: str, truth: Any) -> tuple[str, float, float]:
    """The verdict, the error and the seconds. A warning counts as a refusal."""
    start = time.perf_counter()
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            answer = np.real(np.array(solver(case, job)))
    except Exception:
        return "refused", np.nan, np.nan
    error = worst_error(answer, truth) if answer.shape == truth.shape else np.inf
    return "right" if error <= TOLERANCE else "wrong", error, time.perf_counter() - start


def in_time(*arguments: Any) -> str:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(attempt, arguments).get(SECONDS)[0]
        except multiprocessing.TimeoutError:
            return "too slow"


def tables(peers: bool, only: str = "") -> Iterator[str]:
    """Lines of Markdown: each case, and then the totals."""
    names = ["markovcore", *(PEERS if peers else ())]
    totals: Counter[tuple[str, str, str]] = Counter()
    if peers:
        for solver, _ in PEERS.values():
            attempt(solver, case := CASES["sticky_50"](), "stationary", case.stationary)
    yield "| " + " | ".join(["chain", "job", "error", "seconds", *names]) + " |"
    yield "| --- " * (4 + len(names)) + "|"
    for name, make in (CASES | INVENTED).items():
        if only not in name:
            continue
        case = make()
        other = case.shuffled(1)
        for (job, truth), (_, shuffled) in zip(truths(case), truths(other), strict=True):
            runs = attempt(ours, case, job, truth), attempt(ours, other, job, shuffled)
            error, seconds = np.max([run[1:] for run in runs], axis=0)
            worst = max((run[0] for run in runs), key=VERDICTS.index)
            verdicts = ["too slow" if seconds > SECONDS else worst]
            for solver, jobs in PEERS.values() if peers else ():
                verdicts.append(in_time(solver, case, job, truth) if job in jobs else "")
            totals.update(zip(names, [job] * len(names), verdicts, strict=True))
            yield "| " + " | ".join([name, job, f"{error:.0e}", f"{seconds:.2f}", *verdicts]) + " |"
    yield ""
    yield "| " + " | ".join(["library", "job", *VERDICTS]) + " |"
    yield "| --- " * 6 + "|"
    for job in "stationary", "hitting", "absorption":
        for name in names:
            if any(counts := [totals[name, job, verdict] for verdict in VERDICTS]):
                yield "| " + " | ".join([name, job, *map(str, counts)]) + " |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", action="store_true", help="add the other libraries")
    parser.add_argument("--row", default="", help="run only the chains whose name holds this text")
    arguments = parser.parse_args()
    for line in tables(arguments.peers, arguments.row):
        print(line, flush=True)
