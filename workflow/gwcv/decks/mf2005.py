"""A MODFLOW-2005 deck, with or without MT3DMS: read it, and write patched copies."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from gwcv.decks import processes, saving, stresses
from gwcv.decks.arrays import Units, stacked
from gwcv.decks.deck import Properties, Property, Request, Series
from gwcv.decks.files import DeckFiles, Entry, name_file, patched, write_files
from gwcv.decks.flow import read_discretisation, read_layer_properties
from gwcv.decks.fortran import Edit
from gwcv.decks.output import read_grids, read_observation_file
from gwcv.decks.timing import first_reaching, period_ends, step_ends
from gwcv.decks.transport import read_basic_transport
from gwcv.errors import InputError, RunError

_LINK_KINDS = ("LMT6", "LMT7", "LMT8")
# These only report, and stop the program if they ask about a period that was cut off.
REPORTING_PACKAGES = frozenset(
    {"OC", "HOB", "RVOB", "GBOB", "DROB", "CHOB", "STOB", "HYD", "TOB", *_LINK_KINDS}
)
_HEADS, _GRIDS, _CELLS = "gwcv.hds", "MT3D001.UCN", "MT3D001.OBS"
# MT3D writes the first species to these units, under whatever names the name file gives them.
_TRANSPORT_OUTPUT_UNITS = (201, 401)


class Transport:
    """The MT3D half of a deck."""

    def __init__(self, units: Units, flow_packages: frozenset[str]) -> None:
        self.packages = units.packages
        self.basic = read_basic_transport(units)
        self.advection = processes.read_advection(units)
        self.dispersion = processes.read_dispersion(units, self.basic)
        self.sources = processes.read_sources(units, self.basic, flow_packages)
        self.solver = processes.read_solver(units)


class Mf2005Deck:
    def __init__(self, texts: Mapping[str, str], entries: Mapping[str, tuple[Entry, ...]]) -> None:
        """`entries` holds the lines of the flow name file, then of any transport name file."""
        self.texts = texts
        self.entries = entries
        self.name_files = tuple(entries)
        flow, *transport = (Units(name, lines, texts) for name, lines in entries.items())
        self.packages = flow.packages
        self.layout = read_discretisation(flow)
        self.layers = read_layer_properties(flow, self.layout)
        self.recharge = stresses.read_recharge(flow, self.layout)
        self.wells = stresses.read_wells(flow, self.layout)
        self.transport = Transport(transport[0], self.packages) if transport else None
        self.grid, self.periods = self.layout.grid, self.layout.periods
        self.time_unit, self.length_unit = self.layout.time_unit, self.layout.length_unit
        self.fixed_head = self.layout.fixed_head
        if self.transport and self.transport.basic.status.shape != self.grid.shape:
            raise InputError(
                f"The transport grid is {self.transport.basic.status.shape} but the flow grid is "
                f"{self.grid.shape}. Check that [model] flow and transport belong together."
            )

    @classmethod
    def read(cls, flow: Path, transport: Path | None) -> "Mf2005Deck":
        files = DeckFiles()
        entries = {
            files.name_for(str(path.resolve())): files.read_names(path)
            for path in (flow, transport)
            if path
        }
        if transport:
            _link(files, entries)
        return cls(files.texts, entries)

    @cached_property
    def properties(self) -> dict[str, Property]:
        cells = np.arange(self.grid.size)
        by_cell = {
            "conductivity": stacked(self.layers.conductivity),
            "anisotropy": self.layers.anisotropy,
        }
        return {name: Property(values.ravel(), cells) for name, values in by_cell.items()}

    @cached_property
    def source_cells(self) -> np.ndarray:
        found = np.zeros(self.grid.shape, bool)
        for sources in self.transport.sources if self.transport else ():
            found.flat[sources.cells[sources.strengths > 0]] = True
            if sources.recharge:
                found[0] |= sources.recharge.values > 0
        return found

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

    def write(
        self, folder: Path, properties: Properties, requests: Mapping[str, Request] | None = None
    ) -> None:
        texts, entries = dict(self.texts), dict(self.entries)
        edits = self._property_edits(properties)
        if requests is not None:
            edits += self._request_edits(requests, texts, entries)
        texts |= {name: name_file(lines) for name, lines in entries.items()}
        write_files(folder, patched(texts, edits))

    def _property_edits(self, properties: Properties) -> list[Edit]:
        def values(name: str) -> np.ndarray:
            return properties.get(name, self.properties[name].values).reshape(self.grid.shape)

        return self.layers.replaced(values("conductivity"), values("anisotropy"))

    def _request_edits(
        self,
        requests: Mapping[str, Request],
        texts: dict[str, str],
        entries: dict[str, tuple[Entry, ...]],
    ) -> list[Edit]:
        """Turn on the output that is needed, turn off the rest, and end the run early."""
        edits, last_period = [], 0
        kept = set(_LINK_KINDS) if "concentration" in requests else set()
        for name, lines in entries.items():
            entries[name] = tuple(e for e in lines if e.kind not in REPORTING_PACKAGES - kept)
        if self.transport and "concentration" in requests:
            basic, request = self.transport.basic, requests["concentration"]
            plan = saving.plan_transport(basic, self.transport.advection, request)
            cells = request.cells[:0] if plan.grids else request.cells
            edits += [basic.output(plan.save_times, cells, plan.grids), *basic.ending_at(plan.end)]
            last_period = int(first_reaching(period_ends(basic.periods), plan.end))
            entries[self.name_files[1]] = tuple(
                e
                for e in entries[self.name_files[1]]
                if not (e.is_data and e.unit in _TRANSPORT_OUTPUT_UNITS)
            )
        steps = np.zeros(0, int)
        if "head" in requests:
            times = requests["head"].times
            steps = saving.bracketing(step_ends(self.periods), times)
            last_period = max(
                last_period, int(first_reaching(period_ends(self.periods), times.max()))
            )
        flow = entries[self.name_files[0]]
        control, heads = _free_units(flow, 2)
        texts["gwcv.oc"] = saving.output_control(self.periods, steps, heads)
        added = Entry("OC", control, "gwcv.oc"), Entry("DATA(BINARY)", heads, _HEADS, ("REPLACE",))
        entries[self.name_files[0]] = (*flow, *added)
        return [*edits, self.layout.shortened(min(last_period + 1, len(self.periods)))]

    def commands(self, variables: frozenset[str]) -> list[tuple[str, ...]]:
        programs = ("mf2005", "mt3dms") if "concentration" in variables else ("mf2005",)
        return list(zip(programs, self.name_files, strict=False))

    def read_output(self, folder: Path, requests: Mapping[str, Request]) -> dict[str, Series]:
        found = {}
        if "head" in requests:
            found["head"] = self._read_heads(folder, requests["head"])
        if self.transport and "concentration" in requests:
            found["concentration"] = self._read_solute(
                folder, self.transport, requests["concentration"]
            )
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
        can_dry = self.layers.convertible[request.cells // self.grid.active[0].size]
        dry = can_dry & np.isclose(heads, self.layers.dry_head, rtol=1e-6, atol=0)
        heads[dry | (np.abs(heads) > 1e29)] = np.nan
        start = self.layout.starting_head.ravel()[request.cells]
        return self.head_series(steps, np.vstack([start, heads]))

    def _read_solute(self, folder: Path, transport: Transport, request: Request) -> Series:
        plan = saving.plan_transport(transport.basic, transport.advection, request)
        if plan.grids:
            times, values = read_grids(folder / _GRIDS, self.grid.shape, request.cells, True)
        else:
            times, values = read_observation_file(folder / _CELLS, len(request.cells))
        expected = np.append(plan.save_times[plan.save_times > 0], plan.end)
        # The table of observation cells gives times to five digits.
        if not saving.among(expected, times, 1e-4):
            raise RunError(f"the concentrations end at time {times[-1]:g}, not {plan.end:g}")
        inactive = transport.basic.inactive_value
        if inactive != 0:
            values[np.isclose(values, inactive, rtol=1e-5, atol=0)] = np.nan
        start = transport.basic.initial[0].ravel()[request.cells]
        return Series(np.append(0.0, times), np.vstack([start, values]))


def _free_units(entries: tuple[Entry, ...], count: int) -> list[int]:
    # MODFLOW keeps 96 to 99 for itself, and the link file may have any low number.
    taken = {entry.unit for entry in entries}
    return [unit for unit in range(871, 872 + len(taken) + count) if unit not in taken][:count]


def _link(files: DeckFiles, entries: dict[str, tuple[Entry, ...]]) -> None:
    """Make the flow model write the link file where, and how, the transport model reads it."""
    (flow_name, flow), (transport_name, transport) = entries.items()
    link = next((entry for entry in transport if entry.kind == "FTL"), None)
    if link is None:
        raise InputError(
            f"{transport_name} lists no FTL file. Check that [model] transport names MT3D's "
            "name file."
        )
    package = next((entry for entry in flow if entry.kind in _LINK_KINDS), None)
    package_unit, file_unit = _free_units(flow, 4)[2:]
    package = package or Entry("LMT6", package_unit, "gwcv.lmt")
    extras = re.findall(r"^\s*PACKAGE_FLOWS.*", files.texts.get(package.file, ""), re.I | re.M)
    form = "formatted" if "FREE" in link.options else "unformatted"
    settings = [
        f"OUTPUT_FILE_NAME {link.file}",
        f"OUTPUT_FILE_UNIT {file_unit}",
        "OUTPUT_FILE_HEADER extended",
        f"OUTPUT_FILE_FORMAT {form}",
    ]
    files.texts[package.file] = "\n".join([*settings, *(line.strip() for line in extras), ""])
    files.texts.pop(link.file, None)
    others = (e for e in flow if e.kind not in _LINK_KINDS and e.file != link.file)
    entries[flow_name] = (*others, replace(package, options=()))
