"""The site whose model is a MODFLOW deck."""
