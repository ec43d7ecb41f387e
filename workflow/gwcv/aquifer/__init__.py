"""The groundwater model itself, with no text and no program's names."""
