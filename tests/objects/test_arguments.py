"""The public functions take a study in any form, and say what to pass for a wrong argument."""

import tomllib
from datetime import datetime

import flopy
import numpy as np
import pandas as pd
import pytest
from helpers import flopy_models as models
from helpers.sites import STUDY

import gwcv

TABLE = models.samples()
LINES = {"line": gwcv.Model(np.polyval, [0.0, 0.0])}
X = np.arange(20.0)
Y = X + np.random.default_rng(0).normal(size=20)


def test_a_path_a_dict_and_a_study_are_one_study(site, monkeypatch):
    monkeypatch.chdir(site)
    study = gwcv.load_study(site / "study.toml")
    forms = ["study.toml", site / "study.toml", tomllib.loads(STUDY), study]
    assert all(gwcv.load_study(form) == study for form in forms)
    assert all(gwcv.simulate(form).equals(gwcv.simulate(study)) for form in forms)
    assert gwcv.run("study.toml", jobs=np.int64(1), budget=1e3).selected == "6 zones"


def test_a_study_is_changed_as_its_file_is(site):
    changes = {"errors": None, "forecast": {"every": None}, "parameters": {"k": {"initial": 2}}}
    changed = gwcv.load_study(gwcv.load_study(site / "study.toml"), **changes)
    assert changed == gwcv.load_study(site / "study.toml", **changes)


def test_the_dict_is_left_as_it_was():
    settings = models.study_of(aquifer="small")
    gwcv.load_study(settings, observations={"interpolate": True})
    assert settings["observations"].keys() == {"wells", "samples"}
    assert settings["observations"]["wells"] is models.WELLS


def test_numpy_and_pandas_values_are_settings():
    study = gwcv.load_study(
        models.study_of(aquifer="small", start=pd.Timestamp("2020-01-01")),
        forecast={"until": np.datetime64("2030-01-01", "ns"), "every": np.float32(0.1)},
        validation={"origins": np.array([1, 2]), "hold_out_wells": models.WELLS["well"]},
    )
    assert (study.forecast.until, study.forecast.every) == (datetime(2030, 1, 1), 0.1)
    assert (study.validation.origins, study.validation.hold_out_wells) == ([1, 2], [*"ABC"])


def test_an_aquifer_description_may_be_a_dict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = gwcv.load_study(models.study_of(aquifer="small")).model.aquifer
    (tmp_path / "small.toml").write_bytes(small.read_bytes())
    (tmp_path / "coarse.toml").write_text('like = "small.toml"\n[grid]\ncell = 100')
    forms = "coarse.toml", {"like": "small.toml", "grid": {"cell": np.int64(100)}}
    first, second = (gwcv.simulate(models.study_of(aquifer=form)) for form in forms)
    assert first.equals(second)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"budget": True}, "budget takes .* whole number from 0 up, not True"),
        ({"budget": -1}, "budget takes"),
        ({"budget": 2.5}, "budget takes"),
        ({"jobs": 0}, "jobs takes None for every core.* from 1 up, not 0"),
        ({"jobs": "2"}, "jobs takes"),
        ({"simulator": "mf6"}, "simulator takes one of 'auto', 'builtin', 'modflow', not 'mf6'"),
        ({"simulator": X}, "simulator takes one of .* not an array"),
        ({"calibrator": "pest"}, "calibrator takes one of 'auto', 'builtin'"),
        ({"report": "no"}, "report takes True or False"),
        ({"out": 3}, "out takes the path of a folder"),
        ({"out": ""}, "out takes the path of a folder"),
        ({"client": 4}, "client takes a Dask Client"),
    ],
)
def test_a_wrong_option_is_refused(options, words):
    with pytest.raises(gwcv.InputError, match=words):
        gwcv.run(models.study_of(aquifer="small"), **options)


@pytest.mark.parametrize("function", [gwcv.load_study, gwcv.run, gwcv.simulate])
@pytest.mark.parametrize("given", [None, 3, [], TABLE, ".", b"study.toml"], ids=type)
def test_what_is_no_study_is_refused(function, given):
    with pytest.raises(gwcv.InputError, match="the path of a study file, a dict of its tables"):
        function(given)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": {"flow": TABLE}}, "model.flow takes a FloPy Modflow .* not a DataFrame"),
        ({"model": {"transport": 3}}, "model.transport takes a FloPy Mt3dms"),
        ({"model": {"aquifer": TABLE}}, "model.aquifer takes an aquifer description"),
        ({"model": TABLE}, "model: this should be a valid dictionary.* not a DataFrame"),
        ({"model": {"periods": True}}, "model.periods takes a number, not True"),
        ({"observations": {"samples": {"a": [1]}}}, "samples takes a DataFrame or the path"),
        ({"observations": {"samples": [TABLE, TABLE]}}, "samples takes a DataFrame or the path"),
        ({"observations": {"samples": "absent.csv"}}, "Paths start from the working folder"),
        ({"candidates": [{"zones": TABLE}]}, r"candidates\[1\].zones takes .* a GeoDataFrame"),
        ({"candidates": [{"zones": 4}]}, r"candidates\[1\].zones takes rows and columns"),
        ({"candidates": [{"zones": (1, 2, 3)}]}, r"candidates\[1\].zones takes rows and columns"),
        ({"candidates": [{"pilot_points": X}]}, "pilot_points takes rows and columns"),
        ({"forecast": {1: 2}}, "forecast takes keys that are text"),
        ({"forecast": {"limits": {"head": True}}}, "forecast.limits.head takes a number"),
        ({"forecast": {"every": np.timedelta64(3, "W")}}, "the model's unit of time"),
        ({"forcast": {}}, "Did you mean forecast"),
    ],
)
def test_a_wrong_setting_is_refused(changes, words):
    with pytest.raises(gwcv.InputError, match=words):
        gwcv.load_study(models.study_of(aquifer="small"), **changes)


def test_a_model_in_the_wrong_place_is_refused(tmp_path):
    flow = models.modflow(tmp_path)
    wrong = {
        "such as {.model.: {.flow.: model}": flow,
        "Pass the Modflow model as flow": models.study_of(flow=models.mt3d(flow)),
        "not a ModflowLpf": models.study_of(flow=flow.lpf),
        "has no DIS package": models.study_of(flow=flopy.modflow.Modflow(exe_name=None)),
        "needs a model and a TDIS": models.study_of(flow=models.simulation(tmp_path)),
        "takes a DataFrame": {"model": {"flow": flow}, "observations": {"samples": flow}},
    }
    for words, given in wrong.items():
        with pytest.raises(gwcv.InputError, match=words):
            gwcv.load_study(given)


def test_results_are_read_only_from_a_path():
    with pytest.raises(gwcv.InputError, match="the path of a results folder, not a DataFrame"):
        gwcv.read_results(TABLE)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"models": list(LINES.values())}, "models takes a dict"),
        ({"models": {1: LINES["line"]}}, "names that are text"),
        ({"models": {"line": np.polyval}}, r"takes a gwcv.Model\(function, start\)"),
        ({"models": {"line": gwcv.Model([0.0], np.polyval)}}, "takes a function"),
        ({"models": {"line": gwcv.Model(np.polyval, "low")}}, "takes a vector of numbers"),
        ({"models": {"line": gwcv.Model(np.polyval, [0, 0], ([0] * 3, 1))}}, "takes bounds"),
        ({"x": None}, "x takes an array"),
        ({"x": 3}, "one row of x"),
        ({"y": ["high"] * 20}, "y takes a vector of numbers"),
        ({"time": ["May"] * 20}, "time takes a number for each row"),
        ({"time": X * np.nan}, "needs a finite number"),
        ({"groups": [1, None] * 10}, "groups takes a label"),
        ({"noise": 0.1}, "noise takes a dict"),
        ({"robust": "yes"}, "robust takes True or False"),
        ({"folds": True}, "folds takes a number"),
    ],
)
def test_select_refuses_a_wrong_argument(changes, words):
    with pytest.raises(gwcv.InputError, match=words):
        gwcv.select(**{"models": LINES, "x": X, "y": Y} | changes)


def test_a_selection_refuses_a_wrong_argument():
    found = gwcv.select(LINES, X, Y)
    calls = {
        "model takes one of 'line', not 'curve'": lambda: found.predict(X, "curve"),
        "two different parameters": lambda: found.surface(0, 2),
        "first takes a parameter's position": lambda: found.surface("p1"),
        "steps takes": lambda: found.sample(steps=0),
    }
    for words, call in calls.items():
        with pytest.raises(gwcv.InputError, match=words):
            call()
