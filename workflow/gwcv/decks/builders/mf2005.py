"""Build MODFLOW-2005 and MT3DMS decks from an aquifer description, with FloPy."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import flopy
import numpy as np

from gwcv.decks.builders.cells import GriddedDescription
from gwcv.decks.deck import Deck
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.decks.mf2005.discretisation import LENGTH_UNITS, TIME_UNITS
from gwcv.decks.mf2005.loading import load_files
from gwcv.decks.mt3d.plumes import MOST_SAVE_TIMES
from gwcv.decks.mt3d.processes import WELL
from gwcv.decks.text.files import patched
from gwcv.decks.text.fortran import Span, fit_field
from gwcv.errors import InputError
from gwcv.study.aquifer import AquiferDescription, TransportSettings


def build(aquifer: AquiferDescription, folder: Path) -> Deck:
    """Write the flow model and any transport model to a folder, and read them as a deck."""
    cells = GriddedDescription(aquifer)
    flow = _flow_model(aquifer, cells, folder)
    flow.write_input()
    if aquifer.transport is None:
        return Mf2005Deck(*load_files(folder / "flow.nam", None))
    _transport_model(aquifer.transport, cells, flow).write_input()
    deck = Mf2005Deck(*load_files(folder / "flow.nam", folder / "transport.nam"))
    return _with_clock(deck, aquifer).with_transport_program("mt3dms")


def _flow_model(aquifer: AquiferDescription, cells: GriddedDescription, folder: Path) -> Any:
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
    for *cell, _, _ in cells.boundary("fixed-head"):
        status[tuple(cell)] = -1
    packages.ModflowBas(model, ibound=status, strt=cells.starting_head())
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
    for package, rows in (
        (packages.ModflowGhb, cells.boundary("general-head")),
        (packages.ModflowDrn, cells.boundary("drain")),
        (packages.ModflowRiv, cells.rivers()),
    ):
        if rows:
            package(model, stress_period_data={0: rows})
    packages.ModflowPcg(model, mxiter=50, iter1=500, hclose=1e-7, rclose=1e-3)
    saved = {(n, period.steps - 1): ["save head"] for n, period in enumerate(periods)}
    packages.ModflowOc(model, stress_period_data=saved)
    return model


def _transport_model(given: TransportSettings, cells: GriddedDescription, flow: Any) -> Any:
    aquifer, folder = cells.aquifer, flow.model_ws
    packages, periods = flopy.mt3d, range(len(aquifer.periods))
    model = packages.Mt3dms(
        "transport", modflowmodel=flow, model_ws=folder, ftlfilename="flow.ftl", exe_name=None
    )
    count, plumes = aquifer.species, _species_keywords("sconc", cells.starting_plumes())
    packages.Mt3dBtn(
        model, ncomp=count, mcomp=count, prsity=given.porosity, perlen=1.0, mxstrn=10**6, **plumes
    )
    packages.Mt3dAdv(
        model,
        mixelm=-1 if given.advection == "tvd" else 0,
        nadvfd=2 if given.advection == "central" else 1,
    )
    along, across, vertical = given.dispersivity
    no_diffusion = _species_keywords("dmcoef", cells.by_species([0.0]))
    packages.Mt3dDsp(model, al=along, trpt=across / along, trpv=vertical / along, **no_diffusion)
    # Six digits can overflow the field that FloPy writes them in, and lose the source.
    rounded = [(cell, [float(f"{c:.5g}") for c in own]) for cell, _, own in cells.wells(1)]
    injected = [[*cell, own[0], WELL, *(own if count > 1 else [])] for cell, own in rounded]
    in_recharge = np.stack([cells.surface(n + 1)[1] for n in periods], axis=1)
    on_sides = 4 * cells.grid.shape[0] * sum(cells.grid.shape[1:])
    packages.Mt3dSsm(
        model,
        stress_period_data={0: injected} if injected else None,
        mxss=on_sides + 2 * len(injected) + len(cells.rivers()),
        **_species_keywords("crch", [dict(enumerate(own)) for own in in_recharge]),
    )
    if any(given.decay) or any(given.sorption):
        packages.Mt3dRct(
            model,
            isothm=int(any(given.sorption)),
            ireact=int(any(given.decay)),
            igetsc=0,
            rhob=given.bulk_density or 1.0,
            **_species_keywords("sp1", cells.by_species(given.sorption)),
            **_species_keywords("sp2", cells.by_species([0.0])),
            **_species_keywords("srconc", cells.by_species([0.0])),
            **_species_keywords("rc1", cells.by_species(given.decay)),
            **_species_keywords("rc2", cells.by_species(given.decay)),
        )
    packages.Mt3dGcg(model, mxiter=1, iter1=200, isolve=3, ncrs=1, cclose=1e-6)
    return model


def _species_keywords(key: str, by_species: Iterable[Any]) -> dict[str, Any]:
    """Give each species' value its FloPy keyword: sconc, sconc2 and so on."""
    return {f"{key}{n if n > 1 else ''}": value for n, value in enumerate(by_species, 1)}


def _with_clock(deck: Mf2005Deck, aquifer: AquiferDescription) -> Mf2005Deck:
    """Fill in MT3DMS's times. FloPy rounds them to as few as four digits, and garbles long ones."""
    assert deck.transport and aquifer.transport
    basic, given = deck.transport.basic, aquifer.transport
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
