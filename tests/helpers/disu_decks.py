"""A DISU deck whose layers have different plans, with a study of it.

The aquifer is 600 m by 400 m. Its top layer has cells of 100 m, of which one is cut in four. The
middle layer pinches out east of x = 400, and the bottom one has cells of 200 m.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from flopy import mf6

ORIGIN = np.array([5000.0, 2000.0])


def _squares(side, east, top, bottom):
    corners = ((x, y) for y in range(400 - side, -1, -side) for x in range(0, east, side))
    return [(x, y, bottom(x), x + side, y + side, top) for x, y in corners]


def boxes():
    """Each cell's least x, y and z, and then its greatest."""
    upper = _squares(100, 600, 30, lambda x: 20 if x < 400 else 10)
    upper[8:9] = [(x, y, 20, x + 50, y + 50, 30) for y in (250, 200) for x in (200, 250)]
    below = _squares(100, 400, 20, lambda _: 10) + _squares(200, 600, 10, lambda _: 0)
    return np.array(upper + below, float)


def discretisation(cells, vertices=True):
    low, high = cells[:, :3], cells[:, 3:]
    size, faces = high - low, {(n, n): (1, 0, 0, 0) for n in range(len(cells))}
    for a, b in combinations(range(len(cells)), 2):
        overlap = np.minimum(high[a], high[b]) - np.maximum(low[a], low[b])
        axis = overlap.argmin()
        is_beside = axis < 2 and high[a, 2] == high[b, 2]
        if overlap.min() == 0 and (overlap > 0).sum() == 2 and (axis == 2 or is_beside):
            width = overlap[1 - axis] if is_beside else overlap[0] * overlap[1]
            for own, other in (a, b), (b, a):
                angle = 90 * axis + 180 * (low[other, axis] < low[own, axis])
                faces[own, other] = int(is_beside), size[own, axis] / 2, width, angle * is_beside
    order = sorted(faces, key=lambda pair: (pair[0], pair[0] != pair[1], pair[1]))
    own, other = np.array(order).T
    kind, length, width, angle = np.array([faces[pair] for pair in order], float).T
    given = {"nodes": len(cells), "nja": len(order), "top": high[:, 2], "bot": low[:, 2]}
    given |= {"area": size[:, 0] * size[:, 1], "iac": np.bincount(own), "ja": other}
    given |= {"ihc": kind.astype(int), "cl12": length, "hwva": width, "angldegx": angle}
    if vertices:
        points = cells[:, [0, 4, 3, 4, 3, 1, 0, 1]].reshape(-1, 2)
        middles = (low + high)[:, :2] / 2
        given["nvert"], given["vertices"] = len(points), [[n, *p] for n, p in enumerate(points)]
        given["cell2d"] = [[n, *m, 4, *range(4 * n, 4 * n + 4)] for n, m in enumerate(middles)]
    return given


def build(folder, vertices=True, binary=False, k=1.0, recharge=1.0, porosity=1.0, **changes):
    """Flow and transport, with three properties scaled by their factors. Node 6 is inactive."""
    cells = boxes()
    simulation = mf6.MFSimulation(sim_ws=folder, verbosity_level=0)
    simulation.simulation_data.float_precision = 13
    mf6.ModflowTdis(simulation, time_units="days", perioddata=[(4000.0, 8, 1.0)])
    grid = discretisation(cells, vertices) | {"idomain": 1 * (np.arange(len(cells)) != 5)}
    grid |= {"xorigin": ORIGIN[0], "yorigin": ORIGIN[1], "length_units": "meters"} | changes

    def model(kind, name, saved, suffix):
        made = getattr(mf6, f"Modflow{kind}")(simulation, modelname=name)
        closures = {"outer_dvclose": 1e-9, "inner_dvclose": 1e-10, "filename": f"{name}.ims"}
        solver = mf6.ModflowIms(simulation, linear_acceleration="bicgstab", **closures)
        simulation.register_ims_package(solver, [name])
        getattr(mf6, f"Modflow{kind}disu")(made, **grid)
        getattr(mf6, f"Modflow{kind}ic")(made, strt=28.0 * (kind == "Gwf"))
        files = {f"{saved}_filerecord": name + suffix}
        getattr(mf6, f"Modflow{kind}oc")(made, saverecord=[(saved, "all")], **files)
        return made

    flow = model("Gwf", "flow", "head", ".hds")
    conductivity = k * np.where(cells[:, 0] < 400, 2.0, 6.0)
    mf6.ModflowGwfnpf(flow, k=conductivity, k33=conductivity / 20)
    upper = [n for n in np.flatnonzero(cells[:, 5] == 30).tolist() if n != 5]
    mf6.ModflowGwfchd(flow, stress_period_data=[[(n,), 28.0] for n in upper if cells[n, 0] == 500])
    mf6.ModflowGwfrch(flow, stress_period_data=[[(n,), 8e-4 * recharge] for n in upper])
    mf6.ModflowGwfwel(flow, stress_period_data=[[(47,), -30.0]])
    mf6.ModflowUtlobs(flow, continuous={"heads.csv": [("deep", "head", (44,))]})
    solute = model("Gwt", "solute", "concentration", ".ucn")
    mf6.ModflowGwtadv(solute)
    # MODFLOW cannot disperse without vertices.
    if vertices:
        mf6.ModflowGwtdsp(solute, xt3d_off=True, alh=20.0, ath1=2.0)
    mf6.ModflowGwtmst(solute, porosity=0.2 * porosity)
    mf6.ModflowGwtssm(solute)
    mf6.ModflowGwtcnc(solute, stress_period_data=[[(7,), 100.0]])
    mf6.ModflowGwfgwt(simulation, exgmnamea="flow", exgmnameb="solute")
    if binary:
        simulation.set_all_data_external(binary=True)
    simulation.write_simulation(silent=True)
    return folder


def study(folder, wells, more="", **deck):
    """Write a study of made-up heads, with these columns as its wells table."""
    build(folder / "deck", **deck)
    pd.DataFrame(wells).to_csv(folder / "wells.csv", index=False)
    (folder / "study.toml").write_text(
        '[model]\nflow = "deck/mfsim.nam"\n[observations]\nwells = "wells.csv"\n'
        'samples = "samples.csv"\n' + more
    )
    heads = 28.5 + np.linspace(1, 0, len(wells["well"]))
    table = pd.DataFrame({"well": wells["well"], "head": heads.round(2)})
    table.to_csv(folder / "samples.csv", index=False)
    return folder / "study.toml"
