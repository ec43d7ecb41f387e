"""How the report shows a model that is plainly wrong, the bands' check and suspect samples."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers.report_text import text_of
from helpers.sites import resample, run, samples, save

import gwcv
from gwcv.forecast.uncertainty.limits import CONTRADICTED
from gwcv.report.drawing import curves, residuals
from gwcv.report.sections import forecasts
from gwcv.report.spotlight import Spotlight
from gwcv.report.variables import ShownVariable
from gwcv.results.reading import read_table

DRAWN = {"report": True}
TYPO = 3550.0


@pytest.fixture(scope="module")
def wrong(pristine_site, tmp_path_factory):
    """The samples are five times what the deck can give, and the study calibrates only K."""
    site = shutil.copytree(pristine_site, tmp_path_factory.mktemp("wrong") / "site")
    resample(site, ["concentration", "head"])
    table = samples(site)
    is_head = table["variable"] == "head"
    save(site, table.assign(value=np.where(is_head, table["value"] + 3, 5 * table["value"])))
    limits = {"concentration": 500, "head": 40}
    run(site, site / "out", options=DRAWN, errors=None, forecast={"limits": limits})
    return site / "out"


@pytest.fixture(scope="module")
def usual(pristine_site, tmp_path_factory):
    """The default inputs, noise and folds, with a final hold-out and one head mistyped."""
    site = shutil.copytree(pristine_site, tmp_path_factory.mktemp("usual") / "site")
    resample(site, ["concentration", "head"])
    table = samples(site)
    table.loc[table.index[table["variable"] == "head"][20], "value"] = TYPO
    save(site, table)
    validation = {"train_until": None, "hold_out_after": 5500}
    defaults = {"errors": None, "parameters": None, "forecast": {"method": "average"}}
    run(site, site / "out", options=DRAWN, validation=validation, **defaults)
    return site / "out"


def test_a_wrong_model_is_named_first_and_once(wrong):
    cautions = gwcv.read_results(wrong).summary["cautions"]
    page = (wrong / "report.html").read_text("utf-8")
    assert page.index('class="alarm"') < page.index('class="answer"')
    said = text_of(wrong)
    assert said.index(cautions["contradiction"]) < said.index("predicts the held-out samples")
    assert {"bias", "suspect_inputs"} <= cautions.keys()
    for key in cautions.keys() - {"unclear"}:
        assert said.count(cautions[key]) == 1, key
    assert not re.search(r"\b(nan|None|NaT|inf)\b|is clear", said)


def test_a_wrong_model_quotes_no_chance_and_never_says_never_against_a_sample(wrong):
    assert re.findall(r"[Cc]hance\w*", text_of(wrong)) == ["chances"]
    assert not list(wrong.glob("figures/chance*"))
    answers = gwcv.read_results(wrong).answers.query("variable == 'head'")
    denied = set(answers.loc[answers["verdict"] == CONTRADICTED, "well"])
    (table,) = (t for t in forecasts.answers(gwcv.read_results(wrong)) if t.name == "answers-head")
    first = table.rows[: len(denied)]
    assert denied and {row[0] for row in first} == denied
    assert all(row[-1] == CONTRADICTED and "not by" not in " ".join(row) for row in first)
    assert f"At {len(denied)} of 10 wells, the samples contradict the model" in text_of(wrong)
    beyond = set(gwcv.read_results(wrong).samples.query("value > 500")["well"])
    table = next(forecasts.answers(gwcv.read_results(wrong)))
    assert not any(
        cell.startswith("not by") for row in table.rows if row[0] in beyond for cell in row
    )


def test_the_bands_check_is_tabulated(usual):
    checks = gwcv.read_results(usual).summary["bands"]["held_out"]
    table = read_table(usual / "tables" / "band-check.csv").set_index("Variable")
    keys = "samples", "inside", "factor", "inside_widened", "final_samples", "final_inside"
    for name in ("concentration", "head"):
        assert table.loc[name].tolist() == pytest.approx([checks[name][key] for key in keys])
    assert "The final hold-out never widens anything" in text_of(usual)


def test_the_noise_is_shown_whole(usual):
    results = gwcv.read_results(usual)
    table, noise = read_table(usual / "tables" / "noise.csv"), results.noise
    np.testing.assert_allclose(table["Well offset"], noise["well_offset"])
    assert table["Outliers"].tolist() == noise["outliers"].tolist()
    parts = {"absolute": 1.0, "well_offset": 2.0, "round_shift": 2.0, "drift": 4.0}
    head = ShownVariable(results, "head")
    assert head.whole_noise(noise.assign(relative=0.0, **parts)) == (5, 0)
    assert head.whole_noise(noise.assign(relative=1.0, **parts)) == (1, 5)


@pytest.mark.parametrize("steady", [False, True])
def test_a_suspect_sample_is_marked_and_sets_no_axis(usual, steady):
    results = gwcv.read_results(usual)
    assert TYPO in results.samples.loc[results.samples["suspect"], "value"].tolist()
    results = replace(results, summary=results.summary | {"steady": steady})
    plates = [*curves.well_curves(Spotlight(results)), *residuals.plots(results)]
    plates = [plate for plate in plates if plate.name.endswith("head")]
    assert len(plates) == 2
    for plate in plates:
        panels = plate.figure.axes
        assert max(np.abs(panel.get_ylim()).max() for panel in panels) < 50
        assert any(line.get_marker() == "*" for panel in panels for line in panel.lines)
        assert "A star is a suspect sample" in plate.caption


def test_folds_of_wells_and_times_show_both_kinds_of_test(usual):
    table = read_table(usual / "tables" / "folds.csv")
    assert (table["Training wells"] + table["Wells tested earlier too"]).tolist() == [10] * 3
    trained, tested = (table[f"{kind} times (days)"] for kind in ("Training", "Test"))
    for before, after in zip(trained, tested, strict=True):
        assert float(re.findall(r"\d+", before)[-1]) < float(re.findall(r"\d+", after)[0])
    assert "Test, at the wells left out" in (usual / "figures" / "folds.svg").read_text("utf-8")


def test_the_other_inputs_have_a_table_of_their_own(usual):
    assert set(read_table(usual / "tables" / "parameters.csv")["Property"]) == {"K"}
    table = read_table(usual / "tables" / "other-inputs.csv")
    names = set(zip(table["Property"], table["Parameter"], strict=True))
    assert {("source", "start"), ("level of CHD", "part-2")} <= names
    assert "the delay of the source's beginning, in days" in text_of(usual)
