"""No head or concentration comes from a dry cell, whichever programs run the deck."""

import flopy
import numpy as np
import pytest

from gwcv.aquifer.outputs import Request
from gwcv.calibrators.pest_forward import quantity_named
from gwcv.decks.reading import read_deck
from gwcv.decks.text.output import read_observation_file
from gwcv.errors import RunError
from gwcv.simulators.programs.executables import run_program

pytestmark = pytest.mark.programs("mf2005", "mfnwt", "mt3dms", "mt3dusgs")
SHAPE = (2, 2, 6)
CELLS = np.arange(24)
# The top layer's base is below the water table in the first three columns, and above it after.
BASE = np.broadcast_to([-3.0, -3, -3, 2, 2, 2], SHAPE[1:])
HIGH = np.append(BASE > 0, np.zeros(12, bool))
FLOW_PACKAGES = {
    "LPF": {},
    "BCF": {},
    "UPW": {"iphdry": 0},
    "UPW with IPHDRY": {"iphdry": 1},
}


def sloping_deck(folder, package, marker=-1e30, start=4.0, steady=True, level=0.0, **transport):
    """The water table falls to `level`, at which the bottom layer's ends are fixed."""
    packages, newton = flopy.modflow, package.startswith("UPW")
    version = "mfnwt" if newton else "mf2005"
    model = packages.Modflow("flow", model_ws=folder, exe_name=None, version=version)
    surfaces = {"top": 5, "botm": [BASE, np.full(BASE.shape, -10)]}
    packages.ModflowDis(model, *SHAPE, delr=5, delc=5, perlen=40, nstp=2, steady=steady, **surfaces)
    status, head = np.ones(SHAPE, int), np.full(SHAPE, start)
    status[1, 1, 4] = 0
    packages.ModflowBas(model, ibound=status, strt=head, hnoflo=marker)
    ends = [[1, row, column, level, level] for row in (0, 1) for column in (0, 5)]
    packages.ModflowChd(model, stress_period_data={0: ends})
    if package == "BCF":
        given = {"hy": 50, "tran": 500, "vcont": 1, "sf1": 1e-3}
        packages.ModflowBcf(model, laycon=[1, 0], hdry=marker, **given)
    else:
        given = {"laytyp": [1, 0], "hk": 50, "vka": 10, "sy": 1e-3, **FLOW_PACKAGES[package]}
        (packages.ModflowUpw if newton else packages.ModflowLpf)(model, hdry=marker, **given)
    if newton:
        packages.ModflowNwt(model, headtol=1e-6, maxiterout=500)
    else:
        packages.ModflowPcg(model, mxiter=200, hclose=1e-7, rclose=1e-4)
    solute = flopy.mt3d.Mt3dms(
        "transport",
        modflowmodel=model,
        model_ws=folder,
        ftlfilename="f.ftl",
        exe_name=None,
        version="mt3d-usgs" if transport.get("DRYCell") else "mt3dms",
    )
    flopy.mt3d.Mt3dBtn(solute, sconc=100, dt0=5, dz=5, **transport)
    flopy.mt3d.Mt3dAdv(solute, mixelm=0)
    inflow = [[*cell[:3], 100, 1] for cell in ends]
    flopy.mt3d.Mt3dSsm(solute, stress_period_data={0: inflow}, mxss=50)
    flopy.mt3d.Mt3dGcg(solute, iter1=200)
    model.write_input()
    solute.write_input()
    return read_deck(folder / "flow.nam", folder / "transport.nam")


def output(deck, folder, variable, times):
    times = np.array(times, float)
    requests = {quantity_named(variable): Request(CELLS, times, times)}
    deck.write(folder, {}, requests)
    for command in deck.commands(frozenset(requests)):
        run_program(command, folder, 60)
    return deck.read_output(folder, requests)[quantity_named(variable)].values


def empty(deck):
    return HIGH | ~deck.grid.active.ravel()


@pytest.mark.parametrize("package", FLOW_PACKAGES)
@pytest.mark.parametrize(("marker", "level"), [(-1e30, 0), (1e30, 0), (999, 0), (1, 1), (0, 0)])
def test_heads_are_missing_in_dry_cells_and_nowhere_else(tmp_path, package, marker, level):
    deck = sloping_deck(tmp_path, package, marker, level=level)
    heads = output(deck, tmp_path / "run", "head", [40])[-1]
    assert np.array_equal(np.isnan(heads), empty(deck))
    assert heads[~empty(deck)] == pytest.approx(level, abs=1e-4)


@pytest.mark.parametrize("package", FLOW_PACKAGES)
@pytest.mark.parametrize(("variable", "wet"), [("head", 1), ("concentration", 100)])
def test_a_cell_that_starts_dry_has_no_value_at_time_zero(tmp_path, package, variable, wet):
    deck = sloping_deck(tmp_path, package, start=1, steady=False)
    first = output(deck, tmp_path / "run", variable, [0, 40])[0]
    assert np.array_equal(np.isnan(first), empty(deck))
    assert (first[~empty(deck)] == wet).all()


@pytest.mark.parametrize("variable", ["head", "concentration"])
def test_a_cell_that_dries_later_has_its_value_at_time_zero(tmp_path, variable):
    deck = sloping_deck(tmp_path, "LPF", steady=False)
    values = output(deck, tmp_path / "run", variable, [0, 40])
    assert np.isfinite(values[0, HIGH]).all()
    assert np.isnan(values[-1, HIGH]).all()


@pytest.mark.parametrize("package", ["LPF", "UPW", "UPW with IPHDRY"])
@pytest.mark.parametrize("times", [[40], [7]], ids=["grids", "table"])
@pytest.mark.parametrize(
    ("program", "options"),
    [
        ("mt3dms", {"cinact": 100}),
        ("mt3dms", {"cinact": 0, "laycon": 0}),
        ("mt3d-usgs", {"cinact": -1}),
        ("mt3d-usgs", {"laycon": 0}),
        ("mt3d-usgs", {"cinact": 0, "DRYCell": True}),
    ],
)
def test_concentrations_are_missing_in_dry_cells_and_nowhere_else(
    tmp_path, package, times, program, options
):
    deck = sloping_deck(tmp_path, package, 999, **options).with_transport_program(program)
    values = output(deck, tmp_path / "run", "concentration", times)
    assert (np.isnan(values) == empty(deck)).all()
    assert values[:, ~empty(deck)] == pytest.approx(100, rel=1e-3)


def test_a_solver_that_breaks_down_does_not_pass_for_a_dry_cell(tmp_path):
    (tmp_path / "MT3D001.OBS").write_text("STEP TIME\n 1 1 1\n 1 5.0 NaN\n")
    with pytest.raises(RunError, match="not numbers"):
        read_observation_file(tmp_path / "MT3D001.OBS", 1)
