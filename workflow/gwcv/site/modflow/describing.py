"""Say what was understood of a deck and its gauges, for `gwcv check`."""

from collections.abc import Iterator

from gwcv.decks.deck import Deck
from gwcv.site.map import SiteMap
from gwcv.site.modflow.gauges import gauged
from gwcv.site.protocol import StudySite


def describe_model(site: StudySite, site_map: SiteMap) -> Iterator[str]:
    deck, grid, placement = site_map.base, site_map.grid, site_map.grid.placement
    yield f"{' x '.join(map(str, grid.shape))} cells, of which {grid.active.sum():,} are active"
    steady = sum(period.steady for period in deck.periods)
    yield f"{len(deck.periods)} periods, of which {steady} are steady"
    yield f"lengths in {deck.length_unit or 'no stated unit'}, time in {deck.time_unit or 'none'}"
    yield f"origin ({placement.x:.10g}, {placement.y:.10g}), turned {placement.rotation:g} degrees"
    if placement.scale != 1:
        yield f"one unit of the deck's length is {placement.scale:.6g} on the map"
    yield f"the forecast runs to {site.calendar.spoken(site.probes.time.max())}"


def describe_gauges(site: StudySite, site_map: SiteMap, deck: Deck) -> Iterator[str]:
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
