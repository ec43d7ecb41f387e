"""Model decks: build one with FloPy, read one, and patch a copy."""
