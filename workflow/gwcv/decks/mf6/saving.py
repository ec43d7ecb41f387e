"""Make a run save what is needed and nothing else, and read it back."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from gwcv.decks.deck import Request
from gwcv.decks.fortran import Edit
from gwcv.decks.mf6.blocks import Line, bare, block_text
from gwcv.decks.mf6.simulation import Model, Simulation
from gwcv.decks.output import read_grids
from gwcv.decks.saving import among, bracketing
from gwcv.decks.timing import Period, first_reaching, step_ends
from gwcv.errors import RunError

# CONTINUE would turn a run that did not converge into a success.
_UNWANTED = ("PRINT_", "EXPORT_ARRAY", "MEMORY_PRINT", "PROFILE_OPTION", "OBS6", "CONTINUE")
# Dry and inactive cells hold -1e30 and 1e30.
_NO_VALUE = 1e29


def silenced(simulation: Simulation, observed: Mapping[str, Model]) -> list[Edit]:
    """Drop all the deck's own output, and list gwcv's output control for each variable."""
    packages = [simulation, *simulation.solvers.values(), *simulation.models]
    packages += [package for model in simulation.models for package in model.packages]
    edits = []
    for package in {package.file: package for package in packages}.values():
        for block in package.named("OPTIONS"):
            lines: list[Line] = [line for line in block.lines if not _reports(line)]
            if package.kind in ("DIS6", "DISV6") and "NOGRB" not in package.options:
                lines.append(["NOGRB"])
            edits.append(block.replaced(lines))
    for model in simulation.models:
        block = model.block("PACKAGES")
        lines = [line for line in block.lines if bare(line[0]) not in ("OC6", "OBS6")]
        lines += [["OC6", control_file(v)] for v, owner in observed.items() if owner is model]
        edits.append(block.replaced(lines))
    return edits


def _reports(line: Line) -> bool:
    return bare(line[0]).startswith(_UNWANTED) or "FILEOUT" in map(bare, line)


def control_file(variable: str) -> str:
    return f"gwcv-{variable}.oc"


def _result_file(variable: str) -> str:
    return f"gwcv-{variable}.bin"


def needed_steps(periods: Sequence[Period], times: np.ndarray) -> np.ndarray:
    return bracketing(step_ends(periods), times)


def numbered(periods: Sequence[Period], steps: np.ndarray) -> list[tuple[int, int]]:
    """The period of each step, from zero, and its number within it, from one."""
    starts = np.cumsum([0, *(len(period.steps) for period in periods)])
    owners = np.searchsorted(starts, steps, side="right") - 1
    return list(zip(owners.tolist(), (steps - starts[owners] + 1).tolist(), strict=True))


def output_control(variable: str, steps: list[tuple[int, int]], adaptive: Collection[int]) -> str:
    saves: dict[int, list[str]] = {}
    for period, step in steps:
        saves.setdefault(period, []).append("ALL" if period in adaptive else f"STEPS {step}")
        # A period block stays in force until the next one.
        saves.setdefault(period + 1, [])
    word = variable.upper()
    return block_text("OPTIONS", f"  {word} FILEOUT {_result_file(variable)}\n") + "".join(
        block_text(f"PERIOD {period + 1}", "".join(f"  SAVE {word} {when}\n" for when in whens))
        for period, whens in saves.items()
    )


def read_saved(
    folder: Path, variable: str, shape: tuple[int, ...], periods: Sequence[Period], request: Request
) -> tuple[np.ndarray, np.ndarray]:
    """Concentrations are laid out as heads are."""
    name = _result_file(variable)
    times, values = read_grids(folder / name, shape, request.cells, transport=False)
    ends = step_ends(periods)
    if not among(ends[needed_steps(periods, request.times)], times):
        last = ends[first_reaching(ends, request.times.max())]
        raise RunError(f"{name} lacks some of the times expected, which run to {last:g}")
    values[np.abs(values) > _NO_VALUE] = np.nan
    return times, values
