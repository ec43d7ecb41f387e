"""Run a deck as it stands, without gwcv, and compare gwcv's copy with it."""

import re
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import flopy
import numpy as np

from gwcv.aquifer.timing import step_ends
from gwcv.simulators.programs.executables import find_program
from gwcv.simulators.programs.simulator import ProgramSimulator
from helpers.random_decks import probes_at, values_from


def writable_copy(folder, target):
    shutil.copytree(folder, target, copy_function=shutil.copyfile)
    for path in [target, *target.rglob("*")]:
        path.chmod(0o755)
    return target


def read_only_copy(folder, parent):
    """Under a name with spaces and accents."""
    target = writable_copy(folder, parent / "mod\u00e8le de l'\u00e9t\u00e9")
    for path in [*target.rglob("*"), target]:
        path.chmod(0o555)
    return target


def plain_run(folder, commands, deck):
    """Times and [time, cell] values of each variable. Only the output control is changed."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = writable_copy(folder, Path(scratch) / "deck")
        names = folder / commands[0][1]
        lines = re.sub(r"(?im)^ *OC .*\n?", "", names.read_text())
        names.write_text(f"{lines}\nOC 701 all.oc\nDATA(BINARY) 702 all.hds REPLACE\n")
        saves = "".join(
            f"PERIOD {p + 1} STEP {s + 1}\nSAVE HEAD\n"
            for p, period in enumerate(deck.periods)
            for s in range(len(period.steps))
        )
        (folder / "all.oc").write_text(f"HEAD SAVE UNIT 702\n{saves}")
        for program, name in commands:
            printed = subprocess.run(
                [find_program(program), name],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=120,
            ).stdout
            assert re.search("Normal termination|Program completed", printed), printed[-500:]
        ends = step_ends(deck.periods)
        found = {"head": (ends, _heads(folder / "all.hds", len(ends)))}
        if len(commands) > 1:
            listed = re.search(r"(?im)^DATA\S* +201 +(\S+)", (folder / commands[1][1]).read_text())
            with flopy.utils.UcnFile(folder / (listed[1] if listed else "MT3D001.UCN")) as grids:
                times, values = np.array(grids.get_times(), float), grids.get_alldata(nodata=np.nan)
            # A deck may also save every few steps, at times that it does not state.
            stated = np.isclose(times[:, None], deck.transport.basic.saved_times, 2e-6, 0).any(1)
            found["concentration"] = times[stated], values[stated]
    return {v: (t, values.reshape(len(t), -1).astype(float)) for v, (t, values) in found.items()}


def _heads(path, count):
    # FloPy cannot open a cross-section: one record for each time, whose layer number is -1.
    if np.fromfile(path, "<i4", 11)[10] == -1:
        return np.fromfile(path, "<f4").reshape(count, -1)[:, 11:]
    with flopy.utils.HeadFile(path) as heads:
        return heads.get_alldata(nodata=np.nan)


def gap(deck, properties, expected, first_time_only=False):
    """The worst difference from a plain run over all cells and times, as a share of the range.

    It is infinite unless the same cells are dry.
    """
    cells = np.flatnonzero(deck.active(list(expected)[-1]))
    kept = slice(1 if first_time_only else None)
    probes = probes_at(cells, **{v: times[kept] for v, (times, _) in expected.items()})
    probes = replace(probes, required=0)
    found = values_from(ProgramSimulator(deck, probes), properties)
    worst = 0.0
    for variable, (_, values) in expected.items():
        theirs = values[kept, cells].T.ravel()
        ours = found[probes.variable == variable]
        wet = (np.abs(theirs) < 1e19) & (theirs != deck.layers.dry_head)
        if variable == "concentration":
            flag = np.float32(deck.transport.basic.inactive_value or 1e30)
            wet = theirs != flag
        if not np.array_equal(np.isfinite(ours), wet):
            return np.inf
        worst = max(worst, np.abs(ours - theirs)[wet].max() / np.ptp(theirs[wet]))
    print(f"gap {worst:.1e}")
    return worst


def own_values(deck, monkeypatch):
    """Every property as the deck has it, with gwcv made to write each out all the same."""
    for module in ("text.arrays", "mt3d.sources"):
        monkeypatch.setattr(
            f"gwcv.decks.{module}.unchanged", lambda new, _: np.zeros(new.shape, bool)
        )
    return {name: found.values for name, found in deck.properties.items()}


def scale_records(path, label, factor):
    """Multiply the constant of each control record whose line matches."""
    lines, count = path.read_text().splitlines(), 0
    for n, line in enumerate(lines):
        if re.search(label, line):
            free = re.match(r"(CONSTANT|INTERNAL|OPEN/CLOSE +\S+) +(\S+)(.*)", line)
            if free:
                lines[n] = f"{free[1]} {float(free[2]) * factor:.12g} {free[3]}"
            else:
                constant = float(line[10:20]) or float(int(line[:10]) != 0)
                lines[n] = f"{line[:10]}{constant * factor:10.6g}{line[20:]}"
            count += 1
    assert count
    path.write_text("\n".join([*lines, ""]))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
