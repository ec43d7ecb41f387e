"""Read a study whose model is a PEST setup."""

import re

import numpy as np
import pandas as pd

from gwcv.aquifer.timing import Period
from gwcv.candidates.arranging import MOST_PARAMETERS
from gwcv.errors import InputError
from gwcv.execution.runtime import Runtime
from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.places import read_places
from gwcv.monitoring.samples import Samples
from gwcv.monitoring.units import ModelUnits
from gwcv.monitoring.wells import Wells
from gwcv.simulators.pest.running import SetupRunner
from gwcv.simulators.pest.simulator import SetupSimulator
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.outside import TimeLimits
from gwcv.site.pest.control import Control, read_control
from gwcv.site.pest.equations import BOUND_PREFIXES
from gwcv.site.pest.folder import setup_runner
from gwcv.site.pest.ladder import SetupLadder
from gwcv.site.pest.names import whereabouts
from gwcv.site.pest.prior import read_prior
from gwcv.site.pest.prior_files import prior_files
from gwcv.site.pest.site import PestSite, SetupScenario
from gwcv.study.choices import ENSEMBLE_CALIBRATORS
from gwcv.study.schema import Calibration, Study
from gwcv.study.variables import Variable

# With more adjustable parameters than this, least squares is used only if it is asked for.
_MOST_BY_DEFAULT = 500
# A field narrower than this rounds away much of a small increment.
_NARROW, _COARSE_INCREMENT = 8, 0.05


def read_setup(study: Study, runtime: Runtime, calibration: Calibration) -> PestSite:
    assert study.model.pest
    if calibration.simulator == "builtin" or calibration.calibrator == "pestpp":
        raise InputError(
            "A PEST setup runs by its own command, and is calibrated by builtin, ensemble or "
            "pestpp-ies. Leave out --simulator builtin and --calibrator pestpp."
        )
    control, ledger = read_control(study.model.pest), Ledger()
    runner = setup_runner(control, runtime.folder, prior_files(control))
    study = study.with_groups(control.observations.obgnme.unique().tolist())
    places = read_places(study.observations, ledger) if study.observations.places else None
    found, calendar = whereabouts(control, places, study.model.start, ledger)
    columns = control.observations.filter(["obsval", "weight", "obgnme", "standard_deviation"])
    observations = columns.join(found).assign(place=np.arange(len(found)), lead=_leads(control))
    observations["well"], wells = _wells(observations)
    study = _with_wells_as_spelt(study, wells)
    curves = observations.sort_values(
        ["obgnme", "well", "time"], kind="stable", na_position="first"
    )
    samples = _samples(weighted := curves[curves.weight > 0])
    table = pd.concat([weighted, curves])
    probes, sample_probes = (_probes(own, wells, len(samples)) for own in (table, weighted))
    narrowest = min((w for own, _ in runner.templates for _, w in own.fields), default=_NARROW)
    increment = max(control.increment, _COARSE_INCREMENT * (narrowest < _NARROW))
    runs = SetupSimulator(runner, runtime, TimeLimits(_time_limit(study, control)), increment)
    periods = (Period(np.array([probes.time.max()]), not np.ptp(probes.time)),)
    rows = np.arange(len(probes))
    future = SetupScenario("", periods, probes, rows, runs, runner, table.place.to_numpy())
    return PestSite(
        study,
        calendar,
        ModelUnits("", calendar.time_unit, ""),
        wells,
        samples,
        sample_probes,
        [future],
        _reported(study, curves),
        np.unique(probes.time),
        np.full(len(probes), np.nan),
        ledger.left_out,
        None,
        control,
        table,
        _ladder(study, calibration, control, runner),
        ledger.notes,
    )


def _with_wells_as_spelt(study: Study, wells: Wells) -> Study:
    """Match the wells of the final hold-out in any case of letters, as PEST's names are."""
    known = {name.lower(): name for name in wells.names.tolist()}
    if held := [known.get(name.lower(), name) for name in study.validation.hold_out_wells]:
        validation = study.validation.model_copy(update={"hold_out_wells": held})
        return study.model_copy(update={"validation": validation})
    return study


def _leads(control: Control) -> np.ndarray:
    """Give each observation its place among ++forecasts, or -1."""
    listed = control.option(("forecasts", "predictions")).lower().strip("\"'")
    names = pd.Index(filter(None, re.split(r"[\s,]+", listed))).unique()
    control.refuse(
        names.difference(control.observations.index),
        "has {} in ++forecasts, but not as an observation",
    )
    return np.asarray(names.get_indexer(control.observations.index))


def _wells(observations: pd.DataFrame) -> tuple[np.ndarray, Wells]:
    """Number each observation's series. One with no place stands apart, in its order of listing."""
    numbers, names = pd.factorize(observations.series)
    places = observations.groupby(numbers)[["x", "y"]].first()
    is_sampled = np.isin(np.arange(len(names)), numbers[observations.weight > 0])
    on_map = bool(observations.on_map.any() and places.x[is_sampled].notna().all())
    if not on_map:
        beyond = np.nan_to_num(places.x.max()) + 1 + np.arange(len(names))
        places = places.fillna({"x": pd.Series(beyond), "y": 0.0})
    no_cells = np.zeros((len(names), 0), int)
    cells = no_cells, no_cells, no_cells, np.full(len(names), np.nan)
    x, y = places.to_numpy().T
    return numbers, Wells(np.array(names, str), x, y, *cells, on_map=on_map)


def _times(table: pd.DataFrame) -> np.ndarray:
    """Return the times. An observation with none counts from the start, as a steady one does."""
    return np.asarray(table.time.fillna(0.0), float)


def _samples(table: pd.DataFrame) -> Samples:
    is_bound = table.obgnme.str.startswith(sum(BOUND_PREFIXES.values(), ())).to_numpy()
    error = pd.to_numeric(table.get("standard_deviation", table.obsval * np.nan), errors="coerce")
    values = np.array(table.obgnme, str), table.obsval.to_numpy(float), is_bound
    return Samples(table.well.to_numpy(), _times(table), *values, error.to_numpy(float))


def _probes(table: pd.DataFrame, wells: Wells, required: int) -> Probes:
    return Probes.by_name(
        np.array(table.obgnme, str), table.well.to_numpy(), _times(table), wells.names, required
    )


def _reported(study: Study, curves: pd.DataFrame) -> list[Variable]:
    """Return the groups that hold forecasts, starting with those of the named ones."""
    leading = curves[curves.lead >= 0].sort_values("lead").obgnme
    names = [*leading, *curves.obgnme[curves.weight == 0]] or curves.obgnme
    return [
        study.variables[name]
        for name in dict.fromkeys([*names, *study.limits, *study.lower_limits])
    ]


def _time_limit(study: Study, control: Control) -> float | None:
    minutes = pd.to_numeric(control.options.get("overdue_giveup_minutes", ""), errors="coerce")
    return study.model.time_limit or (60 * float(minutes) if 0 < minutes < 1e6 else None)


def _ladder(
    study: Study, calibration: Calibration, control: Control, runner: SetupRunner
) -> SetupLadder:
    groups = runner.parameters.members
    adjustable = np.sort(np.concatenate(list(groups.values())))
    table, count = control.parameters.iloc[adjustable], len(adjustable)
    is_asked = calibration.calibrator == "builtin" or bool(study.needs_jacobians)
    with_penalties = is_asked or count <= _MOST_BY_DEFAULT
    with_penalties &= calibration.calibrator not in ENSEMBLE_CALIBRATORS
    if with_penalties and count > MOST_PARAMETERS:
        raise InputError(
            f"{control.path.name} has {count:,} adjustable parameters, and least squares takes at "
            f"most {MOST_PARAMETERS:,}. Use --calibrator ensemble, or fix or tie some."
        )
    prior = read_prior(control, table)
    draws = prior.draws(study.members(calibration), study.validation.seed)
    members = {name: np.searchsorted(adjustable, own) for name, own in groups.items()}
    return SetupLadder(table, members, prior, study.candidates, draws, with_penalties)
