"""The equations of a routed stream, whose unknowns are the reaches' inflows from upstream."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.dual import Dual, Duals, joined
from gwcv.aquifer.properties import evaluated
from gwcv.aquifer.streams import Stream, Taking
from gwcv.simulators.builtin.flow.bodies import BodyState, BodyTerm
from gwcv.simulators.builtin.flow.stream_doubts import TRICKLE, doubts, misplaced
from gwcv.simulators.builtin.flow.stream_recount import recount
from gwcv.simulators.builtin.flow.stream_routing import (
    BY_CONDUCTIVITY,
    BY_HEAD,
    BY_INFLOW,
    DEPTH,
    LEAKAGE,
    OUTFLOW,
    QUANTITIES,
    SEEPAGE,
    VALUE,
    WIDTH,
    sweep,
)
from gwcv.simulators.builtin.numerics.stencils import into_cells
from gwcv.simulators.protocol import NotCovered


@dataclass(frozen=True)
class SweptStream:
    """The results of one `sweep`, and the bytes of the heads and inflows that they belong to."""

    key: bytes
    delivered: np.ndarray
    found: np.ndarray
    passing: np.ndarray


class StreamTerm(BodyTerm):
    """A reach's surplus is what the reaches upstream deliver to it, less its inflow."""

    def __init__(self, body: Stream, properties: Duals, free: np.ndarray) -> None:
        self._stream, count = body, len(body.reaches)
        self._specified = evaluated(body.inflow, properties)
        self._conductivity = self._by_reach(evaluated(body.bed_conductivity, properties) * free)
        self._sources = body.links["source"].copy()
        self.has_one_answer = not (body.links["rule"] == Taking.ALL_OR_NOTHING).any()
        self._leaking_links = np.flatnonzero(_entry_of_each_reach(body)[self._sources] >= 0)
        self._last = SweptStream(b"", np.zeros(count), _nothing_found(count), np.zeros(0))
        # A rival gives the aquifer this much more than each reach loses.
        self._extra: np.ndarray | None = None

    @staticmethod
    def couplings(body: Stream) -> tuple[np.ndarray, np.ndarray]:
        entries = np.arange(len(body.cells))
        own = len(entries) + np.arange(len(body.reaches))
        sources, targets = body.links["source"], own[body.links["target"]]
        above = _entry_of_each_reach(body)[sources]
        rows = entries, entries, own, targets, targets[above >= 0]
        columns = entries, own[body.touching], own, own[sources], above[above >= 0]
        return np.concatenate(rows), np.concatenate(columns)

    def derivatives(self, state: BodyState) -> np.ndarray:
        swept, touching = self._swept(state), self._stream.touching
        leakage, outflow = swept.found[LEAKAGE], swept.found[OUTFLOW]
        parts = (
            leakage[BY_HEAD][touching],
            leakage[BY_INFLOW][touching],
            np.full(len(swept.delivered), -1.0),
            swept.passing * outflow[BY_INFLOW][self._sources],
            (swept.passing * outflow[BY_HEAD][self._sources])[self._leaking_links],
        )
        return np.concatenate(parts)

    def settled(self, state: BodyState) -> np.ndarray:
        return self._sweep(state.head.value, None).delivered.copy()

    def balance(self, state: BodyState) -> tuple[Dual, Dual]:
        swept = self._swept(state)
        leakage, outflow = self._results(state, LEAKAGE, OUTFLOW)
        delivered = Dual(swept.delivered)
        if outflow.slope is not None:
            passed = outflow[self._sources] * swept.passing
            targets = self._stream.links["target"]
            delivered.slope = into_cells(passed, targets, len(swept.delivered)).slope
        if self._extra is not None:
            leakage += self._extra
        return leakage[self._stream.touching], delivered - state.own

    def reported(self, state: BodyState) -> Dual:
        return self._counted(state)[1][self._stream.touching]

    def rival(self, state: BodyState) -> "StreamTerm | None":
        """Return the stream with all the water that its program could misplace.

        MODFLOW-2005 misplaces none while the head is below the bed. But that water may itself hold
        the head above the bed, and then there are two answers. If even the most that the bed can
        pass does not lift the head so far, there is only one.
        """
        found = self._swept(state).found
        if not (at := misplaced(self._stream, found)).any():
            return None
        reaches, rival = self._stream.reaches, copy(self)
        drop = reaches["bed_top"] + found[DEPTH, VALUE] - reaches["bed_bottom"]
        leakance = self._conductivity.value * reaches["length_over_thickness"]
        rival._extra = at * (leakance * found[WIDTH, VALUE] * drop - found[LEAKAGE, VALUE])
        return rival

    def check(self, state: BodyState) -> None:
        arriving, head = state.own.value + self._specified.value, self._by_reach(state.head).value
        leaks, found = self._conductivity.value > 0, self._swept(state).found
        if self._extra is not None:
            if (head >= self._stream.reaches["bed_bottom"])[self._extra > 0].any():
                raise NotCovered(TRICKLE)
            return
        counted = self._counted(state)[0].value + self._specified.value
        for reason in doubts(self._stream, arriving, head, leaks, found, counted):
            raise NotCovered(reason)

    def readings(self, state: BodyState) -> Mapping[str, Dual]:
        """Return vectors with a value for each reach. Every flow is a volume in unit time.

        "inflow" comes from other reaches, and "leakage" goes into the aquifer. All that leaves a
        reach's end, diversions included, is "outflow" if an open reach lies downstream and
        "external outflow" if none does. "evaporation" and a negative "runoff" take no more
        than reaches the channel from upstream and from the sky.
        """
        reaches, links = self._stream.reaches, self._stream.links
        depth, width = self._results(state, DEPTH, WIDTH)
        inflow, leakage, outflow = self._counted(state)
        is_open, continues = ~reaches["closed"], np.zeros(len(reaches), bool)
        continues[self._sources[is_open[links["target"]]]] = True
        inflow, rainfall = inflow.where(is_open), reaches["rainfall"] * is_open
        fed = (inflow + self._specified + rainfall).where(is_open)
        supply = fed + reaches["runoff"] * is_open
        supply = supply.where(supply.value > 0)
        if self._stream.draws_shortfall:
            is_held = ~np.isnan(reaches["held_depth"])
            depth = depth.where(~is_held | (supply.value > reaches["evaporation"]))
        demand = reaches["evaporation"] * (depth.value > 0)
        return {
            "stage": depth + reaches["bed_top"],
            "depth": depth,
            "width": width,
            "inflow": inflow,
            "specified inflow": self._specified,
            "outflow": outflow.where(continues),
            "external outflow": outflow.where(~continues),
            "leakage": leakage,
            "rainfall": Dual(rainfall),
            "evaporation": supply.where(supply.value < demand, demand),
            "runoff": supply - fed,
        }

    def _counted(self, state: BodyState) -> list[Dual]:
        """Return each reach's inflow, leakage and outflow as the real program reports them."""
        stream, reaches = self._stream, self._stream.reaches
        fed = np.maximum(state.own.value + self._specified.value, 0) + reaches["rainfall"]
        if not (
            stream.draws_shortfall and (fed + reaches["runoff"] < reaches["evaporation"]).any()
        ):
            return [state.own, *self._results(state, LEAKAGE, OUTFLOW)]
        given = joined([self._specified, *self._results(state, SEEPAGE)])
        has_slopes = given.slope is not None
        rows = np.column_stack([part for part in (given.value, given.slope) if part is not None])
        specified, seepage = np.split(np.ascontiguousarray(rows), 2)
        counted = np.zeros((3, *seepage.shape))
        recount(reaches, stream.order, stream.links, specified, seepage, *counted)
        return [Dual(own[:, 0], own[:, 1:] if has_slopes else None) for own in counted]

    def _by_reach(self, entries: Dual) -> Dual:
        """Spread the entries' values over the reaches, with zeros where those touch no cell."""
        return into_cells(entries, self._stream.touching, len(self._stream.reaches))

    def _results(self, state: BodyState, *quantities: int) -> list[Dual]:
        """Return these results of the sweep, with their slopes by the chain rule."""
        found = self._swept(state).found
        given = state.head, state.own, self._specified, self._conductivity
        if all(own.slope is None for own in given):
            return [Dual(found[quantity, VALUE]) for quantity in quantities]
        causes = {
            BY_INFLOW: (state.own + self._specified).slope,
            BY_HEAD: None if state.head.slope is None else self._by_reach(state.head).slope,
            BY_CONDUCTIVITY: self._conductivity.slope,
        }
        results = []
        for parts in (found[quantity] for quantity in quantities):
            terms = [
                parts[by, :, None] * slope for by, slope in causes.items() if slope is not None
            ]
            results.append(Dual(parts[VALUE], sum(terms[1:], terms[0])))
        return results

    def _swept(self, state: BodyState) -> SweptStream:
        """Return the sweep at this state, which is usually the one that settled it."""
        head, inflow = state.head.value, state.own.value
        if (last := self._last).key == head.tobytes() + inflow.tobytes():
            return last
        return self._sweep(head, np.ascontiguousarray(inflow, float))

    def _sweep(self, head: np.ndarray, inflow: np.ndarray | None) -> SweptStream:
        """Solve the reaches with these inflows, or with none given, route the water down them."""
        stream, count = self._stream, len(self._stream.reaches)
        delivered, passing = np.zeros(count), np.empty(len(stream.links))
        found, inflow = _nothing_found(count), delivered if inflow is None else inflow
        sweep(
            *(stream.reaches, stream.ratings, stream.facets, stream.order, stream.links),
            stream.draws_shortfall,
            self._specified.value,
            self._conductivity.value,
            self._by_reach(Dual(head)).value,
            *(inflow, delivered, found, passing),
        )
        # Another thread may replace the last sweep, so this one is returned under its own name.
        swept = SweptStream(head.tobytes() + inflow.tobytes(), delivered, found, passing)
        self._last = swept
        return swept


def _nothing_found(count: int) -> np.ndarray:
    return np.zeros((len(QUANTITIES), 4, count))


def _entry_of_each_reach(stream: Stream) -> np.ndarray:
    """Return each reach's place among the entries, or -1 if it touches no cell."""
    entries = np.full(len(stream.reaches), -1)
    entries[stream.touching] = np.arange(len(stream.touching))
    return entries
