"""The built-in simulator, which solves an Aquifer by the equations of MODFLOW-2005 and MT3DMS."""
