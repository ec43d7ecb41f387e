"""The study file and the aquifer description: their schemas and messages."""
