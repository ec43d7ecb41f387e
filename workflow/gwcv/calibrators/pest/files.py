"""A PEST++ folder that also works by hand, written with pyemu."""

import io
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyemu

from gwcv.calibrators import pest_forward as forward
from gwcv.calibrators.protocol import Problem
from gwcv.candidates.blocks import Candidate
from gwcv.execution import records
from gwcv.site.protocol import StudySite
from gwcv.spreadsheet import write_table

CASE = "case"
# PEST's usual step for a derivative, as a share of the value.
_INCREMENT = 0.01
_ONE_AT_A_TIME = threading.Lock()
_SCRIPT = '''"""One model run for PEST++."""

import gc
import os
import sys

# Used when the Python that is first on PATH has no gwcv.
PYTHON = {python!a}

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.disable()
try:
    from gwcv.calibrators.pest_forward import main
except ImportError:
    if sys.executable == PYTHON or not os.path.exists(PYTHON):
        raise
    import subprocess

    sys.exit(subprocess.call([PYTHON, __file__]))
main()
# Python's own tidying up would add a tenth to a short run.
os._exit(0)
'''
_README = """Run `pestpp-glm case.pst` here to repeat this calibration.

case.pst         The control file. Each observation is a weighted residual with a target of zero;
                 held-out samples have zero weight.
forward_run.py   Reads parameters.txt, runs a patched copy of deck/, and writes residuals.txt.
parameters.csv   The property and zone behind each parameter's name.
observations.csv The well, time and value behind each observation's name.
case.bpa         The best parameters, after a run. case.par may be neither the best nor the last.
"""


def write_case(folder: Path, problem: Problem, site: StudySite, on_programs: bool = False) -> None:
    """Write a problem as a PEST++ folder. `on_programs` makes it run on the real programs."""
    candidate, model = problem.rung.candidate, site.forward_model(on_programs)
    misfits = problem.training, problem.held_out
    setup = forward.Setup(
        model.simulator, model.name_files, model.time_limit, site.sample_probes, candidate, misfits
    )
    names = [f"p{n + 1:04}" for n in range(candidate.size)]
    observations = [f"o{n + 1:07}" for n in range(len(problem.rows))]
    site.base.export(folder / forward.DECK, {})
    records.save(folder / forward.SETUP, setup)
    (folder / "forward_run.py").write_text(_SCRIPT.format(python=sys.executable))
    (folder / "README.txt").write_text(_README)
    np.savetxt(folder / forward.PARAMETERS, candidate.natural(problem.start))
    _write_keys(folder, problem, setup, names, observations)
    template, instructions = f"{forward.PARAMETERS}.tpl", f"{forward.RESIDUALS}.ins"
    with _quietly():
        # A field is as wide as its name, and its width is its precision.
        pyemu.helpers.simple_tpl_from_pars([f"{name:^24}" for name in names], template, folder)
        pyemu.helpers.simple_ins_from_obs(observations, instructions, folder)
        control = pyemu.Pst.from_par_obs_names(names, observations)
        control.model_input_data = pd.DataFrame(
            {"pest_file": [template], "model_file": forward.PARAMETERS}
        )
        control.model_output_data = pd.DataFrame(
            {"pest_file": [instructions], "model_file": forward.RESIDUALS}
        )
        # PEST++ mangles absolute paths and cannot quote, so the command relies on PATH.
        control.model_command = [f"{Path(sys.executable).name} forward_run.py"]
        control.parameter_data = control.parameter_data.assign(
            partrans=np.where(candidate.logarithmic, "log", "none"),
            parchglim=np.where(candidate.logarithmic, "factor", "relative"),
            parval1=_for_pest(candidate, problem.start),
            parlbnd=_for_pest(candidate, candidate.bounds[0]),
            parubnd=_for_pest(candidate, candidate.bounds[1]),
            scale=candidate.units,
            offset=_offsets(candidate),
            pargp=np.where(candidate.logarithmic, "factors", "offsets"),
        )
        control.rectify_pgroups()
        groups = control.parameter_groups
        groups["derinc"] = np.where(
            groups["pargpnme"] == "factors", max(model.increment, _INCREMENT), _INCREMENT
        )
        training = np.arange(len(observations)) < len(problem.training.rows)
        control.observation_data = control.observation_data.assign(
            obsval=0.0,
            weight=training.astype(float),
            obgnme=np.where(training, "training", "held_out"),
        )
        # Runs are better spent on more iterations than on central differences and rescaled steps,
        # since PEST's usual rule stops in the long flat valleys of these fits.
        groups["forcen"] = "always_2"
        control.control_data.phiredstp = 0.003
        control.pestpp_options["lambda_scale_fac"] = 1.0
        _regularise(control, problem, names)
        control.control_data.noptmax = problem.most_iterations
        control.pestpp_options["uncertainty"] = False
        control.write(str(folder / f"{CASE}.pst"))


def _for_pest(candidate: Candidate, parameters: np.ndarray) -> np.ndarray:
    """Return parameters as PEST++ holds them, each in its own unit.

    A day's delay does so little beside a factor of ten that PEST++ would never move it.
    """
    return (candidate.natural(parameters) - _offsets(candidate)) / candidate.units


def _offsets(candidate: Candidate) -> np.ndarray:
    """Return offsets that keep parameters off zero, as PEST++ steps by a share of the value."""
    lower, upper = candidate.bounds
    return np.where(candidate.logarithmic, 0.0, lower - (upper - lower) / 2)


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence pyemu, in one thread at a time because that affects the whole process."""
    with _ONE_AT_A_TIME, warnings.catch_warnings(), redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        yield


def _write_keys(
    folder: Path, problem: Problem, setup: forward.Setup, names: list[str], observations: list[str]
) -> None:
    kinds, zones = zip(*problem.rung.candidate.labels, strict=True)
    write_table(folder / "parameters.csv", {"name": names, "property": kinds, "parameter": zones})
    probes, rows = setup.probes, problem.rows
    write_table(
        folder / "observations.csv",
        {
            "name": observations,
            "well": probes.well_names[probes.well[rows]],
            "time": probes.time[rows],
            "variable": probes.variable[rows],
            "value": np.append(problem.training.observed, problem.held_out.observed),
        },
    )


def _regularise(control: Any, problem: Problem, names: list[str]) -> None:
    """Add the penalty as prior equations, whose weight is fixed unless a misfit is targeted."""
    rung = problem.rung
    penalty = rung.penalty(rung.weight or 1.0)
    if not len(penalty):
        return
    terms = np.where(rung.candidate.logarithmic, [f"log({name})" for name in names], names)
    equations = []
    targets = penalty.target - penalty.matrix @ _offsets(rung.candidate)
    for row, target in zip(penalty.matrix * rung.candidate.units, targets, strict=True):
        left = " ".join(
            f"{'-' if row[n] < 0 else '+'} {abs(row[n]):.10g} * {terms[n]}"
            for n in np.flatnonzero(row)
        )
        equations.append(
            f"{left.removeprefix('+ ').replace('- ', '-', left.startswith('-'))} = {target:.10g}"
        )
    labels = [f"e{n + 1:06}" for n in range(len(equations))]
    group = "tikhonov" if rung.target_misfit is None else "regul_tikhonov"
    control.prior_information = pd.DataFrame(
        {"pilbl": labels, "equation": equations, "weight": 1.0, "obgnme": group}, index=labels
    )
    if rung.target_misfit is not None:
        control.control_data.pestmode = "regularization"
        settings = control.reg_data
        settings.phimlim = rung.target_misfit * problem.training.shares.sum()
        settings.phimaccept = 1.05 * settings.phimlim
        settings.fracphim, settings.iregadj = 0.1, 0


def _weight_found(best: Any, iterations: Any) -> float:
    """Work out the regularisation weight from phi, as PEST++ lists the equations unscaled."""
    squares = (best.residual * best.weight) ** 2
    equations = best.group.str.startswith("regul")
    row = (iterations.measurement_phi - squares[~equations].sum()).abs().idxmin()
    unscaled = max(squares[equations].sum(), 1e-300)
    return float(np.sqrt(iterations.regularization_phi[row] / unscaled))


class Ending:
    """What PESTPP-GLM left: the best `parameters`, and the `residuals` after each iteration."""

    def __init__(self, folder: Path, problem: Problem) -> None:
        def table(suffix: str) -> Any:
            return pyemu.pst_utils.read_resfile(str(folder / f"{CASE}.{suffix}")).sort_index()

        # Prior equations sort before the observations.
        rung, observations = problem.rung, slice(-len(problem.rows), None)
        self.weight = rung.weight
        with _quietly():
            best = pyemu.pst_utils.read_parfile(str(folder / f"{CASE}.bpa")).sort_index().parval1
            iterations = pd.read_csv(folder / f"{CASE}.iobj")
            self.residuals: list[np.ndarray] = [
                table(f"rei{n}").modelled.to_numpy()[observations] for n in iterations.iteration[1:]
            ]
            if rung.target_misfit is not None:
                self.weight = _weight_found(table("rei"), iterations)
            slopes = pyemu.Jco.from_binary(str(folder / f"{CASE}.jcb")).to_dataframe()
        names = [f"p{n + 1:04}" for n in range(len(best))]
        slopes = slopes.sort_index().reindex(columns=names, fill_value=0.0)
        units, offsets = rung.candidate.units, _offsets(rung.candidate)
        self.jacobian: np.ndarray = problem.split(slopes.to_numpy()[observations])[0] / units
        self.parameters = rung.candidate.transformed(best.to_numpy() * units + offsets)
        self.model_runs = int(iterations.model_runs_completed.iloc[-1])
