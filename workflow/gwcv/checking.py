"""Check a study: say what was understood, run the model once, and estimate the cost."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.aquifer.grid import StructuredGrid
from gwcv.calibrators.protocol import Calibrator
from gwcv.candidates.blocks import Block, Candidate
from gwcv.comparison.plan import Plan, make_contest
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.footprint import Footprint, bytes_in_words
from gwcv.monitoring.wells import Wells
from gwcv.noise.residuals import errors, known_mean, known_rms
from gwcv.pipeline import prepare
from gwcv.results.folder import ResultsFolder
from gwcv.results.maps import site_maps
from gwcv.site.map import SiteMap
from gwcv.site.protocol import StudySite
from gwcv.site.starting import check_signs, dry_samples
from gwcv.study.schema import Calibration, Study

# Of a first fit, and of one that starts from its neighbour on a regularisation path.
_USUAL_ITERATIONS, _WARM_ITERATIONS = 9, 5
# A smaller change in the outputs, as a share of their size, may be only rounding.
_LEAST_RESPONSE = 1e-6
_LONG_UNITS = ((86400, "days"), (3600, "hours"), (60, "minutes"))


@dataclass(frozen=True)
class Findings:
    """What a check found, as lines under headings. The `idle` properties move no sample."""

    sections: dict[str, list[str]]
    idle: list[str]


def check_study(study: Study, out: Path, calibration: Calibration, runtime: Runtime) -> Findings:
    folder = ResultsFolder(out, ["check"], runtime.progress.notify)
    site, plan, calibrator = prepare(study, calibration, runtime)
    with folder.claimed():
        return _findings(site, plan, Footprint(site, plan, calibrator, runtime), folder)


def _findings(site: StudySite, plan: Plan, footprint: Footprint, folder: ResultsFolder) -> Findings:
    at_once = footprint.fits_at_once()
    peak = footprint.peak(at_once)
    candidates = list({rung.candidate.name: rung.candidate for rung in site.rungs}.values())
    pictured = []
    if site.map:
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
    responses, idle = _responses(site, candidates, starting)
    described = site.description()
    sections = {
        "Model": described.get("Model", []),
        "Samples": [*_samples(site, starting), *described.get("Samples", [])],
        "Gauges": described.get("Gauges", []),
        "Scenarios": [
            f"{s.name}: {'; '.join(s.unseen_stresses) or 'no new stress'}" for s in site.scenarios
        ],
        "Left out": list(map(str, site.left_out)) or ["nothing"],
        "Candidates": [*map(_described, candidates), *pictured],
        "Folds": list(_folds(plan)),
        "Simulator": [", because ".join(site.choose_simulator())],
        "Parameters": responses,
        "Cost": [
            f"one run took {seconds:.2g} s",
            _cost(site, plan, footprint.calibrator, seconds, at_once),
            f"about {bytes_in_words(peak)} of memory at the peak, "
            f"with fits run {at_once} at a time",
        ],
    }
    return Findings({title: lines for title, lines in sections.items() if lines}, idle)


def _samples(site: StudySite, starting: np.ndarray) -> Iterator[str]:
    samples, say = site.samples, site.calendar.spoken
    for variable in np.unique(samples.variable).tolist():
        rows, unit = np.flatnonzero(samples.variable == variable), site.units[variable]
        bounded = "dry" if variable == "head" else "non-detects"
        values, error = samples.value[rows], errors(site.observed, rows, starting[rows])
        yield (
            f"{variable}: {len(rows):,} samples at {len(np.unique(samples.well[rows])):,} wells, "
            f"{samples.censored[rows].sum():,} of them {bounded}, from "
            f"{say(samples.time[rows].min())} to {say(samples.time[rows].max())}"
        )
        yield (
            f"  {values.min():.6g} to {values.max():.6g} {unit}".rstrip()
            + f"; the starting model's mean error is {known_mean(error):+.3g} and its RMS "
            f"{known_rms(error):.3g}"
        )
    if dry := dry_samples(site, starting):
        yield dry


def _described(candidate: Candidate) -> str:
    counts = ", ".join(f"{len(block.names)} of {block.property}" for block in candidate.blocks)
    return f"{candidate.name}: {counts}"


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
            groups.setdefault(block.property, (candidate, block, part))
    lines, idle, rows = [], [], site.sample_rows
    for name, (candidate, block, part) in groups.items():
        before = starting
        if candidate is not candidates[0]:
            before = site.first_run(candidate.properties(candidate.start))
        nudged, (lower, upper) = candidate.start.copy(), candidate.bounds
        step = np.log10(1.2) if block.logarithmic else 0.1
        # Unequal steps, since scaling all of K together may change no head.
        steps = step * np.linspace(1, 0.5, len(block.names))
        nudged[part] += np.where(nudged[part] + steps > upper[part], -steps, steps)
        (after,) = site.simulator.run([candidate.properties(np.clip(nudged, lower, upper))], rows)
        change = f"{name} changed by up to {'20%' if block.logarithmic else step}"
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
        lines.append(f"{change} moves {' and '.join(effects) or 'no output'}")
        # A sample that is dry here may respond once the fit has wetted it.
        if not moved and not np.isnan(after - before).any():
            idle.append(name)
    return lines, idle


def _cost(site: StudySite, plan: Plan, calibrator: Calibrator, seconds: float, jobs: int) -> str:
    exact = site.simulator.has_sensitivities and not calibrator.programs
    guided = site.map and isinstance(site.map.grid, StructuredGrid) and not calibrator.programs
    sets = len(make_contest(site, plan).training_sets)
    runs, last = 0.0, None
    for rung in site.rungs:
        iterations = _WARM_ITERATIONS if rung.candidate is last else _USUAL_ITERATIONS
        size = rung.candidate.size
        if exact:
            runs += sets * iterations * (2 + size / 5)
        else:
            # A guided fit takes its steps on the real programs, and about one Jacobian.
            runs += sets * (2 * iterations + size if guided else iterations * (2 + size))
        last = rung.candidate
    total = runs * seconds / jobs
    length, unit = next((own for own in _LONG_UNITS if total >= 2 * own[0]), (1, "seconds"))
    spent = f"{max(total / length, 1):.0f} {unit}"
    return f"{len(site.rungs) * sets} fits in roughly {spent} on {jobs} cores"


def _draw(path: Path, site_map: SiteMap, wells: Wells, candidates: list[Candidate]) -> None:
    from gwcv.report.drawing.maps import draw_overview

    grid, zones = site_map.grid, {}
    for candidate in candidates[:12]:
        block = candidate.blocks[0]
        owner = np.full(grid.size, -1)
        moved = block.weights.any(axis=1)
        owner[site_map.base.properties[block.property].cells[moved]] = block.columns[moved, 0]
        by_layer = owner.reshape(grid.shape)
        # Seen from above: the highest layer that has a zone.
        highest = (by_layer >= 0).argmax(axis=0)[None]
        zones[candidate.name] = np.take_along_axis(by_layer, highest, axis=0)[0]
    places = {"well": wells.names, "x": wells.x, "y": wells.y}
    draw_overview(path, site_maps(site_map), places, zones)
