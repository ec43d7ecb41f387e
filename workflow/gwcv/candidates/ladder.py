"""Turn a study's candidates into rungs, each a candidate under one weight of regularisation."""

from collections.abc import Mapping, Sequence

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.outline import Outline
from gwcv.candidates import arranging, layouts, unknowns
from gwcv.candidates.blocks import Candidate, Penalty
from gwcv.candidates.layouts import Layout
from gwcv.candidates.rungs import Rung
from gwcv.candidates.targets import property_name
from gwcv.candidates.unknowns import Unknown
from gwcv.candidates.zonations import listed
from gwcv.errors import InputError
from gwcv.study.parameters import CandidateSettings, Offset, Parameters, ParameterSettings

_DEFAULT_LADDER_WEIGHTS = [9.0, 3.0, 1.0]
# Each pair counts the blocks across and along the aquifer's longer side.
_DEFAULT_ZONATIONS = ((3, 2), (3, 4), (9, 4))
_DEFAULT_POINTS = 64


def default_candidates(grid: Grid) -> list[CandidateSettings]:
    """Return 1, 6, 12 and 36 nested zones and then pilot points, or fewer on a small grid."""
    west, east, south, north = layouts.extent(grid, active_only=True)
    aspect, most = (north - south) / (east - west), arranging.most_blocks(grid)

    def within_grid(rows: int, columns: int) -> tuple[int, int]:
        return int(np.clip(rows, 1, most[0])), int(np.clip(columns, 1, most[1]))

    shapes = [within_grid(*shape[:: 1 if aspect <= 1 else -1]) for shape in _DEFAULT_ZONATIONS]
    rows = within_grid(round(np.sqrt(_DEFAULT_POINTS * aspect)), 1)[0]
    points = within_grid(rows, round(_DEFAULT_POINTS / rows))
    return [
        CandidateSettings(zones=(1, 1)),
        *(CandidateSettings(zones=shape, weights=_DEFAULT_LADDER_WEIGHTS) for shape in shapes),
        CandidateSettings(pilot_points=points, weights=_DEFAULT_LADDER_WEIGHTS),
    ]


def build_ladder(
    deck: Outline,
    grid: Grid,
    shared: Parameters,
    candidates: Sequence[CandidateSettings],
    species: Mapping[str, int],
) -> tuple[Rung, ...]:
    """Return the rungs of the study's candidates, or of the default ones if it has none.

    `shared` is the study's [parameters] table, and `species` has each analyte's index in the deck.
    """
    is_default = not candidates
    rungs: list[Rung] = []
    known: dict[str, list[str]] = {}
    for given in candidates or default_candidates(grid):
        layout = arranging.candidate_layout(deck, grid, given, active_only=is_default)
        if is_default:
            given = given.model_copy(update={"name": given.counted(len(layout.names))})
            if any(rung.candidate.name == given.label for rung in rungs):
                continue
        parameters = shared.overridden(given.parameters)
        found, constants = _unknowns(deck, species, grid, layout, parameters, is_default)
        names = {key: list(unknown.layout.names) for key, unknown in found.items()}
        if given.parameters:
            _check_zone_names(given.parameters, names, f'candidate "{given.label}"')
        known |= {key: [*known.get(key, ()), *zones] for key, zones in names.items()}
        rungs += _rungs(given, parameters, found, constants)
    _check_zone_names(shared, known, "any candidate")
    return tuple(rungs)


def _check_zone_names(parameters: Parameters, known: dict[str, list[str]], owner: str) -> None:
    """Refuse settings for a zone that is not among the `known` zones of its property."""
    for key, setting in parameters.given.items():
        zones = setting.zones if isinstance(setting, ParameterSettings) else {}
        for name in zones.keys() - set(known.get(key, ())):
            raise InputError(
                f"parameters.{key}.zones.{name} is not a zone of {owner}. The zones are "
                f"{listed(list(dict.fromkeys(known.get(key, ['none']))))}."
            )


def _unknowns(
    deck: Outline,
    species: Mapping[str, int],
    grid: Grid,
    layout: Layout,
    parameters: Parameters,
    is_default: bool,
) -> tuple[dict[str, Unknown], dict[str, np.ndarray]]:
    """Return the properties to calibrate, by key, and the values of fixed ones, by name."""
    found, constants = {}, {}
    keys: dict[str, str] = {}
    for key, setting in parameters.given.items():
        name = property_name(deck, species, key)
        if keys.setdefault(name, key) != key:
            raise InputError(f"parameters.{key} and {keys[name]} mean the same. Remove one.")
        own = unknowns.own_property(deck, key, name, setting)
        if setting.fixed:
            if isinstance(setting, ParameterSettings) and setting.initial:
                constants[name] = unknowns.constant(name, own, setting.initial)
            continue
        own_layout = arranging.property_layout(grid, key, setting, own, layout)
        found[key] = unknown = (
            Unknown.offset(name, own, own_layout, setting, deck.length_unit)
            if isinstance(setting, Offset)
            else Unknown.of(name, own, own_layout, setting, is_default)
        )
        if not unknown.free.any():
            constants[name] = unknown.block.base
    return found, constants


def _rungs(
    given: CandidateSettings,
    parameters: Parameters,
    found: dict[str, Unknown],
    constants: dict[str, np.ndarray],
) -> list[Rung]:
    """Return one candidate's rungs, from the strongest regularisation to the weakest."""
    found = {key: unknown for key, unknown in found.items() if unknown.free.any()}
    if not found:
        raise InputError(f'Every parameter of candidate "{given.label}" is fixed. Leave one free.')
    candidate = Candidate(given.label, tuple(u.block for u in found.values()), constants)
    arranging.check_size(given.label, candidate.size)
    prior = regularisation = no_penalty = Penalty.none(candidate.size)
    for (key, unknown), (_, part) in zip(found.items(), candidate.parts, strict=True):
        own_prior = unknown.prior().among(part, candidate.size)
        prior += own_prior
        if given.is_penalised and arranging.follows_candidate(key, parameters.given[key]):
            regularisation += unknown.regularisation(given).among(part, candidate.size)
        elif given.method == "target-misfit":
            regularisation += own_prior
    if not len(regularisation):
        return [Rung(candidate, prior, no_penalty, stop_early=given.method == "early-stopping")]
    if given.method == "target-misfit":
        # PEST++ would count a fixed prior as misfit, so here the regularisation stands alone.
        return [Rung(candidate, no_penalty, regularisation, target_misfit=given.target_misfit)]
    return [Rung(candidate, prior, regularisation, weight) for weight in given.weights_to_try]
