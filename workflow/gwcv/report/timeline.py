"""Model time as the reader sees it: dates where the study has a start, and its named periods."""

from datetime import datetime
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from gwcv.report.drawing import with_unit
from gwcv.results.reading import Results
from gwcv.study.calendar import Calendar

_DAY = 86400


class Timeline:
    def __init__(self, results: Results) -> None:
        start = results.summary["start"]
        self.results = results
        self.start = datetime.fromisoformat(start) if start else None
        calendar = Calendar(self.start, results.summary["units"]["time"])
        self.seconds, self.words = calendar.seconds, calendar.spoken
        self.label = "Date" if start else with_unit(results, "Model time", "time")

    def place(self, time: Any) -> np.ndarray:
        """Where model times lie along the axis."""
        time = np.asarray(time, float)
        return dates.date2num(self.start) + time * self.seconds / _DAY if self.start else time

    def mark(self, panel: Axes, first: float, last: float, ticks: int = 5) -> None:
        margin = 0.02 * (last - first) or 1.0
        panel.set_xlim(*self.place([first - margin, last + margin]))
        if self.start:
            locator = dates.AutoDateLocator(minticks=2, maxticks=ticks)
            panel.xaxis.set_major_locator(locator)
            panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))

    def periods(self) -> dict[str, tuple[float, float]]:
        """Training and test are periods only where the folds are cut by date."""
        results = self.results
        samples, folds = results.samples, results.folds
        if results.summary["scheme"] in ("train-test", "rolling-origin"):
            ends = {"training": folds["train_until"].min(), "test": folds["test_until"].max()}
        else:
            ends = {"sampled": samples["time"][samples["role"] != "hold-out"].max()}
        if (samples["role"] == "hold-out").any():
            ends["hold-out"] = samples["time"].max()
        ends["forecast"] = results.curve["time"].max()
        found, begin = {}, 0.0
        for name, end in ends.items():
            if end > begin:
                found[name], begin = (begin, end), end
        return found
