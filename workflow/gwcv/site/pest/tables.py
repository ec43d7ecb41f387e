"""Read a control file's tables of parameters and observations, inline or in files of their own.

pyemu fills any blank with a default, such as a weight of 1 or a value of 1e10, so the tables are
checked here before it sees them.
"""

import io
import re
from pathlib import Path

import pandas as pd

from gwcv.errors import InputError
from gwcv.sentences import joined
from gwcv.study.tables import read_text

# Each table's columns in PEST's order, with the other name that PEST++ takes for each.
_PARAMETER_COLUMNS = {
    **{"parnme": "name", "partrans": "transform", "parchglim": "", "parval1": "value"},
    **{"parlbnd": "lower_bound", "parubnd": "upper_bound", "pargp": "group"},
    **{"scale": "", "offset": "", "dercom": ""},
}
_OBSERVATION_COLUMNS = {"obsnme": "name", "obsval": "value", "weight": "", "obgnme": "group"}
COLUMNS = {"parameter data": _PARAMETER_COLUMNS, "observation data": _OBSERVATION_COLUMNS}
_OPTIONAL = ("parchglim", "scale", "offset", "dercom")
_NUMBERS = ("parval1", "parlbnd", "parubnd", "scale", "offset", "obsval", "weight")


def inline_table(kind: str, lines: list[str], source: str) -> pd.DataFrame:
    """Return a table of version 1. Among the parameters, a line of two names is a tie."""
    columns = list(COLUMNS[kind])
    rows = [re.split(r"\s#", line)[0].split()[: len(columns)] for line in lines]
    ties = {row[0].lower(): row[1] for row in rows if len(row) == 2 and "parnme" in columns}
    rows = [row for row in rows if not (len(row) == 2 and ties)]
    table = pd.DataFrame([row + [""] * (len(columns) - len(row)) for row in rows], columns=columns)
    if ties:
        table["partied"] = table.parnme.str.lower().map(ties).fillna("")
    return checked(kind, table, source)


def external_table(kind: str, path: Path, settings: str) -> pd.DataFrame:
    """Return a table of version 2, given the `settings` that follow its name."""
    given = dict(re.findall(r"(\w+)\s*=\s*(\S+)", settings.partition("#")[0].lower()))
    separator = r"\s+" if given.get("sep") == "w" else given.get("sep", ",")
    text = io.StringIO(read_text(path))
    try:
        table = pd.read_csv(
            text,
            sep=separator,
            dtype=str,
            keep_default_na=False,
            skipinitialspace=True,
            index_col=False,
        )
    except ValueError as error:
        raise InputError(f"Cannot read {path.name} ({str(error).strip()}). Correct it.") from None
    table = table.rename(columns=lambda name: name.strip().lower()).fillna("").map(str.strip)
    table = table.replace(given.get("missing_values", ""), "")
    table = table[(table != "").any(axis=1)]
    return checked(kind, table, path.name) if kind in COLUMNS else table


def checked(kind: str, table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return the table under PEST's own column names, or refuse one with a blank that matters."""
    columns = COLUMNS[kind]
    table = table.rename(
        columns={other: own for own, other in columns.items() if own not in table and other}
    )
    needed = [name for name in columns if name not in _OPTIONAL]
    if missing := [name for name in needed if name not in table]:
        raise InputError(
            f"{source} lacks the column {joined(missing)}. Its first row must be the header, with "
            "commas between the columns."
        )
    if table.empty:
        raise InputError(f"{source} has no rows of {kind}. Add some.")
    for name in table.columns.intersection(list(columns)):
        table[name] = table[name].str.lower()
        if name in _NUMBERS:
            table[name] = table[name].str.replace(r"(?<=[\d.])d", "e", regex=True)
    if "weight" in table:
        # A forecast needs no value.
        is_idle = pd.to_numeric(table.weight, errors="coerce") == 0
        table["obsval"] = table.obsval.mask(is_idle & (table.obsval == ""), "0")
    for name in table.columns.intersection([*needed, *_NUMBERS]):
        is_bad = (table[name] == "") & (name in needed)
        if name in _NUMBERS:
            is_bad |= (table[name] != "") & pd.to_numeric(table[name], errors="coerce").isna()
        if is_bad.any():
            row = " ".join(table[is_bad].iloc[0][needed]).strip()
            raise InputError(
                f'{source} has no usable {name.upper()} in the row "{row}". Correct it.'
            )
    return table
