"""A MODFLOW 6 deck with the advanced boundary packages."""

from flopy import mf6


def advanced(flow, cell):
    """Each advanced package, and a mover that takes water from a drain and from UZF."""
    reaches = [
        (n, place, 50.0, 2.0, 1e-3, 23.0 - n / 10, 0.5, 0.05, 0.03, 1 + (n == 1), 1.0, 0)
        for n, place in enumerate([cell(0, 2), cell(0, 3), (-1,) * len(cell(0, 0))])
    ]
    stream = mf6.ModflowGwfsfr(
        flow,
        pname="stream",
        mover=True,
        nreaches=3,
        packagedata=reaches,
        connectiondata=[(0, -1), (1, 0, -2), (2, 1)],
        perioddata=[(0, "inflow", 40.0)],
    )
    stream.obs.initialize(digits=3, continuous={"gauge.csv": [("out", "ext-outflow", (2,))]})
    lake = mf6.ModflowGwflak(
        flow,
        pname="pond",
        nlakes=1,
        packagedata=[(0, 31.0, 1)],
        connectiondata=[(0, 0, cell(0, 30), "vertical", 0.01, 0.0, 0.0, 0.0, 0.0)],
        perioddata=[(0, "status", "constant"), (0, "stage", 31.0)],
    )
    lake.obs.initialize(continuous={("pond.bsv", "binary"): [("seepage", "lak", (0,), (0,))]})
    mf6.ModflowGwfmaw(
        flow,
        pname="deep",
        nmawwells=1,
        packagedata=[(0, 0.1, 0.0, 24.0, "thiem", 2)],
        connectiondata=[(0, n, cell(n + 1, 11), 15.0, 0.0, 0.0, 0.0) for n in (0, 1)],
        perioddata=[(0, "rate", -20.0)],
    )
    mf6.ModflowGwfuzf(
        flow,
        pname="soil",
        nuzfcells=1,
        simulate_et=True,
        linear_gwet=True,
        packagedata=[(0, cell(0, 17), 1, -1, 0.1, 1.0, 0.05, 0.3, 0.1, 4.0)],
        perioddata=[(0, 5e-3, 1e-3, 12.0, 0.06, 0.0, 0.0, 0.0)],
    )
    mf6.ModflowGwfevt(flow, pname="trees", stress_period_data=[(cell(0, 20), 30.0, 4e-3, 12.0)])
    mf6.ModflowGwfdrn(flow, pname="tile", mover=True, stress_period_data=[(cell(0, 4), 20.0, 5.0)])
    mf6.ModflowGwfmvr(
        flow,
        maxmvr=1,
        maxpackages=2,
        packages=[("tile",), ("stream",)],
        perioddata=[("tile", 0, "stream", 0, "factor", 0.5)],
    )
    watched = [("h", "head", cell(layer, 10)) for layer in (0, 2)]
    mf6.ModflowUtlobs(flow, continuous={"heads.csv": watched})
    flow.get_package("wells").obs.initialize(continuous={"q.csv": [("q", "wel", cell(1, 9))]})
