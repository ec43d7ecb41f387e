"""Build MODFLOW-2005 and MT3DMS decks from an aquifer description, with FloPy."""

import tempfile
from pathlib import Path
from typing import Any

import flopy
import numpy as np

from gwcv.decks.deck import Deck
from gwcv.decks.files import patched
from gwcv.decks.flow import LENGTH_UNITS, TIME_UNITS
from gwcv.decks.fortran import Span, fit_field
from gwcv.decks.grid import StructuredGrid
from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.decks.processes import WELL
from gwcv.decks.reading import read_deck
from gwcv.decks.saving import MOST_SAVE_TIMES
from gwcv.errors import InputError
from gwcv.study.aquifer import Aquifer, Area, Transport

_SIDES = {
    "west": np.s_[:, :, 0],
    "east": np.s_[:, :, -1],
    "north": np.s_[:, 0],
    "south": np.s_[:, -1],
}


def build_deck(aquifer: Aquifer) -> Deck:
    with tempfile.TemporaryDirectory(prefix="gwcv-") as scratch:
        folder, cells = Path(scratch), _Cells(aquifer)
        flow = _flow_model(aquifer, cells, folder)
        flow.write_input()
        if aquifer.transport is None:
            return read_deck(folder / "flow.nam")
        _transport_model(aquifer, aquifer.transport, cells, flow, folder).write_input()
        deck = Mf2005Deck.read(folder / "flow.nam", folder / "transport.nam")
        return _with_clock(deck, aquifer, aquifer.transport)


class _Cells:
    """The description laid onto the grid."""

    def __init__(self, aquifer: Aquifer) -> None:
        self.aquifer = aquifer
        widths, heights = (np.array(aquifer.grid.spacing(axis)) for axis in (0, 1))
        shape = (len(aquifer.grid.bottoms), len(heights), len(widths))
        surfaces = np.array([aquifer.grid.top, *aquifer.grid.bottoms])[:, None, None]
        top, bottom = (np.broadcast_to(s, shape) for s in (surfaces[:-1], surfaces[1:]))
        self.grid = StructuredGrid(top, bottom, np.ones(shape, bool), widths, heights)

    def inside(self, area: Area) -> np.ndarray:
        x, y = (centre[0] for centre in self.grid.centres)
        found = (area.x[0] <= x) & (x < area.x[1]) & (area.y[0] <= y) & (y < area.y[1])
        if not found.any():
            raise InputError(
                f"The area x = {list(area.x)}, y = {list(area.y)} of the aquifer description holds "
                "no cell centre. Enlarge it or use smaller cells."
            )
        return found

    def conductivity(self) -> np.ndarray:
        given, (x, y) = self.aquifer.conductivity, self.grid.centres
        zones, (width, height) = np.array(given.zones), self.aquifer.grid.size
        values = zones[
            ((1 - y / height) * len(zones)).astype(int), (x / width * zones.shape[1]).astype(int)
        ]
        values *= np.array(given.layer_factors or [1.0])[:, None, None]
        for patch in given.patches:
            for layer in patch.layers or range(1, len(values) + 1):
                values[layer - 1, self.inside(patch)] = patch.value
        return values

    def surface(self, period: int) -> tuple[np.ndarray, np.ndarray]:
        """The recharge of a period counted from 1, and its concentration."""
        rate = np.full(self.grid.shape[1:], self.aquifer.periods[period - 1].recharge)
        concentration = np.zeros(rate.shape)
        for source in self.aquifer.sources:
            if source.periods is None or period in source.periods:
                rate[self.inside(source)] = source.infiltration
                concentration[self.inside(source)] = source.concentration
        return rate, concentration

    def wells(self, period: int) -> list[tuple[tuple[int, int, int], float, float]]:
        """Each well's cell, rate and concentration. An idle well keeps its place in the list."""
        found = []
        for well in self.aquifer.wells:
            cell = self.grid.locate(well.x, well.y)
            if cell is None:
                raise InputError(
                    f"The well at x = {well.x:g}, y = {well.y:g} of the aquifer description is off "
                    "the grid. Move it."
                )
            index = (well.layer - 1, *divmod(cell, self.grid.shape[2]))
            if any(tuple(row[:3]) == index for row in self.boundary("fixed-head")):
                raise InputError(
                    f"The well at x = {well.x:g}, y = {well.y:g} of the aquifer description is in "
                    "a fixed-head cell, where MODFLOW ignores it. Move it."
                )
            running = well.periods is None or period in well.periods
            found.append((index, well.rate * running, well.concentration))
        return found

    def boundary(self, kind: str) -> list[list[Any]]:
        """Layer, row, column, head and conductance of each cell of one kind of boundary."""
        grid, rows = self.grid, []
        for boundary in (b for b in self.aquifer.boundaries if b.kind == kind):
            length = (
                grid.row_heights[:, None]
                if boundary.side in ("west", "east")
                else grid.column_widths
            )
            conductance = (grid.top - grid.bottom) * length * (boundary.conductance or 0)
            on_side = np.zeros(grid.shape, bool)
            on_side[_SIDES[boundary.side]] = True
            rows += [
                [*cell, boundary.head, conductance[tuple(cell)]] for cell in np.argwhere(on_side)
            ]
        return rows


def _flow_model(aquifer: Aquifer, cells: _Cells, folder: Path) -> Any:
    packages, grid, periods = flopy.modflow, cells.grid, aquifer.periods
    model = packages.Modflow("flow", model_ws=folder, exe_name=None)
    packages.ModflowDis(
        model,
        *grid.shape,
        nper=len(periods),
        delr=grid.column_widths,
        delc=grid.row_heights,
        top=aquifer.grid.top,
        botm=aquifer.grid.bottoms,
        perlen=[period.length for period in periods],
        nstp=[period.steps for period in periods],
        steady=[period.steady for period in periods],
        itmuni=TIME_UNITS.index(aquifer.time_unit),
        lenuni=LENGTH_UNITS.index(aquifer.length_unit),
    )
    status = np.ones(grid.shape, int)
    start = np.full(grid.shape, np.mean([boundary.head for boundary in aquifer.boundaries]))
    for *cell, head, _ in cells.boundary("fixed-head"):
        status[tuple(cell)], start[tuple(cell)] = -1, head
    packages.ModflowBas(model, ibound=status, strt=start)
    packages.ModflowLpf(
        model,
        hk=cells.conductivity(),
        layvka=1,
        vka=aquifer.conductivity.anisotropy,
        ss=aquifer.specific_storage,
        ipakcb=0,
    )
    packages.ModflowRch(
        model, nrchop=1, rech={n: cells.surface(n + 1)[0] for n in range(len(periods))}
    )
    if aquifer.wells:
        rates = {
            n: [[*cell, rate] for cell, rate, _ in cells.wells(n + 1)] for n in range(len(periods))
        }
        packages.ModflowWel(model, stress_period_data=rates)
    for kind, package in (("general-head", packages.ModflowGhb), ("drain", packages.ModflowDrn)):
        if rows := cells.boundary(kind):
            package(model, stress_period_data={0: rows})
    packages.ModflowPcg(model, mxiter=50, iter1=500, hclose=1e-7, rclose=1e-3)
    saved = {(n, period.steps - 1): ["save head"] for n, period in enumerate(periods)}
    packages.ModflowOc(model, stress_period_data=saved)
    return model


def _transport_model(
    aquifer: Aquifer, given: Transport, cells: _Cells, flow: Any, folder: Path
) -> Any:
    packages, periods = flopy.mt3d, range(len(aquifer.periods))
    model = packages.Mt3dms(
        "transport", modflowmodel=flow, model_ws=folder, ftlfilename="flow.ftl", exe_name=None
    )
    packages.Mt3dBtn(model, prsity=given.porosity, perlen=1.0, mxstrn=1_000_000)
    packages.Mt3dAdv(
        model,
        mixelm=-1 if given.advection == "tvd" else 0,
        nadvfd=2 if given.advection == "central" else 1,
    )
    along, across, vertical = given.dispersivity
    packages.Mt3dDsp(model, al=along, trpt=across / along, trpv=vertical / along, dmcoef=0.0)
    # Six digits can overflow the field that FloPy writes them in, and lose the source.
    injected = [[*cell, float(f"{strength:.5g}"), WELL] for cell, _, strength in cells.wells(1)]
    packages.Mt3dSsm(
        model,
        crch={n: cells.surface(n + 1)[1] for n in periods},
        stress_period_data={0: injected} if injected else None,
        mxss=4 * cells.grid.shape[0] * sum(cells.grid.shape[1:]) + 2 * len(injected),
    )
    packages.Mt3dGcg(model, mxiter=1, iter1=200, isolve=3, ncrs=1, cclose=1e-6)
    return model


def _with_clock(deck: Mf2005Deck, aquifer: Aquifer, given: Transport) -> Mf2005Deck:
    """Fill in MT3DMS's times. FloPy rounds them to as few as four digits, and garbles long ones."""
    assert deck.transport
    basic = deck.transport.basic
    end = sum(period.length for period in aquifer.periods)
    saves = int(end / given.save_every) if given.save_every else 0
    if saves > MOST_SAVE_TIMES:
        raise InputError(
            f"transport.save_every gives {saves:,} save times, and MT3DMS allows "
            f"{MOST_SAVE_TIMES:,}. Lengthen it."
        )
    times = (given.save_every or 0) * np.arange(1, saves + 1)
    edits = [basic.output(times, np.zeros(0, int), grids=True)]
    for written, period in zip(basic.periods, aquifer.periods, strict=True):
        # A period's length opens its first line, and the transport step opens the next.
        for start, time in ((written.span.start, period.length), (written.span.stop, given.step)):
            edits.append((Span(written.span.file, start, start + 10), fit_field(time)))
    return Mf2005Deck(patched(deck.texts, edits), deck.entries)
