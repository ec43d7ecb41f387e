"""`gwcv check`: what was understood, one run of the model, and the likely cost."""

import time
from pathlib import Path

import numpy as np

from gwcv.results.folder import ResultsFolder
from gwcv.simulators.protocol import Differentiable
from gwcv.site.engine import Engine, Options
from gwcv.site.plan import make_contest, make_plan, sampled
from gwcv.site.reading import read_site
from gwcv.study.schema import Study

_USUAL_ITERATIONS = 10


def check_study(study: Study, out: Path, options: Options) -> dict[str, list[str]]:
    folder = ResultsFolder(out)
    site = read_site(study)
    plan = make_plan(site)
    engine = Engine(site, options, folder.path)
    engine.calibrator.check(plan.rungs)
    folder.claim()
    site = sampled(site, engine)
    engine.first_run(plan.starting_properties, site.sample_rows)
    began = time.perf_counter()
    engine.first_run(plan.starting_properties, site.sample_rows)
    seconds = time.perf_counter() - began
    exact = isinstance(engine.simulator, Differentiable) and engine.calibrator.name == "builtin"
    sets = len(make_contest(site, plan, engine.simulator).training_sets)
    runs = (
        sum(2 + rung.candidate.size / (8 if exact else 1) for rung in plan.rungs)
        * sets
        * _USUAL_ITERATIONS
    )
    samples = site.samples
    return {
        "Model": [
            " x ".join(map(str, site.deck.grid.shape)) + f" cells, {len(site.deck.periods)} periods"
        ],
        "Samples": [
            f"{np.sum(samples.variable == v)} of {v} at "
            f"{len(np.unique(samples.well[samples.variable == v]))} wells"
            for v in np.unique(samples.variable)
        ],
        "Folds": [
            f"{plan.scheme} {f.name}: {len(f.train)} train, {len(f.test)} test" for f in plan.folds
        ],
        "Simulator": [
            f"{engine.simulator.name}, because {engine.reason}",
            f"one run took {seconds:.2g} s",
        ],
        "Cost": [f"{len(plan.rungs) * sets} fits in roughly {runs * seconds / options.jobs:.0f} s"],
    }
