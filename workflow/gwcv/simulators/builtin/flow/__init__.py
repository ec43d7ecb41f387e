"""The built-in simulator's groundwater flow."""
