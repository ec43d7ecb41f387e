"""The nearest built-in model to a deck: it guides the real programs, and gives no results."""
