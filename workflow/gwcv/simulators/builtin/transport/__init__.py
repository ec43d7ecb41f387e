"""The built-in simulator's solute transport."""
