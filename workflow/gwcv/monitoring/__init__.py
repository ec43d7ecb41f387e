"""Users' tables of wells and samples."""
