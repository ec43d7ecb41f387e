"""Try the built-in simulator on flow decks, and print a row for each as Markdown.

    python scripts/deck_survey.py PATH... [--only PART...] [--time-limit SECONDS]

A PATH is a name file, or a folder in which every name file is tried. Each row tells whether the
deck is covered, or gives every reason why not. For a covered deck, the parts add:

agreement  the largest differences from the real program with its head closure tightened
range      whether the built-in run converges with K times 0.1 and 10 if the real program does
speed      how many times less processor time a run during a fit takes than a bare run of the
           deck, and a Jacobian of 64 parameters than 65 bare runs
"""

import argparse
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from benchmarks.agreement import agreement, at_period_ends, values_of
from benchmarks.timing import elapsed, programs_time, table, typical
from threadpoolctl import threadpool_limits

from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import HEAD
from gwcv.decks.deck import Deck
from gwcv.decks.mf6.files import SIMULATION
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError, RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.executables import run_program
from gwcv.simulators.programs.outside import TimeLimits
from gwcv.simulators.programs.running import installed_commands
from gwcv.simulators.programs.simulator import ProgramSimulator

PARAMETERS = WELLS = 64
# The standard deviation of the logarithm of the factor on each zone's K, during a fit.
_CHANGE = 0.25
_FLOW_NAME_FILE = re.compile(rb"(?im)^[ \t]*(BAS6|BEGIN[ \t]+TIMING)\b")


def name_files(path: Path) -> list[Path]:
    """Return the name file itself, or every one in a folder that starts a flow run."""
    if path.is_file():
        return [path]
    named = (file for file in path.rglob("*") if file.suffix.lower() in (".nam", ".mfn"))
    # MODFLOW 6 takes no other name for a simulation than mfsim.nam.
    started = (file for file in named if not file.name.lower().endswith(".mfsim.nam"))
    return sorted(file for file in started if _FLOW_NAME_FILE.search(file.read_bytes()))


def _wells(deck: Deck) -> Probes:
    active = np.flatnonzero(deck.grid.active)
    return at_period_ends(deck, {HEAD: np.unique(np.random.default_rng(0).choice(active, WELLS))})


def _differences(path: Path, deck: Deck, time_limit: float) -> list[object]:
    found = agreement(deck, time_limit)
    worst = max(found.flows, key=found.flows.__getitem__, default=None)
    return [
        f"{found.heads:.0e}",
        f"{found.flows[worst]:.0e} ({worst})" if worst else "",
        "" if found.streams is None else f"{found.streams:.0e}",
        f"{found.closure:.0e}" if found.closure else "the deck's",
    ]


def _convergence(path: Path, deck: Deck, time_limit: float) -> list[object]:
    probes, cells = _wells(deck), list[object]()
    builtin, rows = BuiltinSimulator(deck.aquifer, probes), np.arange(len(probes))
    for factor in (0.1, 10):
        runs: list[Properties] = [{"conductivity": factor * deck.properties["conductivity"].values}]
        ours = builtin.run(runs, rows)[0]
        failed = isinstance(ours, RunError)
        cells.append(_real_outcome(deck, runs, ours, time_limit) if failed else "converges")
    return cells


def _real_outcome(deck: Deck, runs: list[Properties], ours: object, time_limit: float) -> str:
    """Tell how the real program fares in a run on which the built-in simulator gave up."""
    probes = at_period_ends(deck, {HEAD: np.flatnonzero(deck.grid.active)})
    real = ProgramSimulator(deck, probes, limits=TimeLimits(time_limit))
    (theirs,) = real.run(runs, np.arange(len(probes)))
    if isinstance(theirs, RunError):
        return "both fail"
    # Without Newton, a run in which cells go dry is meant to pass to the real program.
    if not deck.aquifer.rules.upstream and np.isnan(theirs).any():
        return "left to the real program, in which cells go dry"
    return f"only the real program converges ({ours})"


def _bare_run(path: Path, deck: Deck, time_limit: float) -> float:
    """Return the processor time of the deck's own program, on a copy of its folder as it stands."""
    program = installed_commands(deck, frozenset([HEAD]))[0][0]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Empty folders are copied too, since the program may write its output into them.
        for own in sorted(path.parent.rglob("*")):
            copy = folder / own.relative_to(path.parent)
            if own.is_dir():
                copy.mkdir()
            else:
                shutil.copyfile(own, copy)
        command = [program] if path.name == SIMULATION else [program, path.name]
        return elapsed(lambda: run_program(command, folder, time_limit), programs_time)


def _speed(path: Path, deck: Deck, time_limit: float) -> list[object]:
    probes, rng = _wells(deck), np.random.default_rng(0)
    simulator, rows = BuiltinSimulator(deck.aquifer, probes).for_one_fit(), np.arange(len(probes))
    own, active = deck.properties["conductivity"].values, deck.grid.active.ravel()
    zone = np.maximum(np.cumsum(active) - 1, 0) * PARAMETERS // active.sum()

    def changed() -> dict[str, np.ndarray]:
        return {"conductivity": own * rng.lognormal(0, _CHANGE, PARAMETERS)[zone]}

    def run() -> float:
        properties = changed()
        return elapsed(lambda: values_of(simulator, probes, properties), time.process_time)

    def jacobian(count: int = PARAMETERS) -> float:
        # A fit asks for a Jacobian where it has just made a run.
        values_of(simulator, probes, properties := changed())
        along = {
            name: k[:, None] * np.eye(PARAMETERS, count)[zone] for name, k in properties.items()
        }
        return elapsed(lambda: simulator.sensitivities(properties, along, rows), time.process_time)

    # The first run and the first slopes load the compiled code.
    values_of(simulator, probes, {})
    jacobian(PARAMETERS // 4)
    bare = typical(lambda: _bare_run(path, deck, time_limit))
    return [bare, bare / typical(run), (PARAMETERS + 1) * bare / typical(jacobian)]


PARTS: dict[str, tuple[list[str], Callable[[Path, Deck, float], list[object]]]] = {
    "agreement": (["Heads", "Flows", "Streams", "Closure"], _differences),
    "range": (["K / 10", "K x 10"], _convergence),
    "speed": (["Bare run, s", "Run, times faster", "Jacobian, times faster"], _speed),
}


def surveyed(path: Path, parts: Collection[str], time_limit: float) -> Iterator[object]:
    """Yield the cells of one deck's row, after its name."""
    try:
        deck = read_deck(path)
        reasons = uncovered(deck.aquifer, [HEAD])
    except InputError as problem:
        yield from ("", f"cannot be read: {problem}")
        return
    yield f"{deck.grid.active.sum():,}"
    yield f"no: {'; '.join(reasons)}" if reasons else "yes"
    for headings, measure in (PARTS[part] for part in parts if not reasons):
        try:
            yield from measure(path, deck, time_limit)
        except RunError as failure:
            yield from (f"failed: {failure}", *[""] * (len(headings) - 1))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="just these parts")
    parser.add_argument("--time-limit", type=float, default=600, help="for each real run")
    given = parser.parse_args()
    headings = ["Deck", "Active cells", "Covered", *(h for p in given.only for h in PARTS[p][0])]
    print(table(headings, []))
    with threadpool_limits(1):
        for path in chain.from_iterable(map(name_files, given.paths)):
            row = [f"{path.parent.name}/{path.name}", *surveyed(path, given.only, given.time_limit)]
            print(table(headings, [row]).splitlines()[-1], flush=True)


if __name__ == "__main__":
    main()
