"""The hand-over's PEST folder says what gwcv found, and the real PEST++ programs run in it."""

import re
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyemu
import pytest
from helpers.described import STREAM, VALLEY, WELLS, Case
from helpers.dry_sites import DrySite
from helpers.sites import run

from gwcv import pipeline
from gwcv.candidates.blocks import Block, Candidate, Penalty
from gwcv.results import handover
from gwcv.results.pest_folder import observations, prior
from gwcv.results.pest_folder.names import distinct, labels, parameter_names, time_endings
from gwcv.results.pest_folder.writing import write_pest_folder
from gwcv.study.calendar import Calendar

MODEL = "mf2005", "mt3dms"
POND = {"x": [100, 200], "y": [0, 200], "infiltration": 1e-3, "concentration": 800}
NAMES = ["MW-1", "mw 1", "Puits é, n°2", "井", "=1+1"]


def finishing(make_results):
    """Run a study without drawing its report, and return what its hand-over would be given."""
    given = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "_draw_report", lambda folder: None)
        patch.setattr(handover, "write_pest_folder", lambda folder, own: given.append(own))
        results = make_results()
    return results, given[0]


def exported(finished, folder):
    """Write the PEST folder, and move it to `folder`."""
    write_pest_folder(written := folder.with_name("written"), finished)
    return written.rename(folder)


def control_of(folder):
    return pyemu.Pst(str(folder / "case.pst"))


def outputs_of(folder):
    subprocess.run([sys.executable, "forward_run.py"], cwd=folder, check=True)
    return pd.read_csv(folder / "outputs.txt", sep=r"\s+", names=["value", "name"], index_col=1)[
        "value"
    ]


def run_pest(program, folder, iterations=None, **options):
    if iterations is not None:
        control = control_of(folder)
        control.control_data.noptmax = iterations
        control.pestpp_options.update(options)
        control.write(str(folder / "case.pst"))
    done = subprocess.run([program, "case.pst"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr


@pytest.fixture(scope="module")
def plume(tmp_path_factory):
    """A dated study of two layers with a scenario, limits, non-detects and awkward names."""
    aquifer = VALLEY | {
        "grid": VALLEY["grid"] | {"size": [1000, 200], "bottoms": [10, 0]},
        "rivers": [VALLEY["rivers"][0] | {"y": [0, 200]}],
        "periods": VALLEY["periods"] * 2,
        "sources": [POND],
        "transport": {"porosity": 0.1, "dispersivity": [30, 6, 1], "step": 200},
    }
    wells = WELLS[1:6].assign(y=50, well=NAMES)
    study = {
        "errors": {"head": {"absolute": 0.02}, "concentration": {"absolute": 1, "relative": 0.1}},
        "candidates": [{"zones": [1, 1], "per_layer": True, "weights": [1.0]}],
        "parameters": {"k": {"initial": 4.0, "spread": 2.0}, "head_offset": {"RIV": {}}},
        "validation": {"train_until": 700},
        "calibration": {"simulator": "modflow"},
        "uncertainty": {"method": "none"},
        "forecast": {"every": 500, "method": "training-fit", "limits": {"concentration": 50}},
    }
    case = Case(folder := tmp_path_factory.mktemp("plume"), aquifer, wells=wells, **study)
    rows = case.rows("concentration", [300, 600, 600.5, 900]) + case.rows("head", [600])
    table = case.sample(rows, {"concentration": 0.5, "head": 0.02})
    clean = (table["variable"] == "concentration") & (table["value"] < 5)
    case.save(table.assign(value=table["value"].astype(object).mask(clean, "<5")))
    half = case.variant("half", sources=[POND | {"concentration": 400}]) | {"name": "Half source"}
    changes = {"scenarios": [half], "model": {"start": date(2020, 1, 1)}}
    return finishing(lambda: case.run({"out": folder / "out"}, **changes))


@pytest.fixture
def folder(plume, tmp_path):
    return exported(plume[1], tmp_path / "moved here")


@pytest.mark.programs(*MODEL)
def test_parameters_are_named_and_start_from_the_answer(plume, folder):
    table = control_of(folder).parameter_data
    names = ["conductivity_layer1", "conductivity_layer2", "level_riv_offset"]
    assert table["parnme"].tolist() == table["pargp"].tolist() == names
    assert table["partrans"].tolist() == ["log", "log", "none"]
    values = table["parval1"] * table["scale"] + table["offset"]
    np.testing.assert_allclose(values, plume[0].parameters["value"], atol=1e-8)
    np.testing.assert_allclose(table.loc[names[0], ["parlbnd", "parubnd"]].tolist(), [0.04, 400])
    keys = pd.read_csv(folder / "parameters.csv")
    np.testing.assert_allclose(keys[["value", "uncalibrated"]].T, [values, [4, 4, 0]], atol=1e-8)


@pytest.mark.programs(*MODEL)
def test_samples_have_their_names_values_and_weights(plume, folder):
    table, samples = control_of(folder).observation_data, plume[0].samples
    assert all(re.fullmatch(r"[a-z][a-z0-9_]*_\d{8}", name) for name in table.index)
    heads = table[table["obgnme"] == "measured_head"]
    wells = ["mw_1", "mw_1_n2", "puits_e_n_2", "well4", "1_1"]
    assert heads.index.tolist() == [f"head_{well}_20210823" for well in wells]
    np.testing.assert_allclose(heads["obsval"], samples.query("variable == 'head'")["value"])
    np.testing.assert_allclose(heads["weight"], 1 / 0.02)
    near = samples.query("variable == 'concentration' and well == 'Puits é, n°2'")
    days = ["20201027", "20210823", "repeat2_20210823", "20220619"]
    own = table.loc[[f"asinh_concentration_puits_e_n_2_{day}" for day in days]]
    np.testing.assert_allclose(10 * np.sinh(own["obsval"]), near["value"])
    np.testing.assert_allclose(own["weight"], [10, 10, 10, 0])
    below = table[table["obgnme"].str.startswith("less_than_")]
    assert len(below) == samples["non_detect"].sum() > 0
    np.testing.assert_allclose(10 * np.sinh(below["obsval"]), 5)


@pytest.mark.programs(*MODEL)
def test_the_starting_outputs_are_gwcvs_fit_and_forecast(plume, folder):
    results, outputs = plume[0], outputs_of(folder)
    keys = pd.read_csv(folder / "observations.csv", index_col="name").fillna({"scenario": ""})
    keys["well"] = keys["well"].str.removeprefix("'")
    keys["found"] = outputs.where(
        keys["scale"].isna(), keys["scale"] * np.sinh(outputs.clip(-50, 50))
    )
    place = ["well", "variable", "time"]

    def compare(group, table, expected):
        own = keys[keys["group"].str.fullmatch(group)].merge(
            table.assign(expected=expected), on=place
        )
        assert len(own) == len(table) > 0
        np.testing.assert_allclose(own["found"], own["expected"], rtol=1e-7, atol=1e-7)

    samples, half = results.samples, results.scenarios
    at_least = samples["value"].where(samples["non_detect"], -np.inf)
    compare("(measured|less_than)_.*", samples, np.maximum(samples["simulated"], at_least))
    compare("forecast_(head|concentration)", results.forecast, results.forecast["value"])
    compare("forecast_half_source_(head|concentration)", half, half["value"])
    compare("forecast_half_source_change_.*", last := half.query("time == 2000"), last["change"])
    ahead = results.curve.query("time > 900 and variable == 'concentration'")
    peaks = ahead.groupby(["well", "variable"], as_index=False, observed=True)[
        ["time", "value"]
    ].max()
    compare("forecast_highest_concentration", peaks, peaks["value"])
    forecasts = control_of(folder).observation_data.query("obgnme.str.startswith('forecast')")
    assert not forecasts["weight"].any()
    np.testing.assert_allclose(forecasts["obsval"], outputs[forecasts.index], 1e-7, 1e-7)


@pytest.mark.programs(*MODEL)
def test_few_forecasts_lead_and_long_curves_are_thinned(plume, folder, monkeypatch):
    keys = control_of(folder).forecast_names
    assert {"forecast_highest_concentration_mw_1_20250623", "forecast_head_mw_1_20250623"} < {*keys}
    assert len(keys) == 6 * len(NAMES) and all(key.endswith("_20250623") for key in keys)
    monkeypatch.setattr(observations, "MOST_KEY_FORECASTS", 6)
    monkeypatch.setattr(observations, "MOST_CURVE_VALUES", 10)
    few = observations.pest_observations(plume[1])
    table = pd.DataFrame(few.table).query("group.str.startswith('forecast')").set_index("name")
    assert set(table["time"]) == {2000}
    worst = table.query("group == 'forecast_highest_concentration'")["simulated"].idxmax()
    assert worst in few.key_forecasts and table.loc[few.key_forecasts, "group"].nunique() == 6


@pytest.mark.programs(*MODEL, "pestpp-glm")
def test_glm_starts_from_gwcvs_objective_and_reports_the_forecasts(plume, folder):
    final = plume[1].comparison.final
    keys = control_of(folder).forecast_names
    run_pest("pestpp-glm", folder, 1)
    phi = pd.read_csv(folder / "case.iobj").iloc[0]
    squares = final.misfit.residuals(final.fit.training_values) ** 2
    measured = phi["measured_head"] + phi["measured_asinh_concentration"]
    assert measured == pytest.approx(squares[~final.misfit.censored].sum(), rel=0.05)
    # Each of these wells is simulated below its limit.
    assert phi["less_than_asinh_concentration"] == pytest.approx(0, abs=1e-12)
    penalty = final.rung.penalty(final.fit.weight).with_slopes(final.parameters)[0]
    assert phi["regul_prior"] + phi["regul_tikhonov"] == pytest.approx(penalty @ penalty, rel=1e-4)
    reported = pd.read_csv(folder / "case.pred.usum.csv", index_col=0)
    assert sorted(reported.index.str.lower()) == sorted(keys)
    # GLM falls back on the bounds in silence if it cannot read the covariance.
    spreads = pd.read_csv(folder / "case.par.usum.csv", index_col=0)["prior_stdev"].sort_index()
    expected = np.diag(np.linalg.inv(final.prior.matrix.T @ final.prior.matrix)) ** 0.5
    np.testing.assert_allclose(spreads, expected, rtol=1e-4)


@pytest.mark.programs(*MODEL, "pestpp-ies")
def test_ies_runs_with_noise_and_inequalities(folder):
    run_pest("pestpp-ies", folder, 1, ies_num_reals=6, ies_lambda_mults=1)
    record = (folder / "case.rec").read_text()
    assert "from unc file prior.unc" in record and "less_than inequality defined" in record
    assert pd.read_csv(folder / "case.obs+noise.csv")["head_mw_1_20210823"].std() > 0.005
    phi = pd.read_csv(folder / "case.phi.actual.csv")["mean"]
    assert phi.iloc[1] < phi.iloc[0]


@pytest.mark.slow
@pytest.mark.programs(*MODEL, "pestpp-glm", "pestpp-ies")
@pytest.mark.parametrize("program", ["pestpp-glm", "pestpp-ies"])
def test_each_program_runs_the_folder_as_it_stands(plume, folder, program):
    run_pest(program, folder)
    if program == "pestpp-glm":
        best = pyemu.pst_utils.read_parfile(str(folder / "case.bpa"))["parval1"]
    else:
        last = pd.read_csv(folder / "case.phi.actual.csv")["iteration"].iloc[-1]
        best = pd.read_csv(folder / f"case.{last}.par.csv", index_col=0).loc["base"]
    start = control_of(folder).parameter_data["parval1"]
    np.testing.assert_allclose(best[start.index], start, rtol=0.1)


@pytest.mark.programs("mf6")
def test_modflow6_gives_flows_and_lower_limits(tmp_path):
    case = Case(tmp_path, program="modflow6", gauges=[STREAM], uncertainty={"method": "none"})
    case.sample([*case.rows("head", [1000]), ("stream", 1000, "flow")], {"head": 0.01})
    changes = {"forecast": {"lower_limits": {"flow": 200}}, "parameters": {"k": {}}}
    results, finished = finishing(lambda: case.run({"out": tmp_path / "out"}, **changes))
    outputs = outputs_of(exported(finished, tmp_path / "moved"))
    assert outputs["forecast_lowest_flow_stream_t1000"] == pytest.approx(240, rel=1e-4)
    heads = results.samples.query("variable == 'head'")["simulated"]
    np.testing.assert_allclose(outputs[outputs.index.str.startswith("head_")], heads, rtol=1e-9)


@pytest.mark.programs("mf2005", "pestpp-ies", "pestpp-glm")
def test_a_dry_forecast_is_marked_and_does_not_stop_pest(tmp_path):
    dry = DrySite(tmp_path, "lpf", [20, 40, 60, 500])
    changes = {"forecast": {"lower_limits": {"head": 17}}, "parameters": {"k": {"spread": 1.1}}}
    results, finished = finishing(lambda: dry.run(True, **changes))
    assert "NEAR" in results.dry_wells["well"].tolist()
    folder = exported(finished, tmp_path / "moved")
    marked = ["forecast_head_near_t400", "forecast_lowest_head_near_t400"]
    assert (outputs_of(folder)[marked] == -1e30).all()
    keys = control_of(folder).forecast_names
    assert "forecast_lowest_head_deep_t400" in keys and marked[1] not in keys
    run_pest("pestpp-glm", folder, 1)
    assert len(pd.read_csv(folder / "case.pred.usum.csv")) == len(keys)
    run_pest("pestpp-ies", folder, 1, ies_num_reals=5, ies_lambda_mults=1)
    assert (pd.read_csv(folder / "case.1.obs.csv")[marked[1]] == -1e30).any()


@pytest.mark.programs("mf2005", "pestpp-ies", "pestpp-glm")
def test_a_loggers_folder_has_a_control_file_of_version_2_that_runs(tmp_path):
    case = Case(tmp_path, wells=WELLS[:3], uncertainty={"method": "none"})
    case.sample(case.rows("head", np.linspace(900, 1000, 3400)), {"head": 0.01})
    changes = {"model": {"start": date(2020, 1, 1)}, "parameters": {"k": {}}}
    _, finished = finishing(lambda: case.run({"out": tmp_path / "out"}, **changes))
    folder = exported(finished, tmp_path / "moved")
    text = (folder / "case.pst").read_text()
    assert text.startswith("pcf version=2") and str(tmp_path) not in text
    # The weights of a well's readings add up to those of 30 independent samples, less outliers.
    weights = control_of(folder).observation_data["weight"]
    noise = finished.comparison.final.noise["head"].total[0]
    assert ((weights * noise) ** 2).sum() == pytest.approx(3 * 30, rel=0.01)
    run_pest("pestpp-glm", folder)
    assert len(pd.read_csv(folder / "case.pred.usum.csv")) == 3
    run_pest("pestpp-ies", folder, 1, ies_num_reals=5, ies_lambda_mults=1)
    assert len(pd.read_csv(folder / "case.phi.actual.csv")) == 2


@pytest.fixture
def pilot_points(site):
    ladder = [{"pilot_points": [2, 3], "regularisation": "geostatistical", "weights": [1.0]}]
    changes = {"candidates": ladder, "parameters": {"porosity": {}, "source_start": {}}}
    changes |= {"uncertainty": {"method": "none"}, "calibration": {"iterations": 2}}
    return finishing(lambda: run(site, site / "out", options={"report": True}, **changes))[1]


def test_the_covariance_is_the_prior_of_the_bands_and_needs_no_curvature(pilot_points, tmp_path):
    final = pilot_points.comparison.final
    expected = np.linalg.inv(final.prior.matrix.T @ final.prior.matrix)
    expected /= np.outer(final.candidate.units, final.candidate.units)
    object.__setattr__(final, "fit", replace(final.fit, curvature=None))
    folder = exported(pilot_points, tmp_path / "moved")
    names = control_of(folder).par_names
    assert (names[0], names[-2:]) == ("conductivity_r1c1", ["porosity_mult", "source_delay"])
    found = pyemu.Cov.from_uncfile(str(folder / "prior.unc")).to_dataframe().loc[names, names]
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert expected[0, 1] > 0.01 and "too large" not in (folder / "README.txt").read_text()


def test_a_prior_that_is_too_large_to_write_is_owned_up_to(pilot_points, tmp_path, monkeypatch):
    whole = exported(pilot_points, tmp_path / "whole")
    monkeypatch.setattr(prior, "MOST_CORRELATED", 5)
    monkeypatch.setattr(prior, "MOST_TERMS", 5)
    folder = exported(pilot_points, tmp_path / "cut")
    full, cut = (pyemu.Cov.from_uncfile(str(own / "prior.unc")) for own in (whole, folder))
    assert cut.isdiagonal and not list(folder.glob("*.cov"))
    np.testing.assert_allclose(cut.x.ravel(), np.diag(full.get(cut.row_names).as_2d))
    assert control_of(whole).nprior == 8 and control_of(folder).nprior == 0
    said = " ".join((folder / "README.txt").read_text().split())
    assert "covariance of 6 correlated" in said and "equations were too large" in said


@pytest.mark.programs(*MODEL, "pestpp-ies")
def test_ies_draws_from_the_covariance(pilot_points, tmp_path):
    folder = exported(pilot_points, tmp_path / "moved")
    # With this number of iterations, IES draws the realisations and runs only their mean.
    run_pest("pestpp-ies", folder, -2, ies_num_reals=3000, ies_enforce_bounds=False)
    drawn = pd.read_csv(folder / "case.0.par.csv", index_col=0)
    drawn.iloc[:, :-1] = np.log10(drawn.iloc[:, :-1])
    stated = pyemu.Cov.from_uncfile(str(folder / "prior.unc")).to_dataframe()
    stated = stated.loc[drawn.columns, drawn.columns].to_numpy()
    sizes = np.sqrt(np.outer(stated.diagonal(), stated.diagonal()))
    np.testing.assert_allclose(drawn.cov() / sizes, stated / sizes, atol=0.1)


def block(name, names, base=2.0):
    count, basis = len(names), (np.arange(len(names))[:, None], np.ones((len(names), 1)))
    limits = np.zeros(count), np.full(count, -2.0), np.full(count, 2.0)
    return Block(name, tuple(names), True, np.full(count, base), *basis, *limits)


def test_many_unrelated_parameters_need_no_matrix(tmp_path):
    candidate = Candidate("cells", (block("conductivity", [f"r{n}c1" for n in range(30_000)]),), {})
    names, _ = parameter_names(candidate)
    assert prior.write_covariance(tmp_path, candidate, {"none": Penalty.none(30_000)}, names) == 0
    (file,) = tmp_path.iterdir()
    assert (np.loadtxt(file, usecols=1, comments=["START", "END"]) == np.ones(30_000)).all()


def test_each_chain_of_neighbours_has_a_matrix_of_its_own(tmp_path):
    candidate = Candidate("cells", (block("conductivity", [f"r{n}c1" for n in range(200)]),), {})
    rows, (names, _) = np.delete(np.diff(np.eye(200), axis=0), 120, 0), parameter_names(candidate)
    smooth = Penalty(rows, np.zeros(198), np.zeros(198, bool))
    prior.write_covariance(tmp_path, candidate, {"smooth": smooth}, names)
    found = pyemu.Cov.from_uncfile(str(tmp_path / "prior.unc")).get(names).as_2d
    np.testing.assert_allclose(found, np.linalg.inv(rows.T @ rows + np.eye(200)), atol=1e-9)
    assert len(list(tmp_path.glob("*.cov"))) == 2


def test_parameter_names_show_property_layer_and_zone():
    zones = ["Sand & gravel-layer-2", "sand gravel-layer-2", "粘土-layer-1"]
    blocks = block("conductivity", zones, 1.0), block("conductance:RIV-2", ["all"])
    assert parameter_names(Candidate("", blocks, {})) == (
        [
            "conductivity_layer2_sand_gravel",
            "conductivity_layer2_sand_gravel_n2",
            "conductivity_layer1_3",
            "conductance_riv_2_mult",
        ],
        [*["conductivity_layer2"] * 2, "conductivity_layer1", "conductance_riv_2_mult"],
    )


def test_names_stay_distinct_and_short():
    assert distinct(["a", "a", "a_n2", "a"], ["_1"] * 4) == ["a_1", "a_n3_1", "a_n2_1", "a_n4_1"]
    long = labels(["x" * 300 + "1", "x" * 300 + "2"], "well")
    assert list(long.values()) == ["x" * 40, "x" * 40 + "_n2"]
    times = np.array([0, 36.5, 1e9])
    assert time_endings(Calendar(None, ""), times) == ["_t0", "_t36p5", "_t1000000000"]
