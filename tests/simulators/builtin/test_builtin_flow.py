"""The built-in flow against calculus, closed forms, recorded output and the real program."""

import flopy
import numpy as np
import pytest
from helpers.flow_checks import assert_second_order, disagreement
from helpers.places import RECORDINGS
from helpers.public_decks import DECKS, folder_of
from helpers.random_decks import builtin_simulator, probes_at, values_from
from helpers.random_flow import OPTIONAL, flow_probes, gaps, random_flow_deck, random_flow_model

from gwcv.aquifer.quantities import HEAD
from gwcv.aquifer.timing import step_ends
from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered

EVERYTHING = {
    "shape": (3, 5, 6),
    "steady": [True, False, False],
    "packages": OPTIONAL,
    "convertible": True,
    "perched": False,
    "marked": True,
    "ramps": True,
    "options": [],
}
SITES = {
    "lpf": EVERYTHING | {"package": "LPF", "beds": True},
    "bcf": EVERYTHING | {"package": "BCF", "beds": True},
    "perched": EVERYTHING | {"package": "LPF", "perched": True},
    "confined": EVERYTHING | {"package": "LPF", "convertible": False, "packages": ["WEL", "CHD"]},
}
PROPERTIES = (
    *("conductivity", "anisotropy", "specific_storage", "specific_yield", "recharge"),
    *("conductance:RIV", "conductance:DRN", "conductance:GHB", "pumping:WEL"),
    *("level:CHD", "level:RIV", "level:DRN", "level:GHB"),
)
RECORDED = RECORDINGS / "flow"


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    return {
        name: random_flow_deck(tmp_path_factory.mktemp(name), 3, **options)
        for name, options in SITES.items()
    }


@pytest.mark.parametrize("name", PROPERTIES)
def test_the_taylor_remainder_of_each_property_is_second_order(sites, name):
    assert_second_order(sites["lpf"], [name])


@pytest.mark.parametrize("site", SITES)
def test_the_taylor_remainder_of_all_properties_together_is_second_order(sites, site):
    assert_second_order(sites[site], list(sites[site].properties))


@pytest.mark.parametrize("site", ["bcf", "confined"])
def test_iteration_gives_the_values_and_slopes_of_complete_factors(sites, monkeypatch, site):
    deck, probes = sites[site], flow_probes(sites[site])
    along = {"conductivity": np.random.default_rng(0).normal(size=(deck.grid.size, 2))}
    direct, rows = BuiltinSimulator(deck.aquifer, probes), np.arange(len(probes))
    expected, slopes = values_from(direct), direct.sensitivities({}, along, rows)
    monkeypatch.setattr("gwcv.simulators.builtin.flow.head_solver._MOST_WORK", 0)
    iterative = BuiltinSimulator(deck.aquifer, probes)
    assert 0 < max(gaps(probes, values_from(iterative), expected)) < 1e-7
    assert iterative.sensitivities({}, along, rows) == pytest.approx(slopes, abs=1e-5)


def recorded_probes(deck):
    return flow_probes(deck, step_ends(deck.periods)[-1:] * [0.3, 1])


@pytest.mark.parametrize("site", ["lpf", "bcf", "perched"])
def test_agrees_with_output_recorded_from_modflow(site):
    deck = read_deck(RECORDED / site / "flow.nam", None)
    probes, recorded = recorded_probes(deck), np.loadtxt(RECORDED / site / "modflow.txt")
    assert (
        np.max(gaps(probes, values_from(BuiltinSimulator(deck.aquifer, probes)), recorded)) < 2e-5
    )


@pytest.mark.programs("mf2005")
@pytest.mark.parametrize("site", ["lpf", "bcf", "perched"])
def test_the_recorded_output_is_modflows(site):
    deck = read_deck(RECORDED / site / "flow.nam", None)
    probes, recorded = recorded_probes(deck), np.loadtxt(RECORDED / site / "modflow.txt")
    assert np.max(gaps(probes, values_from(ProgramSimulator(deck, probes)), recorded)) < 2e-5


@pytest.mark.programs("mf2005")
@pytest.mark.parametrize("count", [4, pytest.param(100, marks=pytest.mark.slow)])
def test_random_decks_agree_with_modflow(tmp_path, count):
    found = []
    for seed in range(count):
        deck = random_flow_deck(tmp_path / str(seed), seed)
        try:
            if not uncovered(deck.aquifer, frozenset({HEAD})):
                found.append(disagreement(deck, seed))
        except NotCovered as reason:
            print(seed, reason)
    print(f"{len(found)} decks; heads, flows and budgets differ by", np.max(found, axis=0))
    assert len(found) >= 0.9 * count
    assert np.max(found) < 1e-4


@pytest.mark.shared
@pytest.mark.programs("mf2005", "mfnwt")
@pytest.mark.parametrize("name", [name for name in DECKS if name != "mt3dms_p08"])
def test_public_decks_agree_with_modflow(shared, name):
    deck = read_deck(folder_of(shared, name) / DECKS[name][0], None)
    ends = step_ends(deck.periods)
    # A cell of this deck goes dry in its last period.
    probes = flow_probes(deck, ends[:-1] if name == "freyberg_pest_pilot_points" else ends)
    assert not uncovered(deck.aquifer, probes.quantities)
    found = (values_from(kind(deck, probes)) for kind in (builtin_simulator, ProgramSimulator))
    heads, flows = gaps(probes, *found)
    print(f"heads {heads:.1e}, flows {flows:.1e}")
    assert heads < 1e-4
    assert flows < 1e-3


@pytest.mark.shared
@pytest.mark.programs("mf2005")
def test_the_cell_that_stops_a_public_deck_is_the_one_that_modflow_dries(shared):
    deck = read_deck(shared / "decks/freyberg_pest_pilot_points/freyberg.truth.nam", None)
    probes = flow_probes(deck, step_ends(deck.periods)[-1:])
    with pytest.raises(NotCovered, match="layer 1, row 34, column 12 goes dry"):
        values_from(BuiltinSimulator(deck.aquifer, probes))
    dry = np.isnan(values_from(ProgramSimulator(deck, probes)))
    assert probes.cells[probes.well[dry], 0].tolist() == [33 * 20 + 11]


def water_table_strip(folder, recharge):
    model = flopy.modflow.Modflow("flow", model_ws=folder, exe_name=None)
    flopy.modflow.ModflowDis(model, 1, 1, 101, delr=2, delc=1, top=50, botm=0)
    flopy.modflow.ModflowBas(model, ibound=[[[-1, *[1] * 99, -1]]], strt=[[[12] * 100 + [8]]])
    flopy.modflow.ModflowLpf(model, laytyp=1, hk=2)
    flopy.modflow.ModflowRch(model, rech=recharge)
    model.write_input()
    return BuiltinSimulator(
        read_deck(folder / "flow.nam", None).aquifer, probes_at(range(101), head=[1])
    )


def test_a_water_table_follows_dupuit(tmp_path):
    simulator, x = water_table_strip(tmp_path, 0.01), np.linspace(0, 200, 101)
    squared = 144 - 80 * x / 200 + 0.01 * x * (200 - x) / 2
    assert values_from(simulator) == pytest.approx(np.sqrt(squared), abs=2e-3)
    balance = simulator.budget({}, 1)
    assert balance.inflow == pytest.approx({"RCH": 0.01 * 198, "CHD": 0})
    assert balance.outflow == pytest.approx({"RCH": 0, "CHD": 0.01 * 198})


def test_a_cell_that_goes_dry_is_left_to_the_real_program(tmp_path):
    with pytest.raises(RunError, match=r"layer 1, row 1, column \d+ goes dry") as stop:
        values_from(water_table_strip(tmp_path, -0.05))
    assert isinstance(stop.value, NotCovered)


BEYOND = {
    "rewetting": ("LPF", {"laywet": [1, 0, 0]}),
    "no conductivity": ("LPF", {"hk": 0.0}),
    "start dry": ("BAS6", {"strt": -9.0}),
    "no fixed head or head-dependent boundary": ("BAS6", {"ibound": 1}),
}


@pytest.mark.parametrize("reason", BEYOND)
def test_flow_beyond_the_allow_list_is_named(tmp_path, reason):
    model = random_flow_model(tmp_path, 0, **SITES["lpf"] | {"packages": ["WEL"]})
    package, changes = BEYOND[reason]
    for name, value in changes.items():
        setattr(model.get_package(package), name, value)
    model.write_input()
    (gap,) = uncovered(read_deck(tmp_path / "flow.nam", None).aquifer, frozenset({HEAD}))
    assert reason in gap
