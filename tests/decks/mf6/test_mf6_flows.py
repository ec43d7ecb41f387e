"""Flows, observation files and budgets of MODFLOW 6 decks, against the deck's own output."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from flopy.utils import CellBudgetFile, Mf6ListBudget, Mf6Obs
from helpers.mf6_advanced import advanced
from helpers.mf6_decks import CLOCK, build, opened, run_mf6
from helpers.plain_runs import writable_copy
from helpers.random_decks import named_probes, probes_at, values_from
from helpers.sites import edit

from gwcv.aquifer.outputs import Request
from gwcv.aquifer.quantities import BUDGET
from gwcv.calibrators.pest_forward import quantity_named
from gwcv.errors import RunError
from gwcv.simulators.programs.simulator import ProgramSimulator

pytestmark = pytest.mark.programs("mf6")


def ran(folder):
    printed = run_mf6(folder).stdout
    assert "Normal termination" in printed, printed[-1500:]
    return folder


@pytest.fixture(scope="session")
def busy(tmp_path_factory):
    """With the output of a plain run beside it."""
    folder = build(tmp_path_factory.mktemp("mf6"), "bounded two", extra=advanced)
    for model in ("solute", "dye"):
        edit(folder / f"{model}.oc", "END options", f"BUDGETCSV FILEOUT {model}.csv\nEND options")
    (folder / "dye.obs").write_text(
        "BEGIN continuous FILEOUT dye-well.csv\nc concentration 3 3 6\nEND continuous\n"
    )
    edit(folder / "dye.nam", "END packages", "OBS6 dye.obs\nEND packages")
    return ran(folder)


@pytest.fixture(scope="session")
def lake(shared, tmp_path_factory):
    """Pleasant Lake's first two periods, likewise."""
    model = shared / "decks/mf6_pleasant_lake/model"
    folder = writable_copy(model, tmp_path_factory.mktemp("mf6") / "lake")
    timing = (folder / "pleasant.tdis").read_text().replace("NPER  13", "NPER  2")
    (folder / "pleasant.tdis").write_text(re.sub(r".*# period ([3-9]|1\d):.*\n", "", timing))
    return ran(folder)


def own_flows(path, size):
    """Times, and [time, cell] flows by package, as FloPy reads a budget file."""
    with CellBudgetFile(path, precision="double") as saved:
        times, found = saved.get_times(), {}
        for n, header in enumerate(saved.recordarray):
            if header["imeth"] == 6 and b"DATA-" not in header["text"]:
                name, record = header["paknam2"].decode().strip(), saved.get_record(n)
                flows = found.setdefault(name, np.zeros((len(times), size)))
                np.add.at(flows[times.index(header["totim"])], record["node"] - 1, record["q"])
    return np.array(times), found


def reported(deck, name, cells, times, properties=None):
    """[time, cell], from a run that is asked for nothing else."""
    probes = replace(probes_at(cells, **{name: times}), required=0)
    return values_from(ProgramSimulator(deck, probes), properties).reshape(len(cells), -1).T


def check_flows(folder, budget):
    deck = opened(folder)
    times, expected = own_flows(folder / budget, deck.grid.size)
    assert deck.flow_packages.keys() == expected.keys()
    for name, package in deck.flow_packages.items():
        found = np.zeros_like(expected[name])
        found[:, package.cells] = reported(deck, f"flow:{name}", package.cells, times)
        worst = np.abs(found - expected[name]).max() / np.abs(expected[name]).max()
        print(f"{name} {worst:.1e}")
        assert worst < 1e-9, name
    return {package.kind for package in deck.flow_packages.values()}


def test_every_packages_flows_match_the_decks_own_budget_file(busy):
    kinds = {"CHD", "RIV", "DRN", "GHB", "WEL", "RCH", "EVT", "SFR", "LAK", "MAW", "UZF"}
    assert check_flows(busy, "flow.cbc") == kinds


@pytest.mark.slow
@pytest.mark.parametrize("form", ["disv", "ats", "newton external"])
def test_flows_match_in_other_forms_of_deck(tmp_path, form):
    assert len(check_flows(ran(build(tmp_path, form, extra=advanced)), "flow.cbc")) == 10


def test_recharge_is_followed_down_through_a_dry_cell_in_unnamed_packages(tmp_path):
    folder = build(tmp_path, "", CLOCK[:3])
    for name in ("flow.dis", "solute.dis"):
        edit(folder / name, "CONSTANT  15.0000000000000", "INTERNAL\n3*15 29 3*15" + "\n7*15" * 4)
    names = re.sub(r"  (chd_0|riv_0|wells|rain)\n", "\n", (folder / "flow.nam").read_text())
    (folder / "flow.nam").write_text(names)
    (folder / "solute.ssm").write_text("BEGIN sources\nEND sources\n")
    bare = re.sub(r"(?s)BEGIN options.*END options", "", (folder / "flow.riv").read_text())
    (folder / "flow.riv").write_text(bare)
    check_flows(ran(folder), "flow.cbc")
    assert reported(opened(folder), "flow:RCH-1", [3, 38], [200])[0].astype(bool).tolist() == [0, 1]


def test_given_rates_hold_over_a_step_and_other_flows_are_linear(busy):
    deck = opened(busy)
    times, own = own_flows(busy / "flow.cbc", deck.grid.size)
    asked, river = [0, 30, 170, (times[1] + times[2]) / 2], own["RIV_0"][:, 13]
    assert reported(deck, "flow:WELLS", [44, 89], asked).tolist() == [[0, -30]] * 3 + [[25, 0]]
    assert reported(deck, "flow:RIV_0", [13], asked)[:, 0] == pytest.approx(
        [river[0], river[0], river[1], river[1:3].mean()]
    )


def test_every_observation_column_matches_the_decks_own_file(busy):
    deck, heads = opened(busy), pd.read_csv(busy / "heads.csv")
    wells = pd.read_csv(busy / "q.csv")["Q"]
    assert wells.max() > 1e30
    expected = {
        "output:heads.csv:H": heads["H"],
        "output:heads.csv:H_1": heads["H.1"],
        "output:q.csv:Q": wells.where(wells < 1e30, 0),
        "output:pond.bsv:SEEPAGE": Mf6Obs(busy / "pond.bsv", isBinary=True).get_data()["SEEPAGE"],
        "output:dye-well.csv:C": pd.read_csv(busy / "dye-well.csv")["C"],
        "output:gauge.csv:OUT": pd.read_csv(busy / "gauge.csv")["OUT"],
    }
    assert sorted(deck.outputs) == sorted(map(quantity_named, expected))
    probes = probes_at([0], **dict.fromkeys(expected, heads["time"]))
    found = values_from(ProgramSimulator(deck, probes))
    for name, values in expected.items():
        # The deck's own gauge has three digits.
        close = pytest.approx(np.array(values), rel=5e-3 if "gauge" in name else 1e-12)
        assert found[probes.variable == name] == close
    assert len(set(found[probes.variable == "output:gauge.csv:OUT"].round(6) % 0.01)) > 5
    alone = reported(deck, "output:dye-well.csv:C", [0], heads["time"][:3])
    assert alone[:, 0] == pytest.approx(expected["output:dye-well.csv:C"][:3])


@pytest.mark.parametrize(
    ("species", "model"), [("concentration", "solute"), ("concentration:2", "dye")]
)
@pytest.mark.parametrize("name", ["WELLS", "CHD_0", "DEEP"])
def test_mass_removed_matches_the_solute_budget(busy, species, model, name):
    deck, table = opened(busy), pd.read_csv(busy / f"{model}.csv")
    (rates,) = table.filter(like=f"{name})_OUT").T.to_numpy()
    expected = np.cumsum(rates * np.diff(table["time"], prepend=0))[[1, 6, -1]]
    cells, times = deck.flow_packages[name].cells[None], table["time"].to_numpy()[[1, 6, -1]]
    variable = np.full(3, f"removed:{name}:{species}")
    probes = named_probes(
        variable, np.zeros(3, int), times, np.array([name]), cells, np.ones(cells.shape)
    )
    found = values_from(ProgramSimulator(deck, probes))
    print(f"removed {np.abs(found / expected - 1).max():.1e}")
    assert found == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("until", "step"), [(230, 2), (1000, 9)])
def test_the_balance_matches_the_listing(busy, until, step):
    deck, listing = opened(busy), Mf6ListBudget(busy / "flow.lst")
    found = ProgramSimulator(deck, probes_at([0], head=[1])).budget({}, until)
    assert found.solute_error is None
    assert found.inflow.keys() == found.outflow.keys() == {"storage", *deck.flow_packages}
    times, own = own_flows(busy / "flow.cbc", deck.grid.size)
    lengths = np.diff(times, prepend=0)[: step + 1]
    for name, flows in own.items():
        net = lengths @ flows[: step + 1].sum(axis=1) / times[step]
        assert found.inflow[name] - found.outflow[name] == pytest.approx(net, abs=1e-9)
    assert sum(found.inflow.values()) == pytest.approx(sum(found.outflow.values()), rel=1e-5)
    if until == times[-1]:
        volumes = listing.get_cumulative()[-1]
        stored = volumes["STO-SS_OUT"] + volumes["STO-SY_OUT"]
        assert found.outflow["storage"] * until == pytest.approx(stored, rel=1e-5)
        assert sum(found.inflow.values()) * until == pytest.approx(volumes["TOTAL_IN"], rel=1e-5)


def test_the_solute_error_is_the_worst_species(busy, tmp_path):
    folder = writable_copy(busy, tmp_path / "loose")
    (folder / "dye.ims").write_text(
        "BEGIN nonlinear\nOUTER_DVCLOSE 99\nEND nonlinear\nBEGIN linear\nINNER_DVCLOSE 99\n"
        "INNER_RCLOSE 1e6\nLINEAR_ACCELERATION bicgstab\nEND linear\n"
    )
    # So loose a solver cannot settle a sharp front on a curved isotherm.
    (folder / "dye.ic").write_text("BEGIN griddata\nstrt\nCONSTANT 1e-3\nEND griddata\n")
    edit(folder / "dye.mst", "linear", "freundlich")
    edit(folder / "dye.mst", "END griddata", "sp2\nCONSTANT 0.6\nEND griddata")
    key = "MASS BUDGET FOR ENTIRE MODEL"
    own = Mf6ListBudget(ran(folder) / "dye.lst", budgetkey=key).get_cumulative()[-1]
    expected = 2 * own["IN-OUT"] / (own["TOTAL_IN"] + own["TOTAL_OUT"])
    probes = probes_at([0], **{"concentration": [1], "concentration:2": [1]})
    assert abs(expected) > 1e-5
    found = ProgramSimulator(opened(folder), probes).budget({}, 1000).solute_error
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "name", [*map(quantity_named, ["flow:RIV_0", "output:heads.csv:H"]), BUDGET]
)
@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_output_that_is_cut_short_is_a_failed_run(busy, tmp_path, name, kept):
    deck, times = opened(busy), np.array([1000.0])
    requests = {name: Request(np.array([0]), times, times)}
    deck.write(tmp_path, {}, requests)
    before = set(tmp_path.iterdir())
    for path in set(ran(tmp_path).iterdir()) - before:
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(RunError):
        (deck.read_budget if name == BUDGET else deck.read_output)(tmp_path, requests)


@pytest.mark.shared
@pytest.mark.slow
def test_pleasant_lakes_flows_match_its_budget_file(lake):
    assert check_flows(lake, "pleasant.cbc") == {"CHD", "RCH", "WEL", "SFR", "LAK"}


@pytest.mark.shared
@pytest.mark.slow
def test_pleasant_lakes_stage_matches_its_observation_file(lake):
    deck, own = opened(lake), pd.read_csv(lake / "lake1.obs.csv")
    found = reported(deck, "output:lake1.obs.csv:STAGE", [0], own["time"])[:, 0]
    print(f"stage {found} {np.abs(found - own['STAGE']).max():.1e}")
    assert found == pytest.approx(own["STAGE"], abs=1e-7)
    files = [*lake.glob("*.csv"), lake / "pleasant.head.obs"]
    assert len(deck.outputs) == sum(pd.read_csv(path).shape[1] - 1 for path in files)


@pytest.mark.shared
@pytest.mark.slow
def test_pleasant_lakes_fixed_heads_can_be_lowered_four_metres(lake):
    deck, stage = opened(lake), "output:lake1.obs.csv:STAGE"
    own = deck.properties["level:CHD_0"]
    with pytest.raises(RunError):
        reported(deck, stage, [0], [32], {"level:CHD_0": own.values - 4})
    lowered = np.maximum(own.values - 4, own.floor)
    before, after = (
        reported(deck, stage, [0], [32], {"level:CHD_0": v}) for v in (own.values, lowered)
    )
    print(f"clipped {(lowered > own.values - 4).sum()} of {len(lowered)}, fall {before - after}")
    assert 0 < before - after < 4
