BEGIN options
  XT3D_OFF
END options

BEGIN griddata
  alh
    CONSTANT  20.0000
  ath1
    CONSTANT  4.0000
END griddata
