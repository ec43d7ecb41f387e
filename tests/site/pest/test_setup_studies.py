"""A PEST setup goes from its control file to a forecast, and its failures are plain."""

import numpy as np
import pandas as pd
import pyemu
import pytest
from helpers.pest_setups import PARAMETERS, TRUE_K, TRUE_TOTAL, contents, true_head
from helpers.report_text import text_of
from helpers.sites import edit

import gwcv

FEW = {"members": 40}
QUICK = {"candidates": [{"parameter_groups": {"k": "free"}}], "validation": {"folds": 2}}


def forecast(results, name):
    return results.forecast.set_index("observation").loc[name]


def assert_finds_the_truth(results):
    for name, truth in (("total", TRUE_TOTAL), ("w3_20201201", true_head(3, 12))):
        row = forecast(results, name)
        assert_near(row, truth)


def assert_near(row, truth):
    """A 90% band misses now and then, but hardly ever by half its own width."""
    width = row["upper"] - row["lower"]
    assert row["lower"] - width / 2 < truth < row["upper"] + width / 2 and 0 < width < 0.3 * truth
    assert row["value"] == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize(
    ("calibrator", "used"),
    [
        ("auto", "builtin"),
        ("ensemble", "ensemble"),
        pytest.param("pestpp-ies", "pestpp-ies", marks=pytest.mark.programs("pestpp-ies")),
    ],
)
def test_a_setup_is_calibrated_forecast_and_reported(setup, tmp_path, calibrator, used):
    (setup.write().folder / "model.out").write_text("an old output")
    before = contents(setup.folder)
    limits = {"limits": {"sums": 100, "heads": 13}}
    options = {"calibrator": calibrator, "report": True}
    results = setup.run(options, calibration=FEW, forecast=limits)
    assert contents(setup.folder) == before
    assert (results.selected, results.summary["calibrator"]) == ("everything free", used)
    assert_finds_the_truth(results)
    assert len(results.forecast) == 13 and pd.isna(forecast(results, "total")["date"])
    assert forecast(results, "w3_20201201")[["well", "variable"]].tolist() == ["w3", "heads"]
    verdicts = results.answers.set_index("well")["verdict"]
    assert verdicts[["w1", "w4", "total"]].tolist() == ["within", "passes", "within"]
    # The weights say 1/7, which is only how they were balanced.
    assert results.noise["absolute"].iloc[-1] == pytest.approx(0.02, rel=0.4)
    page = text_of(tmp_path / "out")
    assert page.index("for total (90% band") < page.index("predicts the held-out samples")
    assert not {"nan", "None", "NaT"} & set(page.split())
    handed = pyemu.Pst(str(tmp_path / "out/handover/pest/gwcv_calibrated.pst"))
    np.testing.assert_allclose(handed.parameter_data.parval1[:4], TRUE_K, rtol=0.15)
    again = setup.run(options, calibration=FEW, forecast=limits)
    assert again.summary["real_runs"]["made"] == 0 and again.forecast.equals(results.forecast)


def test_weights_count_only_within_their_group(setup):
    first = setup.write().run(**QUICK)
    for own in setup.observations.values():
        own[1] *= 1000
    assert setup.write().run(**QUICK).forecast["value"].tolist() == pytest.approx(
        first.forecast["value"].tolist()
    )
    # A well that is a metre out, but has a small weight, cannot pull the level.
    for name, own in setup.observations.items():
        if name.startswith("w1") and own[1]:
            own[:2] = own[0] + 1 + np.sin(int(name[-4:])), own[1] / 100
    value = forecast(setup.write().run(**QUICK), "w3_20201201")["value"]
    assert value == pytest.approx(true_head(3, 12), abs=0.05)


@pytest.mark.parametrize(
    ("group", "bound", "expected"),
    [
        ("less_than", 40, 40),
        ("less_than", 90, TRUE_TOTAL),
        ("g_sum", 70, 70),
        ("greater", 9, TRUE_TOTAL),
    ],
)
def test_an_inequality_pulls_only_where_it_is_broken(setup, group, bound, expected):
    setup.observations["total"] = [bound, 10, group]
    results = setup.write().run(errors={"groups": {"heads": {"absolute": 0.2}}}, **QUICK)
    assert forecast(results, "total")["value"] == pytest.approx(expected, rel=0.07)
    assert "in heads" in (headline := results.summary["headline"]) and f"in {group}" not in headline


@pytest.mark.parametrize("calibrator", ["builtin", "ensemble"])
def test_with_no_places_or_times_groups_are_left_out_and_it_says_so(setup, tmp_path, calibrator):
    setup.rename(lambda n, _: f"o{n}")
    for n, own in enumerate(list(setup.observations.values())[:48]):
        own[2] = ("time", "odd")[n % 2]
    results = setup.write().run({"calibrator": calibrator, "report": True}, calibration=FEW)
    assert results.summary["scheme"] == "leave-groups-out"
    assert "leaves out whole observation groups" in text_of(tmp_path / "out")
    assert results.held_out.groupby("fold")["variable"].nunique().tolist() == [1, 1]
    assert_near(forecast(results, "o48"), TRUE_TOTAL)


def test_a_fixed_group_still_counts_in_the_bands(setup):
    setup.write()
    for calibrator in ("builtin", "ensemble"):
        results = setup.run(
            {"calibrator": calibrator},
            candidates=[{"parameter_groups": {"k": "fixed"}}],
            calibration=FEW,
        )
        row, truth = forecast(results, "w3_20201201"), true_head(3, 12)
        assert forecast(results, "total")["value"] == pytest.approx(36)
        assert row["value"] < truth - 0.4 and row["upper"] > truth - 0.05


def test_no_run_sees_what_another_left(setup):
    setup.command = "python -S tamper.py && python -S model.py"
    (setup.write().folder / "count.txt").write_text("0")
    (setup.folder / "tamper.py").write_text(
        "import os\nassert open('count.txt').read() == '0'\n"
        "os.mkdir('made')\nopen('made/file', 'w')\nopen('count.txt', 'w').write('1')\n"
    )
    assert setup.run(**QUICK).fits["failed_runs"].sum() == 0


def test_a_study_and_its_results_may_lie_in_the_setups_folder(setup, gwcv_cli):
    (study := setup.write().folder / "study.toml").write_text('[model]\npest = "case.pst"\n')
    checked = gwcv_cli("check", study, "--out", setup.folder / "out")
    assert "each run executes: python -S model.py" in checked.out
    assert "36 of the 36 weighted observations have a time" in checked.out
    for expected in (True, False):
        assert gwcv_cli("run", study, "--out", setup.folder / "out", "--no-report").status == 0
        assert (
            bool(gwcv.read_results(setup.folder / "out").summary["real_runs"]["made"]) == expected
        )
        edit(study, "[model]", "[model] # a remark")


@pytest.mark.parametrize(
    ("file", "old", "new", "status", "message"),
    [
        ("case.pst", "model.tpl", "lost.tpl", 2, "The template lost.tpl is missing from"),
        ("model.ins", "l1 w !total!", "~sum~ !total!", 1, "model.ins, line 50 fails on model.out"),
        ("model.py", "import math", "while True: pass", 1, "was stopped after 0.5 s"),
        ("model.py", "import math", "raise SystemExit", 1, "ended, but did not write model.out"),
        ("model.py", "import math", "import nothing", 1, "No module named 'nothing'"),
        ("case.pst", "python -S", "no_such_program", 1, "names a program that was not found"),
        (
            "model.py",
            "import math",
            "import math; print('FAILED TO MEET SOLVER CONVERGENCE CRITERIA')",
            1,
            "did not converge",
        ),
    ],
)
@pytest.mark.parametrize("command", ["check", "run"])
def test_a_failure_is_one_plain_message(setup, gwcv_cli, file, old, new, status, message, command):
    edit(setup.write().folder / file, old, new)
    # An output that the user's own last run left must not pass for the model's.
    (setup.folder / "model.out").write_text("head 1\n" * 49)
    limit = 0.5 if "stopped" in message else 60
    study = setup.folder.parent / "study.toml"
    study.write_text(f'[model]\npest = "my setup/case.pst"\ntime_limit = {limit}\n')
    finished = gwcv_cli(command, study)
    assert finished.status == status and message in finished.err
    assert len(finished.err.strip().splitlines()) == 1


def test_members_that_fail_are_left_out_and_counted(setup):
    edit(setup.write().folder / "model.py", "with open", "assert k[1] < 25\nwith open")
    results = setup.run({"calibrator": "ensemble"}, calibration={"members": 60})
    assert results.fits["failed_runs"].sum() > 5
    assert "ran" in results.summary["cautions"]["lost_members"]
    assert_finds_the_truth(results)


def test_an_ensemble_that_has_not_settled_says_so(setup):
    edit(setup.write().folder / "model.py", "math.log10(own)", "own ** 0.5 / 4")
    for steps, is_loose in ((1, True), (8, False)):
        calibration = {"calibrator": "ensemble", "members": 30, "steps": steps}
        results = setup.run(calibration=calibration, **QUICK)
        assert ("loose_members" in results.summary["cautions"]) == is_loose


def test_a_forecast_that_is_far_from_linear_gets_its_real_band(setup):
    """Nothing informs the slope here, so the travel time keeps the prior's factor of 10."""
    setup.parameters["slope"] = "log factor 1 0.01 100 level 1 0 1"
    edit(setup.write().folder / "model.py", "slope * n", "0.5 * n")
    edit(setup.folder / "model.py", "sum(k) + twin", "1000 * slope")
    results = setup.run(forecast={"limits": {"sums": 10_000}}, **QUICK)
    row = forecast(results, "total")
    assert results.summary["calibrator"] == "builtin"
    np.testing.assert_allclose(np.log10([row["lower"], row["upper"]]), [1.3, 4.7], atol=0.3)
    assert results.answers.set_index("well")["chance"]["total"] == pytest.approx(0.17, abs=0.06)


def test_rounded_output_does_not_spoil_the_slopes(setup):
    edit(setup.write().folder / "model.py", '"head", level', '"head", "%.2f" % (level')
    edit(setup.folder / "model.py", "/ 10, file", "/ 10), file")
    results = setup.run()
    assert results.selected == "everything free" and "coarse_output" in results.summary["cautions"]
    assert_finds_the_truth(results)


def test_parameters_that_move_nothing_are_refused(setup):
    edit(setup.write().path, "model.tpl model.in", "model.tpl other.in")
    (setup.folder / "model.in").write_text("8 8 8 8 10 0.5 4")
    with pytest.raises(gwcv.InputError, match="No weighted observation changes"):
        setup.run()


def test_a_prior_of_eight_decades_takes_more_steps(setup):
    setup.parameters |= {f"k{n}": "log factor 3000 1e-2 1e6 k 1 0 1" for n in range(1, 5)}
    edit(
        setup.write().folder / "model.py",
        "month * math.log10(own) / 10",
        "month * (own - 1) / 200",
    )
    results = setup.run({"calibrator": "ensemble"}, calibration=FEW, **QUICK)
    three = setup.run({"calibrator": "ensemble"}, calibration=FEW | {"steps": 3}, **QUICK)
    # The usual five steps would leave this ensemble unsettled too.
    assert results.fits["iterations"].iloc[-1] > 5 and "loose_members" in three.summary["cautions"]
    assert "loose_members" not in results.summary["cautions"]
    fitted, unsettled = (own.statistics["rms"].iloc[0] for own in (results, three))
    assert fitted < unsettled / 3, (fitted, unsettled)


def test_a_command_that_names_the_setups_folder_acts_on_the_copy(setup, tmp_path):
    (tmp_path / "link").symlink_to(setup.folder)
    (tmp_path / "my setup tools").mkdir()
    (script := tmp_path / "my setup tools/run.sh").write_text("python -S model.py")
    setup.command = f'cd "{setup.folder}" && sh "../my setup tools/run.sh"'
    before, study = contents(setup.write().folder), {"model": {"pest": tmp_path / "link/case.pst"}}
    first = gwcv.run(study | QUICK, tmp_path / "out", report=False)
    assert contents(setup.folder) == before
    # A script outside the folder is part of the model too, so its runs are not reused.
    script.write_text("python -S model.py # edited")
    again = gwcv.run(study | QUICK, tmp_path / "out", report=False)
    assert again.summary["real_runs"] == first.summary["real_runs"]


def test_a_file_outside_that_the_command_overwrites_stops_the_study(setup, tmp_path):
    (log := tmp_path / "shared.out").write_text("")
    setup.command = f"python -S model.py && cp model.out {log}"
    with pytest.raises(gwcv.InputError, match=r"shared.out, which .* has changed during the study"):
        setup.write().run(**QUICK)


def test_a_prior_ensemble_may_begin_with_the_initial_values(setup):
    setup.ending += "\n++ies_par_en(members.csv)"
    generator = np.random.default_rng(0)
    members = pd.DataFrame(8 * 4 ** generator.uniform(-2, 2, (40, 4)), columns=[*PARAMETERS][:4])
    members["level"] = generator.uniform(3, 5, 40)
    members.iloc[0] = 8, 8, 8, 8, 4
    members.rename({0: "base"}).to_csv(setup.write().folder / "members.csv")
    assert_finds_the_truth(setup.run(**QUICK))


@pytest.mark.parametrize("calibrator", ["builtin", "ensemble"])
def test_values_that_span_decades_get_a_noise_that_grows_with_them(setup, calibrator):
    """A plume's samples often have equal weights, although their errors are a share of each."""
    generator = np.random.default_rng(0)

    def plume(well, month):
        return 1000 * 0.1**well * TRUE_K[well - 1] ** (month / 12)

    for name, own in setup.observations.items():
        if own[1]:
            own[0] = plume(int(name[1]), int(name[-4:-2])) * generator.lognormal(0, 0.1)
    edit(
        setup.write().folder / "model.py",
        "level + slope * n + month * math.log10(own) / 10",
        "level / 10.4 * 100 * 0.1 ** n * own ** (month / 12)",
    )
    results = setup.run({"calibrator": calibrator}, calibration=FEW, **QUICK)
    assert results.noise["relative"].iloc[-1] == pytest.approx(0.1, rel=0.5)
    assert "suspect_samples" not in results.summary["cautions"]
    for well in (1, 4):
        assert forecast(results, f"w{well}_20201201")["value"] == pytest.approx(
            plume(well, 12), rel=0.25
        )


def test_a_winner_that_the_samples_rule_out_has_no_share_in_the_forecast(setup, tmp_path):
    """The folds take one step, which is too rough for this model, and favour the wrong rung."""
    for name, own in setup.observations.items():
        if own[1]:
            k = TRUE_K[int(name[1]) - 1]
            own[0] += int(name[-4:-2]) * (k**3 / 20_000 - np.log10(k)) / 10
    edit(setup.write().folder / "model.py", "math.log10(own)", "own ** 3 / 20_000")
    results = setup.run({"calibrator": "ensemble", "report": True}, calibration=FEW)
    assert results.selected == "one multiplier a group"
    assert results.candidates["forecast_weight"].tolist() == [0, 1]
    assert "Do not rely on the choice" in results.summary["cautions"]["poor_fit"]
    assert "The choice is provisional" in text_of(tmp_path / "out")


def test_members_that_stray_from_the_samples_are_corrected(setup):
    edit(setup.write().folder / "model.py", "math.log10(own)", "own ** 0.5 / 4")
    calibration = {"calibrator": "ensemble", "members": 60, "steps": 1}
    curve = setup.run(calibration=calibration, **QUICK).curve.set_index("observation")
    row = curve.loc["w4_20200901"]
    assert row["upper"] - row["lower"] < 0.15
    assert_near(row, true_head(4, 9))


def test_a_budget_takes_members_from_the_ensemble(setup):
    results = setup.write().run({"calibrator": "ensemble", "budget": 300})
    assert 200 < results.summary["real_runs"]["made"] <= 300
    assert "of the ensemble's 130 members" in results.summary["cautions"]["budget"]
    with pytest.raises(gwcv.InputError, match="needs at least"):
        setup.run({"calibrator": "ensemble", "budget": 100})


def test_a_cluster_gives_the_same_answer(setup, tmp_path):
    distributed = pytest.importorskip("distributed")
    study = setup.write().study(**QUICK)
    settings = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.Client(**settings) as client:
        remote = gwcv.run(study, client=client)
    assert remote.forecast.equals(gwcv.run(study).forecast)
