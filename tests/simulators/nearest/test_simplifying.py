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


def everywhere(aquifer, variable, **properties):
    """The values in every cell at the end of the one period."""
    probes = probes_at(range(len(aquifer.cells)), **{variable: [aquifer.periods[0].length]})
    return values_from(BuiltinSimulator(aquifer, probes), properties)


def survey_of(whole, **properties):
    heads = np.where(whole.cells.active, everywhere(whole, "head", **properties), np.nan)
    flows = everywhere(whole, "flow:RIV", **properties)
    return Survey(np.zeros(1, int), heads, heads[None], {"RIV": flows[None]})


def without_river(whole, nature):
    omitted = OmittedBoundary(nature, whole.boundaries["RIV"][0].cells)
    kept = {"RCH": whole.boundaries["RCH"]}
    return replace(whole, boundaries=kept, omitted_boundaries={"RIV": omitted})


@pytest.fixture
def whole(tmp_path):
    site = {"shape": (1, 5, 6), "steady": [True], "package": "LPF", "convertible": True}
    return random_flow_deck(tmp_path, 3, **site, marked=True, packages=["RIV", "RCH"]).aquifer


@pytest.mark.parametrize("nature", ["river", "lake", "well", "other"])
def test_a_stand_in_gives_the_surveyed_heads(whole, nature):
    survey, lacking, wet = survey_of(whole), without_river(whole, nature), whole.cells.active
    heads = survey.heads[0, wet]
    own, newton, thick = simplified(lacking, survey, {})
    assert own.rules == whole.rules and newton.rules.upstream and not thick.cells.thins.any()
    assert np.abs(everywhere(lacking, "head")[wet] - heads).max() > 1e-3
    # Newton weights the conductances in another way.
    for near, within in (own, 1e-8), (newton, 0.05 * np.ptp(heads)), (thick, 1e-8):
        assert uncovered(near, {HEAD}) == []
        assert everywhere(near, "head")[wet] == pytest.approx(heads, abs=within)


def test_a_second_survey_shows_a_stand_ins_conductance(whole):
    conductivity, wet = whole.properties["conductivity"].values, whole.cells.active
    survey, other = survey_of(whole), {"conductivity": 0.7 * conductivity}
    expected = everywhere(whole, "head", **other)[wet]

    def miss(nudged):
        near = next(simplified(without_river(whole, "river"), replace(survey, nudged=nudged), {}))
        return np.abs(everywhere(near, "head", **other)[wet] - expected).max()

    assert miss(survey_of(whole, conductivity=1.1 * conductivity)) < 0.2 * miss(None)
