"""Models of the samples' errors. Nothing here knows of groundwater."""
