"""The public MODFLOW-2005 decks in ../shared."""


def imported(name, suffix=""):
    return f"{name}{suffix}.nam", f"{name}_4mf5_mt.nam", "*.bcf", "# Tran"


# Each deck's name files, the file that holds K, and the control records that K moves.
DECKS = {
    "freyberg": ("freyberg.nam", None, "*.lpf", "CONDUCTIVITY"),
    "freyberg_pest_pilot_points": ("freyberg.truth.nam", None, "*.lpf", "CONDUCTIVITY"),
    "mt3dms_p01b": imported("ImportedP1_Case1b", "_mf"),
    "mt3dms_p01d": imported("ImportedP1_Case1d", "_mf"),
    "mt3dms_p02_freundlich": imported("ImportedP2_nonlinear"),
    "mt3dms_p04": imported("ImportedP4"),
    "mt3dms_p05": imported("ImportedP5"),
    "mt3dms_p06": imported("ImportedP6"),
    "mt3dms_p07": ("p7mf2005.nam", "p7mt.nam", "*.bc6", "TRAN|VCONT"),
    "mt3dms_p08": ("p8mf.nam", "p8mt.nam", "*.bc6", r"\*/(HY|T |VCONT)"),
    "mt3dms_p10_field_plume": ("p10mf.nam", "p10mt.nam", "*.bc6", r"\*/(T |Vcont)"),
    "mt3dms_p10_field_plume:lpf": ("p10mf_lpf.nam", None, "*.lpf", "CONSTANT (60|520)"),
    "tc1_transient_hob": ("tc1-true.nam", None, "*.lpf", None),
    "transient_5layer": ("EXAMPLE.nam", None, "*.LPF", "HK|VKA"),
    "transient_transport_6layer": (
        "p01SpatialStresses.nam",
        "p01SpatialStresses_4mf5_mt.nam",
        "*.lpf",
        "#hk|#vka",
    ),
}


def folder_of(shared, name):
    return shared / "decks" / name.partition(":")[0]
