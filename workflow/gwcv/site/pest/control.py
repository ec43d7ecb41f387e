"""Read a PEST control file with pyemu, and refuse whatever gwcv would not honour."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyemu

from gwcv.errors import InputError
from gwcv.execution.children import scratch_folder
from gwcv.execution.quiet import quietly
from gwcv.sentences import some_of
from gwcv.simulators.pest.copies import in_any_case
from gwcv.site.pest.tables import COLUMNS, external_table, inline_table
from gwcv.study.tables import read_text

_READ = (
    *("control data", "parameter groups", "parameter data", "observation groups"),
    *("observation data", "model command line", "model input/output", "model input"),
    *("model output", "prior information"),
)
# These sections only steer PEST's own search, which gwcv does not use.
_STEERING = (
    *("singular value decomposition", "lsqr", "automatic user intervention", "sensitivity reuse"),
    *("derivatives command line", "regularisation", "regularization", "predictive analysis"),
    *("pareto", "rsi", "randomized jacobian", "simultaneous parameter increments"),
)
# These options and columns would change what is fitted.
_OBSERVATION_COVARIANCES = ("obscov", "obscov_filename", "observation_covariance")
_WEIGHT_ENSEMBLES = tuple(f"ies_weight{s}_{en}" for s in ("", "s") for en in ("en", "ensemble"))
_UNUSED = (
    *("ies_obs_en", "ies_obs_csv", "ies_observation_", "ies_restart_", "ies_phi_factor"),
    *("ies_drop_conflicts", "ies_localizer"),
)
_CHANGING_COLUMNS = ("less_than", "greater_than", "link_to", "drop_violations")
# pyemu writes _PLACEHOLDER for an unknown value. Other markers are _GROSS times the usual value.
_PLACEHOLDER, _GROSS = 1e10, 1e4
_NUMBERS = ("parval1", "parlbnd", "parubnd", "scale", "offset")


@dataclass(frozen=True)
class Control:
    """A control file at `path`. Its tables have PEST's columns, and go by names in lower case.

    `inputs` and `outputs` pair each template or instruction file with the model's file. `tables`
    are the files that a control file of version 2 names, and `options` are PEST++'s.
    """

    path: Path
    parameters: pd.DataFrame
    observations: pd.DataFrame
    equations: pd.DataFrame
    commands: tuple[str, ...]
    inputs: tuple[tuple[str, str], ...]
    outputs: tuple[tuple[str, str], ...]
    options: Mapping[str, str]
    is_regularised: bool
    increment: float
    tables: tuple[str, ...]
    source: Any

    def option(self, names: Iterable[str]) -> str:
        """Return the value of a PEST++ option that has these spellings, or blank."""
        return next((self.options[name] for name in names if name in self.options), "")

    @property
    def unused_options(self) -> list[str]:
        """The options that say something of the data or the starting point, but are not used."""
        return [f"++{name}" for name in self.options if name.startswith(_UNUSED)]

    def refuse(self, names: Iterable[object], fault: str, remedy: str = "Correct it") -> None:
        """Raise InputError if any are named. `fault` has {} where their names belong."""
        if listed := list(map(str, names)):
            raise InputError(f"{self.path.name} {fault.format(some_of(listed))}. {remedy}.")

    def write(self, path: Path, values: np.ndarray) -> None:
        """Write the control file again, with these as its initial values."""
        with quietly():
            self.source.parameter_data["parval1"] = values
            self.source.write(str(path), version=2 if self.tables else 1)


def relative_path(name: str) -> str:
    """Spell a path from a control file, which may come from Windows, as Python would."""
    return Path(name.strip().strip("\"'").replace("\\", "/")).as_posix()


def find_file(folder: Path, name: str, role: str) -> Path:
    """Find a file that a control file names, or raise InputError."""
    if not (path := in_any_case(folder, relative_path(name))).is_file():
        raise InputError(
            f"The {role} {relative_path(name)} is missing from {folder}. Put it there, or correct "
            "its name in the control file."
        )
    return path


def read_control(path: Path) -> Control:
    sections, options = _sections(path)
    with scratch_folder() as scratch, quietly():
        tables = _write_plain_copy(path, sections, options, scratch)
        try:
            source = pyemu.Pst(str(scratch / "case.pst"), parse_metadata=False)
        except Exception as error:
            reason = " ".join(str(error).rpartition("case.pst': ")[2].split())
            raise InputError(f"Cannot read {path.name} ({reason}). Correct it.") from None
    mode, groups = str(source.control_data.pestmode).lower(), source.parameter_groups
    increments = groups.derinc[groups.inctyp == "relative"] if groups is not None else []
    inputs, outputs = (
        tuple(map(tuple, own[["pest_file", "model_file"]].map(relative_path).to_numpy()))
        for own in (source.model_input_data, source.model_output_data)
    )
    control = Control(
        path,
        source.parameter_data.copy(),
        source.observation_data.copy(),
        source.prior_information,
        tuple(command for command in source.model_command if command),
        inputs,
        outputs,
        {key.lower(): str(own).strip() for key, own in source.pestpp_options.items()},
        mode.startswith("regul"),
        float(np.clip(max(increments, default=0), 0.01, 0.1)),
        tables,
        source,
    )
    if not mode.startswith(("estimation", "regul")):
        control.refuse([mode], "is in {} mode, which gwcv does not run", 'Use "estimation"')
    _check_parameters(control)
    _check_observations(control)
    return control


def _sections(path: Path) -> tuple[dict[str, list[str]], list[str]]:
    """Return the lines of each section that gwcv reads, by its heading, and the ++ options."""
    lines = [line.strip() for line in read_text(path).splitlines()]
    lines = [line for line in lines if line and not re.match(r"(\+\+)?\s*#", line)]
    if not lines or lines[0].lower().split()[0] != "pcf":
        raise InputError(f'{path.name} does not begin with "pcf". Name a PEST control file.')
    sections: dict[str, list[str]] = {}
    options, own = [], list[str]()
    for line in lines[1:]:
        if line.startswith("*"):
            heading = " ".join(line.partition("#")[0][1:].lower().split())
            kind = heading.removesuffix(" external").removesuffix(" keyword")
            if kind not in (*_READ, *_STEERING):
                raise InputError(
                    f'{path.name} has the section "* {heading}", which gwcv does not honour. '
                    "Remove it, with whatever depends on it."
                )
            own = sections.setdefault(heading, []) if kind in _READ else []
        elif line.startswith("++"):
            options += _options(path, line)
        elif line.startswith("&") and own:
            own[-1] += f" {line[1:]}"
        else:
            own.append(line)
    for line in sections.get("observation groups", ()):
        if named := [word for word in line.split("#")[0].split()[1:] if not _is_number(word)]:
            raise InputError(
                f"{path.name} gives the group {line.split()[0]} a covariance file, {named[0]}, "
                "which gwcv does not honour. Remove it: gwcv estimates shared errors itself."
            )
    names = pd.Index([own.partition("(")[0].strip().lower() for own in options], dtype=str)
    for name in names[names.duplicated()]:
        raise InputError(f"{path.name} gives {name} twice. Keep one.")
    # pyemu stops reading at an empty section.
    return {heading: own for heading, own in sections.items() if own}, options


def _options(path: Path, line: str) -> list[str]:
    """Return the options on a line that begins with ++."""
    pattern, line = r"\w+\s*\([^()]*\)", re.split(r"\s#", line)[0]
    if re.sub(pattern, "", line).strip("+ \t"):
        raise InputError(f'{path.name} has "{line}", which is not ++name(value). Correct it.')
    return [f"++{found}" for found in re.findall(pattern, line)]


def _is_number(word: str) -> bool:
    return bool(re.fullmatch(r"[+-]?[\d.]+([ed][+-]?\d+)?", word, re.IGNORECASE))


def _write_plain_copy(
    path: Path, sections: dict[str, list[str]], options: list[str], folder: Path
) -> tuple[str, ...]:
    """Write case.pst and its tables in the one form that pyemu reads. Return the tables' names."""
    lines, tables = ["pcf"], list[str]()
    for n, (heading, own) in enumerate(sections.items()):
        kind, parts = heading.removesuffix(" external"), []
        for line in own if heading.endswith("external") else ():
            name, settings = re.split(r"(?=\s+\w+\s*=|\s+#|$)", line, maxsplit=1)
            parts.append(external_table(kind, find_file(path.parent, name, "table"), settings))
            tables.append(relative_path(name))
        if kind in COLUMNS and not parts:
            parts.append(inline_table(kind, own, path.name))
        if parts:
            pd.concat(parts).to_csv(folder / f"{n}.csv", index=False)
        lines += [f"* {kind} external", f"{n}.csv"] if parts else [f"* {heading}", *own]
    (folder / "case.pst").write_text("\n".join([*lines, *options, ""]), "utf-8")
    return tuple(tables)


def _check_parameters(control: Control) -> None:
    table, refuse = control.parameters, control.refuse
    refuse(table.index[table.index.duplicated()], "lists the parameter {} twice")
    kind, value, lower, upper = table.partrans, table.parval1, table.parlbnd, table.parubnd
    refuse(table.index[~np.isfinite(table[list(_NUMBERS)]).all(axis=1)], "lacks a number for {}")
    refuse(
        table.index[~kind.isin(["none", "log", "fixed", "tied"])],
        "gives {} a transform other than none, log, fixed or tied",
    )
    adjustable = kind.isin(["none", "log"])
    refuse(table.index[adjustable & ~value.between(lower, upper)], "starts {} outside the bounds")
    refuse(
        table.index[(kind == "log") & (lower <= 0)], "takes the log of {}, with a bound below zero"
    )
    refuse(table.index[table.scale == 0], "gives {} a scale of zero")
    tied = table[kind == "tied"]
    parents = tied.get("partied", pd.Series("", tied.index)).astype(str).str.strip().str.lower()
    table["partied"] = parents
    refuse(
        tied.index[~parents.isin(table.index[adjustable & (value != 0)])],
        "ties {} to no adjustable parameter with an initial value other than zero",
    )
    if not (adjustable & (lower < upper)).any():
        refuse(["parameter"], "has no adjustable {}", "Free one")
    if len(control.commands) > 1 and table.dercom[adjustable].nunique() > 1:
        refuse(["DERCOM"], "picks among its commands by {}, which gwcv does not honour", "Keep one")
    if control.options.get("tie_by_group", "").lower() == "true":
        refuse(
            ["++tie_by_group"], "has {}, which gwcv does not honour", "Tie groups in [[candidates]]"
        )


def _check_observations(control: Control) -> None:
    table, refuse = control.observations, control.refuse
    refuse(table.index[table.index.duplicated()], "lists the observation {} twice")
    weighted = table[table.weight > 0]
    refuse(table.index[~(table.weight >= 0) | np.isinf(table.weight)], "lacks a weight for {}")
    refuse(weighted.index[~np.isfinite(weighted.obsval)], "lacks a value for {}")
    sizes = weighted.obsval.abs() * weighted.weight
    usual = sizes.groupby(weighted.obgnme).transform(lambda own: own.quantile(0.9, "lower"))
    # A source zone can read as far above the rest, but not as a power of ten or a row of nines.
    digits = weighted.obsval.abs().map("{:.9e}".format).str.fullmatch(r"(1\.0+|9\.99+0*)e.*")
    is_marker = (usual > 0) & (sizes > _GROSS * usual) & digits & (weighted.obsval.abs() >= 999)
    refuse(
        weighted.index[(weighted.obsval == _PLACEHOLDER) | is_marker],
        "gives weight to {}, whose value looks like a placeholder",
        "Correct it or set its weight to zero. If it is right, give it a smaller weight",
    )
    if len(weighted) < 2:
        refuse(
            ["two"], "has fewer than {} observations with weight", "Give weight to those measured"
        )
    if control.is_regularised:
        refuse(
            weighted.obgnme[weighted.obgnme.str.startswith("regul")].unique(),
            "regularises by the model's own output in {}, which gwcv does not honour",
            "Set those weights to zero, or use prior information",
        )
    columns = [own for own in _CHANGING_COLUMNS if own in table and weighted[own].notna().any()]
    refuse(
        columns,
        "has the observation column {}, which gwcv does not honour",
        'Remove it. For a bound, begin the group\'s name with "less_than" or "greater_than"',
    )
    refuse(
        (
            f"++{key}"
            for key in (*_OBSERVATION_COVARIANCES, *_WEIGHT_ENSEMBLES)
            if key in control.options
        ),
        "has {}, which gwcv does not honour",
        "Remove it: gwcv estimates the noise, with the errors that samples share",
    )
