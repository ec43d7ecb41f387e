"""gwcv's patched copies of MODFLOW 6 decks, against plain runs on the real program."""

import re
from functools import cache

import numpy as np
import pytest
from helpers.mf6_decks import CLOCK, build, difference, gap, opened, own_values, plain_run, scaled
from helpers.plain_runs import contents, writable_copy
from helpers.sites import edit

pytestmark = pytest.mark.programs("mf6")

PUBLIC = {"mf6_p10_field_plume": ".", "mf6_pleasant_lake": "model"}
PROPERTIES = (
    "conductivity",
    "anisotropy",
    "specific_storage",
    "specific_yield",
    "recharge",
    "porosity",
    "dispersivity",
    "decay",
    "sorption",
    "source",
)
QUICK = ["structured", "disv"]
FORMS = QUICK + [
    pytest.param(form, marks=pytest.mark.slow)
    for form in (
        "external",
        "binary",
        "disv external",
        "disv binary",
        "ratios newton",
        "isotropic",
        "apart",
        "ats",
    )
]
ON_PUBLIC = [pytest.param(name, marks=[pytest.mark.shared, pytest.mark.slow]) for name in PUBLIC]


@pytest.fixture(scope="session")
def folder_of(shared, tmp_path_factory):
    @cache
    def find(name):
        if name in PUBLIC:
            return shared / "decks" / name / PUBLIC[name]
        return build(tmp_path_factory.mktemp("mf6"), name)

    return find


@pytest.mark.shared
def test_no_public_deck_is_left_out(shared):
    assert {path.name for path in (shared / "decks").glob("mf6*")} == set(PUBLIC)


@pytest.mark.parametrize("name", FORMS + ON_PUBLIC)
def test_a_rewritten_copy_reproduces_the_deck_and_leaves_its_folder_alone(
    folder_of, tmp_path, monkeypatch, name
):
    folder = writable_copy(folder_of(name), tmp_path / "mod\u00e8le de l'\u00e9t\u00e9")
    for path in [*folder.rglob("*"), folder]:
        path.chmod(0o555)
    before, expected, deck = contents(folder), plain_run(folder), opened(folder)
    own = own_values(deck, monkeypatch)
    assert gap(deck, own, expected) < 1e-5
    deck.write(tmp_path / "copy", own)
    holder = deck.flow.package("NPF6").file
    assert (tmp_path / "copy" / holder).read_bytes().decode("latin-1") != deck.texts[holder]
    assert difference(plain_run(tmp_path / "copy"), expected) < 1e-5
    assert contents(folder) == before


@pytest.mark.parametrize("name", ON_PUBLIC)
def test_doubled_conductivity_matches_an_edited_public_deck(folder_of, tmp_path, name):
    deck, edited = opened(folder_of(name)), writable_copy(folder_of(name), tmp_path / "edited")
    (holder,) = edited.glob("*.npf")
    text, count = re.subn(
        r"(CONSTANT|FACTOR) +(\d+\.\d+)", lambda m: f"{m[1]} {2 * float(m[2])}", holder.read_text()
    )
    assert count == 8
    holder.write_text(text)
    assert gap(deck, scaled(deck, conductivity=2), plain_run(edited)) < 1e-5


@pytest.mark.parametrize("form", FORMS)
def test_doubled_conductivity_matches_a_deck_built_so(folder_of, tmp_path, form):
    deck, expected = opened(folder_of(form)), plain_run(build(tmp_path, form, conductivity=2))
    assert gap(deck, scaled(deck, conductivity=2), expected) < 1e-5
    assert gap(deck, {}, expected) > 1e-2


@pytest.mark.slow
@pytest.mark.parametrize("form", QUICK)
@pytest.mark.parametrize("name", PROPERTIES[1:])
def test_each_other_property_doubled_matches_a_deck_built_so(folder_of, tmp_path, form, name):
    deck, expected = opened(folder_of(form)), plain_run(build(tmp_path, form, **{name: 2}))
    assert gap(deck, scaled(deck, **{name: 2}), expected) < 1e-5
    assert gap(deck, {}, expected) > 1e-3


@pytest.mark.parametrize("form", FORMS)
def test_all_properties_changed_at_once_match_a_deck_built_so(folder_of, tmp_path, form):
    factors = dict(zip(PROPERTIES, np.linspace(1.2, 2.1, 10), strict=True))
    deck, other = opened(folder_of(form)), build(tmp_path, form, **factors)
    assert gap(deck, scaled(deck, **factors), plain_run(other)) < 1e-5


@pytest.mark.parametrize("form", ["structured", "disv binary", "ratios"])
def test_values_are_read_in_gwcvs_own_terms(folder_of, form):
    found = opened(folder_of(form)).properties
    k, share = np.random.default_rng(3).uniform(0.5, 1.5, (2, len(found["conductivity"].cells)))
    assert found["conductivity"].values == pytest.approx(4 * k)
    assert found["anisotropy"].values == pytest.approx(10 / share)
    assert found["specific_storage"].values.mean() == pytest.approx(2e-3, rel=0.1)
    assert set(found["recharge"].periods) == {0, 1, 2, 3}


def test_recharge_can_change_in_a_period_that_had_kept_an_earlier_one(folder_of, tmp_path):
    deck, edited = opened(folder_of("disv")), writable_copy(folder_of("disv"), tmp_path / "edited")
    edit(edited / "flow.rch", "BEGIN period  4", "BEGIN period 3\nEND period\nBEGIN period 4")
    own = deck.properties["recharge"]
    assert gap(deck, {"recharge": own.values * (own.periods != 2)}, plain_run(edited)) < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("form", ["structured", "ats"])
@pytest.mark.parametrize("saves", [1, 4])
def test_a_run_cut_short_gives_the_same_first_results(folder_of, form, saves):
    expected = plain_run(folder_of(form))
    assert gap(opened(folder_of(form)), {}, expected, slice(saves)) < 1e-5


def test_heads_alone_do_not_run_transport(folder_of, tmp_path):
    broken = writable_copy(folder_of("disv"), tmp_path / "broken")
    edit(broken / "solute.adv", "upstream", "sideways")
    assert gap(opened(broken), {}, {"head": plain_run(folder_of("disv"))["head"]}) < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last", "longer"),
    [
        ((300.0, 3, 1.0), [(600.0, 6, 1.0)]),
        ((70.0, 3, 2.0), [(630.0, 6, 2.0)]),
        ((200.0, 1, 1.5), [(600.0, 3, 1.0)]),
        ((300.0, 2, 0.5), [(300.0, 2, 0.5), (300.0, 3, 1.0)]),
    ],
)
def test_an_extended_deck_holds_its_last_stresses(tmp_path, last, longer):
    own = build(tmp_path / "own", "disv", [*CLOCK[:3], last])
    expected = plain_run(build(tmp_path / "longer", "disv", CLOCK[:3] + longer))
    # Left over from a longer version of the model, this block must stay idle.
    with (own / "flow.wel").open("a") as wells:
        wells.write("BEGIN period 5\nEND period\n")
    deck = opened(own).extended(1150)
    assert deck.end("head") == pytest.approx(expected["head"][0][-1])
    assert gap(deck, {}, expected) < 1e-5
