"""Turn a study's candidates into rungs, each a candidate under one weight of regularisation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.candidates import arranging, layouts, unknowns
from gwcv.candidates.blocks import Candidate, Penalty
from gwcv.candidates.defaults import default_candidates
from gwcv.candidates.geostatistics import Variogram
from gwcv.candidates.inputs import Input, Scope, source_start, uncertain_inputs
from gwcv.candidates.layouts import Layout
from gwcv.candidates.onset import SourceStart
from gwcv.candidates.rungs import Rung
from gwcv.candidates.targets import property_name
from gwcv.candidates.unknowns import Unknown
from gwcv.candidates.zonations import listed
from gwcv.errors import InputError
from gwcv.study.parameters import (
    CandidateSettings,
    Delay,
    Offset,
    Parameters,
    ParameterSettings,
)

# Before the samples have their say, log10 K varies by this much over this share of the aquifer.
_USUAL_SPREAD, _USUAL_REACH = 0.3, 0.25


@dataclass(frozen=True)
class Ladder:
    """A study's rungs, and the deck's uncertain `inputs`.

    `held` lists, by a candidate's name, the inputs that it neither calibrates nor takes as known.
    """

    rungs: tuple[Rung, ...]
    inputs: list[Input]
    held: dict[str, list[Input]]


def build_ladder(
    deck: Outline,
    grid: Grid,
    shared: Parameters,
    candidates: Sequence[CandidateSettings],
    species: Mapping[str, int],
    scope: Scope,
    is_capped: bool = True,
) -> Ladder:
    """Return the rungs of the study's candidates, or of the default ones if it has none.

    `shared` is the study's [parameters] table, and `species` has each analyte's index in the deck.
    For least squares, the number of parameters `is_capped`.
    """
    if (
        "conductivity" in deck.locked
        and shared.calibrate_rest
        and "k" not in shared.model_fields_set
    ):
        shared = shared.overridden(Parameters(k=ParameterSettings(fixed=True)))
        candidates = candidates or [CandidateSettings(name="the deck's K", zones=(1, 1))]
    is_default, inputs = not candidates, uncertain_inputs(deck, grid, species, scope)
    usual = Variogram(_USUAL_SPREAD, _USUAL_REACH * layouts.span(grid))
    rungs: list[Rung] = []
    known: dict[str, list[str]] = {}
    held: dict[str, list[Input]] = {}
    for given in candidates or default_candidates(deck, grid, shared.k.initial is None):
        layout = arranging.candidate_layout(deck, grid, given, is_default, is_capped)
        if is_default:
            given = given.model_copy(update={"name": given.name or _counted(given, layout)})
            if given.label in held:
                continue
        parameters = shared.overridden(given.parameters)
        found, constants = _unknowns(deck, species, grid, layout, parameters, is_default, scope)
        names = {key: list(unknown.layout.names) for key, unknown in found.items()}
        if given.parameters:
            _check_zone_names(given.parameters, names, f'candidate "{given.label}"')
        known |= {key: [*known.get(key, ()), *zones] for key, zones in names.items()}
        added, held[given.label] = _other_inputs(deck, species, scope, parameters, inputs)
        own = _rungs(given, parameters, found, constants, added, is_capped)
        rungs += [rung.under(usual) for rung in own]
    _check_zone_names(shared, known, "any candidate")
    return Ladder(tuple(rungs), inputs, held)


def _counted(given: CandidateSettings, layout: Layout) -> str:
    """Name a default candidate by the number of its zones or points that have active cells."""
    if given.per_layer:
        return f"{given.counted(len(np.unique(layout.places, axis=0)))} per layer"
    return given.counted(len(layout.names))


def _other_inputs(
    deck: Outline,
    species: Mapping[str, int],
    scope: Scope,
    parameters: Parameters,
    inputs: list[Input],
) -> tuple[list[Input], list[Input]]:
    """Sort the inputs that have no layout in the study into the calibrated and the held."""
    settings, delays, starts = {}, {}, []
    for key, setting in parameters.given.items():
        name = property_name(deck, species, key)
        if not isinstance(setting, Delay):
            settings[name] = setting
            continue
        delays[name] = setting
        if not setting.fixed:
            own = (
                [*source_start(deck, name, key, scope, setting)] if name in deck.properties else []
            )
            if not own:
                raise InputError(
                    f"The deck has no source that begins before the last sample. Remove "
                    f"[parameters.{key}]."
                )
            starts.append(replace(own[0], key=key))

    def is_open(own: Input) -> bool:
        """Tell whether the study's settings leave this input to its usual prior."""
        is_start, setting = isinstance(own.block, SourceStart), settings.get(own.block.property)
        if is_start and own.block.property in delays:
            return False
        if setting is None or setting.fixed:
            return setting is None
        if setting.layout == "periods" and own.is_weather:
            return not own.seen and scope.deck_end < scope.forecast_end
        return is_start or own.is_weather

    rest = list(filter(is_open, inputs))
    added = [own for own in rest if own.seen and parameters.calibrate_rest]
    return added + starts, [own for own in rest if not (own.seen and parameters.calibrate_rest)]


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
    scope: Scope,
) -> tuple[dict[str, Unknown], dict[str, np.ndarray]]:
    """Return the properties to calibrate, by key, and the values of fixed ones, by name."""
    found, constants = {}, {}
    keys: dict[str, str] = {}
    for key, setting in parameters.given.items():
        if isinstance(setting, Delay):
            continue
        name = property_name(deck, species, key)
        if keys.setdefault(name, key) != key:
            raise InputError(f"parameters.{key} and {keys[name]} mean the same. Remove one.")
        own = unknowns.own_property(deck, key, name, setting)
        if setting.fixed:
            if isinstance(setting, ParameterSettings) and setting.initial:
                constants[name] = unknowns.constant(name, own, setting.initial)
            continue
        if own.periods is not None:
            # A held period takes the parameter of the period that it holds.
            last = max((deck.period_starts < scope.deck_end * (1 - TIME_TOLERANCE)).sum() - 1, 0)
            own = replace(own, periods=np.minimum(own.periods, last))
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
    added: list[Input],
    is_capped: bool,
) -> list[Rung]:
    """Return one candidate's rungs, from the strongest regularisation to the weakest."""
    found = {key: unknown for key, unknown in found.items() if unknown.free.any()}
    if not (found or added):
        raise InputError(f'Every parameter of candidate "{given.label}" is fixed. Leave one free.')
    blocks = [unknown.block for unknown in found.values()]
    candidate = Candidate(given.label, tuple(blocks), constants).joined_by(o.block for o in added)
    arranging.check_size(given.label, size := candidate.size, is_capped)
    prior = regularisation = no_penalty = Penalty.none(size)
    fields = []
    for (key, unknown), (_, part) in zip(found.items(), candidate.parts, strict=False):
        setting = parameters.given[key]
        follows = not isinstance(setting, Delay) and arranging.follows_candidate(key, setting)
        if follows and given.method == "geostatistical" and unknown.block.logarithmic:
            fields.append(unknown.random_field(part, size))
            continue
        own_prior = unknown.prior().among(part, size)
        prior += own_prior
        if follows and given.is_penalised and given.method != "geostatistical":
            regularisation += unknown.regularisation(given).among(part, size)
        elif given.method == "target-misfit":
            regularisation += own_prior
    for own, (_, part) in zip(added, candidate.parts[len(found) :], strict=True):
        prior += own.prior.among(part, size)
        if given.method == "target-misfit":
            regularisation += own.prior.among(part, size)
    if not (len(regularisation) or fields):
        return [Rung(candidate, prior, no_penalty, stop_early=given.method == "early-stopping")]
    if given.method == "target-misfit":
        # PEST++ would count a fixed prior as misfit, so here the regularisation stands alone.
        return [Rung(candidate, no_penalty, regularisation, target_misfit=given.target_misfit)]
    return [
        Rung(candidate, prior, regularisation, weight, fields=tuple(fields))
        for weight in given.weights_to_try
    ]
