"""The shipped aquifers at any size, with the time that a run and a Jacobian take on them."""

import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

import gwcv
from benchmarks.timing import elapsed, peak_megabytes, programs_time, typical
from gwcv.study.shipped import shipped

if TYPE_CHECKING:
    from gwcv.candidates.blocks import Candidate
    from gwcv.site.modflow.site import ModflowSite


@dataclass(frozen=True)
class Case:
    """Yearly samples for 17 years. None keeps the aquifer's own setting, or its ten wells."""

    grid: str = "standard"
    advection: str = "upstream"
    layout: str = "zones"
    shape: tuple[int, int] = (9, 4)
    cell: float | None = None
    step: float | None = None
    wells: int | None = None

    def write(self, folder: Path) -> Path:
        """A study file with its aquifer and wells."""
        template = shipped("templates") / "synthetic-zones"
        aquifer = (shipped("models") / f"{self.grid}.toml").read_text()
        for key in ("cell", "step"):
            if value := getattr(self, key):
                aquifer = re.sub(rf"(?m)^{key} = .*", f"{key} = {value!r}", aquifer)
        (folder / "aquifer.toml").write_text(f'{aquifer}advection = "{self.advection}"\n')
        shutil.copyfile(template / "wells.csv", folder / "wells.csv")
        if self.wells:
            places = np.random.default_rng(0).uniform((200, 100), (1100, 800), (self.wells, 2))
            lines = (f"W{n},{x},{y}\n" for n, (x, y) in enumerate(places))
            (folder / "wells.csv").write_text("well,x,y\n" + "".join(lines))
        study = (template / "study.toml").read_text().replace('"standard"', '"aquifer.toml"', 1)
        (folder / "study.toml").write_text(study)
        return folder / "study.toml"

    @contextmanager
    def opened(self) -> Iterator[tuple["ModflowSite", "Candidate"]]:
        from gwcv.site.reading import read_site

        with tempfile.TemporaryDirectory() as folder:
            candidates = [{self.layout: list(self.shape)}]
            site = read_site(gwcv.load_study(self.write(Path(folder)), candidates=candidates))
            yield cast("ModflowSite", site), site.rungs[0].candidate


@dataclass(frozen=True)
class Cost:
    """Processor seconds on one core, and the whole process's peak megabytes."""

    cells: int
    parameters: int
    run: float
    run_memory: float
    jacobian: float
    jacobian_memory: float


def points_near_start(candidate: "Candidate") -> Iterator[np.ndarray]:
    """Each is new, so that nothing is remembered from an earlier run."""
    generator = np.random.default_rng(0)
    while True:
        yield candidate.start + generator.normal(0, 0.1, candidate.size)


def builtin_cost(case: Case, patience: float = 3.0) -> Cost:
    from gwcv.calibrators.response import Response
    from gwcv.execution.runtime import Runtime
    from gwcv.simulators.builtin.simulator import BuiltinSimulator

    with case.opened() as (site, candidate):
        response = Response(
            candidate, BuiltinSimulator(site.deck.aquifer, site.sample_probes), Runtime()
        )
        points, times = points_near_start(candidate), site.samples.time
        found: list[float] = []
        for work in (response.needed, response.exact):
            # The first samples are enough to load the compiled code.
            work(next(points), site.sample_rows[times == times.min()])

            def reading() -> float:
                return elapsed(lambda: work(next(points), site.sample_rows), time.process_time)  # noqa: B023

            found += [typical(reading, 7, patience), peak_megabytes()]
        return Cost(site.map.grid.size, candidate.size, *found)


def real_run(case: Case) -> float:
    """The two programs' own processor time, without writing their input or reading the output."""
    from gwcv.simulators.programs.simulator import ProgramSimulator
    from gwcv.simulators.protocol import needed_run

    with case.opened() as (site, candidate):
        programs = ProgramSimulator(site.deck, site.sample_probes)
        points = points_near_start(candidate)

        def run() -> None:
            needed_run(programs, candidate.properties(next(points)), site.sample_rows)

        return typical(lambda: elapsed(run, programs_time), patience=3)
