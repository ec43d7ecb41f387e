"""The job graph and its cache. Nothing here knows of groundwater."""
