"""Read a MODFLOW-2005 or MODFLOW-NWT deck, and write patched copies."""
