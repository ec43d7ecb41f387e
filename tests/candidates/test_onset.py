"""The parameter that moves a source's start, alone and chained with other blocks."""

import numpy as np
import pytest

from gwcv.aquifer.properties import Property
from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.onset import onset

# Five periods begin at these times, and the last ends at 1000.
STARTS = np.array([0.0, 100, 300, 400, 600, 1000])
LENGTHS = np.diff(STARTS)


def source(*columns, cells=None):
    """A source with an entry in every period for each column of strengths."""
    count = len(columns)
    cells = np.tile(np.arange(count) if cells is None else cells, 5)
    values = np.array(columns, float).T.ravel()
    return Property(values, cells, np.repeat(range(5), count), np.ones(5 * count, int))


def block_of(own):
    return onset("source", own, STARTS, 50.0, (-500, 500))


def delayed(own, delay):
    """The strengths as [column, period]."""
    return block_of(own).values(np.array([float(delay)])).reshape(5, -1).T


@pytest.mark.parametrize(
    ("delay", "expected"),
    [
        (0, [0, 0, 8, 8, 0]),
        (25, [0, 0, 6, 8, 0]),
        (150, [0, 0, 0, 6, 0]),
        (-50, [0, 2, 8, 8, 0]),
        (-250, [4, 8, 8, 8, 0]),
        # The deck has no period before time zero, so the first active one takes that release.
        (-400, [8, 8, 16, 8, 0]),
    ],
)
def test_each_period_takes_the_mean_strength_of_the_moved_source(delay, expected):
    assert delayed(source([0, 0, 8, 8, 0]), delay)[0] == pytest.approx(expected)


@pytest.mark.parametrize("delay", [-480, -300, -130, -1, 0, 1, 99, 100, 170, 299])
@pytest.mark.parametrize("first", [0, 2])
def test_the_mass_is_the_strength_times_the_time_that_the_source_is_on(delay, first):
    strengths = 8 * (np.arange(5) >= first) * (np.arange(5) < 4)
    mass = delayed(source(strengths), delay)[0] @ LENGTHS
    assert mass == pytest.approx(8 * (600 - STARTS[first] - delay))


def test_each_cell_is_delayed_from_its_own_start_and_keeps_its_later_strengths():
    found = delayed(source([4, 4, 10, 0, 0], [0, 0, 0, 6, 3], [0] * 5), 50)
    np.testing.assert_allclose(found, [[2, 4, 10, 0, 0], [0, 0, 0, 4.5, 3], [0] * 5])


@pytest.mark.parametrize(("delay", "expected"), [(-50, [0, 2, 8, 8, 0]), (25, [0, 0, 6, 8, 0])])
@pytest.mark.parametrize("place", [0, 1])
def test_a_clean_entry_of_another_kind_in_the_same_cell_stays_clean(delay, expected, place):
    columns = np.zeros((2, 5))
    columns[place] = [0, 0, 8, 8, 0]
    found = delayed(source(*columns, cells=[7, 7]), delay)
    assert found[place] == pytest.approx(expected) and not found[1 - place].any()


@pytest.mark.parametrize("delay", [-350, -50, 25, 150])
def test_two_kinds_of_entry_that_begin_together_in_one_cell_each_keep_their_mass(delay):
    found = delayed(source([0, 0, 8, 8, 0], [0, 0, 2, 2, 0], cells=[7, 7]), delay)
    assert found @ LENGTHS == pytest.approx(np.array([8, 2]) * (300 - delay))


def test_an_advance_keeps_its_mass_where_the_deck_has_no_earlier_entry():
    own = Property(np.array([8.0]), np.zeros(1, int), np.array([2]), np.array([2]))
    assert block_of(own).values(np.array([-60.0])) * 300 == pytest.approx([8 * 360])


def factors(own, column):
    names, zero = tuple(map(str, range(column.max() + 1))), np.zeros(column.max() + 1)
    basis = column[:, None], np.ones((len(column), 1))
    return Block("source", names, True, own.values, *basis, zero, zero - 2, zero + 2)


@pytest.mark.parametrize("delay", [-350, -130, 30, 170])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (0, 2, 1)])
def test_the_directions_of_chained_blocks_pass_a_taylor_test(delay, order):
    own = source([0, 0, 8, 5, 0], [3, 3, 3, 0, 0])
    blocks = [factors(own, own.cells), block_of(own), factors(own, own.periods)]
    candidate, generator = (
        Candidate("", tuple(blocks[n] for n in order), {}),
        np.random.default_rng(0),
    )
    at = np.where(candidate.logarithmic, generator.normal(0, 0.2, candidate.size), delay)
    step = generator.normal(0, 0.1, candidate.size) * candidate.units
    slope = candidate.directions(at)["source"] @ step

    def remainder(size):
        moved = candidate.properties(at + size * step)["source"]
        return np.linalg.norm(moved - candidate.properties(at)["source"] - size * slope)

    assert remainder(0.01) / remainder(0.001) == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize(
    ("water", "expected"),
    [
        ([5, 5, 5, 5, 5], [0, 2, 8, 8, 0]),
        ([1, 1, 5, 5, 1], [0, 10, 8, 8, 0]),
        ([0, 0, 5, 5, 0], [0, 0, 12, 8, 0]),
    ],
)
def test_an_earlier_start_releases_its_mass_whatever_water_the_cell_had(water, expected):
    own = source([0, 0, 8, 8, 0])
    block = onset("source", own, STARTS, 50.0, (-500, 500), [source(water)])
    found = block.values(np.array([-50.0]))
    assert found == pytest.approx(expected)
    assert found * water @ LENGTHS == pytest.approx(8 * 5 * (300 + 50))
