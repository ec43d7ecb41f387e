"""Read everything that a study names, and check that it fits together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from gwcv.candidates.inputs import Scope
from gwcv.candidates.ladder import build_ladder
from gwcv.candidates.targets import species_numbers
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.execution.runtime import Runtime
from gwcv.monitoring.advice import with_all_advice
from gwcv.monitoring.layout import TableFiles
from gwcv.monitoring.reading import Monitoring
from gwcv.monitoring.samples import Samples
from gwcv.monitoring.wells import Wells
from gwcv.simulators.composing import DeckSimulators
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.outside import TimeLimits
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.site.map import SiteMap
from gwcv.site.modflow.gauges import features
from gwcv.site.modflow.horizon import horizons
from gwcv.site.modflow.model import (
    model_end,
    on_the_base_program,
    open_deck,
    placed_grid,
    with_own_periods,
)
from gwcv.site.modflow.network import Network
from gwcv.site.modflow.scenarios import DeckScenario, check_same_grid, make_scenario
from gwcv.site.modflow.site import ModflowSite
from gwcv.site.modflow.synthetic import schedule
from gwcv.site.protocol import StudySite
from gwcv.study.calendar import Calendar
from gwcv.study.choices import ENSEMBLE_CALIBRATORS
from gwcv.study.schema import Calibration, Study
from gwcv.study.variables import Variable


def read_site(
    study: Study, runtime: Runtime | None = None, calibration: Calibration | None = None
) -> StudySite:
    """Read a study's model and tables. `calibration` takes the place of the study's own table."""
    how = runtime or Runtime(), calibration or study.calibration
    if study.model.pest:
        # pyemu is slow to import.
        from gwcv.site.pest.reading import read_setup

        site: StudySite = read_setup(study, *how)
    else:
        site = _read_decks(study, *how)
    # A misspelt name is refused now, and not after the fits.
    site.leading_wells()
    return site


def _read_decks(study: Study, runtime: Runtime, calibration: Calibration) -> ModflowSite:
    decks = [deck := open_deck(study, study.model)]
    for given in study.scenarios:
        decks.append(on_the_base_program(given.name, deck, open_deck(study, given)))
        check_same_grid(given.name, deck, decks[-1])
    files, how = TableFiles(), (runtime, calibration)
    return with_all_advice(
        study.observations,
        lambda given: _site(study.model_copy(update={"observations": given}), decks, files, *how),
    )


def _site(
    study: Study,
    decks: Sequence[Deck],
    files: TableFiles,
    runtime: Runtime,
    calibration: Calibration,
) -> ModflowSite:
    model, deck = study.model, decks[0]
    grid, calendar = placed_grid(model, deck), _calendar(study, decks)
    extras = list(model.species), list(features(study, decks, grid)), study.forecast.points
    settings = study.observations, deck, grid, calendar, model.concentration_unit
    tables = Monitoring(*settings, *extras, files, deck.starting_head)
    wells, sampled = tables.wells, tables.variables
    if study.synthetic:
        sampled = list(filter(study.synthetic.noise.of, study.variables.values()))
    reported = _reported(study, wells, sampled)
    variables = sorted({*sampled, *reported})
    base, *others = horizons(study, decks, calendar, variables, len(wells.names))
    ends = {variable: model_end(model.periods, base.deck, variable) for variable in sampled}
    if study.synthetic:
        samples = schedule(study, base.deck, wells, calendar, ends)
    else:
        in_order = study.validation.scheme not in ("blocked-k-fold", "shuffle-split")
        samples = tables.samples(deck, ends, in_order)
    record_end = float(samples.time.max())
    base, *others = (replace(h, deck=with_own_periods(h.deck, record_end)) for h in (base, *others))
    reference = calendar.model_time(study.observations.reference_time, "reference_time")
    if not 0 <= reference <= base.times[-1]:
        raise InputError("observations.reference_time lies outside the model's times. Correct it.")
    species = species_numbers(deck, model.species)
    outlines = {given.name: own.deck for given, own in zip(study.scenarios, others, strict=True)}
    if study.forecast.maps:
        grid.require_map("forecast.maps", "Remove it")
    site_map = SiteMap(grid, {"": base.deck, **outlines}, species, reference)
    network = Network(study, site_map, wells, tables.units)
    sample_rows = samples.variable, samples.well, samples.time
    curves = network.curves(base.deck, variables, base.times)
    variable, well, time = map(np.concatenate, zip(sample_rows, curves, strict=True))
    probes = network.probes(base.deck, (variable, well, time), len(samples))
    programs = ProgramSimulator(base.deck, probes, runtime, TimeLimits(model.time_limit))
    simulators = DeckSimulators(programs, calibration.simulator, calibration.calibrator == "pestpp")
    rows = np.arange(len(probes))
    futures = [DeckScenario("", base.deck.periods, probes, rows, simulators, base.deck, record_end)]
    for given, horizon in zip(study.scenarios, others, strict=True):
        futures.append(make_scenario(given.name, horizon, network, variables, futures[0]))
    truth = np.full(len(probes), np.nan)
    if study.observations.truth:
        truth = _matched(probes, tables.truth(deck))
    sample_probes = network.probes(base.deck, sample_rows, len(samples))
    scope = Scope(
        record_end,
        float(max(horizon.times[-1] for horizon in (base, *others))),
        any(variable.solute for variable in sampled),
        any(variable.solute for variable in reported),
        not all(period.steady for horizon in others for period in horizon.deck.periods),
        float(deck.period_starts[-1]),
    )
    ladder = base.deck, grid, study.shared_parameters, study.candidates, species, scope
    is_capped = calibration.calibrator not in ENSEMBLE_CALIBRATORS
    return ModflowSite(
        study,
        calendar,
        tables.units,
        wells,
        samples,
        sample_probes,
        futures,
        reported,
        max((horizon.reported for horizon in (base, *others)), key=len),
        truth,
        tables.ledger.left_out,
        site_map,
        cache(partial(build_ladder, *ladder, is_capped)),
        cache(partial(simulators.watching, sample_probes)),
        tables.ledger.notes,
        tables.terms(study.variables, study.report.analyte),
    )


def _calendar(study: Study, decks: Sequence[Deck]) -> Calendar:
    """Take time zero from the study, or else from the deck if that can date the whole forecast."""
    unit, until = decks[0].time_unit, study.forecast.until
    if study.model.start or not unit:
        return Calendar(study.model.start, unit)
    ends = [*(deck.end("head") for deck in decks), until if isinstance(until, float) else 0]
    own = Calendar(decks[0].start, unit)
    return own if own.can_date(max(ends)) else Calendar(None, unit)


def _reported(study: Study, wells: Wells, sampled: list[Variable]) -> list[Variable]:
    featured = {study.variables[name] for own in wells.features.values() for name in own}
    asked = [study.variable_called(name, "") for name in study.forecast.variables or ()]
    limited = {study.variables[name] for name in (*study.limits, *study.lower_limits)}
    for variable in {*asked, *sampled, *limited} - featured:
        if not variable.is_in_wells:
            raise InputError(
                f"The study needs {variable}, but nothing measures it. Add an entry to [[gauges]] "
                "or [[differences]]."
            )
    return sorted({*(asked or {*sampled, *featured}), *limited})


def _matched(probes: Probes, known: Samples) -> np.ndarray:
    """Return the known values at the probes, interpolated in time."""
    values = np.full(len(probes), np.nan)
    for variable, well in set(zip(known.variable.tolist(), known.well.tolist(), strict=True)):
        theirs = np.flatnonzero((known.variable == variable) & (known.well == well))
        theirs = theirs[np.argsort(known.time[theirs])]
        mine = (probes.variable == variable) & (probes.well == well)
        values[mine] = np.interp(
            probes.time[mine], known.time[theirs], known.value[theirs], np.nan, np.nan
        )
    return values
