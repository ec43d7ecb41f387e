"""Build the layout that a study asks for, for a candidate or for one of its properties."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Property
from gwcv.candidates import layouts, zonations
from gwcv.candidates.layouts import Layout, Zonation
from gwcv.candidates.points import read_points
from gwcv.errors import InputError
from gwcv.execution.memory import tightest_allowance
from gwcv.study.parameters import Calibrated, CandidateSettings

MOST_PARAMETERS = 5000
# Building a prior and drawing from it takes about this much for each pair of parameters.
_BYTES_A_PAIR = 160


def check_size(label: str, size: int, is_capped: bool) -> None:
    """Refuse a candidate that has too many parameters. Only memory limits an ensemble's."""
    if size <= MOST_PARAMETERS:
        return
    if is_capped:
        raise InputError(
            f'Candidate "{label}" has {size:,} parameters; the limit is {MOST_PARAMETERS:,}. '
            "Use fewer, or use --calibrator ensemble."
        )
    if size > (most := int((tightest_allowance().room / _BYTES_A_PAIR) ** 0.5)):
        raise InputError(
            f'Candidate "{label}" has {size:,} parameters, and memory holds the prior of about '
            f"{most:,}. Use fewer, or run with more memory."
        )


def most_blocks(grid: Grid) -> tuple[int, int]:
    """Return how many rows and columns of blocks the grid's cells can fill."""
    rows, columns = (len(np.unique(centre[0])) for centre in grid.centres[::-1])
    return rows, columns


def candidate_layout(
    deck: Outline, grid: Grid, given: CandidateSettings, active_only: bool, is_capped: bool = True
) -> Layout:
    """Lay a candidate's zones or pilot points over the grid's cells.

    With `active_only`, equal blocks divide the extent of the active cells, not the whole grid.
    """
    shape, subject = given.shape, f'Candidate "{given.label}"'
    if given.pilot_points or given.blocks not in (None, (1, 1)):
        grid.require_map(subject, 'Use zones = [1, 1], "deck" or a file of a zone for each node')
    if given.method == "geostatistical":
        grid.require_map(f"The geostatistical prior of {given.label}", 'Use "tikhonov"')
    if given.blocks and grid.has_map:
        check_size(given.label, shape[0] * shape[1], is_capped)
        rows, columns = most_blocks(grid)
        if shape[0] > rows or shape[1] > columns:
            raise InputError(
                f'Candidate "{given.label}" has {shape[0]} x {shape[1]} blocks, but the grid has '
                f"only {rows} rows and {columns} columns. Use fewer."
            )
    if given.pilot_points:
        names, places = (
            read_points(shape, grid, given.zone_layer)
            if isinstance(shape, Path)
            else layouts.regular_points(grid, *shape)
        )
        check_size(given.label, len(names), is_capped)
        if given.within:
            within = layouts.zones(grid, _zonation(deck, grid, given, active_only))
            layout = layouts.pilot_points_within(grid, names, places, within, given.reach)
        else:
            layout = layouts.pilot_points(grid, names, places, given.reach)
    else:
        zonation = _zonation(deck, grid, given, active_only)
        if given.groups:
            zonation = zonations.grouped(zonation, given.groups, f'candidate "{given.label}"')
        layout = layouts.zones(grid, zonation)
    if not layout.names:
        raise InputError(
            f'No zone of candidate "{given.label}" holds an active cell. Check its file.'
        )
    layout = _per_layer(grid, layout, subject) if given.per_layer else layout
    check_size(given.label, len(layout.names), is_capped)
    return layout


def _per_layer(grid: Grid, layout: Layout, subject: str) -> Layout:
    if not grid.has_layers:
        raise InputError(
            f"{subject} has parameters for each layer, but the cells of the DISU grid do not fall "
            "into layers. Use a file of a zone for each node."
        )
    return layouts.per_layer(grid, layout)


def _zonation(deck: Outline, grid: Grid, given: CandidateSettings, active_only: bool) -> Zonation:
    """Return the zones that a candidate asks for. Each kind of zonation has a branch here."""
    zones = given.zones or given.within
    if isinstance(zones, tuple):
        return layouts.block_zonation(grid, *zones, active_only)
    if isinstance(zones, Path):
        return zonations.read_zonation(zones, grid, given.zone_field, given.zone_layer)
    assert zones == "deck", f"{given.kind} needs a branch above"
    return zonations.deck_zonation(deck.properties["conductivity"].values, grid, given.bins)


def follows_candidate(key: str, setting: Calibrated) -> bool:
    """Tell whether a property takes the candidate's zones or pilot points, as K does by default."""
    return setting.layout == "candidate" or (setting.layout is None and key == "k")


def property_layout(
    grid: Grid, key: str, setting: Calibrated, own: Property, candidate: Layout
) -> Layout:
    """Return a property's layout, with a row for each of its values and not for each cell."""
    if setting.layout == "periods":
        if own.periods is None:
            raise InputError(
                f"The deck's {key} does not change by period. Change parameters.{key}.layout."
            )
        periods, columns = np.unique(own.periods, return_inverse=True)
        names = tuple(f"period-{n + 1}" for n in periods)
        no_neighbours = np.zeros((0, 2), int), np.zeros(0), np.zeros((len(names), 2))
        return Layout(names, columns[:, None], np.ones((len(columns), 1)), *no_neighbours)
    if follows_candidate(key, setting):
        layout = candidate
    elif isinstance(setting.layout, Path):
        zonation = zonations.read_zonation(setting.layout, grid, setting.zone_field, None)
        layout = layouts.zones(grid, zonation)
    else:
        layout = layouts.zones(grid, Zonation(np.zeros(1, int), {0: "all"}))
        if setting.layout == "layers":
            layout = _per_layer(grid, layout, f"parameters.{key}")
    cells = own.cells
    if key == "recharge":
        # Recharge falls through inactive cells to the first one that is active.
        plan = cells % grid.plan_size
        first = grid.active.argmax(axis=0).ravel()[plan] * grid.plan_size + plan
        cells = np.where(grid.active.flat[cells], cells, first)
    return replace(layout, columns=layout.columns[cells], weights=layout.weights[cells])
