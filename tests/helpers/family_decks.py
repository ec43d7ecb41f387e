"""One small transient site, built by FloPy for each flow package and each MT3D."""

import flopy
import numpy as np

from gwcv.decks.reading import read_deck

SHAPE = (3, 5, 6)
THICKNESS = np.array([10.0, 5, 8])[:, None, None]
# Differs from cell to cell, so that a value written to the wrong place shows.
FACTORS = np.random.default_rng(1).choice([1, 1.5, 2], SHAPE)


def build_site(folder, *arguments, **options):
    commands = write_site(folder, *arguments, **options)
    return read_deck(folder / "flow.nam", folder / "solute.nam"), commands


def write_site(folder, package="upw", usgs=None, changed=(), extra=None, **reactions):
    """Returns the commands. `usgs` holds BTN's keywords; `changed` properties get FACTORS."""
    rng = np.random.default_rng(0)

    def drawn(name, low, high, layers=slice(None)):
        values = rng.integers(low, high, SHAPE)
        return (values * FACTORS if name in changed else values)[layers]

    flow = _flow(folder, package, drawn)
    if extra:
        extra(flow)
    transport = _transport(flow, usgs, drawn, changed, reactions)
    flow.write_input()
    transport.write_input()
    programs = "mfnwt" if package == "upw" else "mf2005", "mt3dms" if usgs is None else "mt3dusgs"
    return list(zip(programs, ("flow.nam", "solute.nam"), strict=True))


def _flow(folder, package, drawn):
    packages, version = flopy.modflow, "mfnwt" if package == "upw" else "mf2005"
    external = "arrays" if package == "lpf" else None
    model = packages.Modflow(
        "flow", model_ws=folder, exe_name=None, version=version, external_path=external
    )
    clock = {"nper": 3, "perlen": [50, 40, 60], "nstp": [1, 2, 3], "steady": [True, False, False]}
    packages.ModflowDis(model, *SHAPE, delr=20, delc=25, top=23, botm=[13, 8, 0], **clock)
    status, head = np.ones(SHAPE, int), np.full(SHAPE, 19.0)
    status[..., 0], status[1, 4, 3] = -1, 0
    packages.ModflowBas(model, ibound=status, strt=head)
    k = drawn("conductivity", 1, 9)
    vertical = k / drawn("anisotropy", 5, 40)
    storage, drained = drawn("specific_storage", 1, 9) * 1e-3, drawn("specific_yield", 5, 20) / 100
    if package == "bcf":
        half = THICKNESS / (2 * k)
        packages.ModflowBcf(
            model,
            laycon=[1, 0, 2],
            hy=k,
            tran=k * THICKNESS,
            vcont=(vertical / k)[:-1] / (half[:-1] + half[1:]),
            sf1=np.concatenate([drained[:1], (storage * THICKNESS)[1:]]),
            sf2=drained,
        )
    else:
        given = {"laytyp": [1, 0, 0], "hk": k, "vka": vertical, "sy": drained}
        if package == "upw":
            packages.ModflowUpw(model, ss=storage, **given)
        else:
            packages.ModflowLpf(model, ss=storage * THICKNESS, storagecoefficient=True, **given)
    packages.ModflowRch(model, rech={n: drawn("recharge", 1, 9, 0) * 2e-4 for n in (0, 2)})
    rates = {n: [[2, 2, 4, -40 - 60 * n], [0, 1, 2, 20]] for n in range(3)}
    packages.ModflowWel(model, stress_period_data=rates)
    if package == "upw":
        packages.ModflowNwt(model, headtol=1e-7, fluxtol=1e-4, maxiterout=500, options="MODERATE")
    else:
        packages.ModflowPcg(model, mxiter=200, iter1=200, hclose=1e-7, rclose=1e-4)
    packages.ModflowLmt(model, output_file_name="flows.ftl")
    return model


def _transport(flow, usgs, drawn, changed, reactions):
    packages, version = flopy.mt3d, "mt3dms" if usgs is None else "mt3d-usgs"
    model = packages.Mt3dms(
        "solute",
        modflowmodel=flow,
        model_ws=flow.model_ws,
        ftlfilename="flows.ftl",
        exe_name=None,
        version=version,
    )
    porosity = drawn("porosity", 15, 30) / 100
    packages.Mt3dBtn(
        model, ncomp=2, mcomp=2, sconc2=1, prsity=porosity, dt0=5, nprs=1, timprs=[70], **usgs or {}
    )
    packages.Mt3dAdv(model, mixelm=0)
    packages.Mt3dDsp(model, al=drawn("dispersivity", 2, 9) * 1.0)
    decay = drawn("decay", 1, 9) / 1000
    given = {"isothm": 1, "ireact": 1, "igetsc": 0, "rhob": 1.5, "rc1": decay, "rc2": decay / 2}
    given |= {"sp1": drawn("sorption", 1, 9) / 50, "sp12": 0.5, "sp22": 0, "rc12": 0.02, "rc22": 0}
    packages.Mt3dRct(model, srconc2=0, **given | reactions)
    factors = FACTORS if "source" in changed else np.ones(SHAPE)
    listed = [((0, 1, 2), 80, 2), ((1, 3, 1), 300, 15), ((2, 0, 3), 20, -1)]
    points = [[*cell, 0, kind, c * factors[cell], 3] for cell, c, kind in listed]
    leak = {n: drawn("source", 0, 50, 0) * 1.0 for n in (0, 1)}
    packages.Mt3dSsm(model, crch=leak, crch2=2, stress_period_data={0: points}, mxss=500)
    packages.Mt3dGcg(model, mxiter=5, iter1=200, isolve=3, ncrs=1, cclose=1e-7)
    return model
