"""MODFLOW-NWT's decks, and FHB, ETS and DRT, against calculus and the real programs."""

import numpy as np
import pytest
from helpers.flow_checks import assert_second_order, disagreement
from helpers.random_decks import values_from
from helpers.random_flow import OPTIONAL, flow_probes
from helpers.random_nwt import (
    FURTHER,
    further_deck,
    further_model,
    further_plume_deck,
    write_further,
)
from helpers.random_transport import plume_gap, plume_probes

from gwcv.aquifer.quantities import CONCENTRATION, HEAD
from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered

EVERYTHING = {"shape": (3, 5, 6), "steady": [True, False], "packages": OPTIONAL}
EVERYTHING |= {"convertible": True, "perched": False, "ramps": True}
# Between equal fixed heads the upstream cell is undecided, so that the flow has no one slope.
EVERYTHING |= {"marked": False, "fixed_to_fixed": False}
DRYING = {"package": "UPW", "dry": True, "further": FURTHER, "returns": True}


@pytest.mark.parametrize("seed", range(4))
def test_the_taylor_remainder_is_second_order_beside_dry_cells(tmp_path, seed):
    deck = further_deck(tmp_path, seed, EVERYTHING, **DRYING)
    assert np.isnan(values_from(BuiltinSimulator(deck.aquifer, flow_probes(deck)))).any()
    assert_second_order(deck, list(deck.properties))


@pytest.mark.parametrize("name", ["level:DRT", "conductance:DRT", "level:CHD", "pumping:WEL"])
@pytest.mark.parametrize("package", ["UPW", "LPF"])
def test_the_taylor_remainder_of_each_stress_is_second_order(tmp_path, package, name):
    deck = further_deck(tmp_path, 1, EVERYTHING, **DRYING | {"package": package})
    assert_second_order(deck, [name])


@pytest.mark.programs("mf2005", "mfnwt")
@pytest.mark.parametrize("count", [12, pytest.param(100, marks=pytest.mark.slow)])
def test_random_decks_agree_with_modflow(tmp_path, count):
    found, refused = {}, 0
    for seed in range(count):
        deck = further_deck(tmp_path / str(seed), seed)
        try:
            if reasons := uncovered(deck.aquifer, {HEAD}):
                raise NotCovered(*reasons[:1])
            found[seed] = np.max([disagreement(deck, seed, change) for change in (0, 0.15)], 0)
        except RunError as reason:
            # The real program's own failure leaves nothing to compare.
            refused += isinstance(reason, NotCovered)
            print(seed, reason)
    worst = np.max(list(found.values()), axis=0)
    print(f"{len(found)} compared, {refused} refused; heads, flows and budgets differ by {worst}")
    assert len(found) >= 0.9 * count
    assert not [seed for seed, gaps in found.items() if (gaps > [1e-4, 1e-3, 1e-3]).any()]


@pytest.mark.programs("mf2005", "mfnwt", "mt3dms")
@pytest.mark.parametrize("count", [9, pytest.param(100, marks=pytest.mark.slow)])
def test_transport_agrees_with_mt3dms_wherever_it_is_covered(tmp_path, count):
    found = {}
    for seed in range(count):
        deck = further_plume_deck(tmp_path / str(seed), seed)
        probes = plume_probes(deck)
        if not uncovered(deck.aquifer, probes.quantities):
            try:
                ours = values_from(BuiltinSimulator(deck.aquifer, probes))
            except NotCovered:
                continue
            found[seed] = plume_gap(probes, ours, values_from(ProgramSimulator(deck, probes)))
    print(f"{len(found)} compared; concentrations differ by {max(found.values()):.1e}")
    assert len(found) >= count / 3
    assert not [seed for seed, gap in found.items() if not gap < 1e-3]


@pytest.mark.parametrize(
    ("reason", "flow", "chosen"),
    [
        ("with ETS", {}, {"further": ["ETS"]}),
        ("DRT's return flows", {}, {"further": ["DRT"], "returns": True}),
        ("UPW cells that start a transient model dry", {"steady": [False]}, {"dry": True}),
    ],
)
def test_transport_that_the_link_file_would_mislead_is_refused(tmp_path, reason, flow, chosen):
    flow = EVERYTHING | {"shape": (2, 5, 6), "ramps": False} | flow
    deck = further_plume_deck(tmp_path, 0, flow, **{"package": "UPW", "dry": False} | chosen)
    assert not uncovered(deck.aquifer, {HEAD})
    assert any(reason in gap for gap in uncovered(deck.aquifer, {CONCENTRATION}))


def test_transport_stops_at_a_dry_cell(tmp_path):
    flow = EVERYTHING | {"shape": (2, 5, 6), "ramps": False}
    deck = further_plume_deck(tmp_path, 0, flow, package="UPW", dry=True)
    with pytest.raises(NotCovered, match="a cell is dry"):
        values_from(BuiltinSimulator(deck.aquifer, plume_probes(deck)))


@pytest.mark.shared
@pytest.mark.programs("mf2005")
def test_the_published_example_of_ets_and_drt_agrees_with_modflow(shared):
    deck = read_deck(shared / "decks" / "etsdrt" / "etsdrt.nam", None)
    assert not uncovered(deck.aquifer, {HEAD})
    assert {"DRT", "ETS"} <= deck.flow_packages.keys()
    found = np.max([disagreement(deck, 0, change) for change in (0, 0.15)], axis=0)
    print(found)
    assert (found < [1e-4, 1e-3, 1e-3]).all()


def test_a_fixed_head_that_also_sets_its_cells_thickness_is_refused(tmp_path):
    flow = EVERYTHING | {"marked": True}
    model, texts = further_model(tmp_path, 0, flow, package="LPF", dry=False)
    model.lpf.laytyp, model.lpf.options = [-1] * model.nlay, "THICKSTRT"
    write_further(model, texts)
    reasons = uncovered(read_deck(next(tmp_path.glob("*.nam"))).aquifer, {HEAD})
    assert "THICKSTRT in a layer where IBOUND fixes heads" in reasons
