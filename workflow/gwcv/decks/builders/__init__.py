"""Build a deck for each program from an aquifer description, with FloPy."""
