"""Run jobs and programs, and cache their results. Nothing here knows of groundwater."""
