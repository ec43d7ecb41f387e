"""MODFLOW 6's transport built in: against the real program, against calculus, and as a guide."""

from dataclasses import replace

import numpy as np
import pytest
from flopy import mf6
from helpers.random_decks import probes_at, values_from
from helpers.random_gwt import RandomPlumes, every_concentration, random_gwt_deck
from helpers.random_mf6 import changed_properties
from helpers.random_streams import add_streams

from gwcv.aquifer.quantities import CONCENTRATION, HEAD
from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.nearest.transport import with_simpler_transport
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered

real = pytest.mark.programs("mf6")
EVERYTHING = dict.fromkeys(("dispersion", "diffusion", "sorption", "decay", "series"), True)
EVERYTHING |= {"steady": [True, False], "layers": 3, "newton": True, "clean": False}
EVERYTHING |= {"packages": ["WEL", "RIV", "DRN", "GHB", "RCH", "EVT"]}
MIXES = [
    {"grid": "dis", "scheme": "tvd", "dry": False, "species": 2},
    {"grid": "disv", "scheme": "upstream", "dry": True},
    {"grid": "disu", "scheme": "central", "dispersion": False, "clean": True},
    {"grid": "disu", "scheme": "tvd", "newton": False, "layers": 2},
]
mixes = pytest.mark.parametrize("mix", MIXES, ids=lambda mix: f"{mix['grid']}-{mix['scheme']}")


def gap_from_mf6(deck, probes, properties=None):
    """The largest difference as a share of the peak. The same cells must be dry."""
    expected = values_from(ProgramSimulator(deck, probes), properties)
    found = values_from(BuiltinSimulator(deck.aquifer, probes), properties)
    assert np.array_equal(np.isnan(found), np.isnan(expected))
    return np.nanmax(np.abs(found - expected)) / np.nanmax(np.abs(expected))


@real
@mixes
def test_agrees_with_mf6_when_every_property_is_changed(tmp_path, mix):
    deck = random_gwt_deck(tmp_path, 0, **EVERYTHING | mix)
    probes = every_concentration(deck)
    assert uncovered(deck.aquifer, probes.quantities) == []
    assert gap_from_mf6(deck, probes, changed_properties(deck, 0)) < 1e-5


@real
@pytest.mark.slow
def test_random_decks_agree_with_mf6(tmp_path):
    gaps, refused, failed = [], 0, 0
    for seed in range(100):
        deck = random_gwt_deck(tmp_path / str(seed), seed)
        probes = every_concentration(deck)
        try:
            if uncovered(deck.aquifer, probes.quantities):
                raise NotCovered("the deck is refused")
            gaps.append(gap_from_mf6(deck, probes))
        except NotCovered:
            refused += 1
        except RunError as failure:
            assert "MODFLOW 6" in str(failure)
            failed += 1
    print(f"worst {max(gaps):.0e} of {len(gaps)}; {refused} refused; mf6 failed on {failed}")
    assert max(gaps) < 1e-4 and len(gaps) >= 75


@real
@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.parametrize("name", ["mf6_p10_field_plume", "muse_gwt_p03"])
def test_public_decks_agree_with_mf6(shared, name):
    deck = read_deck(shared / "decks" / name / "mfsim.nam", None)
    times = deck.end("concentration") * np.array([0.2, 1])
    probes = probes_at(np.flatnonzero(deck.grid.active), concentration=times)
    assert uncovered(deck.aquifer, probes.quantities) == []
    print(f"{name}: {(gap := gap_from_mf6(deck, probes)):.0e}")
    assert gap < 1e-4


@real
def test_agrees_with_mf6_beside_a_stream(tmp_path):
    random_gwt_deck(tmp_path, 0, **EVERYTHING | MIXES[0])
    deck = add_streams(tmp_path, 0)
    probes = every_concentration(deck)
    assert uncovered(deck.aquifer, probes.quantities) == []
    assert gap_from_mf6(deck, probes) < 1e-5


@real
def test_the_mass_removed_agrees_with_mf6(tmp_path):
    deck = random_gwt_deck(tmp_path, 0, **EVERYTHING | MIXES[1])
    name, river = next((n, p) for n, p in deck.flow_packages.items() if p.kind == "GHB")
    probes = probes_at(river.cells, **{f"removed:{name}:concentration": [deck.end("head")]})
    assert gap_from_mf6(deck, probes) < 1e-6


@mixes
def test_every_property_has_a_second_order_remainder(tmp_path, mix, monkeypatch):
    monkeypatch.setattr("gwcv.simulators.builtin.transport.settling._SETTLED", 1e-14)
    deck = random_gwt_deck(tmp_path, 0, **EVERYTHING | mix | {"series": False})
    simulator, rng = (
        BuiltinSimulator(deck.aquifer, every_concentration(deck)),
        np.random.default_rng(0),
    )
    own = {name: found.values for name, found in deck.properties.items()}
    assert {"conductivity", "specific_yield", "porosity", "sorption", "decay", "source"} < set(own)
    along = {
        name: rng.uniform(0.5, 1, len(values)) * (1 if name.startswith("level") else values)
        for name, values in own.items()
    }
    directions = {n: np.outer(along[n], np.array(list(own)) == n) for n in own}
    slopes = simulator.sensitivities({}, directions, np.arange(len(simulator.probes)))
    start = values_from(simulator)
    wet = np.isfinite(start)
    for name, slope in zip(own, slopes.T, strict=True):
        coarse, fine = (
            np.linalg.norm(
                (values_from(simulator, {name: own[name] + h * along[name]}) - start - h * slope)[
                    wet
                ]
            )
            for h in (1e-4, 5e-5)
        )
        # The concentrations are linear in some properties, which leaves only rounding.
        is_linear = coarse < 1e-10 * np.linalg.norm(start[wet])
        assert is_linear or coarse / fine == pytest.approx(4, rel=0.05), name


@mixes
def test_mass_is_conserved(tmp_path, mix):
    deck = random_gwt_deck(tmp_path, 0, **EVERYTHING | mix)
    simulator = BuiltinSimulator(deck.aquifer, every_concentration(deck))
    assert abs(simulator.budget({}, deck.end("head")).solute_error) < 1e-7


@pytest.mark.parametrize("mix", MIXES[:2], ids=["tvd", "upstream"])
def test_incomplete_factors_give_the_same_values_and_slopes(tmp_path, mix, monkeypatch):
    deck = random_gwt_deck(tmp_path, 0, **EVERYTHING | mix)
    probes = every_concentration(deck)
    complete = BuiltinSimulator(deck.aquifer, probes)
    monkeypatch.setattr("gwcv.simulators.builtin.transport.stepwise._LARGEST_FACTORISED", 0)
    directions = {"conductivity": deck.properties["conductivity"].values[:, None]}
    exact, rough = (
        np.column_stack(
            [values_from(own), own.sensitivities({}, directions, np.arange(len(probes)))]
        )
        for own in (complete, BuiltinSimulator(deck.aquifer, probes))
    )
    assert (np.nanmax(abs(rough - exact), axis=0) < 1e-5 * np.nanmax(abs(exact), axis=0)).all()


@real
@pytest.mark.parametrize("mix", MIXES[:2], ids=["dis", "disv"])
def test_cross_terms_bring_the_guide_closer_to_xt3d(tmp_path, mix):
    deck = random_gwt_deck(tmp_path, 0, **EVERYTHING | mix | {"xt3d": True, "series": False})
    probes, rng = every_concentration(deck), np.random.default_rng(0)
    assert uncovered(deck.aquifer, probes.quantities) == ["dispersion by XT3D"]
    program, guide = ProgramSimulator(deck, probes), with_simpler_transport(deck.aquifer)
    spreading = replace(guide.transport.spreading, cross_terms=False)
    plain = replace(guide, transport=replace(guide.transport, spreading=spreading))
    start, rows = values_from(program), np.arange(len(probes))
    for name in ("conductivity", "dispersivity"):
        own = deck.properties[name].values
        along = own * rng.uniform(0.2, 1, len(own))
        expected = (values_from(program, {name: own + 1e-3 * along}) - start) / 1e-3
        slopes = (
            BuiltinSimulator(near, probes).sensitivities({}, {name: along[:, None]}, rows)[:, 0]
            for near in (guide, plain)
        )
        with_them, without = (np.nansum((found - expected) ** 2) for found in slopes)
        assert with_them < without < np.nansum(expected**2), name


@pytest.mark.parametrize("seed", [5065, 5114])
def test_a_mesh_cell_between_nearly_parallel_faces_is_refused(tmp_path, seed):
    # MODFLOW 6's discharge there is hundreds of times that through the faces, and partly rounding.
    (reason,) = uncovered(random_gwt_deck(tmp_path, seed).aquifer, {CONCENTRATION})
    assert "two nearly in line" in reason


def test_dispersion_beside_a_cell_that_drains_for_ever_is_refused(tmp_path):
    deck = random_gwt_deck(tmp_path, 9112, dry=True, newton=True, layers=3)
    with pytest.raises(NotCovered, match="no cell beneath it"):
        values_from(BuiltinSimulator(deck.aquifer, every_concentration(deck)))


def written(plumes):
    plumes.simulation.write_simulation(silent=True)
    return read_deck(plumes.simulation.sim_path / "mfsim.nam", None)


def test_a_refusal_names_every_reason(tmp_path):
    plumes = RandomPlumes(tmp_path, 0, **EVERYTHING | MIXES[0] | {"xt3d": True})
    model = plumes.model
    model.adv.scheme, model.mst.porosity = "utvd", 0.1
    model.mst.sorption, model.mst.sp2 = "freundlich", 0.7
    model.mst.first_order_decay, model.mst.zero_order_decay = None, True
    model.dis.top = 40.0
    mf6.ModflowGwtist(model, porosity=0.1, volfrac=0.2, zetaim=0.01)
    mf6.ModflowGwtsrc(
        model, highest_saturated=True, stress_period_data=[((0, 0, 0), 1.0)], filename="s"
    )
    model.ssm.sources = [(name, "auxmixed", "solute1") for name, _ in plumes.carriers[:1]]
    aquifer = written(plumes).aquifer
    assert uncovered(aquifer, {HEAD}) == []
    assert set(uncovered(aquifer, {CONCENTRATION})) == {
        "advection by UTVD",
        "dispersion by XT3D",
        "the Freundlich isotherm",
        "the ZERO_ORDER_DECAY option of MST",
        "the IST package",
        "the HIGHEST_SATURATED option of SRC",
        "a transport grid that differs from the flow grid",
        "species that differ in advection",
        "species that differ in porosity",
        f"AUXMIXED concentrations other than zero in {plumes.carriers[0][0].upper()}",
    }


def plain_deck(folder, shape, heads, scheme="upstream", start=10.0, loads=None):
    """Cubes of 10 with a water table. `heads` has each period's fixed heads."""
    simulation = mf6.MFSimulation(sim_ws=folder, verbosity_level=0)
    mf6.ModflowTdis(simulation, nper=len(heads), perioddata=[(100, 2, 1)] * len(heads))
    grid = dict(zip(("nlay", "nrow", "ncol"), shape, strict=True), delr=10, delc=10, top=0)
    grid["botm"] = -10.0 * np.arange(1, shape[0] + 1)
    flow = mf6.ModflowGwf(simulation, modelname="flow", newtonoptions="newton")
    solute = mf6.ModflowGwt(simulation, modelname="solute")
    for model in (flow, solute):
        solver = mf6.ModflowIms(simulation, filename=f"{model.name}.ims")
        simulation.register_ims_package(solver, [model.name])
    mf6.ModflowGwfdis(flow, **grid)
    mf6.ModflowGwfnpf(flow, icelltype=1)
    mf6.ModflowGwfic(flow, strt=-1)
    mf6.ModflowGwfchd(flow, stress_period_data=dict(enumerate(heads)))
    mf6.ModflowGwtdis(solute, **grid)
    mf6.ModflowGwtic(solute, strt=start)
    mf6.ModflowGwtadv(solute, scheme=scheme)
    mf6.ModflowGwtmst(solute, porosity=0.3)
    mf6.ModflowGwtssm(solute)
    if loads:
        mf6.ModflowGwtsrc(solute, stress_period_data=loads)
    mf6.ModflowGwfgwt(simulation, exgmnamea="flow", exgmnameb="solute")
    simulation.write_simulation(silent=True)
    return read_deck(folder / "mfsim.nam", None)


LOW, HIGH = ([((1, 0, 0), level), ((1, 0, 2), level - 1)] for level in (-14.0, -2.0))
CORNERS = [((0, 0, 0), 5.0), ((0, 2, 2), 1.0)]


@pytest.mark.parametrize(
    ("reason", "shape", "heads", "options"),
    [
        ("is wetted again", (2, 1, 3), [LOW, HIGH], {}),
        ("neither upstream nor TVD", (2, 1, 3), [LOW], {"scheme": "central"}),
        ("loaded into a dry cell", (2, 1, 3), [LOW], {"loads": [((0, 0, 1), 1.0)]}),
        ("equal inflows", (1, 3, 3), [CORNERS], {"scheme": "tvd", "start": np.arange(9.0)}),
    ],
)
def test_a_run_that_rounding_would_decide_is_refused_but_guided(
    tmp_path, reason, shape, heads, options
):
    deck = plain_deck(tmp_path, shape, heads, **options)
    probes = probes_at([deck.grid.size - 1], concentration=[deck.end("head")])
    with pytest.raises(NotCovered, match=reason):
        values_from(BuiltinSimulator(deck.aquifer, probes))
    guide = BuiltinSimulator(with_simpler_transport(deck.aquifer), probes)
    assert 0 < values_from(guide)[0] < 10
