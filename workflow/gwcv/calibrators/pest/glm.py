"""PESTPP-GLM as a calibrator."""

import errno
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.calibrators.pest.files import CASE, read_ending, write_case
from gwcv.calibrators.pest_forward import CACHE, Setup
from gwcv.calibrators.protocol import CONVERGED, ITERATION_LIMIT, Fit, Problem
from gwcv.calibrators.response import Response
from gwcv.candidates.rungs import Rung
from gwcv.decks.deck import Deck
from gwcv.errors import InputError, RunError
from gwcv.execution.children import scratch_folder
from gwcv.execution.file_transfer import Files, gathered, keep
from gwcv.execution.graph import Progress
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.executables import program_identity, require_program, run_program
from gwcv.simulators.programs.running import check_room
from gwcv.simulators.programs.workplace import Workplace
from gwcv.simulators.protocol import Simulator

PROGRAM = "pestpp-glm"


@dataclass(frozen=True)
class PestCalibrator:
    folder: Path
    deck: Deck
    probes: Probes
    workplace: Workplace
    name = "pestpp"

    @property
    def identity(self) -> object:
        return program_identity(PROGRAM)

    def check(self, rungs: Sequence[Rung]) -> None:
        require_program(PROGRAM)
        for rung in rungs:
            if rung.stop_early or rung.regularisation.absolute.any():
                raise InputError(
                    f'The regularisation of candidate "{rung.candidate.name}" is not available in '
                    'PEST++. Use --calibrator builtin, or "tikhonov".'
                )

    def write(self, folder: Path, problem: Problem, simulator: Simulator) -> None:
        limit = getattr(simulator, "time_limit", None) or self.workplace.time_limit
        misfits = problem.training, problem.held_out
        setup = Setup(
            simulator.name,
            self.deck.name_files,
            limit,
            self.probes,
            problem.rung.candidate,
            misfits,
        )
        write_case(folder, problem, self.deck, setup, simulator.increment)

    def fit(self, problem: Problem, simulator: Simulator, label: str, progress: Progress) -> Fit:
        began = time.perf_counter()
        response = Response(problem.rung.candidate, simulator, progress)
        first = response.needed(problem.start, problem.rows)
        with scratch_folder() as scratch:
            self.write(scratch, problem, simulator)
            case = gathered(scratch)
        if cluster := self.workplace.cluster:
            files, printed = cluster.call(_calibrate, None, case)
        else:
            files, printed = _calibrate(self.workplace, case)
        folder = keep(files, self.folder / label)
        if isinstance(printed, RunError):
            raise RunError(f"{printed}. See {folder}")
        try:
            ending = read_ending(folder, problem)
        except MemoryError:
            # It is no fault of this candidate, which a RunError would drop from the comparison.
            raise
        except Exception as error:
            raise RunError(
                f"PESTPP-GLM left no usable result ({error}). See {folder / CASE}.rec"
            ) from None
        progress.model_runs(ending.model_runs)
        parameters = np.clip(ending.parameters, *problem.rung.candidate.bounds)
        values = response.needed(parameters, problem.rows)
        penalty = problem.rung.penalty(ending.weight)

        def objective(parameters: np.ndarray, values: np.ndarray) -> float:
            misfit = problem.training.residuals(problem.split(values)[0])
            return float(np.sum(misfit**2) + np.sum(penalty.with_slopes(parameters)[0] ** 2))

        # PEST++ never lets the starting values compete for best.
        if objective(problem.start, first) < objective(parameters, values):
            parameters, values = problem.start, first
        final = problem.losses(values)
        history = [problem.losses(first), *map(problem.losses_of_residuals, ending.residuals)]
        kept = int(np.argmin([abs(losses[0] - final[0]) for losses in history]))
        training_values, held_out_values = problem.split(values)
        return Fit(
            parameters,
            training_values,
            held_out_values,
            np.array([*history[:kept], final]),
            ending.jacobian.T @ ending.jacobian,
            ending.weight,
            ITERATION_LIMIT if len(ending.residuals) >= problem.most_iterations else CONVERGED,
            response.runs + ending.model_runs,
            response.failures + printed.count("The model run failed"),
            time.perf_counter() - began,
        )


def _calibrate(here: Workplace | None, case: Files) -> tuple[Files, str | RunError]:
    """The case's files afterwards, and what PEST++ printed. A worker has no workplace."""
    environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        CACHE: str(here.cache) if here and here.cache else "",
    }
    with scratch_folder() as scratch:
        folder = keep(case, scratch / CASE)
        try:
            command = [PROGRAM, f"{CASE}.pst"]
            outcome: str | RunError = run_program(
                command, folder, None, environment, here.children if here else None
            )
        except RunError as failure:
            outcome = failure
        if isinstance(outcome, str) and "No space left" in outcome:
            raise OSError(errno.ENOSPC, "No space left on device")
        check_room(folder)
        return gathered(folder), outcome
