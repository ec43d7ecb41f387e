"""The nearest built-in model to a deck guides the real programs. Its values are not reported."""
