"""Find a study's gauges and differences in a deck."""

from collections.abc import Iterator, Sequence

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.quantities import Quantity
from gwcv.aquifer.waves import cell_places
from gwcv.candidates.targets import package_called
from gwcv.candidates.zonations import listed, read_zonation
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.monitoring.wells import Feature
from gwcv.site.map import SiteMap
from gwcv.site.protocol import StudySite
from gwcv.study.gauges import Gauge
from gwcv.study.schema import Study
from gwcv.study.variables import removal_of


def gauged(gauge: Gauge, deck: Deck, grid: Grid) -> tuple[Quantity | None, np.ndarray]:
    """Return the quantity that a gauge reads, and its cells. A deck may have none of them."""
    if gauge.package:
        name = package_called(deck, gauge.package, f'The package of gauge "{gauge.name}"')
        if not name:
            return None, np.zeros(0, int)
        cells = deck.flow_packages[name].cells
        return Quantity("flow", name), np.unique(cells[_within(gauge, grid)[cells]])
    found = [
        output
        for output in deck.outputs
        if output.column.upper() == str(gauge.column).upper()
        and output.file.upper() == (gauge.file or output.file).upper()
    ]
    if len(found) > 1:
        files = listed([output.file for output in found])
        raise InputError(f'The column of gauge "{gauge.name}" is in {files}. Set its file.')
    return next(iter(found), None), np.zeros(len(found), int)


def _within(gauge: Gauge, grid: Grid) -> np.ndarray:
    inside = np.ones(grid.size, bool)
    for axis, limits in enumerate((gauge.x, gauge.y)):
        if limits:
            grid.require_map(f'The {"xy"[axis]} of gauge "{gauge.name}"', "List its cells")
            place = cell_places(grid)[:, axis]
            inside &= (limits[0] <= place) & (place <= limits[1])
    if gauge.zones:
        zonation = read_zonation(gauge.zones, grid, gauge.zone_field, None)
        if gauge.zone not in (None, *zonation.names.values()):
            raise InputError(
                f'Gauge "{gauge.name}" names zone {gauge.zone}, which {gauge.zones.name} lacks. '
                f"Choose from {listed(list(zonation.names.values()))}."
            )
        numbers = [n for n, name in zonation.names.items() if gauge.zone in (None, name)]
        inside &= np.isin(np.broadcast_to(zonation.zone, grid.shape), numbers).ravel()
    if gauge.cells:
        inside &= np.isin(np.arange(grid.size), _listed_cells(gauge, grid))
    return inside


def _listed_cells(gauge: Gauge, grid: Grid) -> np.ndarray:
    shape = grid.index_shape
    try:
        return np.ravel_multi_index(tuple(np.array(gauge.cells).T - 1), shape)
    except ValueError:
        raise InputError(
            f'Gauge "{gauge.name}" lists a cell outside the grid of {" x ".join(map(str, shape))}. '
            f"Give each as [{', '.join(grid.index_names)}]."
        ) from None


def features(study: Study, decks: Sequence[Deck], grid: Grid) -> Iterator[Feature]:
    """Yield the gauges and differences. A gauge may be in one scenario alone, as a new well is."""
    for gauge in study.gauges:
        cells = np.concatenate([gauged(gauge, deck, grid)[1] for deck in decks])
        if not len(cells):
            columns = [output.column for deck in decks for output in deck.outputs]
            known = [*decks[0].flow_packages] if gauge.package else columns
            raise InputError(
                f'Gauge "{gauge.name}" takes in nothing of {gauge.package or gauge.column}. Check '
                f"its name and limits; the deck has {listed(known or ['none'])}."
            )
        if gauge.cells and not (taken := np.isin(_listed_cells(gauge, grid), cells)).all():
            raise InputError(
                f'Gauge "{gauge.name}" lists cell {gauge.cells[taken.argmin()]}, which has no '
                f"{gauge.package} or lies outside its other limits. Correct or remove it."
            )
        of_solutes = {"concentration": study.solutes[:1]}
        of_solutes["mass_removed"] = list(map(removal_of, study.solutes))
        variables = tuple(v for name in gauge.measured for v in of_solutes.get(name, [name]))
        x, y = cell_places(grid)[cells if gauge.package else grid.active.ravel()].mean(axis=0)
        yield Feature(gauge.name, variables, (x, y))
    for pair in study.differences:
        yield Feature(pair.name, ("head_difference",), pair.well)


def describe_gauges(site: StudySite, site_map: SiteMap, deck: Deck) -> Iterator[str]:
    """Say what each gauge was found to measure, for `gwcv check`."""
    for gauge in site.study.gauges:
        source, cells = gauged(gauge, deck, site_map.grid)
        if gauge.column:
            sign = "reversed" if gauge.positive == "out" else "as MODFLOW writes it"
            where = f"{source.file}:{source.column}" if source else "in scenarios only"
            yield f"{gauge.name}: {where}, with its sign {sign}"
        else:
            way = "out of" if gauge.positive == "out" else "into"
            signs = {"flow": f"flow {way} the aquifer", "mass_removed": "mass taken out"}
            package = source.package if source else gauge.package
            yield f"{gauge.name}: {len(cells):,} cells of {package}; " + "; ".join(
                f"{signs[measure]} is positive" for measure in gauge.measured
            )
    if {"drawdown", "head_change"} & {*site.reported, *site.samples.variable}:
        since = site.calendar.spoken(site_map.reference_time)
        yield f"drawdown is positive downwards, and head change upwards, since {since}"
