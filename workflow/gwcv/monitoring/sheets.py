"""A table of text with named columns."""

import csv
import io
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.errors import InputError
from gwcv.study.tables import read_text


@dataclass(frozen=True)
class Sheet:
    path: Path
    columns: dict[str, list[str]]
    lines: list[int]

    def where(self, row: int) -> str:
        return f"{self.path.name}, line {self.lines[row]}"

    def numbers(self, column: str, texts: list[str] | None = None) -> np.ndarray:
        values = []
        for row, text in enumerate(texts or self.columns[column]):
            try:
                values.append(float(text))
            except ValueError:
                values.append(math.nan)
            if not math.isfinite(values[-1]):
                raise InputError(
                    f"{self.where(row)}: {column} is '{text}', which is not a number. Correct it."
                )
        return np.array(values)


def read_sheet(path: Path, required: tuple[str, ...]) -> Sheet:
    reader = csv.reader(io.StringIO(read_text(path), newline=""))
    rows = [
        (reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()
    ]
    header = [name.lower() for name in rows[0][1]] if rows else []
    if missing := [name for name in required if name not in header]:
        raise InputError(
            f"{path.name} has no column {missing[0]}. Its first line must name "
            f"{', '.join(required)}, separated by commas."
        )
    for line, row in rows[1:]:
        if len(row) != len(header):
            raise InputError(
                f"{path.name}, line {line} has {len(row)} cells, not {len(header)}. Correct it."
            )
    if len(rows) < 2:
        raise InputError(f"{path.name} has no rows below its header. Add some.")
    columns = {name: [row[n] for _, row in rows[1:]] for n, name in enumerate(header)}
    return Sheet(path, columns, [line for line, _ in rows[1:]])
