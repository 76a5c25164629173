"""Eigenvalues with estimates of their errors.

The spectrum is the union of those of the classes. Work is on P - I, built from the off-diagonal
entries, so that an eigenvalue's distance from 1 is not lost beside 1 itself.
"""
