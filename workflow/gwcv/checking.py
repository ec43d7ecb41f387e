"""`gwcv check`: what was understood, one run of the model, and the likely cost."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gwcv.aquifer.grid import StructuredGrid
from gwcv.candidates.blocks import Block, Candidate
from gwcv.errors import RunError
from gwcv.noise.residuals import errors, known_mean, known_rms
from gwcv.results.folder import ResultsFolder
from gwcv.results.maps import site_maps
from gwcv.simulators.protocol import Differentiable
from gwcv.site.engine import Engine, Options
from gwcv.site.footprint import Footprint, bytes_in_words
from gwcv.site.modflow.gauges import gauged
from gwcv.site.modflow.reading import Site, read_site
from gwcv.site.modflow.wetting import dry_samples
from gwcv.site.plan import Plan, check_signs, make_contest, make_plan, sampled
from gwcv.study.schema import Study

# Of a first fit, and of one that starts from its neighbour on a regularisation path.
_USUAL_ITERATIONS, _WARM_ITERATIONS = 9, 5
# A smaller change in the outputs, as a share of their size, may be only rounding.
_LEAST_RESPONSE = 1e-6


@dataclass(frozen=True)
class Findings:
    """Lines under headings, and the parameter groups that move no output."""

    sections: dict[str, list[str]]
    idle: list[str]


def check_study(study: Study, out: Path, options: Options) -> Findings:
    folder = ResultsFolder(out, ["check"], options.progress.notify)
    site = read_site(study)
    plan = make_plan(site)
    engine = Engine(site, replace(options, resume=False), folder.path)
    engine.calibrator.check(plan.rungs)
    with folder.claimed():
        return _findings(site, plan, engine, folder, options)


def _findings(
    site: Site, plan: Plan, engine: Engine, folder: ResultsFolder, options: Options
) -> Findings:
    footprint = Footprint(engine, plan)
    at_once = footprint.fits_at_once()
    peak = footprint.peak(at_once)
    candidates = list({rung.candidate.name: rung.candidate for rung in plan.rungs}.values())
    with folder.replacing("check") as stage:
        _draw(stage / "check.png", site, candidates)
    site = sampled(site, engine)
    began = time.perf_counter()
    starting = engine.first_run(plan.starting_properties, site.sample_rows)
    if isinstance(engine.simulator, Differentiable):
        # That run also loaded the compiled code.
        began = time.perf_counter()
        engine.first_run(plan.starting_properties, site.sample_rows)
    seconds = time.perf_counter() - began
    check_signs(site, starting)
    responses, idle = _responses(site, engine, candidates, starting)
    sections = {
        "Model": list(_model(site)),
        "Samples": [*_samples(site, starting), *site.monitoring_notes],
        "Gauges": list(_gauges(site)),
        "Scenarios": [
            f"{s.name}: {'; '.join(s.unseen) or 'no new stress'}" for s in site.scenarios
        ],
        "Left out": [str(rows) for rows in site.left_out] or ["nothing"],
        "Candidates": [_described(candidate) for candidate in candidates]
        + [f"{folder.path / 'check.png'} shows their zones and the wells"],
        "Folds": list(_folds(plan)),
        "Simulator": [f"{engine.simulator.name}, because {engine.reason}"],
        "Parameters": responses,
        "Cost": [
            f"one run took {seconds:.2g} s",
            _cost(site, plan, engine, seconds, at_once),
            f"about {bytes_in_words(peak)} of memory at the peak, "
            f"with fits run {at_once} at a time",
        ],
    }
    return Findings({title: lines for title, lines in sections.items() if lines}, idle)


def _model(site: Site) -> Iterator[str]:
    deck, grid, placement = site.deck, site.grid, site.grid.placement
    yield f"{' x '.join(map(str, grid.shape))} cells, of which {grid.active.sum():,} are active"
    steady = sum(period.steady for period in deck.periods)
    yield f"{len(deck.periods)} periods, of which {steady} are steady"
    yield f"lengths in {deck.length_unit or 'no stated unit'}, time in {deck.time_unit or 'none'}"
    yield f"origin ({placement.x:.10g}, {placement.y:.10g}), turned {placement.rotation:g} degrees"
    if placement.scale != 1:
        yield f"one unit of the deck's length is {placement.scale:.6g} on the map"
    yield f"the forecast runs to {site.calendar.spoken(site.probes.time.max())}"


def _samples(site: Site, starting: np.ndarray) -> Iterator[str]:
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


def _gauges(site: Site) -> Iterator[str]:
    for gauge in site.study.gauges:
        source, cells = gauged(gauge, site.deck, site.grid)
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
        since = site.calendar.spoken(site.network.reference_time)
        yield f"drawdown is positive downwards, and head change upwards, since {since}"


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
    site: Site, engine: Engine, candidates: list[Candidate], starting: np.ndarray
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
            before = engine.first_run(candidate.properties(candidate.start), rows)
        nudged, (lower, upper) = candidate.start.copy(), candidate.bounds
        step = np.log10(1.2) if block.logarithmic else 0.1
        # Unequal steps, since scaling all of K together may change no head.
        steps = step * np.linspace(1, 0.5, len(block.names))
        nudged[part] += np.where(nudged[part] + steps > upper[part], -steps, steps)
        (after,) = engine.simulator.run([candidate.properties(np.clip(nudged, lower, upper))], rows)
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


def _cost(site: Site, plan: Plan, engine: Engine, seconds: float, jobs: int) -> str:
    exact = isinstance(engine.simulator, Differentiable) and engine.calibrator.name == "builtin"
    guided = isinstance(site.grid, StructuredGrid) and engine.calibrator.name == "builtin"
    sets = len(make_contest(site, plan, engine.simulator).training_sets)
    runs, last = 0.0, None
    for rung in plan.rungs:
        iterations = _WARM_ITERATIONS if rung.candidate is last else _USUAL_ITERATIONS
        size = rung.candidate.size
        if exact:
            runs += sets * iterations * (2 + size / 5)
        else:
            # A guided fit takes its steps on the real programs, and about one Jacobian.
            runs += sets * (2 * iterations + size if guided else iterations * (2 + size))
        last = rung.candidate
    total = runs * seconds / jobs
    length, unit = next(
        (length, unit)
        for length, unit in ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds"))
        if total >= 2 * length or length == 1
    )
    spent = f"{max(total / length, 1):.0f} {unit}"
    return f"{len(plan.rungs) * sets} fits in roughly {spent} on {jobs} cores"


def _draw(path: Path, site: Site, candidates: list[Candidate]) -> None:
    from gwcv.report.drawing.overview import draw_overview

    grid, zones = site.grid, {}
    for candidate in candidates[:12]:
        block = candidate.blocks[0]
        owner = np.full(grid.size, -1)
        moved = block.weights.any(axis=1)
        owner[site.deck.properties[block.property].cells[moved]] = block.columns[moved, 0]
        by_layer = owner.reshape(grid.shape)
        # Seen from above: the highest layer that has a zone.
        highest = (by_layer >= 0).argmax(axis=0)[None]
        zones[candidate.name] = np.take_along_axis(by_layer, highest, axis=0)[0]
    wells = {"well": site.wells.names, "x": site.wells.x, "y": site.wells.y}
    draw_overview(path, site_maps(site), wells, zones)
