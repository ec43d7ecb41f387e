"""A MODFLOW-2005 or NWT deck, with or without MT3D: read it, and write patched copies."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.outputs import STORAGE, Budget, Requests, Series
from gwcv.aquifer.properties import FlowPackage, Properties, Property, kind_of
from gwcv.aquifer.quantities import BUDGET, HEAD, Quantity, concentrations
from gwcv.aquifer.timing import period_ends
from gwcv.decks.mf2005 import budgets
from gwcv.decks.mf2005.aquifer import REPORTING_PACKAGES, Mf2005Translator
from gwcv.decks.mf2005.block_flow import BlockFlow
from gwcv.decks.mf2005.boundaries import Boundaries
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.dry_cells import DryCells
from gwcv.decks.mf2005.holding import holding_edits
from gwcv.decks.mf2005.layers import LayerFlow, LayerProperties
from gwcv.decks.mf2005.loading import LINK_KINDS, NameFiles
from gwcv.decks.mf2005.named import Definition, NamedArrays, recounted
from gwcv.decks.mf2005.placement import MapSystem, read_map_system
from gwcv.decks.mf2005.saving import FlowSaving
from gwcv.decks.mf2005.solvers import FLOW_SOLVERS, solver_edits
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.decks.mt3d.plumes import TransportSaving
from gwcv.decks.mt3d.programs import assumption, naming
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.files import NameFileEntry, free_units, name_file, patched, write_files
from gwcv.decks.text.fortran import Edit
from gwcv.decks.text.output import read_grids
from gwcv.decks.unvaried import unvaried_inputs
from gwcv.errors import InputError, RunError

if TYPE_CHECKING:
    from gwcv.study.solver import Solver

# MODFLOW-2005 and MODFLOW-NWT solve these in the same way.
_COMMON_PACKAGES = REPORTING_PACKAGES | {
    *("LIST", "DIS", "BAS6", "LPF", "BCF6", "MULT", "ZONE", "PVAL", "PCG", "SIP", "DE4"),
    *("WEL", "CHD", "RCH", "RIV", "DRN", "GHB", "EVT", "HFB6", "DRT", "ETS", "FHB"),
}
# These do not look at how many periods are to come. With any other, every period is run.
_SHORTENABLE_PACKAGES = _COMMON_PACKAGES | {
    *("UPW", *FLOW_SOLVERS, "STR", "RES", "IBS"),
    *("SFR", "LAK", "UZF", "GAGE", "MNW1", "MNW2", "MNWI"),
}
_HEADS = "gwcv.hds"


class Mf2005Deck:
    """The input files of a flow model and of any transport model, behind the `Deck` protocol."""

    # These programs' input holds no date.
    start = None
    outputs: tuple[Quantity, ...] = ()

    def __init__(self, texts: Mapping[str, str], entries: NameFiles) -> None:
        self.texts = texts
        self.entries = entries
        # A transport program that the study names is in the texts too.
        self.identity = texts, entries
        self.name_files = tuple(entries)
        flow, transport = self._units()
        self.packages = flow.packages
        self.layout = Discretisation(flow)
        self.grid, self.periods = self.layout.grid, self.layout.periods
        self.time_unit, self.length_unit = self.layout.time_unit, self.layout.length_unit
        self.starting_head = self.layout.starting_head
        self._named = NamedArrays(flow, self.grid.shape[1:])
        self.layers = self._read_layers(flow)
        self._flow = flow
        self.boundaries = Boundaries(flow, self.layout, self.layers, self._named)
        self.transport = Mt3dModel(transport, self.packages, self.grid.shape) if transport else None
        self.transport_program = self.transport.program if self.transport else None
        count = self.transport.basic.species if self.transport else 0
        self.species = tuple(str(n + 1) for n in range(count))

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

    @property
    def assumed_program(self) -> str | None:
        return assumption(self.transport, self.layout, self.layers) if self.transport else None

    @property
    def aquifer(self) -> Aquifer:
        parts = self._units()[0], self.layout, self.layers, self.boundaries, self.transport
        return Mf2005Translator(self, *parts).aquifer(self.identity)

    @property
    def map_system(self) -> MapSystem | None:
        return read_map_system(self.texts, self.name_files[0])

    @property
    def period_starts(self) -> np.ndarray:
        own = self.transport.basic if self.transport and len(self.periods) == 1 else self
        return np.append(0.0, period_ends(own.periods))

    @cached_property
    def fixed_head(self) -> np.ndarray:
        fixed = self.layout.fixed_head.copy()
        fixed.flat[self.boundaries.fixed_cells] = True
        return fixed & self.grid.active

    @cached_property
    def properties(self) -> dict[str, Property]:
        found = {name: stack.flat for name, stack in self.layers.stacks.items()}
        found["anisotropy"] = Property(self.layers.anisotropy.ravel(), np.arange(self.grid.size))
        found |= self.boundaries.properties
        if self.transport:
            recharged = [period.cells for period in self.boundaries.recharge]
            found |= self.transport.properties(recharged or [np.arange(self.grid.plan_size)])
        return found

    @cached_property
    def unvaried(self) -> tuple[str, ...]:
        kinds = self.packages | (self.transport.packages if self.transport else frozenset())
        kinds -= self.boundaries.read_in_full
        covered = self.properties.keys() | self.boundaries.surface_water.keys()
        return unvaried_inputs(((kind, kind) for kind in sorted(kinds)), covered)

    @property
    def locked(self) -> frozenset[str]:
        return frozenset()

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
    def flow_packages(self) -> dict[str, FlowPackage]:
        return self.boundaries.flow_packages

    @property
    def longest_transport_step(self) -> float | None:
        ends = self.transport.step_ends if self.transport else None
        return None if ends is None else float(np.diff(ends, prepend=0).max())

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
            flow = self.name_files[0]
            texts["gwcv.chd"] = fixed_heads
            entries[flow] += (NameFileEntry("CHD", free_units(entries[flow], 5)[4], "gwcv.chd"),)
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
        comments = naming(program, self.transport, name, self.texts[name])
        return Mf2005Deck({**self.texts, name: comments}, self.entries)

    def write(self, folder: Path, properties: Properties, requests: Requests | None = None) -> None:
        write_files(folder, self.files(properties, requests))

    def files(self, properties: Properties, requests: Requests | None = None) -> dict[str, str]:
        texts, entries = dict(self.texts), dict(self.entries)
        edits = self.layers.edits(properties) + self.boundaries.edits(properties)
        if self.transport:
            edits += self.transport.edits(properties)
        edits += self._drop_parameters(edits, texts, entries)
        if requests is not None:
            edits += self._request_edits(requests, texts, entries)
        texts |= {name: texts.get(name, "") + name_file(lines) for name, lines in entries.items()}
        return patched(texts, edits)

    def _drop_parameters(
        self, edits: list[Edit], texts: dict[str, str], entries: NameFiles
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
        self, requests: Requests, texts: dict[str, str], entries: NameFiles
    ) -> list[Edit]:
        """Turn on the output that is needed, turn off the rest, and end the run early."""
        edits = list(self._dry_cells.edits)
        saving, plumes = self._saving(requests)
        last_period = 0
        kept = LINK_KINDS if concentrations(requests) else frozenset()
        for name, lines in entries.items():
            entries[name] = tuple(e for e in lines if e.kind not in REPORTING_PACKAGES - kept)
        if plumes:
            name = self.name_files[1]
            asked, last_period, entries[name] = plumes.asking(entries[name])
            edits += asked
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
        binary = (NameFileEntry("DATA(BINARY)", *file, ("REPLACE",)) for file in outputs.items())
        entries[self.name_files[0]] = (*flow, NameFileEntry("OC", control, "gwcv.oc"), *binary)
        if self.packages <= _SHORTENABLE_PACKAGES:
            edits.append(self.layout.shortened(last_period + 1))
        return edits

    @cached_property
    def _dry_cells(self) -> DryCells:
        return DryCells(self.layout, self.layers, self.boundaries)

    def _saving(self, requests: Requests) -> tuple[FlowSaving, TransportSaving | None]:
        """Plan what the flow and any transport save, with the heads that show where cells are dry.

        MT3D can keep a concentration in a dry cell, so its own output cannot show that.
        """
        plumes, watched = None, 0
        if self.transport and concentrations(requests):
            plumes = TransportSaving(self.transport, requests)
            if self.layers.thins.any():
                last = int(self.transport.basic.flow_step_at(plumes.end))
                steps = sum(len(period.steps) for period in self.periods)
                watched = 1 if self.layout.one_steady_period else min(last + 1, steps)
        return FlowSaving(self.periods, requests, watched), plumes

    def commands(self, quantities: frozenset[Quantity]) -> list[tuple[str, ...]]:
        labelled = "MODFLOW-NWT" in self._flow.comments.upper()
        newton = self.packages & {"UPW", "NWT", "AG"} or labelled
        programs = ["mfnwt" if newton else "mf2005"]
        if self.transport and concentrations(quantities):
            programs.append(self.transport.program.name)
        return list(zip(programs, self.name_files, strict=False))

    @property
    def stand_ins(self) -> dict[str, str]:
        """Map each flow program to the other, if the two give this deck the same answer.

        MT3D-USGS never stands in for MT3DMS: under dispersion it can differ by a tenth of the
        range.
        """
        return {"mf2005": "mfnwt", "mfnwt": "mf2005"} if self.packages <= _COMMON_PACKAGES else {}

    def read_output(self, folder: Path, requests: Requests) -> dict[Quantity, Series]:
        saving, plumes = self._saving(requests)
        saved, found = saving.head_steps, {}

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
        if plumes:
            for name, plume in plumes.read(folder).items():
                cells = requests[name].cells
                dry = np.zeros(plume.values.shape, bool)
                if saving.watched:
                    steps = plumes.transport.basic.flow_step_at(plume.times)
                    dry = np.isnan(heads_at(cells))[np.minimum(steps, saving.watched - 1)]
                found[name] = self._dry_cells.only_where_wet(plume, cells, dry)
        return found

    def read_budget(self, folder: Path, requests: Requests) -> Budget:
        saving, plumes = self._saving(requests)
        last = saving.steps[BUDGET]
        listing = next(e.file for e in self._flow.entries if e.kind == "LIST")
        period, step = saving.numbered(last)[0]
        volumes = budgets.read_volumes(folder / listing, self.periods, period, step, self.packages)
        # If no time has elapsed, the volumes are those of one unit of time.
        elapsed = saving.ends[last[0]] or 1
        # MODFLOW lists these even in a deck that does not have them.
        absent = {"CHD": "CHD" not in self.flow_packages, STORAGE: not self.layout.transient}
        inflow, outflow = (
            {name: float(volume / elapsed) for name, volume in side.items() if not absent.get(name)}
            for side in volumes
        )
        return Budget(inflow, outflow, plumes.read_mass_error(folder) if plumes else None)
