"""Splits, scores and the choice. Nothing here knows of groundwater."""
