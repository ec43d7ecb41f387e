"""Read everything that a study names, and check that it fits together."""

from dataclasses import dataclass

import numpy as np

from gwcv.decks.deck import Deck, Properties
from gwcv.decks.grid import Grid
from gwcv.decks.timing import TIME_TOLERANCE
from gwcv.errors import InputError
from gwcv.monitoring.ledger import LeftOut
from gwcv.monitoring.probes import Probes
from gwcv.monitoring.reading import Monitoring, simulated_wells
from gwcv.monitoring.samples import Samples
from gwcv.monitoring.wells import Wells
from gwcv.residuals import Observed
from gwcv.site.model import model_end, open_deck, placed_grid
from gwcv.study.calendar import Calendar
from gwcv.study.schema import Study
from gwcv.synthetic.sampling import schedule

MOST_CURVE_VALUES = 5_000_000


@dataclass(frozen=True)
class Site:
    """The probes are the samples, then each well's curve from time zero to the forecast's end.

    `truth` holds the noise-free value of each probe where that is known, and otherwise NaN.
    """

    study: Study
    deck: Deck
    grid: Grid
    calendar: Calendar
    wells: Wells
    samples: Samples
    probes: Probes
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
    def is_forecast(self) -> np.ndarray:
        """Which probes the forecast reports: those after the last sample, or else the last."""
        probes = self.probes
        wanted = self.study.forecast.variables or np.unique(self.samples.variable)
        curve = (np.arange(len(probes)) >= len(self.samples)) & np.isin(probes.variable, wanted)
        last = probes.time[curve].max()
        return curve & (
            (probes.time > self.samples.time.max() * (1 + TIME_TOLERANCE)) | (probes.time == last)
        )

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(np.unique(self.probes.variable).tolist())

    @property
    def units(self) -> dict[str, str]:
        return {"head": self.deck.length_unit, "concentration": self.study.model.concentration_unit}

    @property
    def observed(self) -> Observed:
        """Where the noise is estimated, a concentration of zero stands for zero or less.

        Noise about a clean well is otherwise all positive, and passes for an early arrival.
        """
        samples = self.samples
        floored = (samples.variable == "concentration") & (samples.value == 0)
        censored = samples.censored | (floored & (self.study.errors.concentration is None))
        sites = self.wells.sites[samples.well]
        return Observed(samples.variable, samples.value, censored, sites, samples.error)


def read_site(study: Study) -> Site:
    deck = open_deck(study.model)
    grid = placed_grid(study.model, deck)
    calendar = Calendar(study.model.start, deck.time_unit)
    tables = Monitoring(study.observations, deck, grid, calendar, study.model.concentration_unit)
    wells, sampled = tables.wells, tables.variables
    if study.synthetic:
        sampled = [name for name, noise in study.synthetic.noise if noise]
        until = calendar.model_time(study.synthetic.until, "synthetic.until")
        if not 1 <= until / study.synthetic.every <= MOST_CURVE_VALUES / len(wells.names):
            raise InputError(
                f"synthetic.every gives no samples, or over {MOST_CURVE_VALUES:,}. Change it or "
                "synthetic.until."
            )
        samples = schedule(len(wells.names), sampled, study.synthetic.every, until)
    variables = sorted({*sampled, *(study.forecast.variables or ())})
    for variable in variables:
        if deck.active(variable) is None:
            raise InputError(
                f"The study needs {variable}, but the deck has no transport model. Set [model] "
                "transport."
            )
    deck, times = _forecast_times(study, deck, calendar, variables, len(wells.names))
    if study.synthetic:
        _check_samples(deck, wells, samples)
    else:
        samples = tables.samples(deck, {v: model_end(study.model, deck, v) for v in sampled})
    probes = _probes(deck, wells, samples, variables, times)
    truth = np.full(len(probes), np.nan)
    if study.observations.truth:
        truth = _matched(probes, tables.truth(deck))
    notes, left_out = tables.ledger.notes, tables.ledger.left_out
    return Site(study, deck, grid, calendar, wells, samples, probes, truth, notes, left_out)


def _forecast_times(
    study: Study,
    deck: Deck,
    calendar: Calendar,
    variables: list[str],
    well_count: int,
) -> tuple[Deck, np.ndarray]:
    """The deck, lengthened if the study allows, and the times of the curves."""
    settings, end = study.forecast, min(model_end(study.model, deck, v) for v in variables)
    until = end if settings.until is None else calendar.model_time(settings.until, "forecast.until")
    if until <= 0:
        raise InputError("forecast.until must come after the start of the model. Make it later.")
    if until > end * (1 + TIME_TOLERANCE):
        if study.model.periods:
            raise InputError("forecast.until lies beyond model.periods. Change one of them.")
        if not settings.hold_last_period:
            raise InputError(
                f"forecast.until is time {until:g}, but the deck ends at {end:g}. Make it earlier, "
                "or set forecast.hold_last_period = true to hold the last period's stresses."
            )
        deck = deck.extended(until)
    every = settings.every or until / 50
    if until / every * well_count * len(variables) > MOST_CURVE_VALUES:
        raise InputError(f"forecast.every asks for over {MOST_CURVE_VALUES:,} values. Lengthen it.")
    times = every * np.arange(1, np.ceil(until / every * (1 - 1e-9)))
    return deck, np.append(times, until)


def _check_samples(deck: Deck, wells: Wells, samples: Samples) -> None:
    for variable in np.unique(samples.variable).tolist():
        mine, end = np.flatnonzero(samples.variable == variable), deck.end(variable)
        outside = mine[(samples.time[mine] < 0) | (samples.time[mine] > end * (1 + TIME_TOLERANCE))]
        if len(outside):
            raise InputError(
                f"Well {wells.names[samples.well[outside[0]]]} has a sample at time "
                f"{samples.time[outside[0]]:g}, but the deck runs from 0 to {end:g}. Check the "
                "times and [model] start, or remove the sample."
            )
        for well in np.setdiff1d(samples.well[mine], simulated_wells(deck, wells, variable)):
            raise InputError(
                f"Well {wells.names[well]} lies in a cell with no {variable} in the deck. Correct "
                "its position or remove it."
            )


def _probes(
    deck: Deck, wells: Wells, samples: Samples, variables: list[str], times: np.ndarray
) -> Probes:
    parts = [(samples.variable, samples.well, samples.time)]
    for variable in variables:
        well, time = np.meshgrid(simulated_wells(deck, wells, variable), times, indexing="ij")
        parts.append((np.full(well.size, variable), well.ravel(), time.ravel()))
    variable_of, well_of, time_of = map(np.concatenate, zip(*parts, strict=True))
    return Probes(
        variable_of, well_of, time_of, wells.names, wells.cells, wells.weights, len(samples)
    )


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
