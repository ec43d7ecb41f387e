"""Derivatives, sparse matrices and compiled loops for the built-in simulator."""
