"""Tell the heads of wet cells from whatever MODFLOW writes for the others."""

import numpy as np

from gwcv.decks.flow import FAR_MARKER, Discretisation
from gwcv.decks.fortran import Edit
from gwcv.decks.layers import LayerProperties

# Older versions of LPF and BCF give this head to a cell that they drop for having no conductance.
_DROPPED_HEAD = 888.88


class DryCells:
    """MODFLOW marks a dry cell with HDRY, and an inactive or cut-off cell with HNOFLO.

    A marker that could also be a true head is replaced in the copy, by `edits`.
    """

    def __init__(self, layout: Discretisation, layers: LayerProperties) -> None:
        self._layout, self._layers, grid = layout, layers, layout.grid
        levels = np.array([grid.top, grid.bottom, layout.starting_head])[:, grid.active]
        levels = levels[np.abs(levels) < abs(FAR_MARKER)]
        low, high = (levels.min(), levels.max()) if levels.size else (0, 0)
        self.edits: list[Edit] = []
        self._markers: list[float] = []
        for marker, edit in (
            (layers.dry_head, layers.dry_head_edit),
            (layout.inactive_head, layout.inactive_head_edit),
        ):
            if edit and 2 * low - high <= marker <= 2 * high - low:
                self.edits.append(edit)
            else:
                self._markers.append(marker)

    def marked(self, heads: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Which of the [time, cell] heads belong to a cell that holds no water."""
        grid = self._layout.grid
        dry = self._layers.is_drained(heads, cells // grid.plan_size, grid.bottom.flat[cells])
        dry |= np.abs(heads) >= abs(FAR_MARKER)
        for marker in self._markers:
            dry |= np.isclose(heads, marker, rtol=1e-6, atol=0)
        closed = self._layers.conductivity.flat[cells] == 0
        return dry | (closed & np.isclose(heads, _DROPPED_HEAD, rtol=1e-6, atol=0))

    def at_start(self, cells: np.ndarray, fixed_cells: np.ndarray) -> np.ndarray:
        """Which cells start dry. The first period's `fixed_cells` take their own heads at once."""
        layout = self._layout
        dry = self.marked(layout.starting_head.flat[cells], cells) & ~np.isin(cells, fixed_cells)
        return dry | ~layout.grid.active.flat[cells]
