"""Judge the base forecast or a scenario against its limits, knowing what dries in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.forecast.drying import Drying
from gwcv.forecast.forecasts import Course
from gwcv.forecast.uncertainty.answers import answers
from gwcv.forecast.uncertainty.limits import NO_REFERENCE, DryRange, Limits
from gwcv.forecast.uncertainty.spread import Spread
from gwcv.site.protocol import StudySite
from gwcv.spreadsheet import Columns


@dataclass(frozen=True)
class Judge:
    """A judge of one forecast against its limits. `name` is the scenario's, or else blank.

    If `mapped` is true, the course's wells are the grid's cells. Without a map nothing can dry,
    and `drying` is None.
    """

    site: StudySite
    name: str
    course: Course
    drying: Drying | None
    mapped: bool = False

    @property
    def stopped(self) -> set[int]:
        """The entries whose pumps stop."""
        return self.drying.stopped if self.drying else set()

    def _by_well(self, values: np.ndarray | None) -> np.ndarray:
        """Give each row its well's value, or NaN on a map, whose cells are not wells."""
        well = self.course.probes.well
        return np.full(len(well), np.nan) if self.mapped or values is None else values[well]

    def _bottoms(self, if_it_can_dry: bool) -> np.ndarray:
        """Return the bottom of the deepest cell of each row's well, or else NaN."""
        site_map, well = self.site.map, self.course.probes.well
        if site_map is None:
            return self._by_well(None)
        cells = well if self.mapped else self.site.wells.lowest_cells[well]
        counts = site_map.outlines[self.name].can_dry.flat[cells] | (not if_it_can_dry)
        return np.where(counts, site_map.grid.bottom.flat[cells], np.nan)

    def _range(self, level: np.ndarray) -> DryRange:
        reference = self._by_well(self.drying.reference_head if self.drying else None)
        return DryRange.of(self.course.probes.variable, level, reference)

    @cached_property
    def limits(self) -> Limits:
        screen = self._by_well(self.site.wells.screen_bottom)
        if_dry = self._range(np.fmax(screen, self._bottoms(if_it_can_dry=False)))
        return Limits.of(self.site.study, self.course.probes.variable, if_dry, ~np.isnan(screen))

    @cached_property
    def dry_cell_range(self) -> DryRange:
        """The values that the model cannot give, because the well's cell would be dry."""
        return self._range(self._bottoms(if_it_can_dry=True))

    def answers(self, spread: Spread | None, variance: np.ndarray) -> Iterator[Columns]:
        site, probes, forecast = self.site, self.course.probes, self.course.forecast
        ahead, drying = site.is_ahead(probes), self.drying
        stopped = bool(drying and drying.stopped_in(forecast.weights))
        unreferenced = site.wells.names[drying.dry_at_reference if drying else []]
        for part in answers(
            probes, forecast.reported, spread, ahead, self.limits, variance, stopped
        ):
            # Such a well has no drawdown at any time, however wet it is in the forecast.
            blank = np.isin(part["well"], unreferenced)
            blank &= np.isin(part["variable"], ("drawdown", "head_change"))
            part["verdict"] = np.where(
                blank & (part["verdict"] != ""), NO_REFERENCE, part["verdict"]
            )
            for key in ("first_dry", "chance_dry"):
                part[key] = np.where(blank, np.nan, part[key])
            yield {"scenario": np.full(len(part["well"]), self.name), **part}
