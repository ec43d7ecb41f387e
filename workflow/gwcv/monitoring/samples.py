"""The table of samples."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import get_args

import numpy as np

from gwcv.errors import InputError
from gwcv.monitoring.sheets import Sheet, read_sheet
from gwcv.monitoring.wells import Wells
from gwcv.study.calendar import Calendar
from gwcv.study.schema import Variable


@dataclass(frozen=True)
class Samples:
    """A censored sample is a non-detect, and its value is the detection limit."""

    well: np.ndarray
    time: np.ndarray
    variable: np.ndarray
    value: np.ndarray
    censored: np.ndarray

    def __len__(self) -> int:
        return len(self.value)


def read_samples(path: Path, wells: Wells, calendar: Calendar) -> Samples:
    sheet = read_sheet(path, ("well", "time", "variable", "value"))
    number = {name: n for n, name in enumerate(wells.names.tolist())}
    variables = [text.lower() for text in sheet.columns["variable"]]
    for row, (well, variable) in enumerate(zip(sheet.columns["well"], variables, strict=True)):
        if well not in number:
            raise InputError(
                f"{sheet.where(row)}: well '{well}' is not in the wells table. Add it there."
            )
        if variable not in get_args(Variable):
            raise InputError(
                f"{sheet.where(row)}: the variable must be head or concentration, not '{variable}'."
            )
    values = sheet.columns["value"]
    return Samples(
        np.array([number[well] for well in sheet.columns["well"]]),
        _times(sheet, calendar),
        np.array(variables),
        sheet.numbers("value", [text.removeprefix("<") for text in values]),
        np.array([text.startswith("<") for text in values]),
    )


def _times(sheet: Sheet, calendar: Calendar) -> np.ndarray:
    texts = list(sheet.columns["time"])
    for row, text in enumerate(texts):
        if text.count("-") >= 2:
            try:
                moment = datetime.fromisoformat(text)
            except ValueError:
                raise InputError(
                    f"{sheet.where(row)}: write the date '{text}' as YYYY-MM-DD."
                ) from None
            texts[row] = str(calendar.model_time(moment, sheet.where(row)))
    return sheet.numbers("time", texts)
