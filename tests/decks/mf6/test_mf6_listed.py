"""Forms of MODFLOW 6's ordinary boundaries that the random decks do not draw."""

import numpy as np
import pytest
from flopy import mf6
from helpers.random_decks import builtin_simulator, values_from
from helpers.random_flow import flow_probes, gaps
from helpers.random_mf6 import RandomSimulation, changed_properties

from gwcv.aquifer.quantities import HEAD
from gwcv.decks.mf6.boundaries import NO_DATA
from gwcv.decks.reading import read_deck
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.programs.simulator import ProgramSimulator


@pytest.fixture
def drawn(tmp_path):
    chosen = {"grid": "dis", "layers": 1, "newton": True, "series": False}
    return RandomSimulation(tmp_path, 0, steady=[True, False, False], packages=[], **chosen)


def written(drawn, folder):
    drawn.simulation.write_simulation(silent=True)
    return read_deck(folder / "mfsim.nam", None)


@pytest.mark.programs("mf6")
def test_arrays_over_the_whole_grid_and_packages_with_no_entries_agree(drawn, tmp_path):
    rng, shape = np.random.default_rng(0), (1, drawn.plan.rows, drawn.plan.columns)
    places = {period: rng.random(shape) < 0.3 for period in (1, 2)}

    def arrays(low, high):
        return {n: np.where(at, rng.uniform(low, high, shape), NO_DATA) for n, at in places.items()}

    mf6.ModflowGwfghbg(drawn.model, bhead=arrays(20, 25), cond=arrays(1, 9))
    mf6.ModflowGwfwelg(drawn.model, q=arrays(-20, 5), auto_flow_reduce=0.9)
    mf6.ModflowGwfriv(drawn.model, maxbound=1)
    deck = written(drawn, tmp_path)
    assert uncovered(deck.aquifer, {HEAD}) == []
    probes, properties = flow_probes(deck), changed_properties(deck, 0)
    found, expected = (
        values_from(simulator(deck, probes), properties)
        for simulator in (builtin_simulator, ProgramSimulator)
    )
    assert max(gaps(probes, found, expected)) < 1e-6


def test_periods_that_share_a_block_share_a_boundary_unless_a_run_may_part_them(drawn, tmp_path):
    mf6.ModflowGwfevta(drawn.model, surface=25, rate=1e-3, depth=3, pname="plants")
    mf6.ModflowGwfrcha(drawn.model, recharge=1e-3, pname="rain")
    boundaries = written(drawn, tmp_path).aquifer.boundaries
    assert boundaries["PLANTS"][0] is boundaries["PLANTS"][2]
    slots = np.concatenate([period.rate.slots for period in boundaries["RAIN"]])
    assert slots.tolist() == list(range(3 * (drawn.domain > 0).sum()))
