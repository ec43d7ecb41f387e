"""Find, install and run the real programs."""
