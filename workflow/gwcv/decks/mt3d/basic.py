"""Read and patch MT3D's basic transport package: the medium, the clock and what is saved."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.aquifer.timing import (
    MOST_STEPS,
    Period,
    Stepping,
    first_reaching,
    geometric_steps,
    period_ends,
    step_ends,
)
from gwcv.decks.text.arrays import Array, Units, stacked
from gwcv.decks.text.fortran import Cursor, Edit, Span, fit_field, words
from gwcv.errors import InputError


@dataclass(frozen=True)
class TransportPeriod(Period):
    """One of MT3D's stress periods, with its flow steps and its rule for transport steps."""

    stepping: Stepping
    span: Span
    stepping_span: Span

    def with_steps(self, steps: np.ndarray) -> Edit:
        """Return the edit that gives the period these flow steps."""
        head = f"{fit_field(steps.sum())}{len(steps):10}{0:10}" + (" SSTATE" if self.steady else "")
        return self.span, "\n".join([head, *_eight_a_line(steps), ""])


class BasicTransport:
    """The contents of the BTN package.

    `starting` is by species, then layer. A cell is dry if the saturated share of its thickness is
    below `thinnest`.
    """

    def __init__(self, units: Units, flow_shape: tuple[int, ...]) -> None:
        btn = units.package("BTN")
        btn.line()
        btn.line()
        after_title, keywords = btn.position, []
        # Only MT3D-USGS allows comments and a line of keywords here.
        btn.skip_comments()
        if btn.peek().lstrip()[:1].isalpha():
            keywords = words(btn.line().upper())
        units.modflow_forms = "MODFLOWSTYLEARRAYS" in keywords
        start = btn.position
        self.needs_usgs = start > after_title
        counts = btn.fixed("(6I10)", 5, required=4)
        layers, rows, columns, period_count, species = map(int, counts)
        btn.position = start
        mobile = int(btn.fixed("(6I10)", 6, required=0)[5])
        if min(layers, rows, columns, period_count) < 1:
            raise btn.error("the counts of layers, rows, columns and periods must be positive")
        self.species = max(species, 1)
        self.mobile_species = btn.count(max(mobile, 1), "mobile species", 1, self.species)
        if (layers, rows, columns) != flow_shape:
            raise InputError(
                f"In {btn.file} the transport grid is {(layers, rows, columns)} but the flow "
                f"grid is {flow_shape}. Check that [model] flow and transport belong together."
            )
        self._period_count_span = Span(btn.file, start + 30, start + 40)
        btn.line()
        btn.line()
        self.convertible = btn.fixed("(40I2)", layers) != 0

        def by_layer(integer: bool = False) -> tuple[Array, ...]:
            return tuple(units.mt3d_array(btn, (rows, columns), integer) for _ in range(layers))

        self.column_widths = units.mt3d_array(btn, (columns,)).values
        self.row_heights = units.mt3d_array(btn, (rows,)).values
        units.mt3d_array(btn, (rows, columns))
        self.thickness = stacked(by_layer())
        self.porosity = by_layer()
        self.status = np.where(stacked(self.porosity) == 0, 0, stacked(by_layer(integer=True)))
        self.starting = tuple(by_layer() for _ in range(self.species))
        width = len(btn.peek()[:10].partition(",")[0].rstrip("\r")) + ("," in btn.peek()[:10])
        self.inactive_span = Span(btn.file, btn.position, btn.position + width)
        self.inactive_value, thinnest = btn.fixed("(2F10.0)", 2, required=1)
        # MT3D puts its own default in place of a share that it thinks too large.
        self.thinnest = 0.01 if thinnest > 0.05 else max(thinnest, 0.0)
        start = btn.position
        btn.line()
        self.save_times = np.sort(btn.fixed("(8F10.0)", max(int(btn.fixed("(I10)", 1)[0]), 0)))
        if (self.save_times < 0).any():
            raise btn.error("a save time is negative")
        for _ in range(int(btn.fixed("(I10)", 1)[0]) + 1):
            btn.line()
        self._output_span = btn.since(start)
        self.periods = tuple(_read_period(btn) for _ in range(period_count))

    @cached_property
    def initial(self) -> np.ndarray:
        """The starting concentrations, as [species, layer, row, column]."""
        return np.array([stacked(arrays) for arrays in self.starting])

    @property
    def saved_times(self) -> np.ndarray:
        """Every time at which the deck saves concentrations."""
        ends = period_ends(self.periods)
        return np.union1d(self.save_times[self.save_times < ends[-1]], ends)

    def output(
        self, save_times: np.ndarray | None, cells: np.ndarray, grids: bool, budget: bool = False
    ) -> Edit:
        """Return the edit that asks for whole grids at the save times, or cells at every step.

        With None for `save_times`, the grids are saved at every step.
        """
        lines = [f"{0:10}" * 4 + f"{'T' if grids else 'F':>10}"]
        if save_times is None:
            lines.append(f"{-1:10}")
        else:
            lines += [f"{len(save_times):10}", *_eight_a_line(save_times)]
        lines.append(f"{len(cells):10}{1:10}")
        for index in np.transpose(np.unravel_index(cells, self.status.shape)):
            lines.append("".join(f"{n + 1:10}" for n in index))
        return self._output_span, "\n".join([*lines, f"{'T' if budget else 'F':>10}{1:10}", ""])

    def ending_at(self, end: float) -> list[Edit]:
        """Return the edits that stop the run at `end` and leave every earlier step as it was."""
        ends = period_ends(self.periods)
        last = int(first_reaching(ends, end))
        period = self.periods[last]
        edits = [(self._period_count_span, f"{last + 1:10}")]
        if end >= ends[last] * (1 - 1e-9):
            return edits
        length = end - (ends[last] - period.length)
        steps = period.steps[: first_reaching(np.cumsum(period.steps), length) + 1].copy()
        steps[-1] = length - steps[:-1].sum()
        return [*edits, period.with_steps(steps)]

    def with_added_period(self, steps: np.ndarray) -> list[Edit]:
        """Return the edits that add a period of these flow steps.

        Its transport steps follow the last period's rule, with room for longer flow steps.
        """
        last, rule = self.periods[-1], self.periods[-1].stepping
        room = math.ceil(steps.max() / last.steps.max()) if last.length else 1
        lines = _stepping_line(rule, rule.most_steps) + last.with_steps(steps)[1]
        lines += _stepping_line(rule, min(rule.most_steps * room, 10**9))
        count = self._period_count_span, f"{len(self.periods) + 1:10}"
        return [count, (last.stepping_span, lines)]

    def flow_step_at(self, times: np.ndarray | float) -> np.ndarray:
        """Find the flow step in which each time lies, counted from zero through the whole run."""
        return first_reaching(step_ends(self.periods), times)


def _stepping_line(rule: Stepping, most_steps: int) -> str:
    return (
        f"{fit_field(rule.first)}{most_steps:10}{fit_field(rule.growth)}{fit_field(rule.longest)}\n"
    )


def _eight_a_line(values: np.ndarray) -> list[str]:
    return ["".join(map(fit_field, values[n : n + 8])) for n in range(0, len(values), 8)]


def _read_period(btn: Cursor) -> TransportPeriod:
    start, steady = btn.position, words(btn.peek()[30:].upper())[:1] == ["SSTATE"]
    length, count, multiplier = btn.fixed("(F10.0,I10,F10.0)", 3)
    count = btn.count(count, "flow steps", 1, MOST_STEPS)
    if multiplier > 0:
        steps = geometric_steps(length, count, multiplier)
    else:
        steps = btn.fixed("(8F10.0)", count)
    if steps.min() < 0:
        raise btn.error("a period or a flow step has a negative length")
    span = btn.since(start)
    first, most_steps, growth, longest = btn.fixed("(F10.0,I10,2F10.0)", 4, required=2).tolist()
    stepping = Stepping(first, int(most_steps), max(growth, 1.0), longest)
    return TransportPeriod(steps, steady, stepping, span, btn.since(span.stop))
