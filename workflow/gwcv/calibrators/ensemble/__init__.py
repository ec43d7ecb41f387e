"""Calibrate with an ensemble, whose cost does not grow with the number of parameters."""
