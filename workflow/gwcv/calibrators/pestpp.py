"""PESTPP-GLM as a calibrator."""

import os
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.calibrators.pest_files import CASE, read_ending, write_case
from gwcv.calibrators.pest_forward import Setup
from gwcv.calibrators.protocol import CONVERGED, ITERATION_LIMIT, Fit, Problem
from gwcv.calibrators.response import Response
from gwcv.candidates.rungs import Rung
from gwcv.decks.deck import Deck
from gwcv.errors import InputError, RunError
from gwcv.execution.graph import Progress
from gwcv.monitoring.probes import Probes
from gwcv.simulators.executables import program_identity, require_program, run_program
from gwcv.simulators.programs import ProgramSimulator
from gwcv.simulators.protocol import Simulator

PROGRAM = "pestpp-glm"


@dataclass(frozen=True)
class PestCalibrator:
    folder: Path
    deck: Deck
    probes: Probes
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
        limit = simulator.time_limit if isinstance(simulator, ProgramSimulator) else None
        misfits = problem.training, problem.held_out
        setup = Setup(
            simulator.name,
            self.deck.name_files,
            limit,
            self.probes,
            problem.rung.candidate,
            misfits,
        )
        write_case(folder, problem, self.deck, setup)

    def fit(self, problem: Problem, simulator: Simulator, label: str, progress: Progress) -> Fit:
        began, folder = time.perf_counter(), self.folder / label
        response = Response(problem.rung.candidate, simulator, progress)
        first = response.needed(problem.start, problem.rows)
        # A failed rerun would leave the old best parameters in place.
        shutil.rmtree(folder, ignore_errors=True)
        self.write(folder, problem, simulator)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        printed = run_program([PROGRAM, f"{CASE}.pst"], folder, None, os.environ | {"PATH": path})
        try:
            ending = read_ending(folder, problem)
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
