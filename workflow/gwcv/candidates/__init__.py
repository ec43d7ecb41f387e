"""Candidates: how parameters set the properties of cells."""
