"""Forecast bands, sloppiness and the worth of data."""
