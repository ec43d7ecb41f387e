"""FloPy builds a deck from an aquifer description, for each program."""
