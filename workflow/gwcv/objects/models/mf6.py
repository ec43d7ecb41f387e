"""Write a copy of a FloPy simulation for MODFLOW 6."""

import copy
import re
from pathlib import Path
from typing import Any

from flopy.mf6.mfbase import ExtFileAction

from gwcv.decks.mf6.blocks import WORD
from gwcv.decks.mf6.files import SIMULATION
from gwcv.decks.text.files import as_text, decoded, find_file
from gwcv.errors import InputError
from gwcv.study.snapshots import Snapshot

_INPUT = re.compile(rf"(?im)^([^#!\n]*\b(?:open/close|filein)[ \t,]+)({WORD.pattern})")


def write_simulation(given: Any, key: str) -> tuple[Snapshot, Any]:
    """Return the copy's name file, and the FloPy grid of its flow model if it has one."""
    if not given.model_names or given.get_package("tdis") is None:
        raise InputError(f"{key} needs a model and a TDIS package. Pass a complete simulation.")
    # The description of MODFLOW 6's input is large, and is only read.
    simulation = copy.deepcopy(given, {id(given.structure): given.structure})
    models = [simulation.get_model(name) for name in simulation.model_names]
    path = Snapshot.named(SIMULATION)
    folder, home = Path(path.parent), Path(given.sim_path)
    # This also brings arrays and lists in from their external files.
    simulation.set_sim_path(folder)
    _keep_inside(simulation, models, folder, key)
    grids = [_placed_grid(model) for model in models if model.model_type.startswith("gwf")]
    settings = simulation.simulation_data
    # The header holds the time of writing, which would make each copy a new deck to the caches.
    settings.write_headers = False
    settings.float_precision = 16
    settings.set_sci_note_upper_thres(0)
    simulation.write_simulation(ExtFileAction.copy_none, silent=True)
    brought: dict[Path, str] = {}
    for file in sorted(file for file in folder.rglob("*") if file.is_file()):
        _bring_inputs(file, home, folder, brought)
    return path, grids[0] if grids else None


def _keep_inside(simulation: Any, models: list[Any], folder: Path, key: str) -> None:
    """Rename each package that FloPy would write outside the folder, and so among the user's."""
    packages = [*simulation.sim_package_list]
    for model in models:
        packages += [model.name_file, *model.packagelist]

    def is_outside(package: Any) -> bool:
        return not Path(package.get_file_path()).resolve().is_relative_to(folder.resolve())

    for n, package in enumerate(packages):
        if is_outside(package) and package.package_type != "nam":
            package.filename = f"{n}_{Path(package.filename).name}"
        if is_outside(package):
            raise InputError(
                f"{key} keeps {package.filename} outside the simulation's folder. Write the "
                f"simulation, and pass the path of its {SIMULATION}."
            )


def _placed_grid(model: Any) -> Any:
    """Record the grid's place in its package, where `modelgrid.set_coord_info` does not put it."""
    grid, package = model.modelgrid, model.get_package("dis") or model.get_package("disv")
    place = {"xorigin": grid.xoffset, "yorigin": grid.yoffset, "angrot": grid.angrot}
    for name, value in place.items():
        if package is not None and (value or getattr(package, name).get_data()):
            setattr(package, name, value or 0.0)
    return grid


def _bring_inputs(file: Path, home: Path, folder: Path, brought: dict[Path, str]) -> None:
    """Copy in the files that this one names but FloPy does not hold, such as a lake's table."""

    def with_local_name(line: re.Match[str]) -> str:
        name = decoded(line[2])
        own, original = find_file(folder, name), find_file(home, name)
        if not original or (own and own.resolve().is_relative_to(folder.resolve())):
            return line[0]
        if original not in brought:
            brought[original] = local = f"input{len(brought)}{original.suffix}"
            (folder / local).write_bytes(original.read_bytes())
            _bring_inputs(folder / local, home, folder, brought)
        return line[1] + brought[original]

    text = as_text(file.read_bytes())
    # A flow interface names the output of another run, which gwcv replaces with its own.
    is_skipped = "\0" in text or re.search(r"(?im)^\s*GWF(HEAD|BUDGET)\b", text)
    if not is_skipped and re.search("(?i)open/close|filein", text):
        file.write_bytes(_INPUT.sub(with_local_name, text).encode("latin-1"))
