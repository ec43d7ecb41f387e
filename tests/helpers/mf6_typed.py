"""A small MODFLOW 6 deck as a person would type it: 5 rows by 7 columns of 100 m, in 2 layers.

Salty recharge drains to fixed heads along the western edge of the lower layer.
"""

from dataclasses import replace

import numpy as np

from gwcv.decks.reading import read_deck
from gwcv.simulators.programs.simulator import ProgramSimulator
from helpers.random_decks import probes_at, values_from

PLAN = 35
SOLVER = {
    "NONLINEAR": "OUTER_DVCLOSE 1e-9\nOUTER_MAXIMUM 200",
    "LINEAR": "INNER_DVCLOSE 1e-10\nINNER_RCLOSE 1e-7\nLINEAR_ACCELERATION bicgstab",
}


def blocks(**bodies):
    """PERIOD_2="..." becomes the block PERIOD 2."""
    named = ((name.replace("_", " "), body) for name, body in bodies.items())
    return "".join(f"BEGIN {name}\n{body}\nEND {name}\n" for name, body in named)


def arrays(**constants):
    return "\n".join(f"{name}\nCONSTANT {value}" for name, value in constants.items())


def timing(*periods, options=""):
    rows = "\n".join(f"{length} {steps} 1" for length, steps in periods)
    return blocks(OPTIONS=options, DIMENSIONS=f"NPER {len(periods)}", PERIODDATA=rows)


def grid(more="", options=""):
    sizes = arrays(delr=100, delc=100, top=0) + "\nbotm LAYERED\nCONSTANT -10\nCONSTANT -20"
    return blocks(OPTIONS=options, DIMENSIONS="NLAY 2\nNROW 5\nNCOL 7", GRIDDATA=f"{sizes}\n{more}")


def recharge(*periods, auxiliary="salt"):
    stated = {f"PERIOD_{n + 1}": body for n, body in enumerate(periods)}
    return blocks(OPTIONS=f"READASARRAYS\nAUXILIARY {auxiliary}", **stated)


def listed(*lines, options=""):
    return blocks(OPTIONS=options, DIMENSIONS="MAXBOUND 9", PERIOD_1="\n".join(lines))


def typed(folder, transport="", newton=False, head=10, convertible=0, **files):
    """`transport` is blank, "coupled" or "apart". A file such as flow_ghb joins or replaces."""
    texts = {
        "clock_tdis": timing((200, 10)),
        "flow_dis": grid(),
        "flow_ic": blocks(GRIDDATA=arrays(strt=head)),
        "flow_npf": blocks(GRIDDATA=arrays(icelltype=convertible, k=50)),
        "flow_chd": listed(*(f"2 {row} 1 {head}" for row in range(1, 6))),
        "flow_rch": recharge(arrays(recharge=5e-4, salt=100)),
        "water_ims": blocks(**SOLVER),
        "salt_ims": blocks(**SOLVER),
        "solute_dis": grid(),
        "solute_ic": blocks(GRIDDATA=arrays(strt=0)),
        "solute_adv": blocks(OPTIONS=""),
        "solute_mst": blocks(GRIDDATA=arrays(porosity=0.25)),
        "solute_ssm": blocks(SOURCES="RCH-1 AUX salt"),
        "both_exchange": "",
    }
    if transport == "apart":
        texts["solute_fmi"] = blocks(PACKAGEDATA="GWFHEAD FILEIN a.hds\nGWFBUDGET FILEIN a.cbc")
        texts["salt_tdis"], texts["clock_tdis"] = texts["clock_tdis"], timing((1, 1))
    texts = {name.replace("_", "."): text for name, text in (texts | files).items()}
    for model, options in (("flow", "NEWTON" if newton else ""), ("solute", "")):
        own = [name for name in texts if name.startswith(f"{model}.")]
        packages = "\n".join(f"{name.split('.')[1].upper()}6 {name}" for name in own)
        texts[f"{model}.nam"] = blocks(OPTIONS=options, PACKAGES=packages)
    flow = "GWF6 flow.nam flow", "IMS6 water.ims flow"
    solute = "GWT6 solute.nam solute", "IMS6 salt.ims solute"
    coupled = transport == "coupled"
    texts["mfsim.nam"] = _simulation("clock.tdis", flow, *[solute] * coupled)
    if transport == "apart":
        texts["second.nam"] = _simulation("salt.tdis", solute)
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return reopened(folder)


def _simulation(clock, *models):
    names, solvers = map("\n".join, zip(*models, strict=True))
    exchanges = "GWF6-GWT6 both.exchange flow solute" if len(models) > 1 else ""
    return blocks(
        TIMING=f"TDIS6 {clock}", MODELS=names, EXCHANGES=exchanges, SOLUTIONGROUP_1=solvers
    )


def reopened(folder):
    return read_deck(folder / "mfsim.nam", *folder.glob("second.nam"))


def simulated(deck, name, cells, times, properties=None):
    """[time, cell], with NaN where dry."""
    probes = replace(probes_at(cells, **{name: times}), required=0)
    found = values_from(ProgramSimulator(deck, probes), properties)
    return np.reshape(found, (len(cells), -1)).T
