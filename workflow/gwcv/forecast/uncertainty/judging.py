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
from gwcv.site.modflow.reading import Site
from gwcv.spreadsheet import Columns


@dataclass(frozen=True)
class Judge:
    """A judge of one forecast against its limits. `name` is the scenario's, or else blank.

    If `mapped` is true, the course's wells are the grid's cells.
    """

    site: Site
    name: str
    course: Course
    drying: Drying
    mapped: bool = False

    @cached_property
    def _cells(self) -> np.ndarray:
        """The deepest cell of each row's well."""
        well = self.course.probes.well
        return well if self.mapped else self.site.wells.lowest_cells[well]

    def _by_well(self, values: np.ndarray) -> np.ndarray:
        """Give each row its well's value, or NaN on a map, whose cells are not wells."""
        return np.full(len(self._cells), np.nan) if self.mapped else values[self.course.probes.well]

    def _range(self, level: np.ndarray) -> DryRange:
        reference = self._by_well(self.drying.reference_head)
        return DryRange.of(self.course.probes.variable, level, reference)

    @cached_property
    def limits(self) -> Limits:
        screen = self._by_well(self.site.wells.screen_bottom)
        if_dry = self._range(np.fmax(screen, self.site.grid.bottom.flat[self._cells]))
        return Limits.of(self.site.study, self.course.probes.variable, if_dry, ~np.isnan(screen))

    @cached_property
    def dry_cell_range(self) -> DryRange:
        """The values that the model cannot give, because the well's cell would be dry."""
        can_dry = self.drying.watch.deck.can_dry.flat[self._cells]
        return self._range(np.where(can_dry, self.site.grid.bottom.flat[self._cells], np.nan))

    def answers(self, spread: Spread | None, variance: np.ndarray) -> Iterator[Columns]:
        site, probes, forecast = self.site, self.course.probes, self.course.forecast
        ahead, stopped = site.is_ahead(probes), self.drying.stopped_in(forecast.weights)
        unreferenced = site.wells.names[self.drying.dry_at_reference]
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
