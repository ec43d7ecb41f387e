"""Each flow package and each MT3D, on the real programs: properties, solvers and stand-ins."""

import os

import flopy
import numpy as np
import pytest
from helpers.family_decks import FACTORS, SHAPE, build_site, write_site
from helpers.plain_runs import contents, gap, own_values, plain_run, read_only_copy
from helpers.random_decks import probes_at, random_models, values_from
from helpers.sites import edit

from gwcv.aquifer.quantities import CONCENTRATION, HEAD
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError, RunError
from gwcv.simulators.composing import choose_simulator
from gwcv.simulators.programs.executables import find_program
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.study.solver import Solver

pytestmark = pytest.mark.programs("mf2005", "mfnwt", "mt3dms", "mt3dusgs")
BOTH = frozenset({HEAD, CONCENTRATION})
PROPERTIES = {
    *("conductivity", "anisotropy", "specific_storage", "specific_yield", "recharge"),
    *("porosity", "dispersivity", "decay", "sorption", "source"),
}
SITES = {
    "NWT, MT3DMS": {"package": "upw"},
    "NWT, MT3D-USGS": {"package": "upw", "usgs": {"DRYCell": True}},
    "LPF, MODFLOW's array forms": {"package": "lpf", "usgs": {"MFStyleArr": True}},
    "BCF, MT3D-USGS": {"package": "bcf", "usgs": {}},
    "BCF, dual domain": {"package": "bcf", "isothm": 6, "prsity2": 0.1, "sp2": 1e-3},
}


def reopened(folder):
    return read_deck(folder / "flow.nam", folder / "solute.nam")


def varied(deck, names):
    return {n: p.values * FACTORS.flat[p.cells] for n, p in deck.properties.items() if n in names}


@pytest.mark.parametrize("site", SITES)
def test_a_rewritten_copy_reproduces_the_deck(tmp_path, monkeypatch, site):
    commands = write_site(tmp_path / "built", **SITES[site])
    folder = read_only_copy(tmp_path / "built", tmp_path)
    before, deck = contents(folder), reopened(folder)
    expected = plain_run(folder, commands, deck)
    assert deck.commands(BOTH) == commands
    second = {f"{name}:2" for name in ("decay", "sorption", "source", "initial_plume")}
    assert set(deck.properties) == PROPERTIES | second | {
        "initial_plume",
        "level:CHD",
        "pumping:WEL",
    }
    assert gap(deck, own_values(deck, monkeypatch), expected) < 1e-5
    assert gap(deck, {}, expected, first_time_only=True) < 1e-5
    assert contents(folder) == before


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("changed", [{"conductivity"}, PROPERTIES], ids=["K", "all"])
def test_changed_properties_match_a_deck_built_with_them(tmp_path, site, changed):
    deck, commands = build_site(tmp_path / "own", **SITES[site])
    build_site(tmp_path / "edited", changed=changed, **SITES[site])
    expected = plain_run(tmp_path / "edited", commands, deck)
    assert gap(deck, varied(deck, changed), expected) < 1e-5
    assert gap(deck, {}, expected) > 1e-2


@pytest.mark.parametrize("site", list(SITES)[:2])
def test_doubled_conductivity_matches_a_deck_built_with_it(tmp_path, monkeypatch, site):
    deck, commands = build_site(tmp_path / "own", **SITES[site])
    monkeypatch.setattr("helpers.family_decks.FACTORS", np.full(SHAPE, 2))
    build_site(tmp_path / "edited", changed={"conductivity"}, **SITES[site])
    doubled = {"conductivity": 2 * deck.properties["conductivity"].values}
    assert gap(deck, doubled, plain_run(tmp_path / "edited", commands, deck)) < 1e-5


def test_a_stress_that_is_reused_adds_no_values(tmp_path):
    found = build_site(tmp_path)[0].properties
    assert np.bincount(found["recharge"].periods).tolist() == [30, 0, 30]
    assert np.bincount(found["source"].periods).tolist() == [33, 30]


def test_reactions_given_by_layer_take_values_by_cell(tmp_path):
    deck, commands = build_site(tmp_path / "own", "bcf")
    rows = [[1.5] * 3, [0.1, 0.2, 0.3], [0.5] * 3, [0] * 3, [0] * 3, [0, 2e-3, 4e-3], [0.02] * 3]
    rows += [[0, 1e-3, 0], [0] * 3]
    arrays = "".join(f"{103:10}{1:10}\n{' '.join(map(str, row))}\n" for row in rows)
    (tmp_path / "own" / "solute.rct").write_text(f"{1:10}{1:10} by layer\n{arrays}")
    deck, rate = reopened(tmp_path / "own"), 1e-3 * FACTORS
    sorption = np.array(rows[1])[:, None, None] * np.ones(SHAPE)
    sorbed = rate * np.array([1, 0.5, 0])[:, None, None]
    build_site(tmp_path / "edited", "bcf", sp1=sorption, rc1=rate, rc2=sorbed)
    assert gap(deck, {"decay": rate.ravel()}, plain_run(tmp_path / "edited", commands, deck)) < 1e-5


def test_the_unsaturated_zone_just_runs_and_needs_mt3d_usgs(tmp_path, monkeypatch):
    def unsaturated(flow):
        flopy.modflow.ModflowUzf1(flow, iuzfopt=1, finf=1e-3, vks=1.0, nuztop=1, unitnumber=55)

    commands = write_site(tmp_path, extra=unsaturated)

    def point(strength):
        return "".join(f"{field:10}" for field in (1, 2, 3, 0, 2)) + f" {strength} 1\n"

    def areal(value):
        return f"{1:10}\n" + f"{0:10}{value:10}\n" * 2

    period = areal(5) + areal(40) + areal(0) + f"{1:10}\n"
    text = f"T F T\n{900:10}\n" + "".join(period + point(c) for c in (10, 20, 30))
    (tmp_path / "solute.ssm").write_text(text)
    deck = reopened(tmp_path)
    commands[1] = "mt3dusgs", "solute.nam"
    assert deck.commands(BOTH) == commands
    assert set(deck.properties["source"].values) == {5, 40, 10, 20, 30}
    assert gap(deck, own_values(deck, monkeypatch), plain_run(tmp_path, commands, deck)) < 1e-5


@pytest.mark.parametrize("package", ["upw", "lpf", "bcf"])
def test_a_dry_cell_is_never_a_number(tmp_path, package):
    def drained(flow):
        head = flow.bas6.strt.array
        head[..., 0] = 10
        status = flow.bas6.ibound.array
        status[0, :, 0] = 1
        flow.bas6.strt, flow.bas6.ibound = np.where(status < 0, head, 19), status
        flow.remove_package("WEL")

    build_site(tmp_path, package, extra=drained)
    edit(tmp_path / "solute.btn", "     1E+30", "         0")
    deck = reopened(tmp_path)
    for variable in ("head", "concentration"):
        assert np.isnan(
            values_from(ProgramSimulator(deck, probes_at([1], **{variable: [50]})))
        ).all()


def test_mt3d_usgs_reports_between_save_times(tmp_path):
    found = []
    for usgs in (None, {"Legacy99Stor": True}):
        deck, _ = build_site(tmp_path / str(bool(usgs)), "lpf", usgs)
        found.append(
            values_from(ProgramSimulator(deck, probes_at(range(1, 20), concentration=[12, 33])))
        )
    assert found[1] == pytest.approx(found[0], abs=1e-4 * found[0].max())


SOLVERS = {
    "pcg": flopy.modflow.ModflowPcg,
    "pcgn": flopy.modflow.ModflowPcgn,
    "sip": flopy.modflow.ModflowSip,
    "de4": lambda flow: flopy.modflow.ModflowDe4(flow, ifreq=3),
    "gmg": flopy.modflow.ModflowGmg,
}
# The names that FloPy's own readers give to the outer, inner, head and residual settings.
FLOPY_NAMES = {
    "pcg": ("mxiter", "iter1", "hclose", "rclose"),
    "pcgn": ("iter_mo", "iter_mi", "close_h", "close_r"),
    "sip": ("mxiter", None, "hclose", None),
    "de4": ("itmx", None, "hclose", None),
    "gmg": ("mxiter", "iiter", "hclose", "rclose"),
}
SETTINGS = {
    "outer_iterations": 321,
    "inner_iterations": 87,
    "head_closure": 2e-6,
    "residual_closure": 3e-3,
}


# MODFLOW reads DE4 freely in any deck, and stops at the touching fields that FloPy can write.
@pytest.mark.parametrize(
    ("kind", "free"), [(k, free) for k in SOLVERS for free in (True, False) if free or k != "de4"]
)
def test_solver_settings_match_a_deck_built_with_them(tmp_path, kind, free):
    pairs = [(key, name) for key, name in zip(SETTINGS, FLOPY_NAMES[kind], strict=True) if name]
    for folder, changes in (("own", []), ("edited", pairs)):
        flow, _ = random_models(tmp_path / folder, 0, shape=(2, 5, 6), free=free)
        flow.remove_package("PCG")
        solver = SOLVERS[kind](flow)
        for key, name in changes:
            setattr(solver, name, SETTINGS[key])
        flow.write_input()
    deck = read_deck(tmp_path / "own" / "flow.nam").with_solver(
        Solver(**{k: SETTINGS[k] for k, _ in pairs})
    )

    def numbers(text):
        return [float(w) for line in text.splitlines() if line[:1] != "#" for w in line.split()]

    assert numbers(deck.texts[f"flow.{kind}"]) == numbers(
        (tmp_path / "edited" / f"flow.{kind}").read_text()
    )
    assert gap(deck, {}, plain_run(tmp_path / "edited", [("mf2005", "flow.nam")], deck)) < 1e-5


def test_sturdier_settings_rescue_newton_and_transport(tmp_path):
    def feeble(flow):
        flow.nwt.options, flow.nwt.maxiterout, flow.nwt.linmeth = ["SPECIFIED"], 1, 2

    build_site(tmp_path, usgs={}, extra=feeble)
    edit(tmp_path / "solute.gcg", "5 200 3 1", "1 1 1 1")
    deck, probes = reopened(tmp_path), probes_at([8], concentration=[150])

    def run(**settings):
        return values_from(ProgramSimulator(deck.with_solver(Solver(**settings)), probes))

    with pytest.raises(RunError, match="MODFLOW-NWT did not converge"):
        run()
    with pytest.raises(RunError, match="MT3D-USGS did not converge"):
        run(outer_iterations=500)
    sturdy = {"outer_iterations": 500, "transport_iterations": 500, "head_closure": 1e-6}
    assert run(complexity="complex", **sturdy) == pytest.approx(
        run(inner_iterations=77, **sturdy), rel=1e-3
    )
    assert deck.with_solver(Solver(inner_iterations=77)).texts["flow.nwt"].split()[-1] == "77"


@pytest.mark.parametrize(
    ("package", "setting", "message"),
    [
        ("lpf", {"complexity": "simple"}, "complexity does not apply to the deck's PCG solver"),
        ("upw", {"inner_iterations": 9}, "inner_iterations does not .* NWT solver under a preset"),
        ("upw", {"transport_iterations": 9}, "transport_iterations is set, but .* no transport"),
    ],
)
def test_a_setting_that_the_solver_lacks_is_named(tmp_path, package, setting, message):
    build_site(tmp_path, package)
    with pytest.raises(InputError, match=f"model.solver.{message}"):
        read_deck(tmp_path / "flow.nam").with_solver(Solver(**setting))


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_the_newer_programs_stand_in_only_where_they_can(tmp_path, request):
    flow, _ = random_models(tmp_path / "deck", 0, periods=1)
    flopy.modflow.ModflowLmt(flow, output_file_name="f.ftl")
    flow.write_input()
    names = tmp_path / "deck" / "flow.nam", tmp_path / "deck" / "transport.nam"
    deck = read_deck(*names)
    expected = plain_run(names[0].parent, deck.commands(BOTH), deck)
    *newer, older = (find_program(name) for name in ("mfnwt", "mt3dusgs", "mt3dms"))
    installed = request.getfixturevalue("no_programs")
    for program in newer:
        (installed / program.name).symlink_to(program)
    # MT3D-USGS would move this deck's concentrations by 3% of their range.
    with pytest.raises(InputError, match="MT3DMS is needed"):
        choose_simulator("modflow", deck, BOTH, False)
    (installed / older.name).symlink_to(older)
    assert "mfnwt stands in for mf2005" in choose_simulator("modflow", deck, BOTH, False)[1]
    assert gap(deck, {}, expected) < 1e-5
    flow.remove_package("PCG")
    flopy.modflow.ModflowGmg(flow)
    flow.write_input()
    with pytest.raises(InputError, match="MODFLOW-2005 is needed"):
        choose_simulator("modflow", read_deck(*names), BOTH, False)
