"""The reversible maximum-likelihood chain of some counts.

Its flows are (c_ij + c_ji) / (q_i + q_j), where ln q minimises a convex function whose Hessian is
a graph Laplacian. The usual fixed-point iteration crawls on a metastable chain, and seems to have
converged long before it has. Newton's method, on the library's solver, takes a few steps.
"""

import numpy as np

from markovcore._algorithms.classes import classes, members
from markovcore._algorithms.solver.elimination import links_of
from markovcore._algorithms.solver.transient import Transient
from markovcore._core.dense import with_diagonal
from markovcore._core.sparse import Sparse
from markovcore._core.weights import stochastic
from markovcore.errors import ConvergenceError


def reversible_estimate(counts: Sparse) -> Sparse:
    """The estimate for tidy counts all of whose classes are closed."""
    indptr, columns, forward, backward = links_of(counts)
    links = Sparse(indptr, columns, forward + backward)
    logs = np.zeros(counts.n)
    states, starts = counts._derived(members)
    free = np.sort(np.delete(states, starts[: len(counts._derived(classes).closed)]))
    step = 0.0 if len(free) == 0 else np.inf
    for _ in range(500):
        with np.errstate(over="ignore", divide="ignore"):
            odds = np.exp(logs.take(columns) - links.per_entry(logs))
            ours, theirs = 1 / (1 + odds), 1 / (1 + 1 / odds)
        if step < 1e-7:
            own = np.arange(counts.n)
            moves = links.with_data(links.data * ours)
            return stochastic(with_diagonal(moves, counts.at(own, own)))
        descent = links.row_totals(forward * theirs - backward * ours)
        curvature = links.with_data(links.data * ours * theirs)
        change = np.zeros(counts.n)
        change[free] = Transient(*curvature.among(free)).difference(descent[free])
        step = float(abs(links.per_entry(change) - change.take(columns)).max())
        # The curvature changes by at most e^step along the way, so this much is sure to descend.
        logs += change * (np.log1p(step) / step if step else 1)
    raise ConvergenceError(
        "the reversible estimate does not converge. Fit without reversible=True."
    )
