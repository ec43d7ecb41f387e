"""A MODFLOW-2005 deck with each kind of boundary package."""

from pathlib import Path

import flopy
import numpy as np

from helpers.random_flow import OPTIONAL

SITE = {"shape": (2, 5, 6), "steady": [True, False, False], "packages": OPTIONAL, "marked": True}


def write_with_own(model):
    """FloPy's files, and any package that was written by hand."""
    model.write_input()
    folder = Path(model.model_ws)
    for path in folder.glob("own.*"):
        kind = {".mnw": "MNW1", ".ets": "ETS", ".fhb": "FHB", ".res": "RES"}[path.suffix]
        with (folder / "flow.nam").open("a") as names:
            names.write(f"{kind} 82 {path.name}\n")


def add_streams(model):
    reaches = flopy.modflow.ModflowStr.get_empty(3, 1)[0]
    for n in range(3):
        reaches[n] = (0, 0, n + 1, 1, n + 1, 90, 7.5 - n, 20, 4 - n, 5 - n, 2, 0.01, 0.03)
    segments = {0: [[0] * 11]}
    flopy.modflow.ModflowStr(
        model, mxacts=3, nss=1, istcb2=0, stress_period_data={0: reaches}, segment_data=segments
    )


def add_routed_streams(model):
    reaches = flopy.modflow.ModflowSfr2.get_empty_reach_data(3)
    segment = flopy.modflow.ModflowSfr2.get_empty_segment_data(1)
    for name, values in {"k": 0, "i": 0, "j": [1, 2, 3], "iseg": 1, "ireach": [1, 2, 3]}.items():
        reaches[name] = values
    reaches["rchlen"] = 20
    ends = {"hcond": 0.5, "thickm": 1, "width": 2, "depth": 1}
    given = {f"{name}{end}": value for name, value in ends.items() for end in (1, 2)}
    for name, value in (given | {"nseg": 1, "flow": 90, "elevup": 7, "elevdn": 5}).items():
        segment[name] = value
    flopy.modflow.ModflowSfr2(model, nstrm=3, nss=1, reach_data=reaches, segment_data={0: segment})


def add_lake(model):
    lake = np.zeros(SITE["shape"], int)
    lake[0, 2, 2] = 1
    model.bas6.ibound = np.where(lake, 0, model.bas6.ibound.array)
    flopy.modflow.ModflowLak(
        model, stages=6.5, stage_range=[(0, 20)], lakarr=lake, bdlknc=0.05, nssitr=50, sscncr=1e-5,
        flux_data={0: [[0.01, 0, 0, 0]]},
    )  # fmt: skip


def add_returning_drains(model):
    rows = {0: [[0, 0, 2, 4.0, 30.0, 2, 5, 5, 0.5]]}
    flopy.modflow.ModflowDrt(model, stress_period_data=rows, options=["RETURNFLOW"], unitnumber=81)


def add_long_well(model):
    nodes = flopy.modflow.ModflowMnw2.get_empty_node_data(2)
    given = {"k": [0, 1], "i": 0, "j": 3, "wellid": "w", "losstype": "thiem", "rw": 0.2}
    for name, values in given.items():
        nodes[name] = values
    rate = flopy.modflow.ModflowMnw2.get_empty_stress_period_data(1)
    rate["wellid"], rate["qdes"] = "w", -30
    flopy.modflow.ModflowMnw2(
        model, mnwmax=1, nodtot=2, node_data=nodes, stress_period_data={0: rate}, itmp=[1, -1, -1]
    )


def add_old_long_well(model):
    Path(model.model_ws, "own.mnw").write_text(
        "2 53 0\nTHIEM\n2\n1 1 4 -30 0 0.2 0\n2 1 4 0 MN 0 0.2 0\n-1\n-1\n"
    )


def add_segmented_evaporation(model):
    arrays = "".join(f"CONSTANT {value}\n" for value in (8, 1e-3, 4))
    Path(model.model_ws, "own.ets").write_text(f"1 53 0 1\n1 1 1\n{arrays}" + "-1 -1 -1\n" * 2)


def add_timed_flow(model):
    cell = " ".join(map(str, np.argwhere(model.bas6.ibound.array > 0)[0] + 1))
    Path(model.model_ws, "own.fhb").write_text(
        f"2 1 0 0 53 0 0\n82 1 0\n0 500\n82 1 0\n{cell} 0 7.5 2\n"
    )


# How to add each other package, and the label under which FloPy finds its flows.
OTHERS = {
    "STR": (add_streams, "STREAM LEAKAGE"),
    "SFR": (add_routed_streams, "STREAM LEAKAGE"),
    "LAK": (add_lake, "LAKE  SEEPAGE"),
    "DRT": (add_returning_drains, "DRAINS (DRT)"),
    "MNW1": (add_old_long_well, "MNW"),
    "ETS": (add_segmented_evaporation, "ET SEGMENTS"),
    "FHB": (add_timed_flow, "SPECIFIED FLOWS"),
    "MNW2": (add_long_well, "MNW2"),
}
