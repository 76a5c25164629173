"""The largest eigenvalues of a large class, by SciPy's ARPACK."""

from __future__ import annotations

from typing import Any

import numpy as np

from markovcore._algorithms.solver.evidence import random_factors
from markovcore._algorithms.spectrum.blocks import EPS, Block, Complexes, Modes, nearest
from markovcore._core.optional import optional
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError

# About half a minute of products, counted in entries.
_MOST_WORK = 3e10


def largest_modes(block: Block, count: int) -> Modes:
    """The `count` eigenvalues inside the unit circle that have the largest modulus."""
    purpose = f"the spectrum of a class of {block.rates.n:,} states"
    sparse = optional("scipy.sparse", purpose)
    rates = block.scaled
    matrix = sparse.csr_array((rates.data, rates.indices, rates.indptr), (rates.n, rates.n))
    matrix = (matrix + sparse.diags_array(1 - block.leaving)).tocsr()
    wanted = count + max(block.period - 1, 0)
    values, errors = _deflating(block, matrix, wanted)
    if not block.symmetric:
        # The transpose has the same eigenvalues, and other rounding errors.
        others = _deflating(block, matrix.T.tocsr(), wanted)[0]
        errors += 4 * nearest(values, np.append(others, others.conj()))
    if block.period:
        values, errors = np.append(values, 1), np.append(errors, 0)
    modes = block.without_units(Modes(values - 1, errors))
    order = np.argsort(modes.gaps())
    pair = np.count_nonzero(modes.gaps() <= modes.gaps()[order[:count]].max() + 4 * EPS)
    return modes.take(order[: max(count, int(pair))])


def _deflating(block: Block, matrix: Any, count: int) -> tuple[Complexes, Floats]:
    """Krylov methods see one copy of a multiple eigenvalue, so what is found is projected out,
    and the search goes on until it finds nothing larger."""
    linalg = optional("scipy.sparse.linalg", "ARPACK")
    n = matrix.shape[0]
    basis: Floats = np.sqrt(block.mass.shares())[:, None] if block.period else np.empty((n, 0))
    values, errors = np.zeros(0, complex), np.zeros(0)

    def project(x: Any) -> Any:
        return x - basis @ (basis.T @ x)

    operator = linalg.LinearOperator((n, n), lambda x: project(matrix @ project(x)), dtype=float)
    for run in range(count + 1):
        k = count if run == 0 else 1
        k += 0 if block.symmetric else 3
        start = project(random_factors(n, run) - 1)
        if np.linalg.norm(operator @ start) <= 1e-13 * np.linalg.norm(start):
            # Nothing is left but zeros, which ARPACK cannot tell from what was projected out.
            return np.append(values, np.zeros(count)), np.append(errors, np.zeros(count)) + 1e-12
        width = min(max(2 * k + 1, 30), n - 1)
        try:
            found, vectors = (linalg.eigsh if block.symmetric else linalg.eigs)(
                operator,
                k,
                v0=start,
                ncv=width,
                tol=1e-12,
                maxiter=int(_MOST_WORK / (width * (matrix.nnz + width * n))) + 10,
            )
        except linalg.ArpackError as error:
            raise ConvergenceError(
                f"ARPACK does not separate the leading eigenvalues of a class of {n:,} states. "
                "Lump the chain, or use hitting times or distance_to_stationarity."
            ) from error
        genuine = abs(found) > 1e-12
        found, vectors = found[genuine], vectors[:, genuine]
        if (
            len(values) >= count
            and abs(found).max(initial=0) <= np.sort(abs(values))[-count] + 1e-11
        ):
            break
        residuals = np.linalg.norm(project(matrix @ vectors) - vectors * found, axis=0)
        lone = (found.imag != 0) & (nearest(found.conj(), found) > 0)
        values = np.concatenate([values, found, found[lone].conj()])
        errors = np.concatenate([errors, residuals, residuals[lone]])
        if count == len(values[:1]):
            break
        spanned, _, _ = np.linalg.svd(project(np.hstack([vectors.real, vectors.imag])), False)
        basis = np.hstack([basis, spanned[:, : len(found) + int(lone.sum())]])
    return values, errors + 16 * EPS
