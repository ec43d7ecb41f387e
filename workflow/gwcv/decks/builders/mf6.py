"""Build a MODFLOW 6 simulation from an aquifer description, with FloPy."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from flopy import mf6

from gwcv.decks.builders.cells import GriddedDescription
from gwcv.decks.deck import Deck
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError
from gwcv.study.aquifer import AquiferDescription, PeriodSettings, TransportSettings

MOST_STEPS = 1_000_000
_SOLUTE = "concentration"


def build(aquifer: AquiferDescription, folder: Path) -> Deck:
    """Write the simulation to a folder, and read it as a deck."""
    # FloPy's header holds the date, which would make each build a new deck to the caches.
    simulation = mf6.MFSimulation(sim_ws=folder, write_headers=False, verbosity_level=0)
    # By default, values near 0.001 keep only six digits.
    simulation.simulation_data.float_precision = 12
    simulation.simulation_data.set_sci_note_lower_thres(1e-3)
    cells = GriddedDescription(aquifer)
    clock = [(period.length, _steps(period, aquifer.transport), 1.0) for period in aquifer.periods]
    mf6.ModflowTdis(
        simulation,
        time_units=aquifer.time_unit,
        nper=len(clock),
        perioddata=clock,
        filename="clock.tdis",
    )
    flow = _flow_model(simulation, aquifer, cells)
    if aquifer.transport:
        for species in range(aquifer.species):
            _transport_model(simulation, aquifer.transport, cells, flow, species)
    simulation.write_simulation(silent=True)
    return read_deck(folder / "mfsim.nam")


def _species_name(name: str, species: int) -> str:
    return f"{name}{species + 1 if species else ''}"


def _steps(period: PeriodSettings, transport: TransportSettings | None) -> int:
    """Count the equal steps that flow and transport share, no longer than either asks for."""
    count = math.ceil(period.length / transport.step * (1 - 1e-9)) if transport else 1
    if count > MOST_STEPS:
        raise InputError(
            f"transport.step gives {count:,} steps in one period, and the limit is "
            f"{MOST_STEPS:,}. Lengthen it."
        )
    return max(count, period.steps)


def _model(simulation: Any, kind: Any, grid_kind: Any, name: str, cells: GriddedDescription) -> Any:
    model, aquifer = kind(simulation, modelname=name), cells.aquifer
    layers, rows, columns = cells.grid.shape
    grid_kind(
        model,
        length_units={"m": "meters", "ft": "feet"}[aquifer.length_unit],
        nlay=layers,
        nrow=rows,
        ncol=columns,
        delr=cells.grid.column_widths,
        delc=cells.grid.row_heights,
        top=aquifer.grid.top,
        botm=aquifer.grid.bottoms,
    )
    solver = mf6.ModflowIms(
        simulation,
        filename=f"{name}.ims",
        outer_maximum=50,
        outer_dvclose=1e-6,
        inner_maximum=500,
        inner_dvclose=1e-7,
        rcloserecord=1e-3,
        linear_acceleration="cg" if name == "flow" else "bicgstab",
    )
    simulation.register_ims_package(solver, [name])
    return model


def _flow_model(simulation: Any, aquifer: AquiferDescription, cells: GriddedDescription) -> Any:
    model = _model(simulation, mf6.ModflowGwf, mf6.ModflowGwfdis, "flow", cells)
    periods = range(len(aquifer.periods))
    mf6.ModflowGwfic(model, strt=cells.starting_head())
    mf6.ModflowGwfnpf(
        model,
        k=cells.conductivity(),
        k33overk=True,
        k33=1 / aquifer.conductivity.anisotropy,
        save_specific_discharge=bool(aquifer.transport),
    )
    if not all(period.steady for period in aquifer.periods):
        mf6.ModflowGwfsto(
            model,
            ss=aquifer.specific_storage,
            sy=0.0,
            steady_state={n: True for n in periods if aquifer.periods[n].steady},
            transient={n: True for n in periods if not aquifer.periods[n].steady},
        )
    surfaces = [cells.surface(n + 1) for n in periods]
    solutes = [_species_name(_SOLUTE, species) for species in range(aquifer.species)]
    mf6.ModflowGwfrcha(
        model,
        pname="recharge",
        fixed_cell=True,
        auxiliary=solutes,
        recharge={n: surfaces[n][0] for n in periods},
        aux={n: list(surfaces[n][1]) for n in periods},
    )
    if aquifer.wells:
        rates = {n: [(*well[:2], *well[2]) for well in cells.wells(n + 1)] for n in periods}
        mf6.ModflowGwfwel(model, pname="wells", auxiliary=solutes, stress_period_data=rates)
    # MODFLOW 6 refuses a cell that is fixed twice, as a corner may be.
    if fixed := {tuple(cell): head for *cell, head, _ in cells.boundary("fixed-head")}:
        mf6.ModflowGwfchd(model, stress_period_data=list(fixed.items()))
    for package, rows in (
        (mf6.ModflowGwfghb, cells.boundary("general-head")),
        (mf6.ModflowGwfdrn, cells.boundary("drain")),
        (mf6.ModflowGwfriv, cells.rivers()),
    ):
        if rows:
            package(model, stress_period_data=[(tuple(row[:3]), *row[3:]) for row in rows])
    mf6.ModflowGwfoc(model, head_filerecord="flow.hds", saverecord=[("head", "last")])
    return model


def _transport_model(
    simulation: Any, given: TransportSettings, cells: GriddedDescription, flow: Any, species: int
) -> None:
    name, solute = _species_name("transport", species), _species_name(_SOLUTE, species)
    model = _model(simulation, mf6.ModflowGwt, mf6.ModflowGwtdis, name, cells)
    mf6.ModflowGwtic(model, strt=cells.starting_plumes()[species] if cells.aquifer.plumes else 0.0)
    reactions: dict[str, Any] = {}
    if any(given.sorption):
        reactions |= {"sorption": "linear", "bulk_density": given.bulk_density}
        reactions["distcoef"] = cells.by_species(given.sorption)[species]
    if any(given.decay):
        rate = cells.by_species(given.decay)[species]
        reactions |= {"first_order_decay": True, "decay": rate}
        reactions["decay_sorbed"] = rate if any(given.sorption) else None
    mf6.ModflowGwtmst(model, porosity=given.porosity, **reactions)
    mf6.ModflowGwtadv(model, scheme=given.advection)
    along, across, vertical = given.dispersivity
    mf6.ModflowGwtdsp(model, alh=along, ath1=across, ath2=vertical, atv=vertical)
    carriers = ["recharge", "wells"] if cells.aquifer.wells else ["recharge"]
    mf6.ModflowGwtssm(model, sources=[(carrier, "aux", solute) for carrier in carriers])
    saves, start = {}, 0.0
    for n, period in enumerate(cells.aquifer.periods):
        ends = np.linspace(start, start + period.length, _steps(period, given) + 1)
        passed = np.floor(ends / (given.save_every or np.inf) * (1 + 1e-9))
        steps = sorted({*(np.flatnonzero(np.diff(passed)) + 1).tolist(), len(ends) - 1})
        saves[n] = [(_SOLUTE, "steps", *steps[at : at + 20]) for at in range(0, len(steps), 20)]
        start = ends[-1]
    mf6.ModflowGwtoc(model, concentration_filerecord=f"{name}.ucn", saverecord=saves)
    mf6.ModflowGwfgwt(
        simulation,
        exgtype="GWF6-GWT6",
        exgmnamea=flow.name,
        exgmnameb=model.name,
        filename=f"{_species_name('flow', species)}.gwfgwt",
    )
