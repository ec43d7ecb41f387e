"""Name everything in a MODFLOW 6 deck's flow that its Aquifer does not express.

Only what is listed here is accepted, so an option of some later version is refused by its name.
"""

from collections.abc import Iterable, Iterator, Mapping

from gwcv.aquifer.model import Omissions
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import Package
from gwcv.decks.mf6.input import Mf6Input

# Solutes, heat and particles follow the flow. They act on it only through packages of its own.
_MODELS = ("GWF6", "GWT6", "GWE6", "PRT6")
_EXCHANGES = ("GWF6-GWT6", "GWF6-GWE6", "GWF6-PRT6", "GWT6-GWT6", "GWE6-GWE6")
# The readers of streams, lakes and multi-aquifer wells name their own omissions.
_OTHER_PACKAGES = ("OBS6", "SFR6", "LAK6", "MAW6")
# These options only print or save, in whichever file they stand.
_OUTPUT = "PRINT_INPUT PRINT_FLOWS SAVE_FLOWS EXPORT_ARRAY_ASCII EXPORT_ARRAY_NETCDF OBS6"
_GRID = "LENGTH_UNITS NOGRB GRB6 XORIGIN YORIGIN ANGROT CRS NCF6"
_ANY = None
_PLAN = {"VERTICES": _ANY, "CELL2D": _ANY}


def listed_blocks(options: str, dimensions: str = "") -> dict[str, str | None]:
    """Return the blocks of a package that lists cells, given its own further keywords."""
    return {
        "OPTIONS": f"AUXILIARY AUX AUXMULTNAME BOUNDNAMES TS6 {options}",
        "DIMENSIONS": f"MAXBOUND {dimensions}",
        "PERIOD": _ANY,
    }


# The blocks of each kind of file, with the keywords or arrays that each block may hold.
FLOW_BLOCKS: dict[str, dict[str, str | None]] = {
    "simulation": {
        "OPTIONS": "CONTINUE NOCHECK MEMORY_PRINT_OPTION PROFILE_OPTION MAXERRORS HPC6",
        "TIMING": "TDIS6",
        **dict.fromkeys(("MODELS", "EXCHANGES", "SOLUTIONGROUP"), _ANY),
    },
    "TDIS6": {
        "OPTIONS": "TIME_UNITS START_DATE_TIME ATS6",
        "DIMENSIONS": "NPER",
        "PERIODDATA": _ANY,
    },
    "GWF6": {"OPTIONS": "LIST NEWTON NETCDF_MESH2D NETCDF_STRUCTURED", "PACKAGES": _ANY},
    "DIS6": {
        "OPTIONS": _GRID,
        "DIMENSIONS": "NLAY NROW NCOL",
        "GRIDDATA": "DELR DELC TOP BOTM IDOMAIN",
    },
    "DISV6": {
        "OPTIONS": _GRID,
        "DIMENSIONS": "NLAY NCPL NVERT",
        "GRIDDATA": "TOP BOTM IDOMAIN",
        **_PLAN,
    },
    "DISU6": {
        "OPTIONS": f"{_GRID} VERTICAL_OFFSET_TOLERANCE",
        "DIMENSIONS": "NODES NJA NVERT",
        "GRIDDATA": "TOP BOT AREA IDOMAIN",
        "CONNECTIONDATA": "IAC JA IHC CL12 HWVA ANGLDEGX",
        **_PLAN,
    },
    "NPF6": {
        "OPTIONS": "ALTERNATIVE_CELL_AVERAGING THICKSTRT VARIABLECV PERCHED K22OVERK K33OVERK "
        "SAVE_SPECIFIC_DISCHARGE SAVE_SATURATION",
        # WETDRY has no effect without the REWET option.
        "GRIDDATA": "ICELLTYPE K K22 K33 ANGLE1 ANGLE2 ANGLE3 WETDRY",
    },
    "STO6": {
        "OPTIONS": "STORAGECOEFFICIENT SS_CONFINED_ONLY",
        "GRIDDATA": "ICONVERT SS SY",
        "PERIOD": "STEADY-STATE TRANSIENT",
    },
    "HFB6": {"OPTIONS": "", "DIMENSIONS": "MAXHFB", "PERIOD": _ANY},
    "IC6": {"OPTIONS": "", "GRIDDATA": "STRT"},
    "OC6": {"OPTIONS": "BUDGET BUDGETCSV HEAD", "PERIOD": "SAVE PRINT"},
    "CHD6": listed_blocks("READARRAYGRID"),
    "WEL6": listed_blocks(
        "READARRAYGRID AUTO_FLOW_REDUCE AUTO_FLOW_REDUCE_CSV AUTO_FLOW_REDUCE_AUXNAME "
        "FLOW_REDUCTION_LENGTH"
    ),
    "RIV6": listed_blocks("READARRAYGRID"),
    "DRN6": listed_blocks("READARRAYGRID AUXDEPTHNAME"),
    "GHB6": listed_blocks("READARRAYGRID"),
    "RCH6": listed_blocks("READASARRAYS TAS6 FIXED_CELL"),
    "EVT6": listed_blocks("READASARRAYS TAS6 FIXED_CELL SURF_RATE_SPECIFIED", "NSEG"),
}
_ARRAY_BLOCKS = ("GRIDDATA", "CONNECTIONDATA")


def flow_omissions(deck: Mf6Input, inputs: Iterable[str]) -> Omissions:
    """List every reason why the deck's Aquifer, which lacks these `inputs`, is not exact."""
    simulation, flow = deck.simulation, deck.flow
    parts = [f"the {short(m.kind)} model" for m in simulation.models if m.kind not in _MODELS]
    exchanges = simulation.settings("EXCHANGES")
    parts += [f"the {short(kind)} exchange" for kind in exchanges if kind not in _EXCHANGES]
    options = [
        *unknown_input(simulation, FLOW_BLOCKS["simulation"], "the simulation"),
        *unknown_input(simulation.timing, FLOW_BLOCKS["TDIS6"], "TDIS"),
        *unknown_input(flow, FLOW_BLOCKS["GWF6"], "the flow model"),
    ]
    if any(period < len(deck.periods) for period in deck.clock.adaptive):
        options.append("adaptive time steps (ATS)")
    for package in flow.packages:
        if package.kind in FLOW_BLOCKS:
            options += unknown_input(package, FLOW_BLOCKS[package.kind], short(package.kind))
        elif package.kind not in _OTHER_PACKAGES:
            parts.append(f"the {short(package.kind)} package")
    return Omissions(*(list(dict.fromkeys(phrases)) for phrases in (parts, options, inputs)))


def short(kind: str) -> str:
    """Return a type as users know it, which is without the 6."""
    return "-".join(part.removesuffix("6") for part in kind.split("-"))


def unknown_input(package: Package, blocks: Mapping[str, str | None], title: str) -> Iterator[str]:
    """Name the blocks, options and arrays of one file that are not among these `blocks`."""
    for name in dict.fromkeys(block.name for block in package.blocks):
        if name not in blocks:
            yield f"the {name} block of {title}"
        elif (listed := blocks[name]) is not _ANY:
            if name in _ARRAY_BLOCKS:
                # Only the arrays' names are wanted, so their shape does not matter.
                found = [array for block in package.named(name) for array in Arrays(block, ())]
            else:
                found = list(package.settings(name))
            noun = "array" if name in _ARRAY_BLOCKS else "option"
            known = f"{listed} {_OUTPUT}".split()
            yield from (f"the {short(key)} {noun} of {title}" for key in found if key not in known)
