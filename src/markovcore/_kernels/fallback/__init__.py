"""The kernels in NumPy and plain Python. Their docstrings define the native twins too."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import balances as balances
    from . import counts as counts
    from . import draws as draws
    from . import fronts as fronts
    from . import graphs as graphs
    from . import logits as logits
    from . import ngrams as ngrams
    from . import orderings as orderings
    from . import products as products
    from . import rows as rows
    from . import uniforms as uniforms
    from . import walks as walks
