"""Boundary properties and several species of MODFLOW 6 decks, against decks that FloPy built so."""

import numpy as np
import pytest
from flopy import mf6
from helpers.mf6_decks import build, difference, gap, opened, plain_run, scaled
from helpers.plain_runs import writable_copy
from helpers.random_decks import probes_at, values_from
from helpers.sites import edit

from gwcv.errors import RunError
from gwcv.simulators.programs.simulator import ProgramSimulator

pytestmark = pytest.mark.programs("mf6")

FORM = "bounded two"
NAMES = [
    *(f"level:{name}" for name in ("CHD_0", "RIV_0", "DRN", "GHB")),
    *(f"conductance:{name}" for name in ("RIV_0", "DRN", "GHB")),
    "pumping:WELLS",
    "initial_plume",
    *(f"{kind}:2" for kind in ("decay", "sorption", "source", "initial_plume")),
    "porosity",
    "dispersivity",
    "decay",
    "source",
]


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    return build(tmp_path_factory.mktemp("mf6"), FORM)


@pytest.fixture
def folder(pristine, tmp_path):
    return writable_copy(pristine, tmp_path / "deck")


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_each_property_changed_matches_a_deck_built_so(pristine, tmp_path, name):
    deck, expected = opened(pristine), plain_run(build(tmp_path, FORM, **{name: 2}))
    assert gap(deck, scaled(deck, **{name: 2}), expected) < 1e-5
    assert gap(deck, {}, expected) > 1e-3


@pytest.mark.parametrize("form", ["", pytest.param("disv binary", marks=pytest.mark.slow)])
def test_all_changed_at_once_match_a_deck_built_so(tmp_path, form):
    factors = dict(zip(NAMES, np.linspace(1.2, 2.1, len(NAMES)), strict=True))
    deck = opened(build(tmp_path / "own", f"{FORM} {form}"))
    expected = plain_run(build(tmp_path / "other", f"{FORM} {form}", **factors))
    assert deck.species == ("SOLUTE", "DYE")
    assert len(expected) == 3
    assert gap(deck, scaled(deck, **factors), expected) < 1e-5
    deck.write(tmp_path / "copy", scaled(deck, **factors))
    assert difference(plain_run(tmp_path / "copy"), expected) < 1e-5


def test_the_second_species_runs_without_the_first(pristine, folder):
    edit(folder / "solute.adv", "upstream", "sideways")
    expected, deck = plain_run(pristine), opened(folder)
    assert gap(deck, {}, {name: expected[name] for name in ("head", "concentration:2")}) < 1e-5


def test_time_zero_has_the_changed_initial_plume(pristine):
    deck = opened(pristine)
    tripled = scaled(deck, **{"initial_plume:2": 3})
    simulator = ProgramSimulator(deck, probes_at([3, 40], **{"concentration:2": [0]}))
    assert values_from(simulator, tripled) == pytest.approx(tripled["initial_plume:2"][[3, 40]])


def test_species_that_share_files_are_changed_apart(folder, tmp_path):
    for kind in ("mst", "ic", "cnc"):
        edit(folder / "dye.nam", f"dye.{kind}", f"solute.{kind}")
    factors = {"decay": 2, "initial_plume": 3, "source": 4}
    first = plain_run(build(tmp_path / "first", FORM, **factors))
    expected, deck = plain_run(folder) | {"concentration": first["concentration"]}, opened(folder)
    assert gap(deck, scaled(deck, **factors), expected) < 1e-5


def test_a_source_that_feeds_two_species_is_not_offered(folder):
    (folder / "dye.ssm").write_text((folder / "solute.ssm").read_text())
    deck = opened(folder)
    assert not {"source", "source:2"} & deck.properties.keys()
    assert gap(deck, {}, plain_run(folder)) < 1e-5


def test_a_source_can_differ_in_a_period_that_had_reused_it(pristine, folder):
    (folder / "dye.cnc").write_text(
        "BEGIN dimensions\nMAXBOUND 1\nEND dimensions\n"
        + "".join(f"BEGIN period {n}\n2 3 5 {40 * n}\nEND period\n" for n in (1, 2, 3, 4))
    )
    deck = opened(pristine).by_period("source:2")
    own = deck.properties["source:2"]
    assert (own.periods.tolist(), own.lasting.tolist()) == ([0, 1, 2, 3], [1] * 4)
    assert gap(deck, {"source:2": own.values * (own.periods + 1)}, plain_run(folder)) < 1e-5


def test_levels_lowered_to_their_floors_run(tmp_path):
    def add(flow, cell):
        # One with a drainage depth, one on its cell's bottom and one below a confined cell's.
        drains = [
            (cell(0, 15), 24.0, 1.0, -2.0),
            (cell(0, 22), 15.0, 1.0, 0.0),
            (cell(1, 22), 7.0, 1.0, 0.0),
        ]
        mf6.ModflowGwfdrn(
            flow, pname="seep", auxiliary="deep", auxdepthname="deep", stress_period_data=drains
        )

    deck = opened(build(tmp_path, "bounded newton", [(1.0, 1, 1.0)] * 4, add))
    levels = {name: own for name, own in deck.properties.items() if name.startswith("level")}
    assert levels["level:RIV_0"].floor == pytest.approx([22.0015] * 4)
    assert levels["level:SEEP"].floor[:3] == pytest.approx([17.0015, 15, -np.inf])
    simulator = ProgramSimulator(deck, probes_at([80], head=[4]))
    before = values_from(simulator)
    for name, own in levels.items():
        assert values_from(simulator, {name: np.maximum(own.values - 12, own.floor)}) < before
        with pytest.raises(RunError):
            values_from(simulator, {name: own.values - 12})


def test_a_fixed_head_with_a_multiplier_offers_no_level(tmp_path):
    def add(flow, cell):
        heads = [(cell(2, 3), 12.0, 2.0)]
        mf6.ModflowGwfchd(
            flow, pname="tide", auxiliary="times", auxmultname="times", stress_period_data=heads
        )

    deck = opened(build(tmp_path, extra=add))
    assert "TIDE" in deck.flow_packages
    assert "level:TIDE" not in deck.properties


@pytest.mark.parametrize(("form", "longest"), [("", 400 * 1.44 / 3.64), ("ats", 100)])
def test_the_longest_transport_step_is_of_those_that_the_deck_fixes(tmp_path, form, longest):
    assert opened(build(tmp_path, form)).longest_transport_step == pytest.approx(longest)
