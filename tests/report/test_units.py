"""The report speaks in the names and units of the user's tables, and the files in the deck's."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers.report_text import first_page_of, text_of
from helpers.sites import resample, run, samples, save

import gwcv
from gwcv.decks.reading import read_deck
from gwcv.site.reading import read_site
from gwcv.study.variables import Term


def laboratory(site, table, unit, factor):
    """Save the concentrations as a laboratory would, and the heads in feet."""
    is_head = table["variable"] == "head"
    save(
        site,
        table.assign(
            value=table["value"] * np.where(is_head, 1 / 0.3048, factor),
            unit=np.where(is_head, "ft amsl", unit),
            variable=np.where(is_head, "head", "Zinc"),
        ),
    )


def test_the_report_is_the_same_whichever_unit_the_deck_uses(site, tmp_path):
    resample(site, ["concentration", "head"])
    laboratory(site, samples(site), "ug/L", 1)
    other = shutil.copytree(site, tmp_path / "other")
    deck = read_deck(site / "deck" / "flow.nam", site / "deck" / "transport.nam")
    for folder, unit, size in ((site, "ug/L", 1), (other, "mg/L", 1e-3)):
        for name, share in (("deck", 1), ("half", 0.5)):
            deck.write(folder / name, {"source": deck.properties["source"].values * size * share})
        results = run(
            folder,
            folder / "out",
            options={"report": True},
            model={"concentration_unit": unit},
            observations={"analyte": "Zinc"},
            errors={"concentration": {"absolute": 25 * size}},
            validation={"hold_out_after": 5840},
            scenarios=[
                {"name": "half", "flow": "half/flow.nam", "transport": "half/transport.nam"}
            ],
            forecast={"limits": {"concentration": 100 * size}},
        )
    assert results.summary["units"]["concentration"] == "mg/L"
    assert results.answers["limit"].max() == pytest.approx(0.1)
    assert "Zinc is forecast to exceed 100 ug/L" in first_page_of(other / "out")
    assert not re.search(r"mg/L|\d m in head|Concentration at", text_of(other / "out"))
    # These hold times, hashes, or figures that are nothing but rounding.
    unlike = {"inputs", "candidates", "checks", "program-check"}
    for path in (path for path in (site / "out" / "tables").iterdir() if path.stem not in unlike):
        ours, theirs = (pd.read_csv(own / "out" / "tables" / path.name) for own in (site, other))
        # A time within a phrase may be rounded to the next day.
        ours, theirs = (own.replace(r"day [\d,]+", "day", regex=True) for own in (ours, theirs))
        pd.testing.assert_frame_equal(ours, theirs, rtol=0.02, atol=0.02, obj=path.name)
    for path in (site / "out" / "figures").glob("*.svg"):
        labels = [
            re.findall(">([^<>]+)</text>", (own / "out" / "figures" / path.name).read_text("utf-8"))
            for own in (site, other)
        ]
        assert labels[0] == labels[1], path.name
    heads = results.curve.query("variable == 'head'").groupby("well")["value"].last()
    table = pd.read_csv(other / "out" / "tables" / "by-candidate-head.csv").set_index("Well")
    np.testing.assert_allclose(table["Reported"] * 0.3048, heads[table.index], rtol=1e-9)


def terms_of(site, **changes):
    model = {"concentration_unit": "mg/L"}
    return read_site(gwcv.load_study(site / "study.toml", model=model, **changes)).terms


def test_a_variable_takes_the_unit_of_most_of_its_rows_and_other_lengths_follow_heads(site):
    resample(site, ["concentration", "head"])
    laboratory(site, samples(site), "µg/L", 1000)
    table = samples(site)
    table.loc[0, ["value", "unit"]] = table.loc[0, "value"] / 1000, "mg/L"
    save(site, table)
    terms = terms_of(site, observations={"analyte": "Zinc"})
    assert terms["concentration"] == Term("Zinc", "µg/L", 1000)
    assert terms["mass_removed"] == Term("Zinc removed", "kg", 1)
    assert terms["drawdown"].unit == terms["head"].unit == "ft"
    assert terms["drawdown"].amount(1.0) == "3.28 ft"


def test_a_table_that_names_nothing_keeps_the_models_terms(site):
    assert terms_of(site)["concentration"] == Term("concentration", "mg/L", 1)
    assert terms_of(site, report={"analyte": "Boron"})["concentration"].name == "Boron"


def test_a_sole_analyte_gives_its_name_and_a_suspect_sample_is_quoted_as_typed(site):
    table = samples(site).drop(columns="variable").assign(analyte="Zinc", unit="ug/L")
    table["value"] = (1000 * table["value"]).round()
    table.loc[90, "value"] = 9876540
    save(site, table)
    summary = run(site, model={"concentration_unit": "mg/L"}, errors=None).summary
    assert "9,876,540 ug/L against" in summary["cautions"]["suspect_samples"]
    assert "ug/L in Zinc" in summary["headline"]
