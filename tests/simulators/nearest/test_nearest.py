"""Fits of the real programs that take their Jacobian from the nearest built-in model."""

import pickle
from dataclasses import replace

import flopy
import numpy as np
import pytest
from helpers import disu_decks, mf6_decks, mf6_typed
from helpers.boundary_decks import OTHERS, SITE, write_with_own
from helpers.family_decks import build_site
from helpers.mf6_advanced import advanced
from helpers.random_decks import named_probes, probes_at, values_from
from helpers.random_flow import OPTIONAL, random_flow_model
from helpers.random_transport import transport_model
from helpers.sites import coarse_aquifer, edit, fitted, run, samples, save

from gwcv.aquifer.quantities import HEAD
from gwcv.calibrators.jacobians.differences import Differences
from gwcv.calibrators.jacobians.source import JacobianSource
from gwcv.calibrators.least_squares import BuiltinCalibrator
from gwcv.calibrators.protocol import Problem
from gwcv.calibrators.response import Response
from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.rungs import Rung
from gwcv.decks.builders.build import build_deck
from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import Misfit, Noise, Observed
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.flow.model import FlowSolver
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.composing import DeckSimulator, DeckSimulators
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered, Simulator

slow = pytest.mark.slow
PARTICLES = "3,0.75,800000,1\n3,0.5\n1e-5,2,10,40,5,80\n1,0,15\n0.0001\n"


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def zoned(name, base, zone):
    count = zone.max() + 1
    names, start = tuple(map(str, range(count))), np.zeros(count)
    basis = zone[:, None], np.ones((len(zone), 1))
    return Candidate(
        "zones", (Block(name, names, True, base, *basis, start, start - 1, start + 1),), {}
    )


def fit_to(simulator, candidate, truth, count, noise):
    """To `count` values of the truth with noise. Also returns the error of its information."""
    rows = np.arange(count)
    values = values_from(simulator, candidate.properties(np.array(truth)), rows)
    values = values + noise * np.random.default_rng(2).standard_normal(count)
    observed = Observed(np.full(count, "x"), values, np.zeros(count, bool), rows)
    misfits = (Misfit.of(observed, own, {"x": Noise(noise)}) for own in (rows, rows[:0]))
    rung = Rung.plain(candidate)
    problem = Problem(rung, *misfits, candidate.start, 50)
    fit = BuiltinCalibrator().fit(problem, simulator, "", Runtime())
    own = values_from(simulator, candidate.properties(fit.parameters), rows)
    assert np.array_equal(fit.training_values, own)
    jacobian = Differences(Response(candidate, simulator, Runtime()), rows).jacobian(
        fit.parameters, own
    )
    strengths = np.sqrt(np.diag(fit.curvature)) * noise
    return fit, np.abs(strengths / np.linalg.norm(jacobian, axis=0) - 1).max()


class Curves(Simulator):
    """A model of 30 rows and 6 parameters that counts its runs."""

    identity = None
    mixing = np.random.default_rng(0).uniform(0, 1, (30, 6)) ** 4
    runs = 0

    def run(self, runs, rows):
        self.runs += len(runs)
        return [np.sqrt(self.mixing @ own["p"])[rows] for own in runs]


class GuidedCurves(Curves):
    def __init__(self, **options):
        self.near = NearCurves(**options)

    def nearest(self, properties, rows, run):
        self.near.values(properties)
        return self.near


class NearCurves:
    """It has another mixing, and runs only below `limit`."""

    variables, is_exact = np.zeros(30), False

    def __init__(self, factors=1.0, reports=True, limit=np.inf, dry=False):
        self.reports, self.limit, self.dry = np.broadcast_to(reports, 30), limit, dry
        self.mixing = Curves.mixing * factors

    def values(self, properties):
        if properties["p"].max() > self.limit:
            raise RunError("out of range")
        return np.where(self.dry, np.nan, np.sqrt(self.mixing @ properties["p"]) * self.reports)

    def sensitivities(self, properties, directions):
        scale = np.nan_to_num(self.values(properties)) / (2 * self.mixing @ properties["p"])
        return scale[:, None] * self.mixing @ directions["p"]


def fit_curves(simulator):
    candidate = zoned("p", np.ones(6), np.arange(6))
    fit, wrong = fit_to(simulator, candidate, [0.5, -0.4, 0.2, 0.6, -0.3, 0], 30, 0.01)
    # The truth, the check of the values and the finite differences are the test's own runs.
    assert fit.model_runs == simulator.runs - 8
    return fit, wrong


GUIDES = {
    "right": ({}, 0.4),
    "rough": ({"factors": np.random.default_rng(1).uniform(0.6, 1.5, (30, 6))}, 1),
    "useless": ({"factors": np.random.default_rng(1).uniform(0, 1, (30, 6)) ** 8 * 30}, 1.5),
    "blind to a parameter": ({"factors": np.arange(6) != 3}, 1.5),
    "blind to some rows": ({"reports": np.arange(30) < 4}, 1.5),
    "dry in some rows": ({"dry": np.arange(30) < 20}, 1.5),
    "stops running": ({"limit": 1.5}, 1.2),
}


@pytest.mark.parametrize("kind", GUIDES)
def test_any_guide_ends_at_the_real_models_own_fit(kind):
    plain, _ = fit_curves(Curves())
    fit, wrong = fit_curves(GuidedCurves(**GUIDES[kind][0]))
    assert fit.history[-1, 0] == pytest.approx(plain.history[-1, 0], rel=0.005)
    assert (np.diff(fit.history[:, 0]) < 0).all()
    assert wrong < 0.04
    assert fit.model_runs <= GUIDES[kind][1] * plain.model_runs


def test_a_right_guide_needs_one_real_run_at_each_end():
    assert fit_curves(GuidedCurves())[0].model_runs == 2


def nearest(deck, probes):
    simulator, rows = DeckSimulator(None, ProgramSimulator(deck, probes)), np.arange(len(probes))
    return simulator.programs, simulator.nearest({}, rows, lambda own, given, r: own.run(given, r))


def slope_errors(deck, variable, names):
    """Along an uneven change of each property, in every cell at two times."""
    times = deck.end("head") * np.array([0.4, 1])
    probes = probes_at(np.flatnonzero(deck.grid.active), **{variable: times})
    simulator, model = nearest(deck, replace(probes, required=0))
    base, found = values_from(simulator), {}
    assert model.reports[np.isfinite(base)].all()
    for name in names:
        own, along = deck.properties[name].values, np.random.default_rng(0).uniform(0.2, 1, 10**4)
        along = along[: len(own)] * (1 if name.startswith("level") else own)
        real = (values_from(simulator, {name: own + 0.01 * along}) - base) / 0.01
        slopes = model.sensitivities({}, {name: along[:, None]})[:, 0]
        found[name] = error(slopes[np.isfinite(real)], real[np.isfinite(real)])
    return found


@slow
@pytest.mark.programs("mf6")
def test_every_property_of_a_modflow6_deck_is_carried_over(tmp_path):
    deck = mf6_decks.opened(mf6_decks.build(tmp_path, "bounded"))
    of_solutes = ["porosity", "initial_plume", "decay", "sorption", "dispersivity", "source"]
    of_flow = [name for name in deck.properties if name not in of_solutes]
    assert max(slope_errors(deck, "head", of_flow).values()) < 0.1
    assert max(slope_errors(deck, "concentration", ["conductivity", *of_solutes]).values()) < 0.3


@pytest.mark.programs("mfnwt", "mt3dms")
def test_upstream_weighting_has_a_near_model(tmp_path):
    deck, _ = build_site(tmp_path)
    names = ["conductivity", "recharge", "porosity", "source"]
    assert max(slope_errors(deck, "concentration", names).values()) < 0.05


@pytest.mark.programs("mf2005", "mfnwt")
@pytest.mark.parametrize(
    ("package", "other"),
    [("UPW", "SFR"), ("BCF", "MNW2"), *(pytest.param("LPF", kind, marks=slow) for kind in OTHERS)],
)
def test_a_stand_in_gives_the_real_packages_heads(tmp_path, package, other):
    packages = [kind for kind in OPTIONAL if other != "LAK" or kind != "HFB"]
    options = SITE | {"package": package, "free": True, "packages": packages}
    model = random_flow_model(tmp_path, 1, **options)
    OTHERS[other][0](model)
    write_with_own(model)
    deck = read_deck(tmp_path / "flow.nam", None)
    probes = probes_at(np.flatnonzero(deck.grid.active), head=[deck.end("head")])
    simulator, near = nearest(deck, probes)
    real = values_from(simulator)
    assert np.abs(near.values({}) - real).max() < 0.03 * np.ptp(real)
    assert slope_errors(deck, "head", ["conductivity"])["conductivity"] < 0.3


@pytest.mark.programs("mf6")
def test_rows_that_the_nearest_model_lacks_are_named(tmp_path):
    deck = mf6_decks.opened(mf6_decks.build(tmp_path, "bounded two", extra=advanced))
    known = {"head": 9, "concentration:2": 9, "flow:RIV_0": 13, "flow:STREAM": 2, "flow:RAIN": 9}
    known |= {"output:gauge.csv:OUT": 0, "output:heads.csv:H": 0, "output:q.csv:Q": 0}
    # The stand-in for the soil cannot guide its own flow.
    unknown = {"flow:SOIL": 17}
    cells = known | unknown
    probes = probes_at(list(cells.values()), head=[1000.0])
    simulator, near = nearest(
        deck,
        named_probes(
            np.array(list(cells)),
            probes.well,
            probes.time,
            probes.well_names,
            probes.cells,
            probes.weights,
        ),
    )
    assert near.reports.tolist() == [name in known for name in cells]
    # The stream lacks what the mover brings it.
    alike = [n for n, name in enumerate(known) if "gauge" not in name]
    assert near.values({})[alike] == pytest.approx(values_from(simulator)[alike], rel=0.2)


@pytest.mark.programs("mf6")
def test_xt3d_on_a_mesh_is_guided_without_it(tmp_path):
    folder = mf6_decks.build(tmp_path, "disv")
    edit(folder / "flow.npf", "BEGIN options", "BEGIN options\n  XT3D")
    deck = mf6_decks.opened(folder)
    assert "XT3D" in str(uncovered(deck.aquifer, {HEAD}))
    assert max(slope_errors(deck, "head", ["conductivity", "recharge"]).values()) < 0.2


@pytest.mark.programs("mf6")
def test_a_covered_deck_is_guided_by_its_exact_model(tmp_path):
    deck = mf6_decks.opened(disu_decks.build(tmp_path, vertices=False))
    probes = probes_at([3, 30, 44], head=[4000.0], concentration=[4000.0])
    simulator = DeckSimulator(None, ProgramSimulator(deck, probes))
    # No real run may be asked for.
    near = simulator.nearest({}, np.arange(len(probes)), None)
    assert near.values({}) == pytest.approx(values_from(simulator.programs), abs=1e-6)


@pytest.mark.programs("mf2005")
def test_the_unsaturated_zone_has_a_stand_in_that_follows_the_head(tmp_path):
    model = flopy.modflow.Modflow("flow", model_ws=tmp_path, exe_name=None)
    flopy.modflow.ModflowDis(model, 1, 3, 20, delr=50, delc=50, top=20, botm=0)
    status = np.ones((1, 3, 20), int)
    status[..., -1] = -1
    flopy.modflow.ModflowBas(model, ibound=status, strt=18.0)
    flopy.modflow.ModflowLpf(model, laytyp=1, hk=2, vka=2)
    rain = np.tile(np.where(np.arange(20) < 5, 6e-4, 0), (3, 1))
    uptake = {"ietflg": 1, "pet": np.where(rain, 0, 4e-4), "extdp": 4.0}
    flopy.modflow.ModflowUzf1(model, iuzfopt=1, finf=rain, vks=1.0, **uptake)
    flopy.modflow.ModflowPcg(model, hclose=1e-7, rclose=1e-5, mxiter=200)
    model.write_input()
    deck = read_deck(tmp_path / "flow.nam", None)
    gauges = ProgramSimulator(deck, probes_at(range(60), **{"flow:UZF": [1.0]}))
    budget = gauges.budget({}, 1.0)
    net = (
        budget.inflow["UZF RECHARGE"] - budget.outflow["GW ET"] - budget.outflow["SURFACE LEAKAGE"]
    )
    assert values_from(gauges).sum() == pytest.approx(net, abs=1e-3) and budget.outflow["GW ET"] > 1
    assert slope_errors(deck, "head", ["conductivity"])["conductivity"] < 0.15


@pytest.mark.programs("mf2005")
def test_dry_cells_behind_the_builtin_simulator_cost_few_runs(tmp_path):
    model = flopy.modflow.Modflow("flow", model_ws=tmp_path, exe_name=None)
    flopy.modflow.ModflowDis(model, 2, 1, 40, delr=10, delc=10, top=30, botm=[11, 0])
    status, start = np.ones((2, 1, 40), int), np.full((2, 1, 40), 20.0)
    status[1, 0, -1], start[1, 0, -1] = -1, 6
    flopy.modflow.ModflowBas(model, ibound=status, strt=start)
    flopy.modflow.ModflowLpf(model, laytyp=[1, 0], hk=2, vka=2)
    flopy.modflow.ModflowRch(model, rech=0.003)
    flopy.modflow.ModflowPcg(model, hclose=1e-6, rclose=1e-4, mxiter=200)
    model.write_input()
    deck, probes = read_deck(tmp_path / "flow.nam", None), probes_at(range(40, 80), head=[1])
    programs, builtin = ProgramSimulator(deck, probes), BuiltinSimulator(deck.aquifer, probes)
    backed = DeckSimulator(builtin, programs)
    candidate = zoned("conductivity", np.full(80, 2.0), np.arange(80) % 40 // 5)
    truth = [-0.2, 0.1, -0.3, 0.2, 0, -0.2, 0.2, 0.1]
    fit, wrong = fit_to(pickle.loads(pickle.dumps(backed)), candidate, truth, 40, 0.01)
    plain, _ = fit_to(programs, candidate, truth, 40, 0.01)
    assert "goes dry" in str(builtin.run([{}], np.arange(40))[0])
    assert fit.history[-1, 0] < 1.02 * plain.history[-1, 0]
    assert fit.model_runs < 0.6 * plain.model_runs
    assert wrong < 0.05


@pytest.mark.programs("mf2005", "mfnwt")
def test_folds_that_end_together_share_one_survey(tmp_path):
    model = random_flow_model(tmp_path, 1, **SITE | {"package": "UPW", "free": True})
    OTHERS["STR"][0](model)
    write_with_own(model)
    deck, surveys = read_deck(tmp_path / "flow.nam", None), []
    probes = probes_at(np.flatnonzero(deck.grid.active)[:9], head=[deck.end("head")])
    simulator = DeckSimulator(None, ProgramSimulator(deck, probes))

    def counted(own, given, rows):
        surveys.append(len(given))
        return own.run(given, rows)

    whole = simulator.for_one_fit().nearest_once({}, np.arange(9), counted)
    made = len(surveys)
    some = simulator.for_one_fit().nearest_once({}, np.array([7, 2, 3]), counted)
    assert len(surveys) == made > 0 and not some.is_exact
    assert some.values({}) == pytest.approx(whole.values({})[[7, 2, 3]])


@pytest.mark.programs("mf2005")
def test_cells_that_dry_and_rewet_are_guided_under_newton(tmp_path):
    model = flopy.modflow.Modflow("flow", model_ws=tmp_path, exe_name=None)
    clock = {"nper": 2, "perlen": [1, 2000], "nstp": [1, 20], "steady": [True, False]}
    flopy.modflow.ModflowDis(model, 2, 1, 40, delr=10, delc=10, top=30, botm=[11, 0], **clock)
    status, start = np.ones((2, 1, 40), int), np.full((2, 1, 40), 20.0)
    status[1, 0, -1], start[1, 0, -1] = -1, 6
    flopy.modflow.ModflowBas(model, ibound=status, strt=start)
    flopy.modflow.ModflowLpf(model, laytyp=1, hk=2, vka=2, sy=0.1, laywet=[1, 0], wetdry=-0.2)
    flopy.modflow.ModflowRch(model, rech={0: 0.0015, 1: 0.003})
    flopy.modflow.ModflowPcg(model, hclose=1e-6, rclose=1e-4, mxiter=500, damp=0.7)
    model.write_input()
    deck = read_deck(tmp_path / "flow.nam", None)
    simulator, near = nearest(deck, probes_at(range(40, 80), head=[1, 2001]))
    assert near.simulator.in_process.aquifer.rules.upstream
    own, real = deck.properties["conductivity"].values, values_from(simulator)
    assert np.abs(near.values({}) - real).max() < 0.03 * np.ptp(real)
    change = (values_from(simulator, {"conductivity": 1.05 * own}) - real) / 0.05
    assert error(near.sensitivities({}, {"conductivity": own[:, None]})[:, 0], change) < 0.15


@pytest.mark.programs("mf6")
def test_a_run_that_does_not_converge_built_in_goes_to_the_programs(tmp_path, monkeypatch):
    deck = mf6_typed.typed(tmp_path, flow_drn=mf6_typed.listed("1 3 7 10 50"))
    programs = ProgramSimulator(deck, probes_at([3, 30], head=[200.0]))
    simulators = DeckSimulators(programs, "auto", under_pest=False)
    simulator = simulators.watching(programs.probes)

    def stalled(*_):
        raise NotCovered("it does not converge")

    monkeypatch.setattr(FlowSolver, "steps", stalled)
    assert np.array_equal(simulator.run([{}], np.arange(2))[0], values_from(programs))
    assert simulators.choice[0] == "builtin" and simulators.refusals == {"it does not converge"}
    # This deck has no water table, but its drain can keep a run from converging.
    assert programs.identity in simulator.identity


def as_modflow6(site):
    build_deck(coarse_aquifer(), "modflow6").write(site / "six", {})
    return {"model": {"flow": "six/mfsim.nam", "transport": None}}


@slow
@pytest.mark.programs("mf6")
def test_modflow6_transport_is_fitted_in_fewer_runs(site, monkeypatch):
    changes = as_modflow6(site) | {"candidates": [{"zones": [3, 4]}]}
    guided = run(site, **changes).candidates.iloc[0]
    monkeypatch.delattr(DeckSimulator, "nearest")
    plain = run(site, **changes).candidates.iloc[0]
    assert guided["train_loss"] < 1.01 * plain["train_loss"]
    assert guided["model_runs"] < plain["model_runs"] / 3


@slow
@pytest.mark.programs("mf6")
def test_a_guided_fit_ignores_jobs_caches_and_held_out_values(site):
    changes = as_modflow6(site) | {"candidates": [{"zones": [3, 2]}]}
    first = run(site, site / "out", options={"jobs": 1}, **changes)
    table = samples(site)
    save(site, table.assign(value=table["value"] + 50 * (table["time"] > 5110)))
    for out, jobs in ((site / "out", 1), (None, 3)):
        again = run(site, out, options={"jobs": jobs}, **changes)
        assert np.array_equal(fitted(again), fitted(first))
        assert again.fits["model_runs"].equals(first.fits["model_runs"])


@pytest.mark.programs("mf2005", "mt3dms")
def test_the_scatter_of_particles_stays_out_of_the_bands_jacobian(site):
    def jacobian(advection, kind):
        (site / "deck" / "transport.adv").write_text(advection)
        deck = read_deck(site / "deck" / "flow.nam", site / "deck" / "transport.nam")
        probes = probes_at(range(38, 70, 3), concentration=np.arange(1, 10) * 730)
        zone = np.arange(deck.grid.size) % 12 // 3 + 4 * (np.arange(deck.grid.size) >= 48)
        candidate = zoned("conductivity", deck.properties["conductivity"].values, zone)
        response, rows = Response(candidate, kind(deck, probes), Runtime()), np.arange(len(probes))
        values = response.needed(candidate.start, rows)
        return JacobianSource(response, rows).final(candidate.start, values)

    smooth = jacobian("-1,0.75,800000,1\n", ProgramSimulator)
    assert error(jacobian(PARTICLES, ProgramSimulator), smooth) > 1
    assert (
        error(jacobian(PARTICLES, lambda *a: DeckSimulator(None, ProgramSimulator(*a))), smooth)
        < 0.1
    )


@slow
@pytest.mark.programs("mf2005", "mt3dms")
def test_half_the_source_under_particle_tracking_has_half_the_band(site):
    (site / "deck" / "transport.adv").write_text(PARTICLES)
    deck = read_deck(site / "deck" / "flow.nam", site / "deck" / "transport.nam")
    deck.write(site / "half", {"source": deck.properties["source"].values / 2})
    scenario = {"name": "half", "flow": "half/flow.nam", "transport": "half/transport.nam"}
    results = run(site, scenarios=[scenario], uncertainty={"method": "fosm"})
    base, half = ((t["upper"] - t["lower"]).mean() for t in (results.forecast, results.scenarios))
    assert base > 1
    assert half == pytest.approx(base / 2, rel=0.01)


def steady_transport(solute):
    solute.btn.ssflag = ["SState"] * solute.btn.nper


def immobile_species(solute):
    solute.btn.mcomp = 1


@pytest.mark.programs("mf2005", "mt3dms")
@pytest.mark.parametrize("change", [steady_transport, immobile_species])
def test_transport_that_is_not_covered_is_guided(tmp_path, change):
    site = {"shape": (2, 5, 6), "steady": [True], "package": "LPF", "convertible": False}
    water = random_flow_model(tmp_path, 0, **site, packages=["RIV", "RCH", "WEL"])
    solute = transport_model(water, 0, scheme="upstream", species=2, diffusion="by layer")
    change(solute)
    water.write_input()
    solute.write_input()
    deck = read_deck(tmp_path / "flow.nam", tmp_path / "transport.nam")
    end = [deck.end("concentration")]
    probes = probes_at(np.flatnonzero(deck.active("concentration")), concentration=end)
    assert uncovered(deck.aquifer, probes.quantities)
    simulator, near = nearest(deck, probes)
    assert near.values({}) == pytest.approx(values_from(simulator), rel=1e-3)
    # The second species is guided unless it is immobile.
    near = nearest(deck, probes_at([8], **{"concentration": end, "concentration:2": end}))[1]
    assert near.reports.tolist() == [True, change is steady_transport]


@pytest.mark.programs("mfnwt", "mt3dusgs")
@pytest.mark.parametrize("other", ["SFR", "LAK"])
def test_transport_beside_streams_and_lakes_is_guided(tmp_path, other):
    options = SITE | {"package": "UPW", "free": True, "packages": ["RIV", "RCH", "WEL"]}
    water = random_flow_model(tmp_path, 2, **options)
    OTHERS[other][0](water)
    solute = transport_model(water, 0, scheme="upstream", species=1, holes=False, first_step=1.7)
    write_with_own(water)
    solute.write_input()
    deck = read_deck(tmp_path / "flow.nam", tmp_path / "transport.nam")
    # MT3D-USGS frees fixed cells between these periods, which MT3DMS does not.
    assert max(slope_errors(deck, "concentration", ["conductivity", "porosity"]).values()) < 0.1
