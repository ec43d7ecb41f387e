"""Calibrate with PEST++, and write folders that it can run."""
