"""Van Leer's limiter, with which MODFLOW 6's implicit TVD scheme sharpens upstream weighting.

A face carries its upstream cell's concentration, plus half the harmonic mean of two rises: the one
ahead, across the face, and the one behind, from the cell that gives the upstream cell most water.
Where the rises differ in sign, nothing is added.
"""

import numpy as np

from gwcv.simulators.builtin.numerics.stencils import stencil
from gwcv.simulators.builtin.transport.geometry import Faces

# Inflows that differ by less than this share of a cell's flows are told apart only by rounding.
_ALIKE = 1e-7


class Limiter:
    """The limiter in one flow field. `behind` is the operator for each face's rise behind it.

    `spacing` is the distance between the centres of each face's cells.
    """

    def __init__(self, faces: Faces, spacing: np.ndarray, flow: np.ndarray) -> None:
        links, size = faces.links, faces.links.cell_count
        self._drop, self._ahead = faces.drop, np.where(flow >= 0, -1.0, 1.0)
        into, out_of = np.append(links.second, links.first), np.append(links.first, links.second)
        inflow, most = np.append(flow, -flow), np.zeros(size)
        np.maximum.at(most, into, inflow)
        slack = _ALIKE * np.bincount(into, np.abs(inflow), size)[into]
        chosen = (inflow == most[into]) & (inflow > slack)
        feeder, reach = np.arange(size), np.ones(size)
        feeder[into[chosen]], reach[into[chosen]] = out_of[chosen], np.tile(spacing, 2)[chosen]
        upstream = np.where(flow >= 0, links.first, links.second)
        stretch = spacing / reach[upstream]
        self.behind = stencil(len(links), size, (upstream, stretch), (feeder[upstream], -stretch))
        rivals = (inflow != 0) & (inflow >= most[into] - slack) & (out_of != feeder[into])
        rivals &= np.isin(into, upstream[np.abs(flow) > slack[: len(flow)]])
        self._rivals = out_of[rivals], feeder[into[rivals]]

    def _balanced(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rise ahead, whether the limiter acts, and the share of the rises behind."""
        ahead, behind = self._drop @ state * self._ahead, self.behind @ state
        acts = ahead * behind > 0
        return ahead, acts, np.divide(behind, ahead + behind, out=np.zeros(len(acts)), where=acts)

    def added(self, state: np.ndarray) -> np.ndarray:
        """Return what the limiter adds to each face's concentration."""
        ahead, _, share = self._balanced(state)
        return np.asarray(ahead * share)

    def weights(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the derivatives of what is `added`, by each face's drop and by the rise behind."""
        _, acts, share = self._balanced(state)
        return share**2 * self._ahead, (acts - share) ** 2

    def doubt(self, state: np.ndarray) -> float:
        """Return how far a rise behind a face could change if rounding chose another feeder."""
        rival, feeder = self._rivals
        return float(np.abs(state[rival] - state[feeder]).max(initial=0))
