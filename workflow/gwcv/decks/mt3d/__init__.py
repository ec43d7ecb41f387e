"""Read and patch the MT3DMS or MT3D-USGS half of a deck."""
