"""Small studies that between them give every documented value of every option.

Each entry has the changes to a base aquifer and to a base study. Tables of samples are written
from the aquifer's own values, in the form that each table's settings describe.
"""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta

import pandas as pd
import pytest

from gwcv.decks.builders.build import build_deck
from gwcv.study.aquifer import read_aquifer
from gwcv.study.tables import merged
from helpers.described import VALLEY, Case

TIMES = [250, 500, 750, 1000]
PERIOD = {"length": 500, "recharge": 4e-4}
AQUIFER = VALLEY | {
    "periods": [PERIOD, PERIOD | {"recharge": 3e-4}, PERIOD | {"steady": False, "steps": 2}],
    "wells": [{"x": 650, "y": 250, "rate": -40, "periods": [2, 3]}],
}
SOLUTE = {
    "transport": {"porosity": 0.02, "dispersivity": [50, 5, 1], "step": 125},
    "sources": [{"x": [0, 200], "y": [0, 600], "infiltration": 4e-4, "concentration": 100}],
}
RIVER = {"name": "stream", "package": "RIV"}
DATE_FORMS = {"day-first": "%d/%m/%Y", "month-first": "%m/%d/%Y", "year-first": "%Y/%m/%d"}
START = date(2020, 1, 1)


def table(variable, **settings):
    return {"samples": f"{variable}.csv", "variable": variable} | settings


def side(name, kind):
    leaky = {"conductance": 0.001} if kind != "fixed-head" else {}
    return {"side": name, "kind": kind, "head": 23} | leaky


def moved_by(advection):
    return merged(SOLUTE, {"transport": {"advection": advection}})


@dataclass(frozen=True)
class Options:
    """`own_deck` writes the aquifer as a deck with no length unit, and gives that to the study."""

    study: dict
    aquifer: dict = field(default_factory=dict)
    programs: tuple = ()
    own_deck: bool = False

    @property
    def settings(self):
        usual = {"observations": table("head"), "calibration": {"iterations": 3}}
        return merged(usual, self.study)

    @property
    def description(self):
        return merged(AQUIFER, self.aquifer)

    def load(self, folder):
        case, settings = Case(folder, self.description), self.settings
        if self.own_deck:
            settings["model"] = settings["model"] | _own_deck(folder, settings["model"])
        tables = [settings["observations"], *settings["observations"].get("more", ())]
        places = {"flow": ["stream"], "mass_removed": ["stream"], "head_difference": ["drop"]}
        places |= {"stage": ["level"]}
        for own in tables:
            variable = own["variable"].replace("depth-to-water", "head")
            wells = places.get(variable, case.wells)
            rows = [(well, time, variable, 1) for well in wells for time in TIMES]
            case.save(pd.DataFrame(rows, columns=["well", "time", "variable", "value"]))
            plain = {k: v for k, v in settings.items() if k in ("model", "gauges", "differences")}
            _write(folder, case.simulated({variable: 0.01}, **plain), own)
        return case.study(**settings)


def _own_deck(folder, model):
    """With MODFLOW 6 observations of a head and a concentration, for gauges to read."""
    build_deck(read_aquifer(folder / "base.toml"), model["program"]).write(folder / "deck", {})
    for path in (folder / "deck").iterdir():
        path.write_text(re.sub(r"(?im)^ *LENGTH_UNITS.*\n", "", path.read_text()))
    for name, kind in {"flow": "HEAD", "transport": "CONCENTRATION"}.items():
        if (names := folder / "deck" / f"{name}.nam").exists():
            listed = f"  OBS6 {name}.obs\nEND packages"
            names.write_text(re.sub("(?i)END packages", listed, names.read_text()))
            lines = f"BEGIN CONTINUOUS FILEOUT {name}.csv\n{kind} {kind} 1 3 3\nEND CONTINUOUS\n"
            names.with_suffix(".obs").write_text(lines)
    return {"flow": "deck/mfsim.nam", "aquifer": None, "program": None}


def _write(folder, samples, settings):
    samples = samples[["well", "time", "value"]].copy()
    if settings["variable"] == "depth-to-water":
        samples = samples.assign(value=40 - samples["value"], datum=40)
    if order := settings.get("date_order"):
        days = [START + timedelta(days=time) for time in samples.pop("time")]
        samples["date"] = [day.strftime(DATE_FORMS[order]) for day in days]
    if codes := [*settings.get("qualifiers", ())]:
        samples["qualifier"] = codes + [""] * (len(samples) - len(codes))
    decimal = "," if settings.get("decimal") == "comma" else "."
    samples.to_csv(folder / settings["samples"], sep=";", decimal=decimal, index=False)


STUDIES = {
    "every variable": Options(
        {
            "model": {"start": START.isoformat(), "map_unit": "m"},
            "observations": {
                **table("head", date_order="day-first", decimal="point"),
                "qualifiers": {"X": "use", "Y": "leave-out", "Z": "dry"},
                "wells_decimal": "point",
                "more": [
                    table(
                        "concentration", date_order="month-first", qualifiers={"L": "non-detect"}
                    ),
                    table(
                        "drawdown", date_order="year-first", decimal="comma", partial_dates="middle"
                    ),
                    *map(table, ("head_change", "head_difference", "flow", "mass_removed")),
                ],
            },
            "gauges": [RIVER | {"measures": ["flow", "mass_removed"], "positive": "out"}],
            "differences": [{"name": "drop", "well": "W1", "minus": "W5"}],
            "candidates": [{"zones": "deck"}, {"zones": [1, 2], "regularisation": "none"}],
            "parameters": {"k": {"layout": "candidate", "prior": True}},
            "validation": {"scheme": "rolling-origin", "race": False},
            "forecast": {"method": "average", "limits": {"concentration": 5, "head": 30}},
            "uncertainty": {"method": "linear"},
        },
        SOLUTE | {"boundaries": [side("west", "drain")]},
    ),
    "fosm": Options(
        {
            "model": {"map_unit": "ft"},
            "observations": {
                **table("depth-to-water", partial_dates="leave-out", trust_values=True),
                "wells_decimal": "comma",
                "interpolate": True,
                "skip_off_grid": True,
                "skip_outside_times": True,
                "duplicates": "highest",
            },
            "gauges": [RIVER | {"positive": "in"}],
            "errors": {"robust": True},
            "candidates": [{"pilot_points": [2, 2], "regularisation": "tikhonov", "weights": [1]}],
            "parameters": {"recharge": {"layout": "periods", "prior": False}},
            "validation": {"scheme": "leave-wells-out", "folds": "each-well"},
            "forecast": {
                "method": "refit",
                "hold_last_period": True,
                "until": 2000,
                "lower_limits": {"head": 23},
            },
            "uncertainty": {"method": "fosm"},
        },
        {"length_unit": "ft", "time_unit": "hours", "boundaries": [side("north", "general-head")]},
    ),
    "ensemble": Options(
        {
            "model": {"map_unit": "us-ft"},
            "observations": table("concentration"),
            "candidates": [{"zones": [1, 2], "regularisation": "l1", "per_layer": True}],
            "parameters": {
                "k": {"zones": {"r1c1-layer-1": {"fixed": True}}},
                "porosity": {"layout": "layers"},
                "recharge": {"layout": "uniform", "fixed": True},
                "head_offset": {"RIV": {"prior": False}},
            },
            "validation": {"scheme": "train-test"},
            "forecast": {"method": "training-fit"},
            "uncertainty": {"method": "ensemble", "members": 10, "export": True},
        },
        moved_by("central") | {"length_unit": "ft", "time_unit": "minutes"},
    ),
    "mcmc": Options(
        {
            "candidates": [{"zones": [1, 1], "regularisation": "early-stopping"}],
            "parameters": {"k": {"zones": {"r1c1": {"preferred": 1.2}}}},
            "validation": {"scheme": "blocked-k-fold", "folds": 2},
            "uncertainty": {"method": "mcmc", "members": 10},
            "calibration": {"simulator": "builtin"},
        },
        {"time_unit": "seconds", "periods": [PERIOD | {"length": 1500}], "wells": []},
    ),
    "no bands": Options(
        {
            "observations": table("concentration"),
            "candidates": [{"zones": [1, 2], "regularisation": "target-misfit"}],
            "parameters": {"head_offset": {"CHD": {"prior": True}}},
            "validation": {"scheme": "shuffle-split", "folds": 2},
            "forecast": {"limits": {"concentration": 5}},
            "uncertainty": {"method": "none"},
        },
        moved_by("tvd") | {"time_unit": "years", "boundaries": [side("south", "fixed-head")]},
    ),
    "every input": Options(
        {
            "model": {"calibrated_until": 250},
            "observations": table("concentration"),
            "candidates": [
                {"pilot_points": [2, 2], "within": "deck", "regularisation": "geostatistical"},
                {"zones": [1, 1], "parameters": {"source_start": {"fixed": True}}},
            ],
            "parameters": {"calibrate_rest": True, "source_start": {"spread": 50}},
            "validation": {"scheme": "wells-and-times"},
        },
        SOLUTE | {"conductivity": {"zones": [[5, 8]]}},
    ),
    "modflow 6": Options(
        {
            "model": {"program": "modflow6", "solver": {"complexity": "simple"}},
            "observations": {"deck_length_unit": "m"},
            "calibration": {"simulator": "modflow"},
            "validation": {"scheme": "train-test"},
        },
        {"boundaries": [side("east", "general-head")]},
        ("mf6",),
    ),
    "modflow 6 stage": Options(
        {
            "model": {"program": "modflow6", "solver": {"complexity": "moderate"}},
            "observations": {"deck_length_unit": "ft", "more": [table("stage")]},
            "gauges": [{"name": "level", "column": "HEAD", "measures": ["stage"]}],
            "validation": {"scheme": "train-test"},
        },
        programs=("mf6",),
        own_deck=True,
    ),
    "modflow 6 concentration": Options(
        {
            "model": {"program": "modflow6", "solver": {"complexity": "complex"}},
            "observations": {"deck_length_unit": "cm"},
            "gauges": [{"name": "tap", "column": "CONCENTRATION", "measures": ["concentration"]}],
            "validation": {"scheme": "train-test"},
        },
        SOLUTE,
        ("mf6",),
        own_deck=True,
    ),
    "pest++ and mt3dms": Options(
        {
            "model": {"transport_program": "mt3dms"},
            "observations": table("concentration"),
            "calibration": {"calibrator": "pestpp", "iterations": 1},
            "validation": {"scheme": "train-test"},
        },
        SOLUTE,
        ("mf2005", "mt3dms", "pestpp-glm"),
    ),
    "mt3d-usgs": Options(
        {
            "model": {"transport_program": "mt3d-usgs"},
            "observations": table("concentration"),
            "validation": {"scheme": "train-test"},
        },
        SOLUTE,
        ("mf2005", "mt3dusgs"),
    ),
}
CASES = [
    pytest.param(own, id=name, marks=[pytest.mark.programs(*own.programs)])
    for name, own in STUDIES.items()
]
