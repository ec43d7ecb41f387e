"""MODFLOW 6 decks: read one, and write patched copies."""
