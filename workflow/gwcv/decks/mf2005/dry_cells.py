"""Tell the values of wet cells from whatever MODFLOW and MT3D write for the others."""

import numpy as np

from gwcv.aquifer.outputs import Series
from gwcv.decks.mf2005.boundaries import Boundaries
from gwcv.decks.mf2005.discretisation import FAR_MARKER, Discretisation
from gwcv.decks.mf2005.layers import LayerProperties
from gwcv.decks.text.fortran import Edit

# Older versions of LPF and BCF give this head to a cell that they drop for having no conductance.
_DROPPED_HEAD = 888.88


class DryCells:
    """The rules that tell which cells of a MODFLOW-2005 or MODFLOW-NWT run are dry.

    MODFLOW marks a dry cell with HDRY, and an inactive or cut-off cell with HNOFLO. A marker that
    could also be a true head is replaced in the copy, by `edits`.
    """

    def __init__(
        self, layout: Discretisation, layers: LayerProperties, boundaries: Boundaries
    ) -> None:
        self._boundaries = boundaries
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
            if 2 * low - high <= marker <= 2 * high - low:
                self.edits.append(edit)
            else:
                self._markers.append(marker)

    def marked(self, heads: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Mark those of the [time, cell] heads that belong to a cell with no water."""
        grid = self._layout.grid
        dry = self._layers.is_drained(heads, cells // grid.plan_size, grid.bottom.flat[cells])
        dry |= np.abs(heads) >= abs(FAR_MARKER)
        for marker in self._markers:
            dry |= np.isclose(heads, marker, rtol=1e-6, atol=0)
        closed = self._layers.conductivity.flat[cells] == 0
        return dry | (closed & np.isclose(heads, _DROPPED_HEAD, rtol=1e-6, atol=0))

    def from_time_zero(self, heads: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Add a first row, for time zero, to the [time, cell] heads."""
        start = np.where(self._start_dry(cells), np.nan, self._layout.starting_head.flat[cells])
        # A fixed head's starting value may have been patched.
        return np.vstack([np.where(self._layout.fixed_head.flat[cells], heads[0], start), heads])

    def only_where_wet(self, plume: Series, cells: np.ndarray, dry: np.ndarray) -> Series:
        """Put NaN in place of the concentrations of dry cells.

        `dry` is [time, cell], from the heads of the flow step in which each time lies.
        """
        if not self._layout.periods[0].steady:
            dry = np.where(plume.times[:, None] == 0, self._start_dry(cells), dry)
        flowing = self._layout.grid.active.flat[cells] | self._layers.rewets
        return Series(plume.times, np.where(flowing & ~dry, plume.values, np.nan))

    def _start_dry(self, cells: np.ndarray) -> np.ndarray:
        dry = self.marked(self._layout.starting_head.flat[cells], cells)
        if dry.any():
            # The first period's fixed cells take their own heads at once.
            dry &= ~np.isin(cells, self._boundaries.fixed_settings[0].cells)
        return dry | ~self._layout.grid.active.flat[cells]
