"""The report's sentences and tables, by section."""
