"""Check a study: say what was understood, run the model once, and estimate the cost."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gwcv.budgeting import Guidance, Workload
from gwcv.calibrators.protocol import Calibrator
from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.inputs import Input
from gwcv.candidates.onset import SourceStart
from gwcv.candidates.rungs import Rung
from gwcv.candidates.targets import in_words
from gwcv.comparison.plan import Plan
from gwcv.effort import EffortEstimate
from gwcv.ensemble_study import EnsembleWork, schedule_fits
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.footprint import Footprint, bytes_in_words
from gwcv.forecast.run_budget import RunBudget
from gwcv.monitoring.wells import Wells
from gwcv.noise.residuals import errors, known_mean, known_rms
from gwcv.pipeline import after_trial, prepare
from gwcv.results.folder import ResultsFolder
from gwcv.results.maps import in_plan, site_maps
from gwcv.site.map import SiteMap
from gwcv.site.protocol import StudySite
from gwcv.site.starting import check_signs, dry_samples
from gwcv.study.schema import Calibration, Study

# A smaller change in the outputs, as a share of their size, may be only rounding.
_LEAST_RESPONSE = 1e-6
_MOST_NUDGED = 50
_LONG_UNITS = ((86400, "days"), (3600, "hours"), (60, "minutes"))


@dataclass(frozen=True)
class Findings:
    """What a check found, as lines under headings.

    The `idle` properties move no sample, although the study asks to calibrate them.
    """

    sections: dict[str, list[str]]
    idle: list[str]


def check_study(study: Study, out: Path, calibration: Calibration, runtime: Runtime) -> Findings:
    folder = ResultsFolder(out, ["check"], runtime.progress.notify)
    site, plan, calibrator = prepare(study, calibration, runtime)
    with folder.claimed():
        site, calibrator = after_trial(site, plan, calibrator, calibration)
        footprint = Footprint(site, plan, calibrator, runtime)
        return _findings(site, plan, footprint, folder, calibration.budget)


def _findings(
    site: StudySite, plan: Plan, footprint: Footprint, folder: ResultsFolder, most_runs: int | None
) -> Findings:
    at_once = footprint.fits_at_once()
    peak = footprint.peak(at_once)
    candidates = list({rung.candidate.name: rung.candidate for rung in site.rungs}.values())
    pictured = []
    if site.map and site.map.grid.has_map:
        with folder.replacing("check") as stage:
            _draw(stage / "check.png", site.map, site.wells, candidates)
        pictured.append(f"{folder.path / 'check.png'} shows their zones and the wells")
    site = site.sampled()
    # The first run of the built-in simulator also loads the compiled code, so it is not timed.
    for _ in range(2 if site.simulator.has_sensitivities else 1):
        began = time.perf_counter()
        starting = site.first_run(site.starting_properties)
        seconds = time.perf_counter() - began
    check_signs(site, starting)
    budget = RunBudget(most_runs, footprint.runtime.meter)
    work = schedule_fits(site, plan, footprint.calibrator, starting, budget)
    if most_runs is None and isinstance(work, Workload):
        work = replace(work, guidance=Guidance.of(site, plan, may_run=True))
    # A budget is for the study, and does not hold back the runs of a check.
    budget.meter.limit = None
    if isinstance(work, Workload):
        cost = list(_cost(work, budget, footprint.calibrator, starting, seconds, at_once))
    else:
        cost = list(_ensemble_cost(work, budget, seconds, footprint.runtime.threads))
    responses, idle = _responses(site, candidates, starting)
    described = site.description()
    sections: dict[str, list[str]] = {
        "Model": described.get("Model", []),
        "Samples": [*_samples(site, starting), *described.get("Samples", [])],
        "Gauges": described.get("Gauges", []),
        "Scenarios": [
            f"{s.name}: {'; '.join(s.unseen_stresses) or 'no new stress'}" for s in site.scenarios
        ],
        "Left out": list(map(str, site.left_out)) or ["nothing"],
        "Candidates": [*(_described(site, candidate) for candidate in candidates), *pictured],
        "Folds": list(_folds(plan)),
        "Simulator": [] if site.named else [", because ".join(site.choose_simulator())],
        "Calibrator": [footprint.calibrator.name],
        **({} if site.named else _inputs(site)),
        "Parameters": responses,
        "Cautions": described.get("Cautions", []),
        "Cost": [
            *cost,
            f"about {bytes_in_words(peak)} of memory at the peak, "
            f"with fits run {at_once} at a time",
        ],
    }
    return Findings({title: lines for title, lines in sections.items() if lines}, idle)


def _samples(site: StudySite, starting: np.ndarray) -> Iterator[str]:
    samples, say = site.samples, site.calendar.spoken
    for variable in np.unique(samples.variable).tolist():
        rows, unit = np.flatnonzero(samples.variable == variable), site.units[variable]
        bounded = "bounds" if site.named else "dry" if variable == "head" else "non-detects"
        times = samples.time[rows].min(), samples.time[rows].max()
        has_time = not site.named or site.named.has_time[rows].any()
        values, error = samples.value[rows], errors(site.observed, rows, starting[rows])
        yield (
            f"{variable}: {len(rows):,} samples at {len(np.unique(samples.well[rows])):,} wells, "
            f"{samples.censored[rows].sum():,} of them {bounded}"
            + f", from {say(times[0])} to {say(times[1])}"
            * bool(has_time)
        )
        yield (
            f"  {values.min():.6g} to {values.max():.6g} {unit}".rstrip()
            + f"; the starting model's mean error is {known_mean(error):+.3g} and its RMS "
            f"{known_rms(error):.3g}"
        )
    if dry := dry_samples(site, starting):
        yield dry


def _default_input(site: StudySite, block: Block) -> Input | None:
    """Return the input that a block stands for, if gwcv added it and the study did not name it."""
    return next((one for one in site.inputs if one.is_source_of(block)), None)


def _is_asked_for(site: StudySite, block: Block) -> bool:
    """Tell whether it was the study's own choice to calibrate a block."""
    if site.named:
        return False
    if block.property != "conductivity":
        return _default_input(site, block) is None
    study = site.study
    tables = study.shared_parameters, *(c.parameters for c in study.candidates if c.parameters)
    is_named = any("k" in table.model_fields_set for table in tables)
    return is_named or not any(table.calibrate_rest for table in tables)


def _block_in_words(site: StudySite, block: Block) -> str:
    if site.named:
        return block.property
    if one := _default_input(site, block):
        return one.words
    return ("start of the " if isinstance(block, SourceStart) else "") + in_words(block.property)


def _described(site: StudySite, candidate: Candidate) -> str:
    if site.named:
        return f"{candidate.name}: {candidate.size:,} parameters in {len(candidate.blocks)} groups"
    named = [block for block in candidate.blocks if not _default_input(site, block)]
    counts = [f"{len(block.names)} of {_block_in_words(site, block)}" for block in named]
    if others := candidate.size - sum(len(block.names) for block in named):
        counts.append(f"{others} of other inputs")
    return f"{candidate.name}: {', '.join(counts)}"


def _unit(site: StudySite, block: Block) -> str:
    """Return the unit of a block that is added to the deck's values: a delay or a level."""
    return site.calendar.time_unit if isinstance(block, SourceStart) else site.model_units.length


def _spread_in_words(site: StudySite, block: Block, spread: float) -> str:
    if block.logarithmic:
        return f"a factor of {10**spread:.3g}"
    return f"{float(f'{spread:.3g}'):,g} {_unit(site, block)}".strip() + " either way"


def _input_prior(site: StudySite, one: Input) -> str:
    count = len(one.block.names)
    parts = f", in each of {count} {'spans' if one.is_weather else 'places'}" if count > 1 else ""
    return _spread_in_words(site, one.block, one.spread) + parts


def _block_prior(site: StudySite, rung: Rung, block: Block, part: slice) -> str:
    if one := _default_input(site, block):
        return _input_prior(site, one)
    if any(field.columns[0] == part.start for field in rung.fields):
        return "a field whose spread and reach the samples set"
    if weight := np.abs(rung.prior.matrix[:, part]).max(initial=0):
        return _spread_in_words(site, block, 1 / weight)
    return "regularised" if rung.regularisation.matrix[:, part].any() else "free within its bounds"


def _inputs(site: StudySite) -> dict[str, list[str]]:
    """List the inputs that are calibrated, held and taken as exact, with their priors."""
    rungs = list({rung.candidate.name: rung for rung in site.rungs}.values())
    calibrated, held = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for rung in rungs:
        for block, part in rung.candidate.parts:
            calibrated[_block_in_words(site, block)].append(_block_prior(site, rung, block, part))
        for one in site.held_inputs(rung.candidate):
            held[one.words].append(_input_prior(site, one))

    def lines(priors: dict[str, list[str]]) -> list[str]:
        return [
            f"{words}: {', or '.join(dict.fromkeys(own))}"
            + (f" (in {len(own)} of {len(rungs)} candidates)" if len(own) < len(rungs) else "")
            for words, own in priors.items()
        ]

    given = site.study.shared_parameters.given
    exact = [f"{key}, which the study fixes" for key, setting in given.items() if setting.fixed]
    exact += [text for key, text in site.cautions().items() if key == "unvaried"]
    method = site.study.uncertainty.method
    role = "but counted in the bands"
    if method in ("fosm", "none"):
        role = f'and not counted in the bands under method = "{method}"'
    return {
        "Calibrated, with one standard deviation of each prior": lines(calibrated),
        f"Held in the fits, {role}": lines(held),
        "Taken as exact": exact,
    }


def _folds(plan: Plan) -> Iterator[str]:
    yield plan.scheme
    for fold in plan.folds[:20]:
        yield f"{fold.name}: {len(fold.train):,} samples train and {len(fold.test):,} test"
    if len(plan.folds) > 20:
        yield f"and {len(plan.folds) - 20} more"
    if len(plan.hold_out):
        yield f"final hold-out: {len(plan.hold_out):,} samples"


def _responses(
    site: StudySite, candidates: list[Candidate], starting: np.ndarray
) -> tuple[list[str], list[str]]:
    """Nudge all the parameters of each property together, and see what the samples feel."""
    groups: dict[str, tuple[Candidate, Block, slice]] = {}
    for candidate in candidates:
        for block, part in candidate.parts:
            one = _default_input(site, block)
            # A stress's spans move the samples just as the whole of it does.
            if not (one and one.is_weather):
                groups.setdefault(_block_in_words(site, block), (candidate, block, part))
    lines, idle, rows = [], [], site.sample_rows
    if len(groups) > _MOST_NUDGED:
        return [f"there are too many groups, {len(groups):,}, to try each by itself"], []
    for name, (candidate, block, part) in groups.items():
        before = starting
        if candidate is not candidates[0]:
            before = site.first_run(candidate.properties(candidate.start))
        nudged, (lower, upper) = candidate.start.copy(), candidate.bounds
        step = np.log10(1.2) if block.logarithmic else 0.1 * block.unit
        # Unequal steps, since scaling all of K together may change no head.
        steps = step * np.linspace(1, 0.5, len(block.names))
        nudged[part] += np.where(nudged[part] + steps > upper[part], -steps, steps)
        (after,) = site.simulator.run([candidate.properties(np.clip(nudged, lower, upper))], rows)
        amount = "20%" if block.logarithmic else f"{step:.3g} {_unit(site, block)}".strip()
        change = f"{name} changed by up to {amount}"
        if isinstance(after, RunError):
            lines.append(f"{change} makes the model fail: {after}. See [model.solver]")
            continue
        gaps, sizes = np.nan_to_num(np.abs([after - before, before]))
        moved = {
            variable: gaps[mine].max()
            for variable in np.unique(site.samples.variable).tolist()
            if gaps[mine := site.samples.variable == variable].max()
            > _LEAST_RESPONSE * sizes[mine].max()
        }
        effects = [f"{v} by up to {size:.3g} {site.units[v]}".rstrip() for v, size in moved.items()]
        is_asked_for = _is_asked_for(site, block)
        nothing = "no output" if is_asked_for else "no sample here, so it rests on its prior"
        lines.append(f"{change} moves {' and '.join(effects) or nothing}")
        # A sample that is dry here may respond once the fit has wetted it.
        if is_asked_for and not moved and not np.isnan(after - before).any():
            idle.append(name)
    return lines, idle


def _cost(
    work: Workload,
    budget: RunBudget,
    calibrator: Calibrator,
    starting: np.ndarray,
    seconds: float,
    jobs: int,
) -> Iterator[str]:
    runs_a_fit = budget.each_of(work.shares, work.set_aside)
    estimate = EffortEstimate(work, calibrator, starting, seconds, runs_a_fit)
    fitting, report = estimate.fitting, estimate.report
    whole = fitting + estimate.forecasting + report
    # The built-in simulator's fits share Python's lock, so they gain less from each further core.
    parallel = min(jobs, estimate.fits) ** (1 if fitting.real else 0.7)
    total = whole.seconds - fitting.seconds * (1 - 1 / parallel)
    yield f"one run took {seconds:.2g} s"
    yield (
        f"about {estimate.fits:,} fits in roughly {_duration(total)} on {jobs} "
        f"core{'s' * (jobs > 1)}, of which {_duration(report.seconds)} for the report"
    )
    real = min(whole.real, np.inf if budget.most is None else budget.most)
    built_in = f"{_rounded(whole.built_in)} built-in runs and Jacobians"
    yield f"about {_rounded(real)} real runs, and {built_in}"
    if work.site.map and work.site.map.base.can_dry.any():
        yield "cells can go dry, and fits that come near that may take several times as many runs"
    if budget.most is not None:
        share = f"allows {runs_a_fit:,} runs a fit" if runs_a_fit else "does not limit these fits"
        lost = f", and gives up {'; '.join(budget.given_up)}" if budget.given_up else ""
        yield f"the budget of {budget.most:,} real runs {share}{lost}"


def _ensemble_cost(
    work: EnsembleWork, budget: RunBudget, seconds: float, jobs: int
) -> Iterator[str]:
    site, size = work.site, work.size
    runs = work.fitting_runs(size) + work.forecasts(size) * len(site.futures)
    yield f"one run took {seconds:.2g} s"
    yield (
        f"the ensemble has {size.members:,} members, and takes {size.widest_steps(True)} steps "
        f"for a forecast and {size.fold_steps} for a fold"
    )
    yield (
        f"up to {runs:,} runs, in roughly {_duration(runs * seconds / jobs)} on {jobs} "
        f"core{'s' * (jobs > 1)}"
    )
    if size.may_add_steps:
        yield "a prior that is very far from the samples takes more steps, and so more runs"
    if budget.given_up:
        yield f"the budget of {budget.most:,} real runs gives up {'; '.join(budget.given_up)}"


def _rounded(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"


def _duration(seconds: float) -> str:
    length, unit = next((own for own in _LONG_UNITS if seconds >= 2 * own[0]), (1, "seconds"))
    return f"{seconds / length:.0f} {unit}" if seconds >= 1.5 else "a second"


def _draw(path: Path, site_map: SiteMap, wells: Wells, candidates: list[Candidate]) -> None:
    from gwcv.report.drawing.maps import draw_overview

    grid, maps, zones = site_map.grid, site_maps(site_map), {}
    for candidate in candidates[:12]:
        block = candidate.blocks[0]
        owner = np.full(grid.size, -1)
        moved = block.weights.any(axis=1)
        owner[site_map.base.properties[block.property].cells[moved]] = block.columns[moved, 0]
        by_layer = in_plan(maps, owner.reshape(grid.shape), -1)
        # Seen from above: the highest layer that has a zone.
        highest = (by_layer >= 0).argmax(axis=0)[None]
        zones[candidate.name] = np.take_along_axis(by_layer, highest, axis=0)[0]
    places = {"well": wells.names, "x": wells.x, "y": wells.y}
    draw_overview(path, maps, places, zones)
