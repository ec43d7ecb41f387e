"""PESTPP-GLM as a calibrator."""

import errno
import os
import sys
from pathlib import Path

import numpy as np

from gwcv.calibrators.pest.files import CASE, Ending, write_case
from gwcv.calibrators.pest_forward import CACHE
from gwcv.calibrators.protocol import CONVERGED, ITERATION_LIMIT, Calibrator, Fit, Problem
from gwcv.calibrators.response import Response
from gwcv.errors import InputError, RunError
from gwcv.execution.children import scratch_folder
from gwcv.execution.file_transfer import Files, gathered, keep
from gwcv.execution.runtime import Runtime
from gwcv.simulators.programs.executables import program_identity, require_program, run_program
from gwcv.simulators.programs.running import check_room
from gwcv.simulators.protocol import Simulator
from gwcv.site.protocol import StudySite

PROGRAM = "pestpp-glm"


class PestCalibrator(Calibrator):
    """A calibrator that runs PESTPP-GLM, and keeps each fit's folder under pest/ in the results."""

    name = "pestpp"
    programs = (PROGRAM,)

    def __init__(self, site: StudySite) -> None:
        require_program(PROGRAM)
        for rung in site.rungs:
            if rung.stop_early or rung.regularisation.absolute.any():
                raise InputError(
                    f'The regularisation of candidate "{rung.candidate.name}" is not available in '
                    'PEST++. Use --calibrator builtin, or "tikhonov".'
                )
        self._site = site

    @property
    def identity(self) -> object:
        return program_identity(PROGRAM)

    def fit(self, problem: Problem, simulator: Simulator, label: str, runtime: Runtime) -> Fit:

        response = Response(problem.rung.candidate, simulator, runtime)
        first = response.needed(problem.start, problem.rows)
        with scratch_folder() as scratch:
            write_case(scratch, problem, self._site)
            case = gathered(scratch)
        if runtime.cluster:
            files, printed = runtime.cluster.call(_calibrate, runtime, case)
        else:
            files, printed = _calibrate(runtime, case)
        assert runtime.folder
        folder = keep(files, runtime.folder / "pest" / label)
        if isinstance(printed, RunError):
            raise RunError(f"{printed}. See {folder}")
        try:
            ending = Ending(folder, problem)
        except MemoryError:
            # It is no fault of this candidate, which a RunError would drop from the comparison.
            raise
        except Exception as error:
            raise RunError(
                f"PESTPP-GLM left no usable result ({error}). See {folder / CASE}.rec"
            ) from None
        response.spend(ending.model_runs)
        response.failures += printed.count("The model run failed")
        parameters = np.clip(ending.parameters, *problem.rung.candidate.bounds)
        values = response.needed(parameters, problem.rows)
        # PEST++ never lets the starting values compete for best.
        at_start = problem.objective(problem.start, problem.split(first)[0], ending.weight)
        if at_start < problem.objective(parameters, problem.split(values)[0], ending.weight):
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
            *response.cost,
        )


def _calibrate(runtime: Runtime, case: Files) -> tuple[Files, str | RunError]:
    """Run PEST++ on a case, and return the case's files afterwards and what it printed."""
    environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        CACHE: str(runtime.cache or ""),
    }
    with scratch_folder() as scratch:
        folder = keep(case, scratch / CASE)
        try:
            command = [PROGRAM, f"{CASE}.pst"]
            outcome: str | RunError = run_program(
                command, folder, None, environment, runtime.children
            )
        except RunError as failure:
            outcome = failure
        if isinstance(outcome, str) and "No space left" in outcome:
            raise OSError(errno.ENOSPC, "No space left on device")
        check_room(folder)
        return gathered(folder), outcome
