"""The choice between MT3DMS and MT3D-USGS, and a deck's identity."""

import pickle

import numpy as np
import pytest
from helpers.family_decks import build_site
from helpers.random_decks import probes_at, values_from
from helpers.random_transport import mixed_deck, plume_gap, plume_probes
from helpers.sites import edit, run
from helpers.strip_decks import strip_deck, write_study
from helpers.typed_decks import small_deck

import gwcv
from gwcv.aquifer.quantities import CONCENTRATION
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError
from gwcv.execution.records import fingerprint
from gwcv.simulators.composing import choose_simulator
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.site.modflow.model import open_deck
from gwcv.site.reading import read_site
from gwcv.study.solver import Solver

real = pytest.mark.programs("mf2005", "mt3dms", "mt3dusgs")
SOLUTE = frozenset({CONCENTRATION})
TRANSPORT = 'transport = "transport.nam"\n'
TRANSIENT = {"perlen": [10, 10], "steady": False}


def program_of(deck):
    return deck.commands(SOLUTE)[1][0]


def test_the_study_names_the_program_of_every_deck(tmp_path):
    strip_deck(tmp_path)
    scenario = f'[[scenarios]]\nname = "other"\nflow = "flow.nam"\n{TRANSPORT}'
    path = write_study(tmp_path, f'{TRANSPORT}transport_program = "MT3D-USGS"', scenario)
    study = gwcv.load_study(path)
    decks = [open_deck(study, files) for files in (study.model, *study.scenarios)]
    assert list(map(program_of, decks)) == ["mt3dusgs"] * 2
    with pytest.raises(InputError, match="does not cover input for MT3D-USGS"):
        choose_simulator("builtin", decks[0], SOLUTE, False)


@pytest.mark.parametrize(
    ("named", "program", "label"),
    [("mt3d-usgs", "mt3dusgs", "MT3DMS"), ("mt3dms", "mt3dms", "MT3D-USGS")],
)
def test_the_choice_outranks_a_label_and_follows_the_deck(tmp_path, named, program, label):
    strip_deck(tmp_path, flow=TRANSIENT)
    edit(tmp_path / "transport.nam", "MT3DMS", label)
    deck = read_deck(tmp_path / "flow.nam", tmp_path / "transport.nam")
    deck = deck.with_transport_program("mt3d-usgs").with_transport_program(named)
    deck = deck.extended(50).by_period("source").with_solver(Solver(outer_iterations=9))
    pickle.loads(pickle.dumps(deck)).write(tmp_path / "copy", {})
    copy = read_deck(*(tmp_path / "copy" / name for name in deck.name_files))
    assert (program_of(copy), copy.assumed_program) == (program, None)


def test_mt3dms_is_refused_for_input_that_it_cannot_read(tmp_path):
    deck, _ = build_site(tmp_path, usgs={"DRYCell": True})
    with pytest.raises(InputError, match=r"only MT3D-USGS can run solute\.nam, because of the key"):
        deck.with_transport_program("mt3dms")


def test_a_program_is_refused_without_transport(tmp_path):
    strip_deck(tmp_path)
    with pytest.raises(InputError, match="the model has no transport"):
        read_site(gwcv.load_study(write_study(tmp_path, 'transport_program = "mt3dms"')))


def test_a_program_is_refused_for_modflow6(tmp_path):
    path = write_study(tmp_path, 'program = "modflow6"\ntransport_program = "mt3dms"')
    edit(path, 'flow = "flow.nam"', 'aquifer = "small"')
    with pytest.raises(InputError, match="the model is for MODFLOW 6"):
        read_site(gwcv.load_study(path))


def test_an_assumed_program_is_named_with_the_line_that_settles_it(tmp_path):
    sentence = strip_deck(tmp_path / "transient", flow=TRANSIENT).assumed_program
    assert sentence.startswith("MT3DMS was assumed")
    assert "the flow is transient" in sentence
    assert 'transport_program = "mt3d-usgs"' in sentence
    assert strip_deck(tmp_path / "steady").assumed_program is None
    assert small_deck(tmp_path / "flow only").assumed_program is None


def under_both(deck, probes):
    decks = map(deck.with_transport_program, ("mt3dms", "mt3d-usgs"))
    return [values_from(ProgramSimulator(each, probes)) for each in decks]


@real
@pytest.mark.parametrize(
    ("reason", "options"),
    [
        ("transient", {"flow": TRANSIENT}),
        (
            "fixed concentration",
            {"perlen": [10, 10], "sources": {0: [[0, 0, 2, 100, -1]], 1: [[0, 0, 0, 0, 1]]}},
        ),
    ],
)
def test_the_programs_differ_where_gwcv_says_so(tmp_path, reason, options):
    deck = strip_deck(tmp_path, **options)
    first, second = under_both(deck, probes_at(np.arange(30), concentration=[10, 20]))
    assert reason in deck.assumed_program
    assert np.abs(first - second).max() > 0.1


@real
@pytest.mark.parametrize("seed", range(6))
def test_the_programs_agree_where_gwcv_is_silent(tmp_path, seed):
    flow = {"steady": [True], "convertible": False, "shape": (1, 1, 9) if seed % 2 else (2, 5, 6)}
    scheme = ["upstream", "central"][seed // 3]
    deck = mixed_deck(tmp_path, seed, flow, scheme=scheme, first_step=1.7, dispersion=seed % 2)
    probes = plume_probes(deck)
    assert deck.assumed_program is None
    assert plume_gap(probes, *under_both(deck, probes)) < 1e-4


def test_the_identity_covers_the_name_file_and_the_program(tmp_path):
    first = small_deck(tmp_path, drn="1 0\n1\n1 1 2 5 1\n-1\n-1\n")
    assert fingerprint(read_deck(tmp_path / "flow.nam").identity) == fingerprint(first.identity)
    edit(tmp_path / "flow.nam", "drn 16", "ghb 16")
    second, strip = read_deck(tmp_path / "flow.nam"), strip_deck(tmp_path / "strip")
    assert second.texts == first.texts
    decks = first, second, *map(strip.with_transport_program, ("mt3dms", "mt3d-usgs"))
    assert len({fingerprint(deck.identity) for deck in decks}) == 4


def test_the_headline_says_which_program_was_assumed_unless_the_study_names_it(site):
    edit(site / "deck" / "transport.nam", "# gwcv runs this deck with MT3DMS\n", "")
    one = {"candidates": [{"zones": [1, 1]}]}
    assert "MT3DMS was assumed" in run(site, **one).summary["cautions"]["transport_program"]
    named = run(site, **one, model={"transport_program": "mt3dms"})
    assert "transport_program" not in named.summary["cautions"]


def test_a_scenario_never_runs_on_another_program_than_the_base(site):
    deck = site / "deck"
    edit(deck / "transport.nam", "# gwcv runs this deck with MT3DMS\n", "")
    (deck / "usgs.nam").write_text("# MT3D-USGS\n" + (deck / "transport.nam").read_text())

    def read(base, other):
        scenario = {"name": "same", "flow": "deck/flow.nam", "transport": f"deck/{other}.nam"}
        changes = {"model": {"transport": f"deck/{base}.nam"}, "scenarios": [scenario]}
        return read_site(gwcv.load_study(site / "study.toml", **changes))

    assert program_of(read("usgs", "transport").scenarios[0].deck) == "mt3dusgs"
    with pytest.raises(InputError, match="base deck is for MT3DMS"):
        read("transport", "usgs")
