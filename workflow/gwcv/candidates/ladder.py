"""From a study's candidates to rungs: layouts, bounds, priors and regularisation paths."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gwcv.candidates import layouts
from gwcv.candidates.blocks import Block, Candidate, Penalty
from gwcv.candidates.layouts import Layout
from gwcv.candidates.rungs import Rung
from gwcv.decks.deck import Deck, Property
from gwcv.decks.grid import Grid
from gwcv.errors import InputError
from gwcv.monitoring.wells import read_points
from gwcv.study import parameters as settings

MOST_PARAMETERS = 5000
_WEIGHTS = {"tikhonov": (8.0, 4.0, 2.0, 1.0, 0.5), "l1": (32.0, 16.0, 8.0, 4.0, 2.0)}
_DEFAULT_WEIGHTS = [9.0, 3.0, 1.0]
# Blocks across and along the aquifer's longer side.
_DEFAULT_ZONATIONS = ((3, 2), (3, 4), (9, 4))
_DEFAULT_POINTS = 64


def default_candidates(grid: Grid) -> list[settings.Candidate]:
    """1, 6, 12 and 36 nested zones over the active cells, then pilot points."""
    west, east, south, north = layouts.extent(grid, active_only=True)
    aspect = (north - south) / (east - west)

    def fitting(rows: int, columns: int) -> tuple[int, int]:
        return int(np.clip(rows, 1, grid.shape[1])), int(np.clip(columns, 1, grid.shape[2]))

    shapes = [fitting(*shape[:: 1 if aspect <= 1 else -1]) for shape in _DEFAULT_ZONATIONS]
    rows = fitting(round(np.sqrt(_DEFAULT_POINTS * aspect)), 1)[0]
    points = fitting(rows, round(_DEFAULT_POINTS / rows))
    return [
        settings.Candidate(zones=(1, 1)),
        *(settings.Candidate(zones=shape, weights=_DEFAULT_WEIGHTS) for shape in shapes),
        settings.Candidate(pilot_points=points, weights=_DEFAULT_WEIGHTS),
    ]


def build_ladder(
    deck: Deck, shared: settings.Parameters, candidates: Sequence[settings.Candidate]
) -> tuple[Rung, ...]:
    default = not candidates
    rungs: list[Rung] = []
    known: set[str] = set()
    for given in candidates or default_candidates(deck.grid):
        layout = _layout(deck.grid, given, active_only=default)
        if default:
            kind = (
                "pilot points"
                if given.pilot_points
                else "zones"
                if len(layout.names) > 1
                else "zone"
            )
            given = given.model_copy(update={"name": f"{len(layout.names)} {kind}"})
            if any(rung.candidate.name == given.label for rung in rungs):
                continue
        if given.parameters:
            _check_zone_names(given.parameters, set(layout.names), f'candidate "{given.label}"')
        known |= set(layout.names)
        rungs += _rungs(deck, given, layout, shared.overridden(given.parameters), default)
    _check_zone_names(shared, known, "any candidate")
    return tuple(rungs)


def _check_zone_names(parameters: settings.Parameters, known: set[str], owner: str) -> None:
    for name in parameters.k.zones.keys() - known:
        raise InputError(
            f"parameters.k.zones.{name} is not a zone of {owner}. The zones are "
            f"{', '.join(sorted(known)[:20])}{' and more' * (len(known) > 20)}."
        )


def _layout(grid: Grid, given: settings.Candidate, active_only: bool) -> Layout:
    shape = given.zones or given.pilot_points
    if isinstance(shape, Path):
        names, places = read_points(shape, grid)
    else:
        assert shape is not None
        if shape[0] > grid.shape[1] or shape[1] > grid.shape[2]:
            raise InputError(
                f'Candidate "{given.label}" has {shape[0]} x {shape[1]} blocks, but the grid has '
                f"only {grid.shape[1]} rows and {grid.shape[2]} columns. Use fewer."
            )
        _check_size(given, shape[0] * shape[1])
        if given.zones:
            return layouts.block_zones(grid, *shape, active_only)
        names, places = layouts.regular_points(grid, *shape)
    _check_size(given, len(names))
    return layouts.pilot_points(grid, names, places, given.reach)


def _check_size(given: settings.Candidate, size: int) -> None:
    if size > MOST_PARAMETERS:
        raise InputError(
            f'Candidate "{given.label}" has {size:,} parameters; the limit is {MOST_PARAMETERS:,}. '
            "Use fewer."
        )


def _rungs(
    deck: Deck,
    given: settings.Candidate,
    layout: Layout,
    parameters: settings.Parameters,
    default: bool,
) -> list[Rung]:
    setting = parameters.k
    block, free, preferred = _block(
        "conductivity", deck.properties["conductivity"], layout, setting
    )
    if not free.any():
        raise InputError(f'Every zone of candidate "{given.label}" is fixed. Leave one free.')
    candidate = Candidate(given.label, (block,), {})

    def penalty(rows: np.ndarray, target: np.ndarray, absolute: bool = False) -> Penalty:
        """Rows over all the zones, with the fixed ones moved into the target."""
        target, rows = target - rows[:, ~free] @ preferred[~free], rows[:, free]
        used = rows.any(axis=1)
        return Penalty(rows[used], target[used], np.full(used.sum(), absolute))

    identity = np.eye(len(free))
    prior = Penalty.none(candidate.size)
    has_prior = setting.prior
    if has_prior is None:
        has_prior = setting.initial is None or setting.spread is not None or default
    if has_prior:
        spread = np.log10(setting.spread or (5 if setting.initial else 2))
        prior = penalty(identity, preferred) * (1 / spread)
    if given.method in ("none", "early-stopping"):
        return [
            Rung(candidate, prior, Penalty.none(candidate.size), stop_early=given.method != "none")
        ]

    contact = layout.contact if given.method == "l1" else np.sqrt(layout.contact)
    differences = (identity[layout.pairs[:, 0]] - identity[layout.pairs[:, 1]]) * contact[:, None]
    regularisation = penalty(
        differences * given.smoothness,
        differences @ preferred * given.smoothness,
        given.method == "l1",
    )
    sizes = np.sqrt(layout.shares) * given.preference
    if given.method != "l1" or "preference" in given.model_fields_set:
        regularisation += penalty(np.diag(sizes), sizes * preferred)
    if not len(regularisation):
        return [Rung(candidate, prior, regularisation)]
    if given.method == "target-misfit":
        # PEST++ would count a fixed prior as misfit, so here the regularisation stands alone.
        return [
            Rung(
                candidate,
                Penalty.none(candidate.size),
                regularisation,
                target_misfit=given.target_misfit,
            )
        ]
    weights = sorted(set(given.weights or _WEIGHTS[given.method]), reverse=True)
    return [Rung(candidate, prior, regularisation, weight) for weight in weights]


def _block(
    name: str, own: Property, layout: Layout, setting: settings.Parameter
) -> tuple[Block, np.ndarray, np.ndarray]:
    """The block of the free zones; which zones those are; and every zone's preferred logarithm."""
    zones = [setting.zones.get(zone, settings.Zone()) for zone in layout.names]
    starts = [zone.preferred or setting.initial or 1.0 for zone in zones]
    preferred = np.log10(starts)
    lower, upper = np.log10(
        [
            z.bounds or setting.bounds or (s / 100, s * 100)
            for z, s in zip(zones, starts, strict=True)
        ]
    ).T
    free = np.array([not zone.fixed for zone in zones])
    columns, weights = layout.columns[own.cells], layout.weights[own.cells]
    base = np.where(weights.any(axis=1), 1.0, own.values) if setting.initial else own.values
    base = base * 10 ** (weights * (preferred * ~free)[columns]).sum(axis=1)
    block = Block(
        name,
        tuple(np.array(layout.names)[free].tolist()),
        True,
        base,
        np.maximum(np.cumsum(free) - 1, 0)[columns],
        weights * free[columns],
        preferred[free],
        lower[free],
        upper[free],
    )
    return block, free, preferred
