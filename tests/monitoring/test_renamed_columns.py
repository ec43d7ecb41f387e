"""Whichever column of a valid table gets a nonsense header, no sample changes in silence.

Nor does one change if the user writes the lines that a refusal gives.
"""

import string
import tomllib
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from gwcv.errors import InputError


def visits(random):
    """Both wells, each on some days of its own."""
    days = [
        (well, day) for well in "AB" for day in random.choice(300, random.integers(3, 7), False)
    ]
    table = pd.DataFrame(days, columns=["Well", "Date"])
    table["Date"] = [date(2020, 1, 2) + timedelta(int(day)) for day in table["Date"]]
    if random.random() < 0.5:
        table["Time"] = [f"{hour:02}:30" for hour in random.integers(6, 18, len(table))]
    return table


def marked(random, table, value):
    """Give results, of which some are non-detects that are marked in one of the usual ways."""
    size = len(table)
    below = random.permutation(np.arange(size) < random.integers(1, size - 1))
    table[value] = np.where(below, 0.5, random.uniform(1, 90, size).round(2)).astype(object)
    way = random.integers(6)
    if way == 0:
        table["Qualifier"] = np.where(
            below, "U", random.choice(["", "J", "R"], size, p=[0.6, 0.3, 0.1])
        )
    elif way == 1:
        table["Prefix"] = np.where(below, "<", random.choice(["", "="]))
    elif way == 2:
        table["Detect flag"] = np.where(below, "N", "Y")
    elif way == 3:
        table["Censored"] = np.where(below, *random.choice([["1", "0"], ["TRUE", "FALSE"]]))
    elif way == 4:
        table["Comments"] = np.where(below, "not detected", random.choice(["", "cloudy"], size))
    else:
        table.loc[below, value] = "ND"
    if way == 5 or random.random() < 0.4:
        table.loc[below, value] = "ND" if way == 5 else random.choice(["", "0"])
        table["Reporting limit"] = 0.5
        if random.random() < 0.5:
            table["Limit unit"] = random.choice(["ug/L", "mg/L"])
    return table


def laboratory(random):
    table, settings = visits(random), {"analyte": "Zinc"}
    parts = [table.assign(Analyte=name) for name in ("Zinc", "Iron")[: random.integers(1, 3)]]
    if random.random() < 0.5:
        parts = [
            p.assign(Fraction=f)
            for p in parts
            for f in random.choice([["D", "T"], ["Dissolved", "Total"]])
        ]
        settings["where"] = {"Fraction": str(parts[0]["Fraction"][0])}
    table = marked(random, pd.concat(parts, ignore_index=True), "Result")
    table["Units"] = random.choice(["ug/L", "mg/L"], len(table) if random.random() < 0.5 else None)
    return table, settings


def several_variables(random):
    table = pd.concat([visits(random).assign(Variable=v) for v in ("head", "concentration")])
    table = table.reset_index(drop=True)
    table["Value"] = random.uniform(12, 19, len(table)).round(2)
    return table, {"variable": "head"} if random.random() < 0.5 else {}


def a_column_for_each_variable(random):
    table = marked(random, visits(random), "Concentration")
    return table.assign(Head=random.uniform(12, 19, len(table)).round(2)), {}


def a_column_for_each_analyte(random):
    table = marked(random, visits(random), "NO3")
    others = ["ND", "<1", "2.5"][: random.integers(1, 4)]
    table["NO2"], table["NO2 flag"] = (
        random.choice(others, len(table)),
        random.choice(["", "U"], len(table)),
    )
    # The study says which column the codes belong to, since their places are shuffled.
    roles = {
        "Qualifier": "qualifier",
        "Prefix": "prefix",
        "Detect flag": "detected",
        "Censored": "censored",
    }
    columns = {role: header for header, role in roles.items() if header in table}
    return table, {"analyte": "NO3", "columns": columns}


def field_sheet(random):
    table = visits(random)
    table["DTW"] = random.uniform(2, 6, len(table)).round(2).astype(object)
    table["Units"] = random.choice(["ft", "m", "cm"])
    if random.random() < 0.5:
        table.loc[0, ["DTW", "Status"]] = "", "Dry"
    return table, {}


def a_column_for_each_well(random):
    table = visits(random).drop(columns="Well").drop_duplicates("Date")
    table = pd.concat([table.assign(Parameter=name) for name in ("Zinc", "Iron")])
    for well in "AB":
        table[well] = random.uniform(1, 90, len(table)).round(2)
    return table.assign(Unit="ug/L"), {"analyte": "Zinc"}


def wells_table(random):
    table = pd.DataFrame({"Well": ["A", "B"], "X": [50, 150], "Y": [150, 50]})
    table["Ground level"] = random.uniform(20, 22, 2).round(2)
    if random.random() < 0.5:
        table["TOC"] = (table["Ground level"] + random.uniform(-0.2, 1, 2)).round(2)
    if random.random() < 0.5:
        return table.assign(**{"Layer": [1, 1], "Bottom layer": [2, 1]})
    return table.assign(**{"Screen top": [16, 8], "Screen bottom": [12, 3]})


def outcome(read, samples, wells, settings):
    found = read(samples.to_csv(index=False), wells.to_csv(index=False), **settings)
    numbers = found.time, found.value, found.censored, found.wells.cells, found.wells.weights
    return found.names, found.variable.tolist(), [np.round(n * 1.0, 9).tolist() for n in numbers]


def after_sure_advice(read, samples, wells, settings):
    """Follow every refusal that leaves nothing to fill in. The outcome is None if one does."""
    for tries in (1, 2, 3):
        try:
            return outcome(read, samples, wells, settings), tries
        except InputError as refusal:
            if not (lines := str(refusal).partition("with the same key:")[2]):
                break
            settings = settings | tomllib.loads(lines)
    return None, tries


LAYOUTS = (
    laboratory,
    several_variables,
    a_column_for_each_variable,
    a_column_for_each_analyte,
    field_sheet,
    a_column_for_each_well,
)


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.__name__)
@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 400), marks=pytest.mark.slow)])
def test_the_samples_stay_the_same_or_the_table_is_refused(read, layout, seeds):
    changed, cured = [], 0
    for seed in seeds:
        random = np.random.default_rng(seed)
        (samples, settings), wells = layout(random), wells_table(random)
        samples = samples[random.permutation(samples.columns)]
        expected = outcome(read, samples, wells, settings)
        for table in (samples, wells):
            for header in table.columns:
                nonsense = "".join(random.choice([*string.ascii_lowercase], 7))
                renamed = table.rename(columns={header: nonsense})
                tables = (renamed, wells) if table is samples else (samples, renamed)
                found, tries = after_sure_advice(read, *tables, settings)
                if found not in (None, expected):
                    changed.append((seed, header, tries))
                cured += tries > 1 and found is not None
    assert changed == []
    assert cured > len(seeds) / 2
