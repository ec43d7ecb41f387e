"""Read the prior covariance or the prior ensemble that a PEST setup names, with pyemu."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyemu
from scipy import sparse

from gwcv.errors import InputError
from gwcv.execution.quiet import quietly
from gwcv.sentences import some_of
from gwcv.site.pest.control import Control, find_file
from gwcv.site.pest.equations import number
from gwcv.study.choices import FEWEST_MEMBERS
from gwcv.study.tables import read_text

COVARIANCE = ("parcov", "parcov_filename", "parameter_covariance")
ENSEMBLE = ("ies_parameter_ensemble", "ies_par_en", "ies_par_csv", "ies_parameter_csv")
_BINARY = (".jcb", ".jco", ".bin")


def prior_files(control: Control) -> list[Path]:
    """Return the file that the prior comes from, if any. As in PESTPP-IES, an ensemble leads."""
    if name := control.option(ENSEMBLE):
        return [find_file(control.path.parent, name, "prior ensemble")]
    name = control.option(COVARIANCE)
    return [find_file(control.path.parent, name, "prior covariance")] if name else []


def _read(path: Path, read: Callable[[str], Any]) -> Any:
    try:
        with quietly():
            return read(str(path))
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"Cannot read {path.name} ({error}). Correct it.") from None


def named_covariance(control: Control, table: pd.DataFrame) -> tuple[str, sparse.csr_array] | None:
    """Return a file's name, and these parameters' covariance, with zero where it has none."""
    for path in prior_files(control):
        is_listing = path.suffix.lower() == ".unc"
        blocks = _uncertainty_blocks(control, path) if is_listing else [_matrix(path)]
        found = sparse.csr_array((len(table), len(table)))
        for names, block in blocks:
            picks = _picking(names, table.index)
            found += picks @ block @ picks.T
        if (
            not (found.diagonal() > 0).any()
            or (found.diagonal() < 0).any()
            or np.isnan(found.sum())
        ):
            raise InputError(
                f"{path.name} must give a positive variance to the adjustable parameters, such as "
                f"{table.index[0]}. Correct it, or remove ++parcov."
            )
        return path.name, found
    return None


def _matrix(path: Path) -> tuple[list[str], sparse.csr_array]:
    is_binary = path.suffix.lower() in _BINARY
    matrix = _read(path, pyemu.Matrix.from_binary if is_binary else pyemu.Matrix.from_ascii)
    whole = sparse.csr_array(
        sparse.diags_array(matrix.x.ravel()) if matrix.isdiagonal else matrix.x
    )
    order = _picking(matrix.col_names, pd.Index(map(_name, matrix.row_names)).unique())
    if order.shape != whole.shape or order.nnz != whole.shape[0]:
        raise InputError(f"{path.name} must name the same parameters in its rows and its columns.")
    return matrix.row_names, sparse.csr_array(whole @ order.T)


def _uncertainty_blocks(control: Control, path: Path) -> list[tuple[list[str], sparse.csr_array]]:
    """Read PEST's uncertainty file. pyemu's reader takes a diagonal matrix in it for a full one."""
    text = re.sub(r"(?m)(^|\s)#.*", "", read_text(path))
    pattern, blocks = re.compile(r"(?is)\bstart\s+(\w+)\s(.*?)\bend\s+\1"), []
    try:
        if stray := pattern.sub("", text).split():
            raise ValueError(f'"{stray[0]}" lies outside any whole block')
        for kind, body in pattern.findall(text):
            lines = (line.split(maxsplit=1) for line in body.splitlines() if line.strip())
            given = {key.lower(): value.strip() for key, value in lines}
            if kind.lower() == "standard_deviation":
                factor = number(given.pop("std_multiplier", "1"))
                variances = [(factor * number(own)) ** 2 for own in given.values()]
                blocks.append((list(given), sparse.csr_array(sparse.diags_array(variances))))
                continue
            names, block = _matrix(find_file(path.parent, given["file"], "prior covariance"))
            if "first_parameter" in given:
                first, last = (given[f"{end}_parameter"].lower() for end in ("first", "last"))
                names = control.parameters.loc[first:last].index.tolist()
            if len(names) != block.shape[0]:
                raise ValueError(f"{given['file']} is not for {len(names)} parameters")
            blocks.append((names, block * number(given.get("variance_multiplier", "1"))))
    except InputError:
        raise
    except (ValueError, KeyError) as error:
        raise InputError(f"Cannot read {path.name} ({error}). Correct it.") from None
    listed = pd.Index([_name(name) for names, _ in blocks for name in names])
    for name in listed[listed.duplicated()]:
        raise InputError(f"{path.name} gives {name} twice. Keep one.")
    return blocks


def _picking(names: list[str], wanted: pd.Index) -> sparse.csr_array:
    """Return the matrix that picks the wanted names out of a file's, as [wanted, file's]."""
    places = wanted.get_indexer([name.lower() for name in names])
    entries = places[places >= 0], np.flatnonzero(places >= 0)
    return sparse.csr_array((np.ones(len(entries[0])), entries), (len(wanted), len(names)))


def named_ensemble(control: Control, table: pd.DataFrame) -> tuple[str, np.ndarray] | None:
    """Return a file's name, and its values of these parameters as [member, parameter]."""
    if not control.option(ENSEMBLE):
        return None
    (path,) = prior_files(control)
    if path.suffix.lower() in _BINARY:
        members = _read(path, pyemu.Matrix.from_binary).to_dataframe()
    else:
        members = _read(path, lambda name: pd.read_csv(name, index_col=0))
    members = members.rename(index=_name, columns=_name).apply(pd.to_numeric, errors="coerce")
    members = members.astype(float)
    if table.index.isin(members.index).sum() > table.index.isin(members.columns).sum():
        members = members.T
    values = members.reindex(columns=table.index)
    is_bad = ~np.isfinite(values).all() | ((values <= 0).any() & (table.partrans == "log"))
    fixed = members.columns.intersection(control.parameters.query("partrans == 'fixed'").index)
    varied = fixed[
        ~np.isclose(members[fixed], control.parameters.parval1[fixed], 1e-4, 0).all(axis=0)
    ]
    for names, fault in (
        (table.index[is_bad], "lacks a usable value of {} in some members. Correct it"),
        (
            varied,
            "changes the fixed parameter {}. Make it adjustable, or remove its column",
        ),
    ):
        if len(names):
            raise InputError(f"{path.name} {fault.format(some_of(list(names)))}.")
    if len(values) < FEWEST_MEMBERS:
        raise InputError(
            f"{path.name} has {len(values)} members, and a prior needs at least {FEWEST_MEMBERS}. "
            "Draw more, or remove it from the control file."
        )
    return path.name, values.to_numpy(float)


def _name(label: object) -> str:
    return str(label).strip().lower()
