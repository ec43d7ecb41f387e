"""PESTPP-IES as a calibrator. It works out each step, and gwcv makes the model runs.

gwcv's runs are cached, limited in time, and spread over its cores or its cluster. PEST++ could make
them side by side only by opening a port to the whole network.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyemu

from gwcv.calibrators.ensemble.size import EnsembleSize
from gwcv.calibrators.ensemble.smoother import EnsembleCalibrator
from gwcv.errors import RunError
from gwcv.execution.children import scratch_folder
from gwcv.execution.file_transfer import gathered, keep
from gwcv.execution.quiet import quietly
from gwcv.execution.runtime import Runtime
from gwcv.simulators.programs.executables import program_identity, require_program, run_program

PROGRAM, CASE = "pestpp-ies", "case"
_TABLES = {"ies_par_en": "members", "ies_restart_obs_en": "residuals", "ies_obs_en": "noise"}
_OPTIONS = {
    "ies_autoadaloc": True,
    # One whole step is saved, and then the program stops before it would run anything.
    "ies_initial_lambda": 1e-6,
    "ies_lambda_mults": 1.0,
    "lambda_scale_fac": 1.0,
    "ies_save_lambda_en": True,
    "ies_debug_upgrade_only": True,
    "ies_include_base": False,
    "ies_enforce_bounds": False,
    "ies_num_threads": 1,
    "check_tplins": False,
}


class IesCalibrator(EnsembleCalibrator):
    """An ensemble calibrator whose steps are PESTPP-IES's, with its automatic localisation."""

    name = "pestpp-ies"
    programs = (PROGRAM,)

    def __init__(self, size: EnsembleSize, rows: np.ndarray, seed: int) -> None:
        require_program(PROGRAM)
        super().__init__(size, rows, seed)

    @property
    def identity(self) -> object:
        return super().identity, program_identity(PROGRAM)

    def moved(
        self,
        members: np.ndarray,
        residuals: np.ndarray,
        noise: np.ndarray,
        inflation: float,
        label: str,
        runtime: Runtime,
    ) -> np.ndarray:
        # PEST++ cannot correlate what does not vary.
        moving, telling = (
            own.std(axis=0) > 1e-9 * np.abs(own).max(axis=0) for own in (members, residuals)
        )
        if not (moving.any() and telling.any()):
            return members
        centre, spread = members[:, moving].mean(axis=0), members[:, moving].std(axis=0)
        weighted = (own[:, telling] / np.sqrt(inflation) for own in (residuals, -noise))
        found, reason = members.copy(), "it saved no step"
        with scratch_folder() as folder:
            _write_case(folder, (members[:, moving] - centre) / spread, *weighted)
            try:
                with runtime.cores.one():
                    run_program([PROGRAM, f"{CASE}.pst"], folder, None, None, runtime.children)
            except RunError as failure:
                reason = str(failure)
            with suppress(StopIteration):
                step = pd.read_csv(next(folder.glob(f"{CASE}.1.*.par.csv")), index_col=0)
                step = step.rename(columns=str.lower).sort_index().sort_index(axis=1)
                found[:, moving] = centre + spread * step.to_numpy()
                return found
            kept = runtime.folder and keep(gathered(folder), runtime.folder / "pest" / label)
        raise RunError(
            f"PESTPP-IES could not take a step ({reason})" + f". See {kept}" * bool(kept)
        )


def _write_case(
    folder: Path, members: np.ndarray, residuals: np.ndarray, noise: np.ndarray
) -> None:
    """Write a case whose observations are whitened residuals, with its members already run."""
    names = [f"p{n:08}" for n in range(members.shape[1])]
    observations = [f"o{n:08}" for n in range(residuals.shape[1])]
    tables = (members, names), (residuals, observations), (noise, observations)
    for name, (values, columns) in zip(_TABLES.values(), tables, strict=True):
        table = pd.DataFrame(np.round(values, 9), columns=columns)
        table.to_csv(folder / f"{name}.csv", index_label="real_name")
    with quietly():
        control = pyemu.Pst.from_par_obs_names(names, observations)
        control.parameter_data = control.parameter_data.assign(
            partrans="none", parchglim="relative", parval1=1.0, parlbnd=-1e6, parubnd=1e6
        )
        control.observation_data = control.observation_data.assign(obsval=0.0, weight=1.0)
        for kind, name in (("model_input_data", "unused.tpl"), ("model_output_data", "unused.ins")):
            setattr(control, kind, pd.DataFrame({"pest_file": [name], "model_file": "unused"}))
            (folder / name).touch()
        control.model_command, control.control_data.noptmax = ["unused"], 1
        control.pestpp_options.update(_OPTIONS, ies_num_reals=len(members))
        control.pestpp_options.update({key: f"{name}.csv" for key, name in _TABLES.items()})
        control.write(str(folder / f"{CASE}.pst"))
