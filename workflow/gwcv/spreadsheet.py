"""Build tables of columns, and write them as CSV files whose text a spreadsheet will not run."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
GUARDED = ("=", "+", "-", "@", "\t", "\r", "'")
Columns = Mapping[str, Sequence[Any] | np.ndarray]


def flattened(record: Mapping[str, Any]) -> dict[str, Any]:
    """Give each value that is keyed by variable a key of its own, such as test_rms_head."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}_{variable}".rstrip("_"): item for variable, item in value.items()}
        else:
            flat[key] = value
    return flat


def from_records(records: Sequence[Mapping[str, Any]]) -> Columns:
    """Turn a record for each row into columns. A row that lacks a key has None there."""
    flat = [flattened(record) for record in records]
    keys = dict.fromkeys(key for row in flat for key in row)
    return {key: [row.get(key) for row in flat] for key in keys}


def stacked(parts: Sequence[Columns]) -> Columns:
    """Join tables that have the same columns, one below another."""
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.12g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(GUARDED) else value


def write_table(path: Path, columns: Columns) -> None:
    """Write columns as a CSV file, with a blank for NaN."""
    lists = [c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values()]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(map(_cell, column) for column in lists), strict=True))
