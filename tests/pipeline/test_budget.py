"""A study keeps within its budget of real runs, counted at the program, and says what it lost."""

import re
from dataclasses import replace

import pytest
from helpers.report_text import text_of
from helpers.sites import resample, run, samples
from helpers.wrappers import same_results, wrap

import gwcv
from gwcv.calibrators.least_squares import BuiltinCalibrator
from gwcv.execution.runtime import Runtime
from gwcv.pipeline import prepare
from gwcv.simulators.composing import DeckSimulator
from gwcv.simulators.protocol import NotCovered

pytestmark = pytest.mark.programs("mf2005", "mt3dms")

DEFAULTS = {"errors": None, "candidates": None, "validation": None, "forecast": None}
SCENARIO = [{"name": "same", "flow": "deck/flow.nam"}]


@pytest.fixture
def heads(site):
    """A study of heads alone, in which a run is one start of MODFLOW."""
    resample(site, ["head"])
    return site


@pytest.fixture
def starts(heads, tmp_path, monkeypatch):
    tally = wrap(tmp_path, monkeypatch, "mf2005")
    return lambda: len(tally())


@pytest.fixture
def quick_report(monkeypatch):
    monkeypatch.setattr("gwcv.pipeline._add_extras", lambda *_: [])


def real(site, budget, out=None, changes=DEFAULTS, **options):
    options = {"simulator": "modflow", "budget": budget, "jobs": 1, "report": True} | options
    return run(site, out, options=options, **changes)


def least(site, changes=DEFAULTS):
    with pytest.raises(gwcv.InputError, match="too small") as refusal:
        real(site, 1, changes=changes)
    return int(re.search(r"needs at least (\d+)", str(refusal.value))[1])


def given_up(results):
    return "; ".join(results.summary["real_runs"]["given_up"])


STATED = {"errors": {"concentration": None, "head": {"absolute": 0.02}}, "forecast": None}


def test_a_budget_that_cuts_an_early_stopping_fit_short_says_so(heads):
    ladder = [{"zones": [3, 2], "regularisation": "early-stopping"}]
    changes = STATED | {"candidates": ladder, "uncertainty": {"method": "none"}}
    changes["parameters"] = {"k": {"initial": 50.0}}
    results = real(heads, least(heads, changes), changes=changes)
    assert "the full convergence of" in given_up(results)


def test_bands_from_a_simplified_guide_are_owned_up_to(heads, monkeypatch):
    exact = DeckSimulator.nearest
    monkeypatch.setattr(DeckSimulator, "nearest", lambda *a: replace(exact(*a), is_exact=False))
    assert "bands" in given_up(real(heads, least(heads, STATED) + 10, changes=STATED))


def test_a_candidate_that_cannot_afford_its_slopes_is_given_up_by_name(heads, monkeypatch):
    def stopped(*_):
        raise NotCovered("it has stopped running")

    monkeypatch.setattr("gwcv.calibrators.response.Response.shared_nearest", stopped)
    monkeypatch.setattr("gwcv.calibrators.response.Response.nearest", stopped)
    changes = STATED | {"uncertainty": {"method": "none"}}
    results = real(heads, least(heads, changes) + 4, changes=changes)
    assert 'the fits of "6 zones"' in given_up(results)
    assert "budget_choice" in results.summary["cautions"]


def test_the_least_budget_is_named_before_any_run_and_is_enough(heads, starts):
    enough = least(heads)
    with pytest.raises(gwcv.InputError, match=f"at least {enough},"):
        real(heads, enough - 1)
    assert starts() == 0
    results = real(heads, enough, heads / "out")
    assert 0 < starts() == results.summary["real_runs"]["made"] <= enough
    assert len(results.candidates) + len(results.dropped) == len(results.folds) == 2
    assert "1 of the 3 folds" in given_up(results)
    assert 'the default candidates "6 zones"' in given_up(results)
    assert (results.forecast["upper"] > results.forecast["lower"]).all()
    assert results.summary["cautions"]["budget"] in text_of(heads / "out")
    assert "the choice is provisional" in text_of(heads / "out")
    assert "ladder" not in results.summary["cautions"]
    assert f"of a budget of {enough}" in text_of(heads / "out")


def test_the_command_takes_a_budget_in_place_of_the_studys(heads, starts, gwcv_cli):
    study = heads / "study.toml"
    text = study.read_text().split("[errors")[0]
    study.write_text(f'{text}\n[calibration]\nsimulator = "modflow"\nbudget = 2\n')
    refused = gwcv_cli("run", study, "--no-report")
    enough = re.search(r"budget of 2 real runs is too small.*at least (\d+)", refused.err)[1]
    assert refused.status == 2
    finished = gwcv_cli("run", study, "--no-report", "--budget", enough)
    assert f"made {starts()} new runs, of a budget of {enough}." in finished.out
    assert f"To keep within {enough} real runs, the study gave up" in finished.out
    assert gwcv_cli("run", study, "--budget", "-1").status == 2


def test_an_ample_budget_changes_nothing(heads, quick_report):
    results = real(heads, 5000, heads / "out")
    same_results(results, real(heads, None, heads / "out"))
    assert not given_up(results)
    assert "budget" not in results.summary["cautions"]


def test_neither_cores_nor_a_cache_change_what_is_given_up(heads, starts, quick_report):
    budget = least(heads) + 45
    one = real(heads, budget, heads / "one")
    made, again = starts(), real(heads, budget, heads / "one")
    assert starts() == made <= budget
    for other in (again, real(heads, budget, heads / "three", jobs=3)):
        same_results(one, other)
        assert given_up(other) == given_up(one) != ""


@pytest.mark.parametrize("spare", [0, 12, 40, 150])
def test_listed_candidates_are_scored_and_every_stage_is_counted(
    heads, starts, quick_report, spare
):
    changes = {
        "errors": None,
        "scenarios": SCENARIO,
        "forecast": {"lower_limits": {"head": 5.0}},
        "uncertainty": {"method": "ensemble", "members": 10, "surface": ["r1c1", "r2c2"]},
        "candidates": [{"zones": [2, 2]}, {"zones": [3, 2]}],
    }
    budget = least(heads, changes) + spare
    results = real(heads, budget, heads / "out", changes)
    assert starts() <= budget
    assert results.candidates["name"].tolist() == ["4 zones", "6 zones"]
    assert "the misfit surface" in given_up(results)
    assert results.summary["bands"]["method"] == ("ensemble" if spare == 150 else "linear")
    assert ("the ensemble," in given_up(results)) == (spare < 150)


def test_what_the_other_fits_leave_goes_to_the_final_ones(heads, starts, monkeypatch):
    fit = BuiltinCalibrator.fit

    def stopped_at_first(self, problem, simulator, label, runtime):
        if label.endswith("refit"):
            problem = replace(problem, most_runs=1)
        return fit(self, problem, simulator, label, runtime)

    changes = {"errors": None, "forecast": None, "candidates": [{"zones": [3, 2]}]}
    whole = real(heads, None, changes=changes).fits.set_index("fold")
    monkeypatch.setattr(BuiltinCalibrator, "fit", stopped_at_first)
    before, results = starts(), real(heads, 80, changes=changes)
    assert starts() - before <= 80
    refit = results.fits.set_index("fold").loc["refit"]
    assert refit["stop_reason"] == "converged"
    assert refit["train_loss"] == pytest.approx(whole.loc["refit", "train_loss"], rel=0.01)


def test_check_foresees_the_runs_and_what_a_budget_costs(heads, starts, gwcv_cli, quick_report):
    study = heads / "study.toml"
    study.write_text(study.read_text().split("[errors")[0])
    command = "check", study, "--simulator", "modflow"
    expected = int(re.search(r"about (\d+) real runs", gwcv_cli(*command).out)[1])
    before = starts()
    real(heads, None, heads / "out", {})
    assert 0.5 < expected / (starts() - before) < 2
    short = gwcv_cli(*command, "--budget", str(least(heads, {})))
    assert re.search(r"allows 3 runs a fit, and gives up 1 of the 3 folds", short.out)
    assert gwcv_cli(*command, "--budget", "3").status == 2


def test_failed_runs_and_their_repeats_count(heads, tmp_path, monkeypatch, quick_report):
    tally = tmp_path / "mf2005.tally"
    every_seventh = f'[ $(($(wc -l < "{tally}") % 7)) = 0 ] && exit 1'
    starts = wrap(tmp_path, monkeypatch, "mf2005", every_seventh)
    budget = least(heads) + 60
    results = real(heads, budget, heads / "out")
    assert results.fits["failed_runs"].sum() > 0
    assert len(starts()) == results.summary["real_runs"]["made"] <= budget


def test_without_a_guide_each_parameter_is_paid_for(heads, starts, monkeypatch, quick_report):
    def none_near(*_):
        raise NotCovered("no built-in model is near this deck")

    guided = least(heads)
    monkeypatch.setattr(DeckSimulator, "nearest", none_near)
    budget = least(heads)
    assert budget > guided
    results = real(heads, budget, heads / "out")
    assert starts() <= budget
    assert not results.summary["failed_candidates"]
    assert results.summary["bands"]["method"] == "linear"


def test_slopes_that_cannot_be_measured_give_no_bands(heads, monkeypatch, quick_report):
    budget, nearest = least(heads), DeckSimulator.nearest

    def near_only_in_the_record(self, properties, rows, real_run):
        if len(rows) > len(samples(heads)):
            raise NotCovered("no built-in model is near this deck")
        return nearest(self, properties, rows, real_run)

    monkeypatch.setattr(DeckSimulator, "nearest", near_only_in_the_record)
    results = real(heads, budget, heads / "out")
    assert results.summary["bands"]["method"] == "none"
    assert "the bands" in given_up(results)
    assert results.forecast["value"].notna().all()


@pytest.mark.parametrize(("budget", "made"), [(0, 0), (1, 1), (2, 2), (50, 2)])
def test_built_in_only_the_checks_are_real(heads, starts, quick_report, budget, made):
    results = real(heads, budget, heads / "out", simulator="auto")
    assert starts() == made
    assert given_up(results).count("the real programs' check") == 2 - made
    assert bool(results.summary["program_check"]["chosen_model"]) == (made > 0)
    same_results(results, real(heads, None, simulator="auto"))


def test_runs_that_nothing_foresaw_stop_at_the_budget(heads, starts, monkeypatch):
    def refuses(self, runs, rows):
        return [NotCovered("a cell dries")] * len(runs)

    monkeypatch.setattr("gwcv.simulators.builtin.simulator.BuiltinSimulator.run", refuses)
    with pytest.raises(gwcv.RunError, match="stopped at its budget of 4 real runs"):
        real(heads, 4, simulator="auto", jobs=2)
    assert starts() <= 4


def test_what_cannot_keep_a_budget_is_refused(heads, starts):
    with pytest.raises(gwcv.InputError, match=r"PEST\+\+ decides"):
        real(heads, 1000, calibrator="pestpp")
    with pytest.raises(gwcv.InputError, match="MCMC runs the model until"):
        real(heads, 1000, changes=DEFAULTS | {"uncertainty": {"method": "mcmc"}})
    study, runtime = gwcv.load_study(heads / "study.toml", **DEFAULTS), Runtime()
    runtime.cluster = object()
    with pytest.raises(gwcv.InputError, match="cluster's workers"):
        prepare(study, study.calibration.overridden(None, None, 1000), runtime)
    assert starts() == 0
