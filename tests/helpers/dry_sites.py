"""A thin water-table aquifer over a confined one, in which wells and pumps can dry.

Layer 1 runs from 30 m down to 16 m, and layer 2 from there to 0. The head is fixed at 20 m in the
west. Every period is steady and lasts 100 days, and the first three are sampled.
"""

import flopy
import numpy as np
import pandas as pd
import pytest

import gwcv
from helpers.described import write_toml

ROWS, COLUMNS, BOTTOMS = 5, 8, [16.0, 0.0]
SHALLOW_PUMP, DEEP_PUMP = (0, 2, 6), (1, 2, 6)
FAMILIES = {
    name: pytest.param(name, marks=pytest.mark.programs(program))
    for name, program in {"lpf": "mf2005", "upw": "mfnwt", "mf6": "mf6", "newton": "mf6"}.items()
}
WELLS = pd.DataFrame(
    [
        ("NEAR", 325, 125, 1),
        ("MIDDLE", 175, 175, 1),
        ("FAR", 75, 75, 1),
        ("DEEP", 275, 125, 2),
        ("EDGE", 225, 25, 2),
    ],
    columns=["well", "x", "y", "layer"],
)


def write_deck(
    folder, family, rates, pump=DEEP_PUMP, k=5.0, leakance=1.0, multiplier=None, reduce=0.05
):
    """Returns the name file. `rates` has one pumping rate for each period."""
    grid = {"nlay": 2, "nrow": ROWS, "ncol": COLUMNS, "delr": 50, "delc": 50, "top": 30}
    fixed = [(layer, row, 0) for layer in (0, 1) for row in range(ROWS)]
    if family in ("lpf", "upw"):
        model = flopy.modflow.Modflow(
            "flow", model_ws=folder, version="mfnwt" if family == "upw" else "mf2005"
        )
        flopy.modflow.ModflowDis(model, **grid, botm=BOTTOMS, nper=len(rates), perlen=100)
        status = np.ones((2, ROWS, COLUMNS), int)
        status[:, :, 0] = -1
        flopy.modflow.ModflowBas(model, ibound=status, strt=20)
        layers = {"laytyp": [1, 0], "hk": k, "vka": 1 / leakance, "layvka": 1}
        if family == "upw":
            flopy.modflow.ModflowUpw(model, **layers)
            flopy.modflow.ModflowNwt(model, headtol=1e-6, fluxtol=1e-3, maxiterout=500)
        else:
            flopy.modflow.ModflowLpf(model, **layers)
            flopy.modflow.ModflowPcg(model, mxiter=200, hclose=1e-6, rclose=1e-4)
        wells = {n: [[*pump, -rate]] for n, rate in enumerate(rates)}
        flopy.modflow.ModflowWel(model, stress_period_data=wells)
        model.write_input()
        return folder / "flow.nam"
    newton = family == "newton"
    simulation = flopy.mf6.MFSimulation(sim_ws=folder, verbosity_level=0)
    periods = [(100, 1, 1)] * len(rates)
    flopy.mf6.ModflowTdis(simulation, time_units="days", nper=len(rates), perioddata=periods)
    flopy.mf6.ModflowIms(
        simulation,
        complexity="moderate" if newton else "simple",
        outer_dvclose=1e-7,
        inner_dvclose=1e-8,
        outer_maximum=500,
    )
    model = flopy.mf6.ModflowGwf(simulation, "flow", newtonoptions="NEWTON" if newton else None)
    flopy.mf6.ModflowGwfdis(model, **grid, botm=BOTTOMS, length_units="meters")
    flopy.mf6.ModflowGwfic(model, strt=20)
    flopy.mf6.ModflowGwfnpf(model, icelltype=[1, 0], k=k, k33=k * leakance)
    flopy.mf6.ModflowGwfchd(model, stress_period_data=[(cell, 20) for cell in fixed])
    scaled = {"auxiliary": ["share"], "auxmultname": "share"} if multiplier else {}
    flopy.mf6.ModflowGwfwel(
        model,
        auto_flow_reduce=reduce if newton else None,
        stress_period_data={
            n: [(pump, -rate, *[multiplier] * bool(multiplier))] for n, rate in enumerate(rates)
        },
        **scaled,
    )
    simulation.write_simulation(silent=True)
    return folder / "mfsim.nam"


class DrySite:
    """A deck whose own heads, with 1 cm of noise, are the samples."""

    def __init__(self, folder, family, rates, wells=WELLS, simulator=None, **deck):
        self.folder, self.family, self.path = folder, family, folder / "study.toml"
        wells.to_csv(folder / "wells.csv", index=False)
        settings = {
            "model": {"flow": self.deck("deck", rates, **deck)},
            "observations": {"wells": "wells.csv", "samples": "samples.csv"},
            "candidates": [{"zones": [1, 1]}],
            "errors": {"head": {"absolute": 0.01}},
            "validation": {"train_until": 200},
            "calibration": {"simulator": simulator or ("auto" if family == "lpf" else "modflow")},
        }
        write_toml(self.path, settings)
        rows = [(well, time, "head", 1) for well in wells["well"] for time in (100, 200, 300)]
        self.save(pd.DataFrame(rows, columns=["well", "time", "variable", "value"]))
        self.samples = gwcv.simulate(gwcv.load_study(self.path))
        self.samples["value"] += 0.01 * np.random.default_rng(0).standard_normal(len(rows))
        self.save(self.samples)

    def deck(self, name, rates, **settings):
        path = write_deck(self.folder / name, self.family, rates, **settings)
        return path.relative_to(self.folder).as_posix()

    def save(self, table):
        table.to_csv(self.folder / "samples.csv", index=False, na_rep="dry")

    def run(self, report=False, **changes):
        study = gwcv.load_study(self.path, **changes)
        return gwcv.run(study, self.folder / "out", report=report, jobs=1)
