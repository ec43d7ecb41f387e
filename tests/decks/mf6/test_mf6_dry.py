"""No value comes from a dry cell of a MODFLOW 6 deck. The upper layer's bottom is at -10 m."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.mf6_typed import PLAN, arrays, blocks, listed, simulated, timing, typed
from helpers.random_decks import probes_at, values_from

from gwcv.simulators.programs.simulator import ProgramSimulator

pytestmark = pytest.mark.programs("mf6")
UPPER, LOWER = 18, PLAN + 18
PLUME = blocks(GRIDDATA=arrays(strt=7))


@pytest.fixture(params=["coupled", "apart", "coupled newton", "apart newton"])
def drained(request, tmp_path):
    """Makes a deck whose water table lies in the lower layer."""
    transport, *newton = request.param.split()
    return lambda **files: typed(tmp_path, transport, bool(newton), -12, 1, **files)


def test_a_screen_across_the_water_table_samples_only_the_wet_layer(drained):
    screen = {"cells": np.array([[UPPER, LOWER]]), "weights": np.array([[3 / 8, 5 / 8]])}
    probes = replace(probes_at([UPPER], concentration=[200]), **screen)
    assert values_from(ProgramSimulator(drained(), probes)) == pytest.approx([4.74], abs=0.005)


@pytest.mark.parametrize("variable", ["head", "concentration"])
def test_a_map_is_blank_in_the_dry_layer_from_time_zero(drained, variable):
    found = simulated(drained(solute_ic=PLUME), variable, np.arange(2 * PLAN), [0, 10, 200])
    assert np.isnan(found[:, :PLAN]).all()
    assert np.isfinite(found[:, PLAN:]).all()


def test_a_fixed_concentration_is_no_value_in_a_dry_cell(drained):
    deck = drained(solute_cnc=listed("1 3 5 40"))
    assert np.isnan(simulated(deck, "concentration", [UPPER], [200])).all()


@pytest.mark.parametrize(
    ("model", "kind"), [("flow", "head"), ("flow", "drawdown"), ("solute", "concentration")]
)
def test_an_observation_file_has_no_value_for_a_dry_cell(drained, model, kind):
    watched = f"BEGIN CONTINUOUS FILEOUT o.csv\nup {kind} 1 3 5\nlow {kind} 2 3 5\nEND CONTINUOUS\n"
    deck = drained(**{f"{model}_obs": watched})
    assert np.isnan(simulated(deck, "output:o.csv:UP", [0], [90, 200])).all()
    assert np.isfinite(simulated(deck, "output:o.csv:LOW", [0], [90, 200])).all()


@pytest.mark.parametrize("newton", [False, True])
def test_a_transient_model_is_dry_at_time_zero_where_it_starts_below_the_bottom(tmp_path, newton):
    storage = blocks(GRIDDATA=arrays(iconvert=1, ss=1e-5, sy=0.2), PERIOD_1="TRANSIENT")
    deck = typed(tmp_path, "coupled", newton, -12, 1, flow_sto=storage, solute_ic=PLUME)
    for variable, start in (("head", -12), ("concentration", 7)):
        found = simulated(deck, variable, [UPPER, LOWER], [0])
        np.testing.assert_array_equal(found, [[np.nan, start]])


@pytest.mark.parametrize("transport", ["coupled", "apart"])
def test_a_cell_has_values_until_it_dries_whatever_the_first_guess(tmp_path, transport):
    edge = {
        f"PERIOD_{n}": "\n".join(f"2 {row} 1 {head}" for row in range(1, 6))
        for n, head in ((1, -5), (2, -12))
    }
    clock = timing((100, 4), (100, 4))
    files = {"flow_chd": blocks(DIMENSIONS="MAXBOUND 5", **edge), "solute_ic": PLUME}
    deck = typed(tmp_path, transport, True, -12, 1, clock_tdis=clock, salt_tdis=clock, **files)
    found = simulated(deck, "concentration", [UPPER], [0, 10, 100, 125, 200]).ravel()
    assert found[0] == 7
    assert np.isnan(found).tolist() == [False, False, False, True, True]
