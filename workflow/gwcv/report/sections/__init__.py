"""The report's sentences and tables. These modules leave all drawing to `drawing`."""
