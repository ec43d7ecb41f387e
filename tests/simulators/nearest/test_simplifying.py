"""Simplifying is a function from one Aquifer to another, and needs no real program."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.random_decks import probes_at, values_from
from helpers.random_flow import random_flow_deck

from gwcv.aquifer.model import OmittedBoundary
from gwcv.aquifer.quantities import HEAD
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.nearest.simplifying import simplified
from gwcv.simulators.nearest.survey import Survey


def everywhere(aquifer, variable):
    """The values in every cell at the end of the one period."""
    probes = probes_at(range(len(aquifer.cells)), **{variable: [aquifer.periods[0].length]})
    return values_from(BuiltinSimulator(aquifer, probes))


@pytest.mark.parametrize("water_table", [True, False])
@pytest.mark.parametrize("nature", ["river", "lake", "other"])
def test_a_stand_in_gives_the_surveyed_heads(tmp_path, nature, water_table):
    site = {"shape": (1, 5, 6), "steady": [True], "package": "LPF", "convertible": True}
    whole = random_flow_deck(tmp_path, 3, **site, marked=True, packages=["RIV", "RCH"]).aquifer
    heads = np.where(whole.cells.active, everywhere(whole, "head"), np.nan)
    flows = everywhere(whole, "flow:RIV")
    survey = Survey(np.zeros(1, int), heads, heads[None], {"RIV": flows[None]})
    lacking = replace(
        whole,
        boundaries={"RCH": whole.boundaries["RCH"]},
        omitted_boundaries={"RIV": OmittedBoundary(nature, np.flatnonzero(flows))},
    )
    near, wet = simplified(lacking, survey, {}, water_table), whole.cells.active
    assert uncovered(near, {HEAD}) == []
    assert near.cells.thins.any() == water_table
    assert np.abs(everywhere(lacking, "head") - heads)[wet].max() > 1e-3
    assert everywhere(near, "head")[wet] == pytest.approx(heads[wet], abs=1e-8)
