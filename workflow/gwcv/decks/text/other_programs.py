"""Recognise the name files of MODFLOW's relatives, which gwcv does not run."""

from collections.abc import Collection

from gwcv.errors import InputError

# For each program: the file types that only it reads, and what its user can do.
_RELATIVES = {
    "MODFLOW-USG": (
        {"DISU", "SMS", "CLN", "GNC", "BCT"},
        "Convert the model to MODFLOW 6 on a DIS or DISV grid, or export it for MODFLOW-2005 or "
        "MODFLOW-NWT.",
    ),
    "SEAWAT": (
        {"VDF", "VSC"},
        "If density and viscosity do not matter at the site, remove those lines, and list "
        "MODFLOW's and MT3DMS's packages in separate name files for [model] flow and transport.",
    ),
    "MODFLOW-2000": (
        {"OBS", "SEN", "PES", "ASP", "LMG"},
        "Export the model for MODFLOW-2005, or convert it with the USGS's MF2KtoMF05UC.",
    ),
}


def refuse_other_programs(name_file: str, kinds: Collection[str]) -> None:
    """Raise InputError if the file types in a name file, `kinds`, are another program's."""
    for program, (own_kinds, remedy) in _RELATIVES.items():
        if found := sorted(own_kinds.intersection(kinds)):
            raise InputError(
                f"{name_file} lists {' and '.join(found)}, so it is a {program} deck, which gwcv "
                f"cannot run. {remedy}"
            )
    if "BTN" in kinds and "DIS" in kinds:
        raise InputError(
            f"{name_file} lists both flow and transport packages, so it is a SEAWAT deck, which "
            "gwcv cannot run. List MODFLOW's and MT3DMS's packages in separate name files for "
            "[model] flow and transport, and give MT3DMS's an FTL line."
        )
