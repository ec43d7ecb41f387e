"""Every documented value of every option runs through to the report."""

import re
from typing import Literal, get_args, get_origin

import pytest
from helpers.option_studies import CASES, STUDIES
from helpers.pest_setups import SmallSetup
from helpers.report_text import text_of
from pydantic import BaseModel

import gwcv
from gwcv.study.aquifer import AquiferDescription
from gwcv.study.choices import AQUIFERS, ENSEMBLE_CALIBRATORS, CalibratorName, SimulatorName
from gwcv.study.schema import Study
from gwcv.study.shipped import shipped

SETUP_STUDY = {
    "validation": {"scheme": "leave-groups-out"},
    "candidates": [
        {"parameter_groups": {"k": "tied", "level": "fixed"}},
        {"parameter_groups": {"k": "free"}},
    ],
}


def parts(annotation):
    """The tables and the listed values that a key's type is made of."""
    if annotation is bool:
        yield from (True, False)
    elif get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from parts(argument)


def owner(table, key):
    """A key that several tables inherit is one option."""
    return next(t.__name__ for t in table.__mro__[::-1] if key in getattr(t, "model_fields", ()))


def documented(table):
    for key, field in table.model_fields.items():
        for part in parts(field.annotation):
            yield from (
                documented(part) if isinstance(part, type) else [(owner(table, key), key, part)]
            )


def given(table, settings):
    for key, field in table.model_fields.items():
        value = settings.get(key, {} if isinstance(field.default, BaseModel) else field.default)
        inner = next((part for part in parts(field.annotation) if isinstance(part, type)), None)
        by_name = get_origin(field.annotation) is dict
        for item in value.values() if by_name else value if isinstance(value, list) else [value]:
            if inner and isinstance(item, dict):
                yield from given(inner, item)
            elif isinstance(item, str | bool):
                yield owner(table, key), key, item


def test_the_studies_give_every_value_of_every_option():
    used = set()
    for own in STUDIES.values():
        used |= {*given(Study, own.settings), *given(AquiferDescription, own.description)}
    used |= {*given(Study, SETUP_STUDY)}
    # tests/site/pest runs a study with each of these.
    used |= {("Calibration", "calibrator", name) for name in ("builtin", *ENSEMBLE_CALIBRATORS)}
    assert {*documented(Study), *documented(AquiferDescription)} - used == set()


def test_the_command_line_offers_the_study_files_choices(gwcv_cli):
    shown = gwcv_cli("demo", "--help").out
    for values in (get_args(SimulatorName), get_args(CalibratorName), AQUIFERS):
        assert "|".join(values) in shown
    assert "--calibrator" not in gwcv_cli("simulate", "--help").out


def assert_reported(results, folder):
    page = text_of(folder)
    assert results.summary["headline"] in page and "The inputs and programs" in page
    assert not re.search(r"\b(nan|None|NaT|inf)\b", page)
    assert (folder / "handover" / "conductivity.gpkg").exists()


@pytest.mark.parametrize("options", CASES)
def test_a_study_runs_through_to_its_report(options, tmp_path):
    study = options.load(tmp_path)
    results = gwcv.run(study, tmp_path / "out", jobs=1)
    assert results.summary["bands"]["method"] == study.uncertainty.method
    assert results.summary["scheme"] == study.validation.scheme
    assert_reported(results, tmp_path / "out")


def test_a_pest_setup_runs_through_to_its_report(tmp_path):
    setup = SmallSetup(tmp_path / "setup")
    for own in list(setup.observations.values())[:48:2]:
        own[2] = "early"
    results = setup.write().run({"report": True}, **SETUP_STUDY)
    assert results.selected == "k free" and results.summary["headline"] in text_of(tmp_path / "out")


@pytest.mark.parametrize("grid", AQUIFERS)
def test_each_shipped_grid_runs_through_to_its_report(grid, tmp_path):
    heads = {"concentration": None, "head": {"absolute": 0.02}}
    study = gwcv.load_study(
        shipped("templates") / "synthetic-zones" / "study.toml",
        model={"aquifer": grid},
        synthetic={"noise": heads},
        errors=None,
        candidates=[{"zones": [1, 1]}],
        forecast={"limits": None, "maps": []},
        uncertainty={"method": "none"},
        calibration={"iterations": 1},
    )
    assert_reported(gwcv.run(study, tmp_path, jobs=1), tmp_path)
