"""A grid of four columns, on which monitoring tables are read."""

from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest

from gwcv.aquifer.grid import StructuredGrid
from gwcv.aquifer.properties import Property
from gwcv.aquifer.timing import Period
from gwcv.monitoring.advice import with_all_advice
from gwcv.monitoring.reading import Monitoring
from gwcv.study.calendar import Calendar
from gwcv.study.observations import Observations
from gwcv.study.tables import validated

WELLS = "well,x,y,layer,ground,toc\nA,50,150,1,21,21.5\nB,150,50,2,22,22.5\n"
TOPS = np.array([20.0, 10.0])[:, None, None] * np.ones((2, 2, 2))
GRID = StructuredGrid(TOPS, TOPS - 10, TOPS > 0, np.full(2, 100.0), np.full(2, 100.0))
START = date(2020, 1, 1)


@pytest.fixture
def read(tmp_path):
    """Two layers of four cells, with K of 1 over 3. A table is its text, or a path."""

    def tables(
        samples,
        wells=WELLS,
        grid=GRID,
        start=START,
        model_units=("m", "mg/L"),
        starting_head=None,
        **settings,
    ):
        for key, table in {"samples": samples, "wells": wells}.items():
            if isinstance(table, str):
                (tmp_path / f"{key}.csv").write_text(table, "utf-8-sig")
            if table is not None:
                settings[key] = f"{key}.csv" if isinstance(table, str) else table
        deck = SimpleNamespace(
            length_unit=model_units[0],
            periods=[Period(np.ones(1), True), Period(np.full(1, 19999.0), False)],
            properties={"conductivity": Property(np.repeat([1.0, 3.0], 4), np.arange(8))},
            active=lambda variable: grid.active,
        )
        given = validated(Observations, settings, tmp_path, "study")
        heads = None if starting_head is None else np.full(grid.shape, starting_head)

        def attempt(given):
            calendar = Calendar(start, "days")
            found = Monitoring(given, deck, grid, calendar, model_units[1], starting_head=heads)
            return found, found.samples(deck, {"head": 20000, "concentration": 20000})

        found, samples = with_all_advice(given, attempt)
        return SimpleNamespace(
            **vars(samples),
            wells=found.wells,
            names=found.wells.names[samples.well].tolist(),
            notes=" ".join(found.ledger.notes),
            left_out={entry.reason: entry.count for entry in found.ledger.left_out},
        )

    return tables
