"""Seeded aquifers on steep, rough bedrock, much of which is dry. They need no deck."""

import numpy as np
from scipy.ndimage import gaussian_filter

from gwcv.aquifer.boundaries import (
    DrainBoundary,
    FixedHeadSetting,
    RechargeBoundary,
    ReducedWellBoundary,
)
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.evaporation import EvaporationBoundary
from gwcv.aquifer.grid import StructuredGrid
from gwcv.aquifer.model import Aquifer, FlowRules, Upstream
from gwcv.aquifer.properties import Drawn, Property
from gwcv.aquifer.timing import Period, geometric_steps


def hillside(seed, side=20):
    """Every such aquifer has a solution, since nothing draws on a cell that is dry."""
    rng = np.random.default_rng(seed)
    layers, plan = rng.choice([1, 1, 2, 3, 6]), side * side
    shape, every = (layers, side, side), np.arange(layers * plan)

    def field(*lead):
        rough = gaussian_filter(
            rng.normal(size=(*lead, side, side)), rng.uniform(0.5, 3), axes=(-2, -1)
        )
        return rough / rough.std()

    relief = 10 ** rng.uniform(0.5, 2.3)
    land = 100 + relief * (np.linspace(0, 1, side) + rng.uniform(0.02, 0.3) * field())
    thickness = 10 ** rng.uniform(0.3, 1.3) * np.exp(0.5 * field(layers))
    bottom = land - np.cumsum(thickness, axis=0)
    widths = np.full(side, 10 ** rng.uniform(1, 2.3))
    grid = StructuredGrid(bottom + thickness, bottom, np.ones(shape, bool), widths, widths)
    start = [land, bottom[-1] + 0.1, bottom[-1] - 1, land.min(), land.max() + 50][rng.integers(5)]
    by_thickness = bool(rng.integers(2))
    smoothing = 10.0 ** rng.integers(-6, -2) if by_thickness else 1e-6
    film = 2e-3 if by_thickness else smoothing * thickness

    conductivity = 10 ** (rng.uniform(-1, 1.5) + rng.uniform(0, 1) * field(layers)).ravel()
    rain = 10 ** rng.uniform(-5.5, -2.5) * (field() > rng.choice([-9, -9, 0, 1])).ravel()
    wells, surface = rng.choice(every, 5, replace=False), every[:plan]
    given = {
        "conductivity": (conductivity, every),
        "anisotropy": (np.full(len(every), 10 ** rng.uniform(0, 2)), every),
        "specific_storage": (np.full(len(every), 1e-5), every),
        "specific_yield": (rng.uniform(0.02, 0.3, len(every)), every),
        "recharge": (rain, surface),
        "pumping:wells": (-rng.uniform(0, 1, 5) * rain.mean() * plan * widths[0] ** 2, wells),
    }
    ramp = rng.choice([0.01, 0.1]) * thickness.flat[wells]
    boundaries = {
        "rain": RechargeBoundary(surface, Drawn("recharge", surface)),
        "wells": ReducedWellBoundary(
            wells, Drawn("pumping:wells", np.arange(5)), bottom.flat[wells], ramp
        ),
    }
    if rng.integers(2):
        grip = np.full(plan, widths[0] ** 2 * 10 ** rng.uniform(-2, 1))
        boundaries["seeps"] = DrainBoundary(surface, land.ravel(), grip)
    if rng.integers(2):
        depth = np.minimum(2, 0.9 * thickness[0].ravel())
        boundaries["plants"] = EvaporationBoundary(
            surface, np.full(plan, 2e-3), land.ravel(), depth
        )
    periods = (Period(np.ones(1), steady=True), Period(geometric_steps(300, 4, 2), steady=False))
    periods = periods[rng.choice([0, 0, 1]) :]
    shore = surface[::side]
    return Aquifer(
        periods,
        Cells.of(grid, starting_head=start, thins=True, converts=True, film=film),
        grid.connections(),
        {name: Property(*own) for name, own in given.items()},
        {label: [boundary] * len(periods) for label, boundary in boundaries.items()},
        {
            "lake": [FixedHeadSetting(shore, land.flat[shore] - 0.3 * thickness.flat[shore])]
            * len(periods)
        },
        rules=FlowRules(
            upstream=Upstream(smoothing, by_thickness),
            empties=True,
            elastic="saturated share" if by_thickness else "saturated part",
        ),
    )
