"""Chains from data: counts, fits, error bars and tests of order."""

from markovcore.estimate._bootstrap import bootstrap
from markovcore.estimate._counts import Counts, count
from markovcore.estimate._fit import FittedChain, fit
from markovcore.estimate._intervals import Intervals
from markovcore.estimate._orders import OrderTest, compare_orders, order_test

__all__ = [
    "Counts",
    "FittedChain",
    "Intervals",
    "OrderTest",
    "bootstrap",
    "compare_orders",
    "count",
    "fit",
    "order_test",
]
