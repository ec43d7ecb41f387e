"""A PEST++ folder that also works by hand, written with pyemu."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyemu
from scipy import sparse

from gwcv.calibrators import pest_forward as forward
from gwcv.calibrators.protocol import Problem
from gwcv.candidates.blocks import Candidate, Penalty
from gwcv.execution import records
from gwcv.execution.quiet import quietly
from gwcv.site.protocol import StudySite
from gwcv.spreadsheet import Columns, write_table

CASE = "case"
# PEST's usual step for a derivative, as a share of the value.
_INCREMENT = 0.01
_SCRIPT = '''"""One model run for PEST++."""

import gc
import os
import sys

# Used when the Python that is first on PATH has no gwcv.
PYTHON = {python!a}

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.disable()
try:
    from {module} import main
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


@dataclass(frozen=True)
class ControlFile:
    """What a control file says, and the forward run that goes with it.

    `names` and `groups` are the parameters'. `observations` has PEST's columns obsnme, obsval,
    weight and obgnme, in the order in which the `forward_module` writes them to the `output_file`.
    Each of the `penalties` becomes a group of prior equations. Their weight is fixed, unless PEST++
    is to find the one that gives a `target_phi`.
    """

    candidate: Candidate
    start: np.ndarray
    names: Sequence[str]
    groups: Sequence[str]
    increment: float
    observations: Columns
    forward_module: str
    output_file: str
    penalties: Mapping[str, Penalty]
    iterations: int
    options: Mapping[str, object] = field(default_factory=dict)
    target_phi: float | None = None


def write_case(folder: Path, problem: Problem, site: StudySite) -> None:
    """Write a problem as a PEST++ folder whose observations are gwcv's own weighted residuals."""
    rung, model = problem.rung, site.forward_model()
    candidate, misfits = rung.candidate, (problem.training, problem.held_out)
    setup = forward.Setup(
        model.simulator, model.name_files, model.time_limit, site.sample_probes, candidate, misfits
    )
    names = [f"p{n + 1:04}" for n in range(candidate.size)]
    observations = [f"o{n + 1:07}" for n in range(len(problem.rows))]
    site.base.export(folder / forward.DECK, {})
    records.save(folder / forward.SETUP, setup)
    (folder / "README.txt").write_text(_README)
    _write_keys(folder, problem, setup, names, observations)
    training, target = np.arange(len(observations)) < len(problem.training.rows), rung.target_misfit
    control = ControlFile(
        candidate,
        problem.start,
        names,
        groups=np.where(candidate.logarithmic, "factors", "offsets").tolist(),
        increment=model.increment,
        observations={
            "obsnme": observations,
            "obsval": np.zeros(len(observations)),
            "weight": training.astype(float),
            "obgnme": np.where(training, "training", "held_out"),
        },
        forward_module=forward.__name__,
        output_file=forward.RESIDUALS,
        penalties={
            "tikhonov" if target is None else "regul_tikhonov": rung.penalty(rung.weight or 1.0)
        },
        iterations=problem.most_iterations,
        options={"uncertainty": False},
        target_phi=None if target is None else target * problem.training.shares.sum(),
    )
    write_control(folder, control)


def write_control(folder: Path, given: ControlFile) -> None:
    """Write a control file with its template, its instructions and the script that it runs."""
    script = _SCRIPT.format(python=sys.executable, module=given.forward_module)
    (folder / "forward_run.py").write_text(script)
    np.savetxt(folder / forward.PARAMETERS, given.candidate.natural(given.start))
    template, instructions = f"{forward.PARAMETERS}.tpl", f"{given.output_file}.ins"
    names, observations = list(given.names), pd.DataFrame(given.observations)
    observations.index = observations["obsnme"].tolist()
    with quietly():
        # A field is as wide as its name, and its width is its precision.
        pyemu.helpers.simple_tpl_from_pars([f"{name:^24}" for name in names], template, folder)
        pyemu.helpers.simple_ins_from_obs(observations.index, instructions, folder)
        control = pyemu.Pst.from_par_obs_names(names, list(observations.index))
        control.model_input_data = pd.DataFrame(
            {"pest_file": [template], "model_file": forward.PARAMETERS}
        )
        control.model_output_data = pd.DataFrame(
            {"pest_file": [instructions], "model_file": given.output_file}
        )
        # PEST++ mangles absolute paths and cannot quote, so the command relies on PATH.
        control.model_command = [f"{Path(sys.executable).name} forward_run.py"]
        control.observation_data = observations
        _set_parameters(control, given)
        _regularise(control, given)
        # Runs are better spent on more iterations than on central differences and rescaled steps,
        # since PEST's usual rule stops in the long flat valleys of these fits.
        control.parameter_groups["forcen"] = "always_2"
        control.control_data.phiredstp = 0.003
        control.control_data.noptmax = given.iterations
        control.pestpp_options.update(lambda_scale_fac=1.0, **given.options)
        control.write(str(folder / f"{CASE}.pst"))


def _set_parameters(control: Any, given: ControlFile) -> None:
    candidate = given.candidate
    # pyemu sorts the names that it is given.
    control.parameter_data = control.parameter_data.loc[list(given.names)].assign(
        partrans=np.where(candidate.logarithmic, "log", "none"),
        parchglim=np.where(candidate.logarithmic, "factor", "relative"),
        parval1=_for_pest(candidate, given.start),
        parlbnd=_for_pest(candidate, candidate.bounds[0]),
        parubnd=_for_pest(candidate, candidate.bounds[1]),
        scale=candidate.units,
        offset=_offsets(candidate),
        pargp=given.groups,
    )
    control.rectify_pgroups()
    groups = control.parameter_groups
    is_logarithmic = groups["pargpnme"].isin(np.array(given.groups)[candidate.logarithmic])
    groups["derinc"] = np.where(is_logarithmic, max(given.increment, _INCREMENT), _INCREMENT)


def _for_pest(candidate: Candidate, parameters: np.ndarray) -> np.ndarray:
    """Return parameters as PEST++ holds them, each in its own unit.

    A day's delay does so little beside a factor of ten that PEST++ would never move it.
    """
    return (candidate.natural(parameters) - _offsets(candidate)) / candidate.units


def _offsets(candidate: Candidate) -> np.ndarray:
    """Return offsets that keep parameters off zero, as PEST++ steps by a share of the value."""
    lower, upper = candidate.bounds
    return np.where(candidate.logarithmic, 0.0, lower - (upper - lower) / 2)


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


def _regularise(control: Any, given: ControlFile) -> None:
    """Add the penalties as prior equations, whose weight is fixed unless a misfit is targeted."""
    equations = [
        (equation, group)
        for group, penalty in given.penalties.items()
        for equation in _equations(penalty, given.candidate, given.names)
    ]
    if not equations:
        return
    labels = [f"e{n + 1:06}" for n in range(len(equations))]
    texts, groups = zip(*equations, strict=True)
    control.prior_information = pd.DataFrame(
        {"pilbl": labels, "equation": texts, "weight": 1.0, "obgnme": groups}, index=labels
    )
    # No parameter is fixed, and pyemu's search for such takes minutes where there are thousands.
    control.rectify_pi = lambda: None
    if given.target_phi is not None:
        control.control_data.pestmode = "regularization"
        settings = control.reg_data
        settings.phimlim, settings.phimaccept = given.target_phi, 1.05 * given.target_phi
        settings.fracphim, settings.iregadj = 0.1, 0


def _equations(penalty: Penalty, candidate: Candidate, names: Sequence[str]) -> Iterator[str]:
    """Write each row of a penalty in the parameters as PEST++ holds them."""
    terms = np.where(candidate.logarithmic, [f"log({name})" for name in names], names).tolist()
    matrix = sparse.csr_array(penalty.matrix)
    for row, target in enumerate(penalty.target - matrix @ _offsets(candidate)):
        own = slice(*matrix.indptr[row : row + 2])
        columns = matrix.indices[own]
        left = " ".join(
            f"{'-' if factor < 0 else '+'} {abs(factor):.10g} * {terms[n]}"
            for n, factor in zip(columns, matrix.data[own] * candidate.units[columns], strict=True)
        )
        yield f"{left.removeprefix('+ ').replace('- ', '-', left.startswith('-'))} = {target:.10g}"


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
        with quietly():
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
