"""Compare the built-in simulator's flow with that of a deck's own program."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.aquifer.saving import bracketing
from gwcv.aquifer.timing import period_ends, step_ends
from gwcv.decks.deck import Deck
from gwcv.decks.mf6.blocks import block_text, body_text
from gwcv.decks.mf6.deck import Mf6Deck
from gwcv.decks.text.files import patched, write_files
from gwcv.errors import InputError, RunError
from gwcv.simulators.builtin.flow.model import FlowSolver
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.executables import run_program
from gwcv.simulators.programs.running import installed_commands
from gwcv.simulators.protocol import Simulator
from gwcv.study.solver import Solver

# The head closures that are tried in turn, as shares of the range of the heads.
_CLOSURES = 1e-8, 1e-7, 1e-6
_ITERATIONS = 2000
_DEPTH_CLOSURE = "1e-10"
# A package whose flows are all below this share of the deck's largest is judged against that share.
_LEAST_FLOW = 1e-3


@dataclass(frozen=True)
class Agreement:
    """The largest differences from the real program, at the ends of the periods.

    `heads` is a share of their range. `flows` are those of each package in each cell, and `streams`
    those out of each reach, as shares of the largest. `closure` is the real program's, as a share
    of the range of the heads, or None if it converged only as the deck stands.
    """

    heads: float
    flows: Mapping[str, float]
    streams: float | None
    closure: float | None


def at_period_ends(deck: Deck, cells: Mapping[Quantity, np.ndarray]) -> Probes:
    """Return probes of each quantity in its cells, at the end of every period."""
    ends, counts = np.unique(period_ends(deck.periods)), list(map(len, cells.values()))
    quantity, cell = np.repeat(range(len(cells)), counts), np.concatenate(list(cells.values()))
    return Probes.in_cells(
        list(cells), quantity.repeat(len(ends)), cell.repeat(len(ends)), np.tile(ends, len(cell))
    )


def values_of(simulator: Simulator, probes: Probes, properties: Properties) -> np.ndarray:
    """Make one run, and raise its failure."""
    (outcome,) = simulator.run([properties], np.arange(len(probes)))
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def agreement(deck: Deck, time_limit: float | None = None) -> Agreement:
    """Run a covered deck both ways. Raise RunError if either run fails."""
    aquifer, packages = deck.aquifer, deck.flow_packages
    cells = {HEAD: np.flatnonzero(deck.grid.active)}
    cells |= {Quantity("flow", name): own.cells for name, own in packages.items() if len(own.cells)}
    probes = at_period_ends(deck, cells)
    ours = values_of(BuiltinSimulator(aquifer, probes), probes, {})
    quantity = probes.terms.quantity[:, 0]
    is_head = quantity == 0
    spread = float(np.nanmax(ours[is_head]) - np.nanmin(ours[is_head])) or 1.0
    closure, theirs, outflows = _closest_run(deck, probes, spread, time_limit)
    # A cell that only one of the two finds dry differs by the depth of its water in the other.
    bottom = aquifer.cells.bottom[probes.well[is_head]]
    heads = [np.where(np.isnan(own[is_head]), bottom, own[is_head]) for own in (ours, theirs)]
    least = _LEAST_FLOW * abs(theirs[~is_head]).max(initial=0)
    flows = {
        name.package: _share(ours[quantity == n], theirs[quantity == n], least)
        for n, name in enumerate(cells)
        if name != HEAD
    }
    streams = _share(_builtin_outflows(deck), outflows) if outflows.size else None
    return Agreement(float(abs(heads[0] - heads[1]).max() / spread), flows, streams, closure)


def _share(ours: np.ndarray, theirs: np.ndarray, least: float = 0.0) -> float:
    return float(abs(ours - theirs).max() / (max(abs(theirs).max(), least) or 1.0))


def _closest_run(
    deck: Deck, probes: Probes, spread: float, time_limit: float | None
) -> tuple[float | None, np.ndarray, np.ndarray]:
    """Return the tightest closure at which the real program converges, and that run's results."""
    for closure in _CLOSURES:
        with suppress(RunError):
            return closure, *_real_run(_tightened(deck, closure * spread), probes, time_limit)
    return None, *_real_run(deck, probes, time_limit)


def _tightened(deck: Deck, closure: float) -> Deck:
    deck = deck.with_solver(Solver(head_closure=closure, outer_iterations=_ITERATIONS))
    # Not every solver has inner iterations.
    with suppress(InputError):
        return deck.with_solver(Solver(inner_iterations=_ITERATIONS // 4))
    return deck


def _streams(deck: Deck) -> list[str]:
    return [name for name, package in deck.flow_packages.items() if package.kind == "SFR"]


def _saved_steps(deck: Deck) -> np.ndarray:
    return bracketing(step_ends(deck.periods), period_ends(deck.periods))


def _builtin_outflows(deck: Deck) -> np.ndarray:
    """Return the flow out of every reach as [saved step, reach]."""
    aquifer, saved, rows = deck.aquifer, _saved_steps(deck), []
    properties = {name: Dual(own.values) for name, own in aquifer.properties.items()}
    with np.errstate(all="ignore"):
        for n, step in enumerate(FlowSolver(aquifer).steps(properties)):
            if n in saved:
                found = map(step.readings, _streams(deck))
                rows.append(
                    np.hstack([(r["outflow"] + r["external outflow"]).value for r in found])
                )
    return np.array(rows)


def _real_run(
    deck: Deck, probes: Probes, time_limit: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the real program's values at the probes, and its outflows as [saved step, reach]."""
    rows = np.arange(len(probes))
    requests, listing = (
        probes.requests(rows),
        _mf6_listing if isinstance(deck, Mf6Deck) else _listing,
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        deck.write(folder, {}, requests)
        for name in _streams(deck):
            listing(folder, deck, name)
        run_program(installed_commands(deck, probes.quantities)[0], folder, time_limit)
        values = probes.sample(rows, requests, deck.read_output(folder, requests))
        return values, np.hstack([*_listed_outflows(folder, deck)] or [np.zeros(0)])


def _mf6_listing(folder: Path, deck: Deck, name: str) -> None:
    """Make a written copy of a MODFLOW 6 deck observe each outflow, and close its depths."""
    copy = Mf6Deck.read(folder / deck.name_files[0], None)
    stream = next(package for package in copy.flow.packages if package.name == name)
    options = [*stream.lines("OPTIONS"), ["OBS6", "FILEIN", f"{name}.reaches"]]
    # With a tighter closure, MODFLOW's search for the depth in a cross-section goes astray.
    if not re.search(r"(?i)\bTAB6\b", copy.texts[stream.file]):
        options.append(["MAXIMUM_DEPTH_CHANGE", _DEPTH_CLOSURE])
    edit = stream.with_options(options)
    lines = ([f"R{n}", "DOWNSTREAM-FLOW", str(n + 1)] for n in range(stream.count("NREACHES")))
    observations = block_text(f"CONTINUOUS FILEOUT {name}.outflows", body_text(lines))
    write_files(folder, patched(copy.texts, [edit]) | {f"{name}.reaches": observations})


def _listing(folder: Path, deck: Deck, name: str) -> None:
    """Make a written copy of a MODFLOW-2005 deck list its reaches whenever it saves flows."""
    names = folder / deck.name_files[0]
    text = names.read_text("latin-1")
    stream = folder / re.findall(r"(?im)^ *SFR +\d+ +(\S+)", text)[0]
    unit = 100 + max(map(int, re.findall(r"(?m)^ *\S+ +(\d+) ", text)))
    names.write_text(f"{text}DATA {unit} {name}.outflows REPLACE\n", "latin-1")
    # The unit is the eighth word of the first line that opens with a number.
    header = re.compile(r"(?m)^([ \t]*-?\d+(?:[ \t,]+[^\s,]+){6}[ \t,]+)[^\s,]+")
    stream.write_text(header.sub(rf"\g<1>{unit}", stream.read_text("latin-1"), 1), "latin-1")


def _listed_outflows(folder: Path, deck: Deck) -> Iterator[np.ndarray]:
    saved = _saved_steps(deck)
    for path in (folder / f"{name}.outflows" for name in _streams(deck)):
        if isinstance(deck, Mf6Deck):
            yield -np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)[saved, 1:]
        else:
            lines = map(str.split, path.read_text().splitlines())
            outflows = [line[7] for line in lines if len(line) > 13 and line[0].isdigit()]
            yield np.array(outflows, float).reshape(len(saved), -1)
