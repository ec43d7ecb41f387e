"""Read a MODFLOW 6 deck, and write patched copies."""
