"""A MODFLOW-2005 or NWT deck, with or without MT3D: read it, and write patched copies."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gwcv.decks import plumes, saving, stresses
from gwcv.decks.arrays import Units
from gwcv.decks.block_flow import read_block_flow
from gwcv.decks.deck import FlowPackage, Properties, Property, Request, Series
from gwcv.decks.files import (
    DeckFiles,
    Entry,
    find_file,
    free_units,
    name_file,
    opening,
    patched,
    write_files,
)
from gwcv.decks.flow import read_discretisation, read_sizes
from gwcv.decks.fortran import Edit
from gwcv.decks.layers import LayerProperties, read_layer_flow
from gwcv.decks.link import LINK_KINDS, link
from gwcv.decks.mt3d import Transport
from gwcv.decks.named import Definition, NamedArrays, recounted
from gwcv.decks.output import read_grids
from gwcv.decks.placement import REFERENCE_FILE
from gwcv.decks.quantities import wanted_species
from gwcv.decks.solvers import FLOW_SOLVERS, solver_edits
from gwcv.decks.timing import first_reaching, period_ends, step_ends
from gwcv.errors import InputError, RunError

if TYPE_CHECKING:
    from gwcv.study.solver import Solver

# These only report, and stop the program if they ask about a period that was cut off.
REPORTING_PACKAGES = frozenset(
    {"OC", "HOB", "RVOB", "GBOB", "DROB", "CHOB", "STOB", "HYD", "TOB", *LINK_KINDS}
)
# MODFLOW-2005 and MODFLOW-NWT solve these in the same way.
_COMMON_PACKAGES = REPORTING_PACKAGES | {
    *("LIST", "DIS", "BAS6", "LPF", "BCF6", "MULT", "ZONE", "PVAL", "PCG", "SIP", "DE4"),
    *("WEL", "CHD", "RCH", "RIV", "DRN", "GHB", "EVT", "HFB6"),
}
# These do not look at how many periods are to come. With any other, every period is run.
_SHORTENABLE_PACKAGES = _COMMON_PACKAGES | {
    *("UPW", *FLOW_SOLVERS, "DRT", "ETS", "FHB", "STR", "RES", "IBS"),
    *("SFR", "LAK", "UZF", "GAGE", "MNW1", "MNW2", "MNWI"),
}
_HEADS = "gwcv.hds"
# LPF and BCF give this head to a cell that they drop for having no conductance.
_DROPPED_HEAD = 888.88


class Mf2005Deck:
    def __init__(self, texts: Mapping[str, str], entries: Mapping[str, tuple[Entry, ...]]) -> None:
        """`entries` holds the lines of the flow name file, then of any transport name file."""
        self.texts = texts
        self.entries = entries
        self.name_files = tuple(entries)
        flow, transport = self._units()
        self.packages = flow.packages
        self.layout = read_discretisation(flow)
        self.grid, self.periods = self.layout.grid, self.layout.periods
        self.time_unit, self.length_unit = self.layout.time_unit, self.layout.length_unit
        self._named = NamedArrays(flow, self.grid.shape[1:])
        self.layers = self._read_layers(flow)
        # The stresses can be most of a deck, and many runs need none of them read.
        self._stresses = flow
        self.transport = transport and Transport(transport, self.packages, self.grid.shape)

    def _units(self) -> tuple[Units, Units | None]:
        flow, *transport = (Units(name, lines, self.texts) for name, lines in self.entries.items())
        return flow, transport[0] if transport else None

    def _read_layers(self, flow: Units) -> LayerProperties:
        if "BCF6" in flow.packages:
            return read_block_flow(flow, self.layout)
        if flow.packages & {"LPF", "UPW"}:
            return read_layer_flow(flow, self.layout, self._named)
        raise InputError(
            f"{flow.name} lists no LPF, UPW or BCF6 package, and gwcv calibrates no other "
            "(such as HUF2). Export the model with one of them."
        )

    @classmethod
    def read(cls, flow: Path, transport: Path | None) -> "Mf2005Deck":
        if dis := opening(flow, "DIS"):
            read_sizes(dis)
        files = DeckFiles()
        entries = {
            files.name_for(str(path.resolve())): files.read_names(path)
            for path in (flow, transport)
            if path
        }
        if reference := find_file(flow.parent, REFERENCE_FILE):
            files.texts[REFERENCE_FILE] = reference.read_text("latin-1")
        if transport:
            if len(entries) == 1:
                raise InputError(
                    f"[model] flow and transport both name {flow.name}. Give MT3D's name file "
                    "as transport."
                )
            link(files, entries)
        return cls(files.texts, entries)

    @cached_property
    def recharge(self) -> tuple[stresses.Recharge, ...] | None:
        return stresses.read_recharge(self._stresses.fork(), self.layout, self._named)

    @cached_property
    def wells(self) -> tuple[stresses.CellList, ...] | None:
        return stresses.read_lists(self._stresses.fork(), self.layout, "WEL", 1)

    @cached_property
    def fixed_head(self) -> np.ndarray:
        fixed = self.layout.fixed_head.copy()
        for listed in stresses.read_lists(self._stresses.fork(), self.layout, "CHD", 2) or ():
            fixed.flat[listed.cells] = True
        return fixed & self.grid.active

    @cached_property
    def properties(self) -> dict[str, Property]:
        found = {name: stack.flat for name, stack in self.layers.stacks.items()}
        found["anisotropy"] = Property(self.layers.anisotropy.ravel(), np.arange(self.grid.size))
        if recharge := stresses.recharge_property(self.recharge or ()):
            found["recharge"] = recharge
        if self.transport:
            recharged = [period.cells for period in self.recharge or ()]
            recharged = recharged or [np.arange(self.grid.plan_size)]
            found |= self.transport.properties(
                recharged + recharged[-1:] * len(self.transport.basic.periods)
            )
        return found

    @cached_property
    def source_cells(self) -> np.ndarray:
        found = np.zeros(self.grid.shape, bool)
        if source := self.properties.get("source"):
            found.flat[source.cells[source.values > 0]] = True
        return found

    @property
    def species(self) -> tuple[str, ...]:
        return tuple(
            str(n + 1) for n in range(self.transport.basic.species if self.transport else 0)
        )

    @cached_property
    def flow_packages(self) -> dict[str, FlowPackage]:
        return {"CHD": FlowPackage("CHD", np.flatnonzero(self.fixed_head))}

    @property
    def longest_transport_step(self) -> float | None:
        return self.transport.longest_step if self.transport else None

    @property
    def outputs(self) -> tuple[str, ...]:
        return ()

    def active(self, variable: str) -> np.ndarray | None:
        if variable == "head":
            return self.grid.active
        return self.grid.active & (self.transport.basic.status != 0) if self.transport else None

    def end(self, variable: str) -> float:
        by_transport = self.transport and (variable != "head" or self._one_steady_period)
        periods = self.transport.basic.periods if self.transport and by_transport else self.periods
        return float(period_ends(periods)[-1])

    @property
    def _one_steady_period(self) -> bool:
        """MT3D then reuses one flow field, and keeps a clock of its own."""
        return len(self.periods) == 1 and self.periods[0].steady

    def extended(self, until: float) -> "Mf2005Deck":
        edits = [self.layout.extended(until)]
        if self.transport:
            edits.append(self.transport.basic.extended(until))
        return Mf2005Deck(patched(self.texts, edits), self.entries)

    def with_solver(self, settings: "Solver") -> "Mf2005Deck":
        edits = solver_edits(settings, *self._units(), self.layout.free_format)
        return Mf2005Deck(patched(self.texts, edits), self.entries)

    def write(
        self, folder: Path, properties: Properties, requests: Mapping[str, Request] | None = None
    ) -> None:
        texts, entries = dict(self.texts), dict(self.entries)
        edits = self.layers.edits(properties)
        if "recharge" in properties:
            edits += stresses.recharge_edits(self.recharge or (), properties["recharge"])
        if self.transport:
            edits += self.transport.edits(properties)
        if gone := [span for span, _ in edits if isinstance(span, Definition)]:
            edits += recounted(gone)
            self._drop_values(gone, texts, entries)
        if requests is not None:
            edits += self._request_edits(requests, texts, entries)
        texts |= {name: texts.get(name, "") + name_file(lines) for name, lines in entries.items()}
        write_files(folder, patched(texts, edits))

    def _drop_values(
        self, gone: list[Definition], texts: dict[str, str], entries: dict[str, tuple[Entry, ...]]
    ) -> None:
        flow = entries[self.name_files[0]]
        for pval in (entry for entry in flow if entry.kind == "PVAL"):
            texts[pval.file] = self._named.values_without(gone)
            if not texts[pval.file]:
                del texts[pval.file]
                entries[self.name_files[0]] = tuple(entry for entry in flow if entry != pval)

    def _request_edits(
        self,
        requests: Mapping[str, Request],
        texts: dict[str, str],
        entries: dict[str, tuple[Entry, ...]],
    ) -> list[Edit]:
        """Turn on the output that is needed, turn off the rest, and end the run early."""
        edits: list[Edit] = []
        last_period = 0
        kept = LINK_KINDS if wanted_species(requests) else frozenset()
        for name, lines in entries.items():
            entries[name] = tuple(e for e in lines if e.kind not in REPORTING_PACKAGES - kept)
        if self.transport and wanted_species(requests):
            name, may_dry = self.name_files[1], bool(self.layers.convertible.any())
            edits, last_period, entries[name] = plumes.asking(
                self.transport, requests, entries[name], may_dry
            )
        steps = np.zeros(0, int)
        if "head" in requests:
            times = requests["head"].times
            steps = saving.bracketing(step_ends(self.periods), times)
            last_period = max(
                last_period, int(first_reaching(period_ends(self.periods), times.max()))
            )
        flow = entries[self.name_files[0]]
        control, heads = free_units(flow, 2)
        texts["gwcv.oc"] = saving.output_control(self.periods, steps, heads)
        added = Entry("OC", control, "gwcv.oc"), Entry("DATA(BINARY)", heads, _HEADS, ("REPLACE",))
        entries[self.name_files[0]] = (*flow, *added)
        if self.packages <= _SHORTENABLE_PACKAGES:
            edits.append(self.layout.shortened(last_period + 1))
        return edits

    def commands(self, variables: frozenset[str]) -> list[tuple[str, ...]]:
        labelled = "MODFLOW-NWT" in self._stresses.comments.upper()
        newton = self.packages & {"UPW", "NWT", "AG"} or labelled
        programs = ["mfnwt" if newton else "mf2005"]
        if self.transport and wanted_species(variables):
            programs.append("mt3dusgs" if self.transport.needs_usgs else "mt3dms")
        return list(zip(programs, self.name_files, strict=False))

    @property
    def stand_ins(self) -> dict[str, str]:
        """For a program that is not installed, another that gives this deck the same answer.

        MT3D-USGS is not one: under dispersion it can differ from MT3DMS by a tenth of the range.
        """
        return {"mf2005": "mfnwt", "mfnwt": "mf2005"} if self.packages <= _COMMON_PACKAGES else {}

    def read_output(self, folder: Path, requests: Mapping[str, Request]) -> dict[str, Series]:
        found = {}
        if "head" in requests:
            found["head"] = self._read_heads(folder, requests["head"])
        if self.transport and wanted_species(requests):
            found |= plumes.read_plumes(folder, self.transport, requests)
        return found

    def head_series(self, steps: np.ndarray, values: np.ndarray) -> Series:
        """Heads at time zero and at the ends of these flow steps."""
        steady = np.repeat([p.steady for p in self.periods], [len(p.steps) for p in self.periods])
        times = np.append(0.0, step_ends(self.periods)[steps])
        return Series(times, values, np.append(False, steady[steps]))

    def _read_heads(self, folder: Path, request: Request) -> Series:
        steps = saving.bracketing(step_ends(self.periods), request.times)
        _, heads = read_grids(folder / _HEADS, self.grid.shape, request.cells, transport=False)
        if len(heads) != len(steps):
            raise RunError(f"{_HEADS} holds {len(heads)} of the {len(steps)} times expected")
        cells = request.cells
        dry = self.layers.is_dry(
            heads, cells // self.grid.plan_size, self.grid.bottom.ravel()[cells]
        )
        dry &= ~self.layout.fixed_head.ravel()[cells]
        for flag in (_DROPPED_HEAD, self.layout.inactive_head):
            closed = self.layers.conductivity.ravel()[cells] == 0
            dry |= closed & np.isclose(heads, flag, rtol=1e-6, atol=0)
        heads[dry | (np.abs(heads) > 1e29)] = np.nan
        start = self.layout.starting_head.ravel()[request.cells]
        return self.head_series(steps, np.vstack([start, heads]))
