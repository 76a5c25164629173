"""Small chains in exact arithmetic, by textbook formulas."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

import markovcore as mc

WEIGHTS = [0, 0, 0, 1, 2, 7, 10**9, 10**20]


@st.composite
def chains(draw, irreducible=False, weights=WEIGHTS, most=6):
    """A matrix of Fractions, and its Chain."""
    n = draw(st.integers(2, most))
    rows = draw(
        st.lists(st.lists(st.sampled_from(weights), min_size=n, max_size=n), min_size=n, max_size=n)
    )
    for i, row in enumerate(rows):
        row[(i + 1) % n] += irreducible
        row[i] += not any(row)
    matrix = np.array([[Fraction(w, sum(row)) for w in row] for row in rows])
    return matrix, mc.Chain(matrix.astype(float))


def solve(matrix, right):
    table = np.column_stack([matrix, right]) + Fraction(0)
    for k in range(len(table)):
        pivot = next(i for i in range(k, len(table)) if table[i, k])
        table[[k, pivot]] = table[[pivot, k]]
        table[k] /= table[k, k]
        for i in range(len(table)):
            if i != k:
                table[i] -= table[i, k] * table[k]
    return table[:, -1]


def identity(n):
    return np.eye(n, dtype=int).astype(object)


def stationary(matrix):
    system = (identity(len(matrix)) - matrix).T
    system[-1] = 1
    return solve(system, identity(len(matrix))[-1])


def total_before(matrix, states, reward):
    """The mean total reward while the walk stays among `states`, and 0 elsewhere."""
    totals = np.full(len(matrix), Fraction(0))
    if len(states):
        inner = identity(len(states)) - matrix[np.ix_(states, states)]
        totals[states] = solve(inner, reward[states])
    return totals


def hitting_probability(matrix, target):
    reach = np.linalg.matrix_power(np.eye(len(matrix)) + (matrix > 0), len(matrix))[:, target] > 0
    states = [i for i in np.flatnonzero(reach) if i != target]
    chances = total_before(matrix, states, matrix[:, target])
    chances[target] = Fraction(1)
    return chances


def poisson(matrix, f):
    """The stationary vector, f less its mean, and a solution of the Poisson equation."""
    pi = stationary(matrix)
    excess = f - pi @ f
    return pi, excess, total_before(matrix, list(range(1, len(matrix))), excess)
