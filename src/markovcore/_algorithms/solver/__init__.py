"""The one solver behind stationary vectors, hitting times, rewards and the Poisson equation.

It works on `rates`, the off-diagonal entries among some states, and `exits`, their chances of
leaving those states. With M = diag(row sums + exits) - rates, it solves x M = 0, x M = c and
M h = b for b and c that are not negative, so that every entry can have full relative accuracy.
For b of both signs it promises accuracy only against the largest entry.
`closed` and `transient` choose among the other modules.
"""
