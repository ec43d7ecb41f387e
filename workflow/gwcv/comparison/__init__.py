"""Fit every rung to every fold, score them, and choose."""
