"""Read everything that a study names, and check that it fits together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.candidates.targets import species_numbers
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.monitoring.advice import with_all_advice
from gwcv.monitoring.layout import TableFiles
from gwcv.monitoring.ledger import LeftOut
from gwcv.monitoring.reading import Monitoring
from gwcv.monitoring.samples import Samples
from gwcv.monitoring.wells import Wells
from gwcv.noise.residuals import Observed
from gwcv.simulators.probes import Probes
from gwcv.site.modflow.gauges import features
from gwcv.site.modflow.horizon import MOST_CURVE_VALUES, horizons
from gwcv.site.modflow.model import model_end, on_the_base_program, open_deck, placed_grid
from gwcv.site.modflow.network import Network
from gwcv.site.modflow.scenarios import Scenario, check_same_grid, make_scenario
from gwcv.site.modflow.synthetic import schedule
from gwcv.study.calendar import Calendar
from gwcv.study.schema import Study
from gwcv.study.variables import dimension


@dataclass(frozen=True)
class Site:
    """The probes are the samples, then each well's curve from time zero to the forecast's end.

    `truth` holds the noise-free value of each probe where that is known, and otherwise NaN.
    `reported` names the variables of the forecast.
    """

    study: Study
    deck: Deck
    grid: Grid
    calendar: Calendar
    network: Network
    samples: Samples
    probes: Probes
    reported: list[str]
    reported_times: np.ndarray
    scenarios: tuple[Scenario, ...]
    truth: np.ndarray
    monitoring_notes: list[str]
    left_out: list[LeftOut]

    def conductivity(self, properties: Properties) -> np.ndarray:
        """[layer, row, column]; the deck's own unless the properties replace it."""
        own = self.deck.properties["conductivity"].values
        return properties.get("conductivity", own).reshape(self.grid.shape)

    @property
    def sample_rows(self) -> np.ndarray:
        return np.arange(len(self.samples))

    @property
    def curve_rows(self) -> np.ndarray:
        return np.arange(len(self.samples), len(self.probes))

    @property
    def wells(self) -> Wells:
        return self.network.wells

    @property
    def sample_probes(self) -> Probes:
        """Fits see only these, so that no forecast setting can change or invalidate them."""
        samples = self.samples
        rows = samples.variable, samples.well, samples.time
        return self.network.probes(self.deck, rows, len(samples))

    def is_ahead(self, probes: Probes) -> np.ndarray:
        """The forecast's variables after the last sample, or else at the last time."""
        curve = np.isin(probes.variable, self.reported)
        curve[: probes.required] = False
        later = probes.time > self.samples.time.max() * (1 + TIME_TOLERANCE)
        return curve & (later | (probes.time == probes.time[curve].max()))

    def is_forecast(self, probes: Probes) -> np.ndarray:
        """Those of them at the times that the study asks for."""
        return self.is_ahead(probes) & np.isin(probes.time, self.reported_times)

    @property
    def units(self) -> dict[str, str]:
        return {variable: self.network.units.of(variable) for variable in self.study.variables}

    @property
    def observed(self) -> Observed:
        """Where the noise is estimated, a concentration of zero stands for zero or less.

        Noise about a clean well is otherwise all positive, and passes for an early arrival.
        """
        samples = self.samples
        estimated = [name for name in self.study.solutes if self.study.errors.of(name) is None]
        censored = samples.censored | (np.isin(samples.variable, estimated) & (samples.value == 0))
        sites = self.wells.sites[samples.well]
        bottoms = self.grid.bottom.flat[self.wells.lowest_cells[samples.well]]
        floor = np.where(samples.variable == "head", bottoms, np.nan)
        return Observed(samples.variable, samples.value, censored, sites, samples.error, floor)


def read_site(study: Study) -> Site:
    decks = [deck := open_deck(study, study.model)]
    for given in study.scenarios:
        decks.append(on_the_base_program(given.name, deck, open_deck(study, given)))
        check_same_grid(given.name, deck, decks[-1])
    files = TableFiles()
    return with_all_advice(
        study.observations,
        lambda given: _site(study.model_copy(update={"observations": given}), decks, files),
    )


def _site(study: Study, decks: Sequence[Deck], files: TableFiles) -> Site:
    model, deck = study.model, decks[0]
    grid, calendar = placed_grid(model, deck), _calendar(study, decks)
    extras = list(model.species), list(features(study, decks, grid)), study.forecast.points
    settings = study.observations, deck, grid, calendar, model.concentration_unit
    tables = Monitoring(*settings, *extras, files, deck.starting_head)
    wells, sampled = tables.wells, tables.variables
    if study.synthetic:
        sampled = [name for name in study.variables if study.synthetic.noise.of(name)]
    reported = _reported(study, wells, sampled)
    variables = sorted({*sampled, *reported})
    base, *futures = horizons(study, decks, calendar, variables, len(wells.names))
    ends = {variable: model_end(model.periods, base.deck, variable) for variable in sampled}
    if study.synthetic:
        samples = _scheduled(study, base.deck, wells, calendar, ends)
    else:
        in_order = study.validation.scheme not in ("blocked-k-fold", "shuffle-split")
        samples = tables.samples(deck, ends, in_order)
    reference = calendar.model_time(study.observations.reference_time, "reference_time")
    if not 0 <= reference <= base.times[-1]:
        raise InputError("observations.reference_time lies outside the model's times. Correct it.")
    species = species_numbers(deck, model.species)
    network = Network(study, grid, wells, species, tables.units, reference)
    curves = network.curves(base.deck, variables, base.times)
    variable, well, time = map(
        np.concatenate, zip((samples.variable, samples.well, samples.time), curves, strict=True)
    )
    probes = network.probes(base.deck, (variable, well, time), len(samples))
    scenarios = tuple(
        make_scenario(given.name, future, network, variables, base.deck, probes)
        for given, future in zip(study.scenarios, futures, strict=True)
    )
    truth = np.full(len(probes), np.nan)
    if study.observations.truth:
        truth = _matched(probes, tables.truth(deck))
    times = max((horizon.reported for horizon in (base, *futures)), key=len)
    read = network, samples, probes, reported, times, scenarios, truth
    return Site(
        study, base.deck, grid, calendar, *read, tables.ledger.notes, tables.ledger.left_out
    )


def _calendar(study: Study, decks: Sequence[Deck]) -> Calendar:
    """Take time zero from the study, or else from the deck if that can date the whole forecast."""
    unit, until = decks[0].time_unit, study.forecast.until
    if study.model.start or not unit:
        return Calendar(study.model.start, unit)
    ends = [*(deck.end("head") for deck in decks), until if isinstance(until, float) else 0]
    own = Calendar(decks[0].start, unit)
    return own if own.can_date(max(ends)) else Calendar(None, unit)


def _reported(study: Study, wells: Wells, sampled: list[str]) -> list[str]:
    featured = {variable for own in wells.features.values() for variable in own}
    asked = [study.variable_called(name, "") for name in study.forecast.variables or ()]
    limited = {*study.limits, *study.lower_limits}
    for variable in {*asked, *sampled, *limited} - featured:
        if dimension(variable) in ("flow", "mass") or variable in ("stage", "head_difference"):
            raise InputError(
                f"The study needs {variable}, but nothing measures it. Add an entry to [[gauges]] "
                "or [[differences]]."
            )
    return sorted({*(asked or {*sampled, *featured}), *limited})


def _scheduled(
    study: Study, deck: Deck, wells: Wells, calendar: Calendar, ends: Mapping[str, float]
) -> Samples:
    assert study.synthetic
    every, until = (
        study.synthetic.every,
        calendar.model_time(study.synthetic.until, "synthetic.until"),
    )
    if not 1 <= until / every <= MOST_CURVE_VALUES / len(wells.names):
        raise InputError(
            f"synthetic.every gives no samples, or over {MOST_CURVE_VALUES:,}. Change it or "
            "synthetic.until."
        )
    if until > min(ends.values()) * (1 + TIME_TOLERANCE):
        raise InputError(
            f"synthetic.until is time {until:g}, but the deck ends at {min(ends.values()):g}. "
            "Make it earlier."
        )
    unsampled = [wells.number(point.name, "forecast.points") for point in study.forecast.points]
    places = {v: np.setdiff1d(wells.simulated(deck, v), unsampled) for v in ends}
    return schedule(places, every, until)


def _matched(probes: Probes, known: Samples) -> np.ndarray:
    """The known values at the probes, interpolated in time."""
    values = np.full(len(probes), np.nan)
    for variable, well in set(zip(known.variable.tolist(), known.well.tolist(), strict=True)):
        theirs = np.flatnonzero((known.variable == variable) & (known.well == well))
        theirs = theirs[np.argsort(known.time[theirs])]
        mine = (probes.variable == variable) & (probes.well == well)
        values[mine] = np.interp(
            probes.time[mine], known.time[theirs], known.value[theirs], np.nan, np.nan
        )
    return values
