"""A MODFLOW-2005 or NWT deck, with or without MT3D: read it, and write patched copies."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.outputs import STORAGE, Budget, Request, Series
from gwcv.aquifer.properties import FlowPackage, Properties, Property, kind_of
from gwcv.aquifer.quantities import BUDGET, HEAD, Quantity, concentrations
from gwcv.aquifer.timing import period_ends
from gwcv.decks.mf2005 import budgets
from gwcv.decks.mf2005.aquifer import REPORTING_PACKAGES, Mf2005Translator
from gwcv.decks.mf2005.block_flow import BlockFlow
from gwcv.decks.mf2005.boundaries import Boundaries
from gwcv.decks.mf2005.discretisation import Discretisation, read_sizes
from gwcv.decks.mf2005.dry_cells import DryCells
from gwcv.decks.mf2005.holding import holding_edits
from gwcv.decks.mf2005.layers import LayerFlow, LayerProperties
from gwcv.decks.mf2005.link import LINK_KINDS, link
from gwcv.decks.mf2005.named import Definition, NamedArrays, recounted
from gwcv.decks.mf2005.placement import REFERENCE_FILE, MapSystem, read_map_system
from gwcv.decks.mf2005.saving import FlowSaving
from gwcv.decks.mf2005.solvers import FLOW_SOLVERS, solver_edits
from gwcv.decks.mt3d import plumes
from gwcv.decks.mt3d import programs as transport_programs
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.files import (
    DeckFiles,
    NameFileEntry,
    as_text,
    find_file,
    free_units,
    name_file,
    opening,
    patched,
    write_files,
)
from gwcv.decks.text.fortran import Edit
from gwcv.decks.text.output import read_grids
from gwcv.errors import InputError, RunError

if TYPE_CHECKING:
    from gwcv.study.solver import Solver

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


class Mf2005Deck:
    """The input files of a flow model and of any transport model, behind the `Deck` protocol."""

    # These programs' input holds no date.
    start = None

    def __init__(
        self, texts: Mapping[str, str], entries: Mapping[str, tuple[NameFileEntry, ...]]
    ) -> None:
        """`entries` holds the lines of the flow name file, then of any transport name file."""
        self.texts = texts
        self.entries = entries
        self.name_files = tuple(entries)
        flow, transport = self._units()
        self.packages = flow.packages
        self.layout = Discretisation(flow)
        self.grid, self.periods = self.layout.grid, self.layout.periods
        self.time_unit, self.length_unit = self.layout.time_unit, self.layout.length_unit
        self._named = NamedArrays(flow, self.grid.shape[1:])
        self.layers = self._read_layers(flow)
        self._flow = flow
        self.boundaries = Boundaries(flow, self.layout, self.layers, self._named)
        self.transport = Mt3dModel(transport, self.packages, self.grid.shape) if transport else None

    def _units(self) -> tuple[Units, Units | None]:
        flow, *transport = (Units(name, lines, self.texts) for name, lines in self.entries.items())
        return flow, transport[0] if transport else None

    def _read_layers(self, flow: Units) -> LayerProperties:
        if "BCF6" in flow.packages:
            return BlockFlow(flow, self.layout)
        if flow.packages & {"LPF", "UPW"}:
            return LayerFlow(flow, self.layout, self._named)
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
            files.texts[REFERENCE_FILE] = as_text(reference.read_bytes())
        if transport:
            if len(entries) == 1:
                raise InputError(
                    f"[model] flow and transport both name {flow.name}. Give MT3D's name file "
                    "as transport."
                )
            link(files, entries)
        return cls(files.texts, entries)

    @property
    def identity(self) -> object:
        """Everything that a copy is written from. A named transport program is in the texts."""
        return self.texts, self.entries

    @property
    def assumed_program(self) -> str | None:
        if self.transport is None:
            return None
        return transport_programs.assumption(self.transport, self.layout, self.layers)

    @property
    def aquifer(self) -> Aquifer:
        parts = self.packages, self.layout, self.layers, self.boundaries, self.transport
        return Mf2005Translator(self, *parts).aquifer(self.identity)

    @property
    def transport_program(self) -> transport_programs.TransportProgram | None:
        if not (own := self.transport):
            return None
        particles = bool(own.advection and own.advection.scheme == "particle tracking")
        return transport_programs.TransportProgram(
            own.program, own.needs_usgs, own.solver.closure, particles
        )

    @property
    def map_system(self) -> MapSystem | None:
        return read_map_system(self.texts, self.name_files[0])

    @property
    def period_starts(self) -> np.ndarray:
        own = self.transport.basic if self.transport and len(self.periods) == 1 else self
        return np.append(0.0, period_ends(own.periods))

    @property
    def starting_head(self) -> np.ndarray:
        return self.layout.starting_head

    @cached_property
    def fixed_head(self) -> np.ndarray:
        fixed = self.layout.fixed_head.copy()
        fixed.flat[self.boundaries.fixed_heads.level.cells] = True
        return fixed & self.grid.active

    @cached_property
    def properties(self) -> dict[str, Property]:
        found = {name: stack.flat for name, stack in self.layers.stacks.items()}
        found["anisotropy"] = Property(self.layers.anisotropy.ravel(), np.arange(self.grid.size))
        found |= self.boundaries.properties
        if self.transport:
            recharged = [period.cells for period in self.boundaries.recharge or ()]
            recharged = recharged or [np.arange(self.grid.plan_size)]
            found |= self.transport.properties(
                recharged + recharged[-1:] * len(self.transport.basic.periods)
            )
        return found

    @property
    def can_dry(self) -> np.ndarray:
        return np.broadcast_to(self.layers.thins[:, None, None], self.grid.shape)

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

    @property
    def flow_packages(self) -> dict[str, FlowPackage]:
        return self.boundaries.flow_packages

    @property
    def longest_transport_step(self) -> float | None:
        return self.transport.longest_step if self.transport else None

    @property
    def outputs(self) -> tuple[Quantity, ...]:
        return ()

    def active(self, variable: str) -> np.ndarray | None:
        if variable == "head":
            return self.grid.active
        return self.grid.active & (self.transport.basic.status != 0) if self.transport else None

    def end(self, variable: str) -> float:
        by_transport = self.transport and (variable != "head" or self.layout.one_steady_period)
        periods = self.transport.basic.periods if self.transport and by_transport else self.periods
        return float(period_ends(periods)[-1])

    def extended(self, until: float) -> "Mf2005Deck":
        texts, entries = dict(self.texts), dict(self.entries)
        edits = holding_edits(until, self._flow, self.layout, self.boundaries, self.transport)
        edits += self._drop_parameters(edits, texts, entries)
        return Mf2005Deck(patched(texts, edits), entries)

    def by_period(self, name: str) -> "Mf2005Deck":
        if self.transport and kind_of(name) == "source":
            edits, fixed_heads = self.transport.mixing.by_period_edits(), ""
        else:
            edits, fixed_heads = self.boundaries.by_period(name)
        if not (edits or fixed_heads):
            return self
        texts, entries = dict(self.texts), dict(self.entries)
        edits += self._drop_parameters(edits, texts, entries)
        if fixed_heads:
            flow, texts["gwcv.chd"] = entries[self.name_files[0]], fixed_heads
            entries[self.name_files[0]] = (
                *flow,
                NameFileEntry("CHD", free_units(flow, 5)[4], "gwcv.chd"),
            )
        return Mf2005Deck(patched(texts, edits), entries)

    def with_solver(self, settings: "Solver") -> "Mf2005Deck":
        edits = solver_edits(settings, *self._units(), self.layout.free_format)
        return Mf2005Deck(patched(self.texts, edits), self.entries)

    def with_transport_program(self, program: str, is_scenario: bool = False) -> "Mf2005Deck":
        if not self.transport:
            if is_scenario:
                return self
            raise InputError(
                "model.transport_program is set, but the model has no transport. Set [model] "
                "transport, or remove it."
            )
        name = self.name_files[1]
        comments = transport_programs.naming(program, self.transport, name, self.texts[name])
        return Mf2005Deck({**self.texts, name: comments}, self.entries)

    def write(
        self,
        folder: Path,
        properties: Properties,
        requests: Mapping[Quantity, Request] | None = None,
    ) -> None:
        texts, entries = dict(self.texts), dict(self.entries)
        edits = self.layers.edits(properties) + self.boundaries.edits(properties)
        if self.transport:
            edits += self.transport.edits(properties)
        edits += self._drop_parameters(edits, texts, entries)
        if requests is not None:
            edits += self._request_edits(requests, texts, entries)
        texts |= {name: texts.get(name, "") + name_file(lines) for name, lines in entries.items()}
        write_files(folder, patched(texts, edits))

    def _drop_parameters(
        self,
        edits: list[Edit],
        texts: dict[str, str],
        entries: dict[str, tuple[NameFileEntry, ...]],
    ) -> list[Edit]:
        """Take the named parameters that these edits remove out of PVAL and of their counts."""
        gone = [span for span, _ in edits if isinstance(span, Definition)]
        flow = entries[self.name_files[0]]
        for pval in (entry for entry in flow if gone and entry.kind == "PVAL"):
            texts[pval.file] = self._named.values_without(gone)
            if not texts[pval.file]:
                del texts[pval.file]
                entries[self.name_files[0]] = tuple(entry for entry in flow if entry != pval)
        return recounted(gone)

    def _request_edits(
        self,
        requests: Mapping[Quantity, Request],
        texts: dict[str, str],
        entries: dict[str, tuple[NameFileEntry, ...]],
    ) -> list[Edit]:
        """Turn on the output that is needed, turn off the rest, and end the run early."""
        edits = list(self._dry_cells.edits)
        last_period = 0
        kept = LINK_KINDS if concentrations(requests) else frozenset()
        for name, lines in entries.items():
            entries[name] = tuple(e for e in lines if e.kind not in REPORTING_PACKAGES - kept)
        if self.transport and concentrations(requests):
            name = self.name_files[1]
            asked, last_period, entries[name] = plumes.asking(
                self.transport, requests, entries[name]
            )
            edits += asked
        saving = self._saving(requests)
        saved = saving.numbered(saving.steps_of("head", "flow", "budget"))
        last_period = max(last_period, saved[:, 0].max(initial=1) - 1)
        flow = entries[self.name_files[0]]
        kinds = [wanted.package for wanted in requests if wanted.kind == "flow"]
        # The link file takes its unit from the first few.
        control, heads, *spare = free_units(flow, 6 + len(kinds))[4:]
        texts["gwcv.oc"] = saving.output_control(heads)
        if wanted := dict(zip(kinds, spare, strict=True)):
            edits += budgets.unit_edits(self._units()[0], wanted, self.layout.free_format)
        outputs = {heads: _HEADS} | {unit: budgets.flow_file(kind) for kind, unit in wanted.items()}
        binary = (
            NameFileEntry("DATA(BINARY)", *output, ("REPLACE",)) for output in outputs.items()
        )
        entries[self.name_files[0]] = (*flow, NameFileEntry("OC", control, "gwcv.oc"), *binary)
        if self.packages <= _SHORTENABLE_PACKAGES:
            edits.append(self.layout.shortened(last_period + 1))
        return edits

    @cached_property
    def _dry_cells(self) -> DryCells:
        return DryCells(self.layout, self.layers, self.boundaries)

    def _saving(self, requests: Mapping[Quantity, Request]) -> FlowSaving:
        """Plan the flow output to save, including the heads that show where the plume is dry.

        MT3D can keep a concentration in a dry cell, so its own output cannot show that.
        """
        watched = 0
        if self.transport and concentrations(requests) and self.layers.thins.any():
            last = plumes.last_flow_step(self.transport, requests)
            steps = sum(len(period.steps) for period in self.periods)
            watched = 1 if self.layout.one_steady_period else min(last + 1, steps)
        return FlowSaving(self.periods, requests, watched)

    def commands(self, quantities: frozenset[Quantity]) -> list[tuple[str, ...]]:
        labelled = "MODFLOW-NWT" in self._flow.comments.upper()
        newton = self.packages & {"UPW", "NWT", "AG"} or labelled
        programs = ["mfnwt" if newton else "mf2005"]
        if self.transport and concentrations(quantities):
            programs.append(self.transport.program)
        return list(zip(programs, self.name_files, strict=False))

    @property
    def stand_ins(self) -> dict[str, str]:
        """For a program that is not installed, another that gives this deck the same answer.

        MT3D-USGS is not one: under dispersion it can differ from MT3DMS by a tenth of the range.
        """
        return {"mf2005": "mfnwt", "mfnwt": "mf2005"} if self.packages <= _COMMON_PACKAGES else {}

    def read_output(
        self, folder: Path, requests: Mapping[Quantity, Request]
    ) -> dict[Quantity, Series]:
        saving, found = self._saving(requests), {}
        saved = saving.head_steps

        def heads_at(cells: np.ndarray) -> np.ndarray:
            _, heads = read_grids(folder / _HEADS, self.grid.shape, cells, transport=False)
            if len(heads) != len(saved):
                raise RunError(f"{_HEADS} holds {len(heads)} of the {len(saved)} times expected")
            return np.where(self._dry_cells.marked(heads, cells), np.nan, heads)

        if len(saved):
            cells = requests[HEAD].cells if HEAD in requests else np.zeros(0, int)
            heads = heads_at(cells)
        for name, steps in saving.steps.items():
            if name == HEAD:
                values = self._dry_cells.from_time_zero(heads[np.searchsorted(saved, steps)], cells)
                found[name] = saving.series(name, values)
            elif name != BUDGET:
                where = name.package, saving.numbered(steps), requests[name].cells
                values = budgets.read_cell_flows(folder, self.grid.shape, *where)
                found[name] = saving.series(name, np.vstack([values[:1], values]))
        if self.transport and concentrations(requests):
            for name, plume in plumes.read_plumes(folder, self.transport, requests).items():
                cells = requests[name].cells
                dry = np.zeros(plume.values.shape, bool)
                if saving.watched:
                    steps = self.transport.basic.flow_step_at(plume.times)
                    dry = np.isnan(heads_at(cells))[np.minimum(steps, saving.watched - 1)]
                found[name] = self._dry_cells.only_where_wet(plume, cells, dry)
        return found

    def read_budget(self, folder: Path, requests: Mapping[Quantity, Request]) -> Budget:
        saving = FlowSaving(self.periods, requests)
        last = saving.steps[BUDGET]
        listing = next(e.file for e in self._flow.entries if e.kind == "LIST")
        period, step = saving.numbered(last)[0]
        volumes = budgets.read_volumes(folder / listing, self.periods, period, step, self.packages)
        error = None
        if self.transport and concentrations(requests):
            error = plumes.read_solute_error(folder, self.transport, requests)
        inflow, outflow = (self._mean_rates(side, saving.ends[last[0]]) for side in volumes)
        return Budget(inflow, outflow, error)

    def _mean_rates(self, volumes: Mapping[str, float], elapsed: float) -> dict[str, float]:
        """Turn volumes into rates, without MODFLOW's lines for what the deck does not have.

        If no time has elapsed, the volumes must be those of one unit of time.
        """
        absent = {
            "CHD": "CHD" not in self.flow_packages,
            STORAGE: not self.layout.transient,
        }
        return {n: float(v / (elapsed or 1)) for n, v in volumes.items() if not absent.get(n)}
