"""Simulators: properties in, values at the observations out."""
