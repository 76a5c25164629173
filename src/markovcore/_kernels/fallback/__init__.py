"""The kernels in NumPy and plain Python. Their docstrings define the native twins too."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import (
        balances as balances,
        counts as counts,
        draws as draws,
        fronts as fronts,
        graphs as graphs,
        logits as logits,
        ngrams as ngrams,
        orderings as orderings,
        products as products,
        rows as rows,
        spins as spins,
        uniforms as uniforms,
        walks as walks,
    )
