"""Small models built in FloPy and never written, with values that FloPy's formats would round."""

import flopy
import numpy as np
import pandas as pd

SHAPE = 1, 4, 6
CONDUCTIVITY = np.random.default_rng(0).uniform(0.001, 0.002, SHAPE) * 4000
POROSITY, STRENGTH = 0.21345678, 0.000123456
WELLS = pd.DataFrame(
    {"well": ["A", "B", "C"], "x": [150.0, 250.0, 450.0], "y": [250.0, 250.0, 150.0], "layer": 1}
)


def samples(variable="head"):
    rows = [(well, time, variable, 9.5) for well in WELLS["well"] for time in (100, 500, 1000)]
    return pd.DataFrame(rows, columns=["well", "time", "variable", "value"])


def study_of(variable="head", **model):
    return {"model": model, "observations": {"wells": WELLS, "samples": samples(variable)}}


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def modflow(folder, length=1000.0, is_free=True, name="site", **options):
    packages = flopy.modflow
    model = packages.Modflow(name, model_ws=folder, exe_name=None, **options)
    packages.ModflowDis(model, *SHAPE, delr=100, delc=100, top=5, botm=-15, perlen=length)
    status = np.ones(SHAPE, int)
    status[..., [0, -1]] = -1
    heads = np.broadcast_to(np.linspace(10, 9, SHAPE[2]), SHAPE)
    packages.ModflowBas(model, ibound=status, strt=heads, ifrefm=is_free)
    packages.ModflowLpf(model, hk=CONDUCTIVITY)
    packages.ModflowWel(model, stress_period_data={0: [[0, 1, 1, 12.345678]]})
    packages.ModflowPcg(model, hclose=1e-7)
    packages.ModflowOc(model)
    return model


def mt3d(flow, sources=None, basic=None, **options):
    packages = flopy.mt3d
    model = packages.Mt3dms(
        "plume", modflowmodel=flow, model_ws=flow.model_ws, exe_name=None, **options
    )
    packages.Mt3dBtn(model, **{"prsity": POROSITY, "dt0": 50.0, "nprs": -1} | (basic or {}))
    packages.Mt3dAdv(model, mixelm=0)
    packages.Mt3dDsp(model, al=10.0)
    injected = {"stress_period_data": {0: [[0, 1, 1, STRENGTH, 2]]}}
    packages.Mt3dSsm(model, **injected | (sources or {}))
    packages.Mt3dGcg(model, cclose=1e-9)
    return model


def simulation(folder):
    made = flopy.mf6.MFSimulation(sim_ws=folder, verbosity_level=0)
    flopy.mf6.ModflowTdis(made, time_units="days", perioddata=[(1000.0, 10, 1.0)])
    return made


def _gridded(kind, grid, made, name):
    model = kind(made, modelname=name)
    solver = flopy.mf6.ModflowIms(made, filename=f"{name}.ims", linear_acceleration="bicgstab")
    made.register_ims_package(solver, [name])
    grid(model, nlay=1, nrow=4, ncol=6, delr=100.0, delc=100.0, top=5.0, botm=-15.0)
    return model


def groundwater_flow(made, conductivity=CONDUCTIVITY):
    mf6 = flopy.mf6
    model = _gridded(mf6.ModflowGwf, mf6.ModflowGwfdis, made, "flow")
    mf6.ModflowGwfic(model, strt=10.0)
    mf6.ModflowGwfnpf(model, k=conductivity)
    sides = [((0, row, column), head) for row in range(4) for column, head in ((0, 10), (5, 9))]
    mf6.ModflowGwfchd(model, stress_period_data=sides)
    rates = [((0, 1, 1), 12.3456789012345, STRENGTH)]
    mf6.ModflowGwfwel(model, stress_period_data=rates, auxiliary="salt", pname="wel")
    return model


def groundwater_transport(made):
    mf6 = flopy.mf6
    model = _gridded(mf6.ModflowGwt, mf6.ModflowGwtdis, made, "plume")
    mf6.ModflowGwtic(model, strt=0.0)
    mf6.ModflowGwtmst(model, porosity=POROSITY)
    mf6.ModflowGwtadv(model)
    mf6.ModflowGwtssm(model, sources=[("wel", "AUX", "salt")])
    if "flow" in made.model_names:
        mf6.ModflowGwfgwt(made, exgmnamea="flow", exgmnameb="plume")
    else:
        saved = [("GWFHEAD", "../flow/flow.hds"), ("GWFBUDGET", "../flow/flow.cbc")]
        mf6.ModflowGwtfmi(model, packagedata=saved)
    return model
