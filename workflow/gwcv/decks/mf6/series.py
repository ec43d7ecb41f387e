"""Read a package's time series, and average them over the flow steps as MODFLOW 6 does."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gwcv.aquifer.timing import Period, step_edges
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import InputBlock, Package, bare
from gwcv.decks.series import step_weights
from gwcv.decks.text.fortran import is_number, number

if TYPE_CHECKING:
    from scipy import sparse

_METHODS = ("STEPWISE", "LINEAR", "LINEAREND")
# This value says that a series has no record at that time, so that several can share one file.
_NO_RECORD = 3.0e30


class PackageSeries:
    """The time series (TS6) and time-array series (TAS6) that one package may name.

    Flow steps count from zero through all the periods. A value is NaN in a step that its series
    does not span, and throughout if there is no such series. MODFLOW stops if it needs that value.
    """

    def __init__(self, package: Package, periods: Sequence[Period]) -> None:
        self._package = package
        self._edges = step_edges(periods)
        self._firsts = np.cumsum([0, *(len(period.steps) for period in periods)]).tolist()
        self._arrays: dict[str, tuple[sparse.csr_array, np.ndarray]] = {}

    def steps(self, period: int) -> range:
        """Return the flow steps of a period."""
        return range(self._firsts[period], self._firsts[period + 1])

    def values(self, word: str) -> np.ndarray:
        """Return the value in every flow step of a word that is a number or a series' name."""
        if is_number(word):
            return np.full(self._firsts[-1], number(word))
        found = self._averages.get(bare(word))
        return np.full(self._firsts[-1], np.nan) if found is None else found

    def arrays(self, name: str, shape: tuple[int, ...], period: int) -> np.ndarray:
        """Return a time-array series in one period, as [step, place in a layer of this shape]."""
        name, steps = bare(name), self.steps(period)
        if name not in self._array_files:
            return np.full((len(steps), np.prod(shape)), np.nan)
        if name not in self._arrays:
            file = self._array_files[name]
            blocks = file.named("TIME")
            times = np.array([block.real(["TIME", block.label], 1) for block in blocks])
            records = np.array([_time_array(block, shape) for block in blocks])
            weights = self._weights(file, times, _methods(file, 1)[0])
            self._arrays[name] = weights, records * _factors(file, 1)
        weights, records = self._arrays[name]
        return np.asarray(weights[steps.start : steps.stop] @ records)

    def _weights(self, file: Package, times: np.ndarray, method: str) -> "sparse.csr_array":
        if not len(times) or (np.diff(times) < 0).any():
            raise file.block("ATTRIBUTES").error("the series needs records in order of time")
        return step_weights(times, method, self._edges)

    def _files(self, kind: str) -> list[Package]:
        return [Package(file, self._package.texts) for file in self._package.input_files(kind)]

    @cached_property
    def _array_files(self) -> dict[str, Package]:
        return {name: file for file in self._files("TAS6") for name in _attribute(file, "NAME")[:1]}

    @cached_property
    def _averages(self) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for file in self._files("TS6"):
            names, block = _attribute(file, "NAME"), file.block("TIMESERIES")
            if not block.lines:
                continue
            table = np.array(
                [[block.real(line, n) for n in range(len(names) + 1)] for line in block.lines]
            )
            ways = zip(_methods(file, len(names)), _factors(file, len(names)), strict=True)
            for name, (method, factor), column in zip(names, ways, table.T[1:], strict=True):
                if (given := column != _NO_RECORD).any():
                    weights = self._weights(file, table[given, 0], method)
                    found[name] = weights @ (column[given] * factor)
        return found


def _time_array(block: InputBlock, shape: tuple[int, ...]) -> np.ndarray:
    """Read the array of a TIME block. It has no name, so its control record passes for one."""
    for array in Arrays(block, shape).values():
        start = array.span.start + len(array.text.partition("\n")[0]) + 1
        return replace(array, records=[(array.heading, start, array.span.stop)]).values
    raise block.error("the array is missing")


def _attribute(file: Package, key: str) -> list[str]:
    """Return the words after a keyword or its plural."""
    settings = file.settings("ATTRIBUTES")
    return [bare(word) for word in settings.get(key, settings.get(f"{key}S", []))]


def _for_each(file: Package, key: str, count: int, default: str) -> list[str]:
    """Return a word for each series. The singular keyword gives them all the same."""
    words = _attribute(file, key)
    if f"{key}S" not in file.settings("ATTRIBUTES"):
        return (words[:1] or [default]) * count
    if len(words) < count:
        raise file.block("ATTRIBUTES").error(f"{key}S needs a value for each series")
    return words[:count]


def _methods(file: Package, count: int) -> list[str]:
    methods = _for_each(file, "METHOD", count, "")
    if not set(methods) <= set(_METHODS):
        raise file.block("ATTRIBUTES").error(f"each series needs one of {', '.join(_METHODS)}")
    return methods


def _factors(file: Package, count: int) -> np.ndarray:
    words = ["SFAC", *_for_each(file, "SFAC", count, "1")]
    return np.array([file.block("ATTRIBUTES").real(words, n + 1) for n in range(count)])
