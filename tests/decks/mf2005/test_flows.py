"""Boundary properties, flows and budgets of MODFLOW-2005 and NWT decks, on the real programs."""

import re
import subprocess
from dataclasses import replace

import flopy
import numpy as np
import pytest
from helpers.boundary_decks import (
    OTHERS,
    SITE,
    add_routed_streams,
    add_streams,
    write_with_own,
)
from helpers.plain_runs import gap, plain_run, writable_copy
from helpers.random_decks import builtin_simulator, probes_at, values_from
from helpers.random_flow import OPTIONAL, flow_probes, gaps, random_flow_deck, random_flow_model

from gwcv.aquifer.outputs import Request
from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.aquifer.timing import step_ends
from gwcv.decks.mf2005.saving import FlowSaving
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError
from gwcv.simulators.programs.executables import find_program
from gwcv.simulators.programs.simulator import ProgramSimulator

SITE |= {"convertible": True, "perched": False, "beds": False, "ramps": True, "options": []}
PROGRAMS = {"LPF": "mf2005", "BCF": "mf2005", "UPW": "mfnwt"}
STRESSES = (
    *("conductance:RIV", "conductance:DRN", "conductance:GHB", "pumping:WEL"),
    *("level:CHD", "level:RIV", "level:DRN", "level:GHB"),
)
real_programs = pytest.mark.programs("mf2005", "mfnwt")


def run_in(folder, program, name):
    done = subprocess.run([find_program(program), name], cwd=folder, capture_output=True, text=True)
    assert "Normal termination" in done.stdout, done.stdout[-500:]


@real_programs
@pytest.mark.parametrize("name", STRESSES)
@pytest.mark.parametrize(
    ("package", "free"), [("LPF", False), pytest.param("UPW", True, marks=pytest.mark.slow)]
)
def test_each_property_matches_a_deck_built_with_it(tmp_path, package, free, name):
    options, offset = SITE | {"package": package, "free": free}, name.startswith("level")
    deck = random_flow_deck(tmp_path / "own", 1, **options)
    built = random_flow_deck(tmp_path / "built", 1, {name: 0.5}, **options)
    expected = plain_run(tmp_path / "built", [(PROGRAMS[package], "flow.nam")], built)
    own = deck.properties[name].values
    assert gap(deck, {name: own + 0.5 if offset else own * 0.5}, expected) < 1e-5
    assert gap(deck, {}, expected) > 1e-3


COMMON = {"CHD": "CONSTANT HEAD", "WEL": "WELLS", "RIV": "RIVER LEAKAGE", "DRN": "DRAINS"}
COMMON |= {"GHB": "HEAD DEP BOUNDS", "RCH": "RECHARGE", "EVT": "ET"}


@real_programs
@pytest.mark.parametrize(
    ("package", "free", "other"),
    [
        ("BCF", False, None),
        ("UPW", True, "SFR"),
        *(pytest.param("LPF", True, kind, marks=pytest.mark.slow) for kind in OTHERS),
        *(pytest.param("LPF", False, kind, marks=pytest.mark.slow) for kind in ("STR", "LAK")),
        *(pytest.param("UPW", True, kind, marks=pytest.mark.slow) for kind in ("LAK", "MNW2")),
    ],
)
def test_flows_and_budgets_match_the_files_that_flopy_reads(tmp_path, package, free, other):
    options = SITE | {"package": package, "free": free}
    options["packages"] = [kind for kind in OPTIONAL if other != "LAK" or kind != "HFB"]
    model, labels = random_flow_model(tmp_path, 1, **options), dict(COMMON)
    if other:
        OTHERS[other][0](model)
        labels[other] = OTHERS[other][1]
    write_with_own(model)
    deck = read_deck(tmp_path / "flow.nam", None)
    assert set(deck.flow_packages) == set(labels)

    for part in model.packagelist:
        part.ipakcb = 53
    model.add_output("flow.cbc", 53, binflag=True)
    steps = [(p, s) for p, period in enumerate(deck.periods) for s in range(len(period.steps))]
    orders = {step: ["save budget", "print budget"] for step in steps}
    flopy.modflow.ModflowOc(model, stress_period_data=orders, compact=False)
    write_with_own(model)
    run_in(tmp_path, PROGRAMS[package], "flow.nam")

    ends, cells = step_ends(deck.periods), np.arange(deck.grid.size)
    probes = probes_at(cells, **{f"flow:{name}": ends for name in labels})
    simulator = ProgramSimulator(deck, probes)
    found, balance = values_from(simulator), simulator.budget({}, ends[-1])
    volumes = flopy.utils.MfListBudget(tmp_path / "flow.list").get_cumulative()[-1]
    with flopy.utils.CellBudgetFile(tmp_path / "flow.cbc") as file:
        for name, label in labels.items():
            expected = np.reshape(file.get_data(text=label.rjust(16)), (len(ends), -1))
            assert np.array_equal(found[probes.variable == f"flow:{name}"], expected.T.ravel())
            assert np.count_nonzero(expected[:, deck.flow_packages[name].cells]) > 0
            assert not np.delete(expected, deck.flow_packages[name].cells, axis=1).any()
    for name, label in (labels | {"storage": "STORAGE"}).items():
        listed = [volumes[f"{label.replace(' ', '_')}_{side}"] for side in ("IN", "OUT")]
        assert [balance.inflow[name], balance.outflow[name]] == pytest.approx(listed / ends[-1])


@real_programs
def test_the_budget_tells_apart_two_stream_packages_and_one_unknown_to_gwcv(tmp_path):
    model = random_flow_model(tmp_path, 1, **SITE | {"package": "LPF", "free": True})
    add_streams(model)
    add_routed_streams(model)
    beds = "".join(f"CONSTANT {value}\n" for value in (1, 9, 1e-3, 1))
    (tmp_path / "own.res").write_text(f"{fixed(1, 0, 1, 0, 0)}\n{beds}" + f"{fixed(10, 10)}\n" * 3)
    write_with_own(model)
    deck = read_deck(tmp_path / "flow.nam", None)
    first = step_ends(deck.periods)[:1]
    probes = probes_at(range(deck.grid.size), **{"flow:STR": first, "flow:SFR": first})
    simulator = ProgramSimulator(deck, probes)
    balance, flows = simulator.budget({}, first[0]), values_from(simulator).reshape(2, -1)
    area = deck.grid.area[(model.bas6.ibound.array[0] > 0)].sum()
    assert balance.inflow["RESERV. LEAKAGE"] == pytest.approx(2e-3 * area, rel=0.3)
    net = [balance.inflow[name] - balance.outflow[name] for name in ("STR", "SFR")]
    assert net == pytest.approx(flows.sum(axis=1), rel=1e-5)
    assert abs(net[0] - net[1]) > 1


@pytest.mark.shared
@real_programs
@pytest.mark.parametrize("simulator", [ProgramSimulator, builtin_simulator])
def test_river_flow_matches_the_observation_process(shared, tmp_path, simulator):
    folder = writable_copy(shared / "decks" / "tc1_transient_hob", tmp_path / "tc1")
    deck = read_deck(folder / "tc1-true.nam", None)
    run_in(folder, "mf2005", "tc1-true.nam")
    expected = np.loadtxt(folder / "tc1-true.orv.out", usecols=0)
    fifth = sum(period.length for period in deck.periods[:4])
    times = [0, fifth, fifth + 272.7713 * 86400]
    probes = probes_at(deck.flow_packages["RIV"].cells, **{"flow:RIV": times})
    found = values_from(simulator(deck, probes)).reshape(-1, 3).sum(axis=0)
    print(np.abs(found / expected - 1).max())
    assert found == pytest.approx(expected, rel=2e-5)


def fixed(*fields):
    return "".join(f"{field:>10}" for field in fields)


# Packages in forms that FloPy does not write. Every line suits both fixed and free format.
WRITTEN = {
    "RIV": f"""# named parameters, one with instances and one in PVAL
PARAMETER 2 9
{fixed(9, 0)} AUX IFACE NOPRINT
BED RIV 99 1
{fixed(1, 2, 3, 7.5, 4.0, 6.5)} 6
SEASON RIV 3 1 INSTANCES 2
WET
SFAC 2
{fixed(1, 3, 3, 8.5, 5.0, 6.0)} 6
DRY
{fixed(1, 3, 3, 6.5, 5.0, 6.0)} 5
{fixed(1, 2)}
{fixed(1, 4, 2, 7.0, "2.5d1", 6.0)} 6 a comment
bed
Season Wet
{fixed(-1, 1)}
SEASON DRY
{fixed(-1, 1)}
SEASON DRY
""",
    "DRN": f"""{fixed(2, -1)} AUXILIARY AUXSFAC
{fixed(2)}
EXTERNAL 71
{fixed(0)}
{fixed(1)}
EXTERNAL 71
""",
    "GHB": f"{fixed(2, 77)}\n{fixed(2)}\nOPEN/CLOSE heads.bin (BINARY)\n{fixed(-1)}\n{fixed(-1)}\n",
    "WEL": f"{fixed(2, 0)}\n{fixed(0)}\n{fixed(1)}\nOPEN/CLOSE wells.txt\n{fixed(-1)}\n",
    "CHD": f"""PARAMETER 1 1
{fixed(3)}
TIDE CHD 2 1
{fixed(1, 1, 6, 2.0, 2.5)}
{fixed(0, 0)}
{fixed(2, 1)}
{fixed(2, 2, 6, 1.0, 1.0)}
{fixed(2, 2, 6, 3.0, 3.0)}
TIDE
{fixed(0, 0)}
""",
    "HFB6": "1 1 1\nWALL HFB 0.01 1\n1 2 3 2 2 2.0\nSFAC 0.1\n1 3 3 4 3 0.5\n1\nWALL\n",
    "PVAL": "2\nBED 5\nWALL 0.02\n",
}
DATA = {
    "drains.txt": f"SFAC 10\n{fixed(1, 5, 2, 5.0, 2.0)} 1.5\n{fixed(1, 5, 3, 5.0, 1.0)} 3\n"
    f"{fixed(1, 1, 2, 4.0, 7.0)} 2\n",
    "wells.txt": f"SFAC -2.0\n{fixed(2, 3, 4, 12.5)}\n",
}


def written_deck(folder, free=True, package="LPF", **packages):
    options = SITE | {"package": package, "free": free, "packages": ["RCH"], "marked": True}
    model = random_flow_model(folder, 1, **options)
    model.bas6.ibound = np.where(model.bas6.ibound.array < 0, -1, 1)
    model.write_input()
    lines = ["DATA 71 drains.txt"]
    for unit, (kind, text) in enumerate((WRITTEN | packages).items(), 60):
        (folder / f"own.{kind}").write_text(text)
        lines.append(f"{kind} {unit} own.{kind}")
    for name, text in DATA.items():
        (folder / name).write_text(text)
    np.array([[1, 5, 6, 4, 30], [2, 4, 6, 3.5, 20]], "<f4").tofile(folder / "heads.bin")
    with (folder / "flow.nam").open("a") as names:
        names.write("\n".join([*lines, ""]))
    return read_deck(folder / "flow.nam", None)


def test_lists_are_read_in_every_form(tmp_path):
    found = written_deck(tmp_path).properties
    river = found["conductance:RIV"]
    assert river.values.tolist() == [25, 20, 30, 25, 15]
    assert (river.periods.tolist(), river.lasting.tolist()) == ([0, 0, 0, 1, 1], [1, 1, 1, 2, 2])
    assert found["level:RIV"].floor == pytest.approx([6, 6.5, 6, 6, 6], abs=0.002)
    assert found["conductance:DRN"].values.tolist() == [30, 30, 14]
    assert found["level:GHB"].values.tolist() == [4, 3.5]
    assert found["pumping:WEL"].values.tolist() == [-25]
    heads = found["level:CHD"]
    assert heads.values.tolist() == [8] * 10 + [4, 4, 5]
    assert heads.lasting.tolist() == [3] * 10 + [2] * 3


@real_programs
@pytest.mark.parametrize(("package", "free"), [("LPF", True), ("BCF", False), ("UPW", True)])
def test_lists_in_every_form_are_rewritten_as_the_program_reads_them(
    tmp_path, monkeypatch, package, free
):
    wells = f"OPTIONS\nSPECIFY 0.2 0\nEND\n{WRITTEN['WEL']}" if package == "UPW" else WRITTEN["WEL"]
    deck = written_deck(tmp_path, free, package, WEL=wells)
    expected = plain_run(tmp_path, [(PROGRAMS[package], "flow.nam")], deck)
    nudged = {name: deck.properties[name].values * (1 + 1e-9) for name in STRESSES}
    assert gap(deck, nudged, expected) < 1e-5
    deck.write(tmp_path / "copy", nudged)
    assert not re.search("EXTERNAL|SFAC |SEASON", (tmp_path / "copy" / "own.RIV").read_text())
    if package != "UPW":
        probes = flow_probes(deck)
        found = (values_from(kind(deck, probes)) for kind in (builtin_simulator, ProgramSimulator))
        assert np.max(gaps(probes, *found)) < 2e-5


@real_programs
@pytest.mark.parametrize("name", ["recharge", "level:CHD", "conductance:RIV", "pumping:WEL"])
@pytest.mark.parametrize("listed", [True, False])
def test_a_stress_given_by_period_is_the_same_model(tmp_path, name, listed):
    options = SITE | {"package": "LPF", "packages": ["RCH", "RIV", "WEL"], "free": False}
    deck = written_deck(tmp_path) if listed else random_flow_deck(tmp_path, 1, **options)
    afresh = deck.by_period(name)
    assert (afresh is deck) == (deck.properties[name].lasting == 1).all()
    assert (afresh.properties[name].lasting == 1).all()
    assert afresh.by_period(name) is afresh
    assert gap(afresh, {}, plain_run(tmp_path, [("mf2005", "flow.nam")], deck)) < 1e-5


def test_a_stress_is_not_given_by_period_if_it_is_absent_or_too_large(tmp_path):
    model = flopy.modflow.Modflow("flow", model_ws=tmp_path)
    flopy.modflow.ModflowDis(model, nrow=200, ncol=200, nper=251)
    for package in ("Bas", "Lpf", "Rch"):
        getattr(flopy.modflow, f"Modflow{package}")(model)
    model.write_input()
    deck = read_deck(tmp_path / "flow.nam", None)
    assert deck.by_period("level:RIV") is deck
    with pytest.raises(InputError, match="would take 10,040,000 values"):
        deck.by_period("recharge")


def test_a_level_that_is_already_below_its_floor_has_none(tmp_path):
    rows = f"{fixed(2, 0)}\n2\n1 1 2 -50 1\n1 1 3 5 1\n-1\n-1\n"
    deck = written_deck(tmp_path, DRN=rows)
    floor, bottom = deck.properties["level:DRN"].floor, deck.grid.bottom[0, 0, 2]
    assert floor[0] == -np.inf
    assert bottom < np.float32(floor[1]) < bottom + 0.01


def test_a_list_that_only_modflow_reads_offers_no_property(tmp_path):
    deck = written_deck(tmp_path, WEL="OPTIONS\nTABFILES 1 9\nEND\n1 0\n1\n72 9 1 1 2\n-1\n-1\n")
    assert "pumping:WEL" not in deck.properties
    assert "WEL" in deck.flow_packages


def test_a_faulty_list_is_named_by_file_and_line(tmp_path):
    deck = written_deck(tmp_path, WEL="1 0\n1\n1 9 1 -5\n-1\n-1\n")
    with pytest.raises(InputError, match=r"own.WEL, line 3: .* outside the grid"):
        deck.boundaries.listed("WEL")


def test_specified_flows_hold_over_their_step_and_every_step_can_be_had(tmp_path):
    deck = random_flow_deck(tmp_path, 1, **SITE | {"steady": [False] * 3})
    ends = step_ends(deck.periods)
    last = Request(np.zeros(1, int), ends[-1:], ends[-1:])
    every = replace(last, every_step=True)
    flows = Quantity("flow", "WEL"), Quantity("flow", "RIV")
    saving = FlowSaving(deck.periods, dict.fromkeys(flows, every) | {HEAD: last})
    wells, river = (saving.series(name, np.zeros(0)) for name in flows)
    assert river.times.tolist() == [0, *ends]
    assert wells.holds[1:].all()
    assert river.holds[1:].tolist() == [True] + [False] * (len(ends) - 1)
    assert saving.steps[HEAD].tolist() == [len(ends) - 2, len(ends) - 1]
