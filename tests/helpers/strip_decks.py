"""A row of cells between two fixed heads, with a source of solute at the upstream end."""

import flopy
import numpy as np

from gwcv.decks.reading import read_deck


def strip_deck(folder, columns=30, width=1.0, flow=(), extra=None, sources=None, **transport):
    """`flow` has keywords for DIS and `transport` for BTN. `extra` adds to the flow model."""
    packages = flopy.modflow
    water = packages.Modflow("flow", model_ws=folder, exe_name=None)
    clock = {"nper": len(np.atleast_1d(dict(flow).get("perlen", 1))), **dict(flow)}
    packages.ModflowDis(water, 1, 1, columns, delr=width, top=1, botm=0, **clock)
    status, head = np.ones((1, 1, columns), int), np.full((1, 1, columns), 5.0)
    status[..., [0, -1]], head[..., 0] = -1, 5 + 0.01 * width * (columns - 1)
    packages.ModflowBas(water, ibound=status, strt=head)
    packages.ModflowLpf(water, hk=10, ss=0.05)
    packages.ModflowPcg(water, mxiter=200, iter1=2000, hclose=1e-7, rclose=1e-6)
    if extra:
        extra(water)
    solute = flopy.mt3d.Mt3dms(
        "transport", modflowmodel=water, model_ws=folder, ftlfilename="f.ftl", exe_name=None
    )
    if "perlen" in transport:
        transport = {"nper": len(transport["perlen"]), "nstp": 1, "tsmult": 1} | transport
    flopy.mt3d.Mt3dBtn(solute, prsity=0.25, **{"dt0": 1} | transport)
    flopy.mt3d.Mt3dAdv(solute, mixelm=0)
    flopy.mt3d.Mt3dDsp(solute, al=width)
    sources = sources or {0: [[0, 0, 0, 100, 1]]}
    uptake = -1 if water.get_package("EVT") else None
    flopy.mt3d.Mt3dSsm(solute, stress_period_data=sources, cevt=uptake, mxss=10 + 4 * columns)
    flopy.mt3d.Mt3dGcg(solute, iter1=200, cclose=1e-7)
    water.write_input()
    solute.write_input()
    return read_deck(folder / "flow.nam", folder / "transport.nam")


def write_study(folder, model="", rest="", samples="well,x,y,layer,time,head\na,5.5,0.5,1,1,5\n"):
    """A study of the deck in the folder. `model` holds more lines for its [model] table."""
    (folder / "samples.csv").write_text(samples)
    (folder / "study.toml").write_text(
        f'[model]\nflow = "flow.nam"\n{model}\n[observations]\nsamples = "samples.csv"\n{rest}\n'
    )
    return folder / "study.toml"
