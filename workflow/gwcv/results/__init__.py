"""Write and read the results folder. Nothing here runs a model."""
