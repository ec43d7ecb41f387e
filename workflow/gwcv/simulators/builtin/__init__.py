"""The built-in simulator: the discrete equations of MODFLOW-2005 and MT3DMS."""
