import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.evaporation import EvaporationBoundary

HEADS = np.array([11.0, 10.0, 9.5, 9.0, 7.5, 6.0, 5.0])
ONES = np.ones(len(HEADS))


def loss(depth=4.0, **curve):
    cells = np.arange(len(HEADS))
    boundary = EvaporationBoundary(cells, 0.5 * ONES, 10 * ONES, depth * ONES, **curve)
    return boundary.inflow({}, 2 * ONES)(Dual(HEADS, ONES[:, None])) * -1.0


def test_evaporation_falls_evenly_to_nothing_at_its_depth():
    np.testing.assert_allclose(loss().value, [1, 1, 0.875, 0.75, 0.375, 0, 0])
    np.testing.assert_allclose(loss(depth=0.0).value, [1, 1, 0, 0, 0, 0, 0])


def test_segments_join_the_surface_the_bends_and_the_depth():
    found = loss(bends=((0.25 * ONES, 0.9 * ONES),), surface_share=0.5 * ONES)
    np.testing.assert_allclose(found.value, [0.5, 0.5, 0.7, 0.9, 0.45, 0, 0])
    np.testing.assert_allclose(found.slope[:, 0], [0, 0, -0.4, -0.4, 0.3, 0, 0])
