"""Judge the base forecast or a scenario against its limits, knowing what dries in it."""

from collections.abc import Iterator, Mapping

import numpy as np

from gwcv.forecast.forecasts import Forecasts
from gwcv.forecast.uncertainty.answers import answers
from gwcv.forecast.uncertainty.limits import NO_REFERENCE, DryRange, Limits
from gwcv.forecast.uncertainty.spread import Scale, Spread
from gwcv.site.protocol import StudySite
from gwcv.spreadsheet import Columns


class Judge:
    """One forecast with its limits, which gives its answers. `name` is the scenario's, or blank.

    If `mapped` is true, the forecast's wells are the grid's cells. Without a map nothing can dry,
    and `drying` is None. `dry_cell_range` holds the values that the model cannot give, because the
    well's cell would be dry. `widening` has the factor on each variable's spread.
    """

    def __init__(
        self,
        site: StudySite,
        forecasts: Forecasts,
        name: str,
        mapped: bool = False,
        widening: Mapping[str, float] | None = None,
    ) -> None:
        self._widening = widening or {}
        self.site, self.name, self._mapped = site, name, mapped
        self.forecast = forecasts.mapped[name] if mapped else forecasts.at_wells[name]
        self.drying = forecasts.drying.get(name)
        variable, screen = self.forecast.probes.variable, self._by_well(site.wells.screen_bottom)
        reference = self._by_well(self.drying.reference_head if self.drying else None)
        level = np.fmax(screen, self._bottoms(if_it_can_dry=False))
        if_dry = DryRange.of(variable, level, reference)
        upper, lower = map(self._by_variable, (site.study.limits, site.study.lower_limits))
        self.limits = Limits(upper, lower, if_dry, ~np.isnan(screen))
        self.dry_cell_range = DryRange.of(variable, self._bottoms(if_it_can_dry=True), reference)

    def scale(self, anchor: np.ndarray, curved: bool = True) -> Scale:
        """Return the scale on which members are spread about these values."""
        probes = self.forecast.probes
        # The samples are left out of each variable's scale, since a scenario has none.
        is_sample = np.arange(len(probes)) < probes.required
        variable = np.where(is_sample, "", probes.variable)
        of_solutes = [name for name, own in self.site.study.variables.items() if own.solute]
        least = np.where(np.isin(probes.variable, of_solutes), 0, -np.inf)
        widening = np.nan_to_num(self._by_variable(self._widening), nan=1)
        return Scale(variable, least, anchor, widening, curved)

    def _by_variable(self, limits: Mapping[str, float]) -> np.ndarray:
        """Give each row its variable's limit, or NaN if that has none."""
        found = np.full(len(self.forecast.probes), np.nan)
        for name, limit in limits.items():
            found[self.forecast.probes.variable == name] = limit
        return found

    def _by_well(self, values: np.ndarray | None) -> np.ndarray:
        """Give each row its well's value, or NaN on a map, whose cells are not wells."""
        well = self.forecast.probes.well
        return np.full(len(well), np.nan) if self._mapped or values is None else values[well]

    def _bottoms(self, if_it_can_dry: bool) -> np.ndarray:
        """Return the bottom of the deepest cell of each row's well, or else NaN."""
        site_map, well = self.site.map, self.forecast.probes.well
        if site_map is None:
            return self._by_well(None)
        cells = well if self._mapped else self.site.wells.lowest_cells[well]
        counts = site_map.outlines[self.name].can_dry.flat[cells] | (not if_it_can_dry)
        return np.where(counts, site_map.grid.bottom.flat[cells], np.nan)

    def answers(self, spread: Spread | None, variance: np.ndarray) -> Iterator[Columns]:
        probes, reported, drying = self.forecast.probes, self.forecast.reported, self.drying
        ahead = self.site.is_ahead(probes)
        short = bool(drying and drying.short_in(self.forecast.weights))
        unreferenced = self.site.wells.names[drying.dry_at_reference if drying else []]
        for part in answers(probes, reported, spread, ahead, self.limits, variance, short):
            # Such a well has no drawdown at any time, however wet it is in the forecast.
            blank = np.isin(part["well"], unreferenced)
            blank &= np.isin(part["variable"], ("drawdown", "head_change"))
            judged = part["verdict"] != ""
            part["verdict"] = np.where(blank & judged, NO_REFERENCE, part["verdict"])
            for key in ("first_dry", "chance_dry"):
                part[key] = np.where(blank, np.nan, part[key])
            yield {"scenario": np.full(len(part["well"]), self.name), **part}
