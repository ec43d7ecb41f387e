"""Gather a setup's files, templates and instructions into a runner, and check that they agree."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from gwcv.errors import InputError
from gwcv.simulators.pest.copies import SetupFiles, in_any_case
from gwcv.simulators.pest.instructions import Instructions
from gwcv.simulators.pest.parameters import SetupParameters
from gwcv.simulators.pest.running import SetupRunner
from gwcv.simulators.pest.templates import Template
from gwcv.site.pest.commands import NOT_THE_MODEL, in_a_copy
from gwcv.site.pest.control import Control, find_file

MOST_SETUP_BYTES = 2_000_000_000
# What PEST and PEST++ leave beside a control file, after its name. It can run to gigabytes.
_PEST_OUTPUT = (
    r"\.(.*\.)?(rec|rns|rnj|rnu|rmr|jco|jcb|jac|jst|rei\d*|sen|svd)"
    r"|\.(\d+\.(.*\.)?(par|obs|pcs|pdc)|obs\+noise)\.(csv|bin)"
)


def setup_runner(control: Control, results: Path | None, unneeded: Collection[Path]) -> SetupRunner:
    """Read the setup's folder, less any folder of `results` and the files that no run needs."""
    folder = control.path.parent
    paths = [name for pair in (*control.inputs, *control.outputs) for name in pair]
    control.refuse(
        (
            name
            for name in paths
            if Path(name).is_absolute() or re.match(r"\w:", name) or ".." in Path(name).parts
        ),
        "names {}, which would lie outside a copy of its folder",
        "Keep all the model's files in that folder or below it",
    )
    if not (control.commands and control.inputs and control.outputs):
        control.refuse(["command, template or instruction file"], "has no {}", "Add one")
    sources = {name: find_file(folder, name, "template") for name, _ in control.inputs}
    sources |= {name: find_file(folder, name, "instruction file") for name, _ in control.outputs}
    spelt = {name: in_any_case(folder, name).relative_to(folder).as_posix() for name in paths}
    templates = tuple(
        (Template.read(spelt[name], sources[name].read_bytes()), spelt[own])
        for name, own in control.inputs
    )
    instructions = tuple(
        (Instructions.read(spelt[name], sources[name].read_bytes()), own)
        for name, own in control.outputs
    )
    _check_names(control, [own for own, _ in templates], [own for own, _ in instructions])
    # An old output must never be read as new, and the inputs are written for each run.
    made = [folder / own for _, own in (*control.inputs, *control.outputs)]
    files = _files(control, results, {*made, *unneeded} - set(sources.values()))
    commands, outside = zip(*(in_a_copy(own, folder) for own in control.commands), strict=True)
    outputs = instructions, tuple(control.observations.index)
    return SetupRunner(
        files, _parameters(control), templates, commands, *outputs, tuple(chain(*outside))
    )


def _check_names(control: Control, templates: list[Template], outputs: list[Instructions]) -> None:
    parameters, known = control.parameters, set(control.parameters.index)
    for template in templates:
        unknown = dict.fromkeys(name for name, _ in template.fields if name not in known)
        control.refuse(unknown, f"has no parameter {{}}, which {_plain(template.name)} uses")
    used = {name for template in templates for name, _ in template.fields}
    used |= set(parameters.partied[parameters.index.isin(used)].dropna())
    adjustable = parameters.index[parameters.partrans.isin(["none", "log"])]
    control.refuse((n for n in adjustable if n not in used), "adjusts {}, which no template uses")
    read = Counter(name for own in outputs for name in own.observations)
    control.refuse((n for n, count in read.items() if count > 1), "has {} read more than once")
    control.refuse(
        (name for name in control.observations.index if name not in read),
        "has the observation {}, which no instruction reads",
    )


def _plain(name: str) -> str:
    return name.replace("{", "{{").replace("}", "}}")


def _parameters(control: Control) -> SetupParameters:
    table = control.parameters
    parent = table.index.get_indexer(table.partied.fillna(table.parnme))
    adjustable = table.partrans.isin(["none", "log"]) & (table.parlbnd < table.parubnd)
    # A property has one transform, so a group that mixes them makes two.
    is_mixed = table[adjustable].groupby("pargp").partrans.transform("nunique") > 1
    is_apart = is_mixed.reindex(table.index, fill_value=False) & (table.partrans == "none")
    names = table.pargp.where(~is_apart, table.pargp + " (not log)")[adjustable]
    members = {
        name: table.index.get_indexer(own.index) for name, own in names.groupby(names, sort=False)
    }
    columns = table[["parval1", "parlbnd", "parubnd", "scale", "offset"]].to_numpy(float)
    initial, lower, upper, scale, offset = columns.T.copy()
    return SetupParameters(
        np.array(table.index, str), initial, lower, upper, scale, offset, parent, members
    )


def _files(control: Control, results: Path | None, unneeded: Collection[Path]) -> SetupFiles:
    folder, left_out = control.path.parent, {str(path).lower() for path in unneeded}
    cases = "|".join(re.escape(path.stem) for path in {control.path, *folder.glob("*.pst")})
    is_output = re.compile(f"({cases})({_PEST_OUTPUT})", re.IGNORECASE).fullmatch
    paths, folders, total = list[Path](), list[Path](), 0
    for path in _walk(folder, results):
        if path.is_dir():
            folders.append(path)
        elif path.is_file() and str(path).lower() not in left_out and not is_output(path.name):
            paths.append(path)
            if (total := total + path.stat().st_size) > MOST_SETUP_BYTES:
                largest = max(paths, key=lambda own: own.stat().st_size)
                raise InputError(
                    f"Each run needs a copy of {folder}, which holds over the limit of "
                    f"{MOST_SETUP_BYTES / 1e9:.0f} GB. Keep only what the model needs there. The "
                    f"largest file so far is {largest.relative_to(folder)}."
                )
    names = {path: path.relative_to(folder).as_posix() for path in (*paths, *folders)}
    return SetupFiles(
        {names[path]: path.read_bytes() for path in paths},
        tuple(names[path] for path in folders),
        frozenset(names[path] for path in paths if os.access(path, os.X_OK)),
    )


def _walk(folder: Path, results: Path | None) -> Iterator[Path]:
    """Yield a folder's files and folders at any depth, but none of gwcv's own."""
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            # A study file beside the setup changes often, and would undo every cached run.
            if not (path.suffix == ".toml" and b"[model]" in path.read_bytes()):
                yield path
            continue
        is_results = (results and path.resolve() == results.resolve()) or any(path.glob(".gwcv*"))
        leads_back = folder.resolve().is_relative_to(path.resolve())
        if not (is_results or leads_back or path.name in NOT_THE_MODEL):
            yield path
            yield from _walk(path, results)
