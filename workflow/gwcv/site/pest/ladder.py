"""The candidates of a PEST setup, in which each group of parameters is fixed, tied or free."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg

from gwcv.candidates.blocks import Block, Candidate, Penalty
from gwcv.candidates.inputs import Input
from gwcv.candidates.rungs import Rung
from gwcv.errors import InputError
from gwcv.sentences import some_of
from gwcv.site.pest.prior import Prior, transformed
from gwcv.study.parameters import CandidateSettings, GroupRole

Roles = Mapping[str, GroupRole]
ALL_TIED, ALL_FREE = "one multiplier a group", "everything free"
# Up to this many default candidates lie between those two, each this many times the one before.
_MIDDLE_RUNGS, _LEAST_GROWTH = 2, 2
# A parameter whose bounds are no guide is kept within this many standard deviations.
_OPEN_REACH = 20
# For linear bands, what a candidate leaves out of a group is taken in this many patterns.
_HELD_PATTERNS = 20


@dataclass(frozen=True)
class _Group:
    """A group's parameters, as their `places` in the prior and their transformed values."""

    name: str
    places: np.ndarray
    names: tuple[str, ...]
    logarithmic: bool
    start: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    spreads: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    @property
    def initial(self) -> np.ndarray:
        return 10**self.start if self.logarithmic else self.start

    def block(self, names: tuple[str, ...], weights: np.ndarray) -> Block:
        """Return a block whose standard normal parameters move the values by dense `weights`."""
        basis, zero = (
            (np.broadcast_to(np.arange(len(names)), weights.shape), weights),
            np.zeros(len(names)),
        )
        return Block(
            self.name, names, self.logarithmic, self.initial, *basis, zero, zero - 4, zero + 4
        )

    @property
    def free(self) -> Block:
        base = np.full(len(self), 1.0 * self.logarithmic)
        unit = 1.0 if self.logarithmic else float(self.spreads.min())
        basis = np.arange(len(self))[:, None], np.ones((len(self), 1))
        limits = self.start, self.lower, self.upper
        return Block(self.name, self.names, self.logarithmic, base, *basis, *limits, None, unit)

    @property
    def is_scaled(self) -> bool:
        """Whether a plain multiplier ties the group. Values that may change sign are shifted."""
        return not self.logarithmic and bool(
            ((self.lower * self.upper >= 0) & (self.start != 0)).all()
        )

    @property
    def tie(self) -> np.ndarray:
        """How far each transformed value moves with the one parameter that ties them all."""
        return self.start if self.is_scaled else np.ones(len(self))

    @property
    def tied(self) -> Block:
        """The block of one multiplier or shift. A value that reaches its bound stays there."""
        reach = np.array([self.lower - self.start, self.upper - self.start]) / self.tie
        start, name = np.array([1.0 * self.is_scaled]), "shift"
        if self.logarithmic or self.is_scaled:
            name = "multiplier"
        base = self.initial * (not self.is_scaled)
        basis = np.zeros((len(self), 1), int), self.tie[:, None]
        limits = start, start + reach.min(), start + reach.max()
        unit = 1.0 if self.logarithmic else float(np.median(self.spreads / np.abs(self.tie)))
        return Block(self.name, (name,), self.logarithmic, base, *basis, *limits, None, unit)


class SetupLadder:
    """The `rungs` of a setup, each with draws from its prior, and with a penalty if asked.

    `table` lists the adjustable parameters, and `members` has each group's places in it.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        members: Mapping[str, np.ndarray],
        prior: Prior,
        candidates: Sequence[CandidateSettings],
        draws: tuple[np.ndarray, np.ndarray],
        with_penalties: bool,
    ) -> None:
        self.prior, self._draws, self.has_penalties = prior, draws, with_penalties
        start, lower, upper = (
            transformed(table, table[own]) for own in ("parval1", "parlbnd", "parubnd")
        )
        spreads, is_log = prior.spreads, (table.partrans == "log").to_numpy()
        reach = np.where(prior.is_open & ~is_log, _OPEN_REACH * spreads, np.inf)
        lower, upper = np.maximum(lower, start - reach), np.minimum(upper, start + reach)
        self.groups = []
        for name, own in members.items():
            values = start[own], lower[own], upper[own], spreads[own]
            self.groups.append(
                _Group(name, own, tuple(table.index[own]), is_log[own].all().item(), *values)
            )
        listed = {given.label: self._roles(given) for given in candidates}
        self.roles = {
            name: self._plainest(own) for name, own in (listed or self._defaults()).items()
        }
        self.rungs = tuple(self._rung(name, roles) for name, roles in self.roles.items())

    @cached_property
    def widest(self) -> Rung:
        everything: Roles = {group.name: "free" for group in self.groups}
        own = (rung for rung in self.rungs if self.roles[rung.candidate.name] == everything)
        return next(own, None) or self._rung(ALL_FREE, everything)

    @cached_property
    def _exact(self) -> tuple[np.ndarray, np.ndarray]:
        return self.prior.exactly()

    def _plainest(self, roles: Roles) -> Roles:
        """Call a tied group of one parameter free, so that it keeps the parameter's own name."""
        is_single = {group.name: len(group) == 1 for group in self.groups}
        return {n: "free" if own == "tied" and is_single[n] else own for n, own in roles.items()}

    def _defaults(self) -> dict[str, Roles]:
        """Free the smaller groups first, in steps that are about even on a log scale."""
        sizes = np.array([len(group) for group in self.groups])
        totals = {int(most): int(np.where(sizes <= most, sizes, 1).sum()) for most in {1, *sizes}}
        cuts, largest = {1: ALL_TIED}, int(sizes.max())
        for aim in np.geomspace(len(sizes), sizes.sum(), _MIDDLE_RUNGS + 2)[1:-1]:
            most = min(sorted(totals), key=lambda own: abs(np.log(totals[own] / aim)))
            if _LEAST_GROWTH * totals[max(cuts)] <= totals[most] <= sizes.sum() / _LEAST_GROWTH:
                cuts[most] = f"groups of up to {most:,} free"
        return {
            name: {group.name: "free" if len(group) <= most else "tied" for group in self.groups}
            for most, name in (cuts | {largest: ALL_FREE}).items()
        }

    def _roles(self, given: CandidateSettings) -> Roles:
        """Give each group the role of its own name, or of the first pattern that matches it."""
        asked = {pattern.lower(): role for pattern, role in given.parameter_groups.items()}
        names = {group.name: group.name.removesuffix(" (not log)") for group in self.groups}
        for pattern in asked:
            if not any(pattern == own or fnmatchcase(own, pattern) for own in names.values()):
                raise InputError(
                    f'Candidate "{given.label}" names "{pattern}", which is no adjustable '
                    f"parameter group. They are {some_of(list(dict.fromkeys(names.values())), 40)}."
                )
        roles: dict[str, GroupRole] = {}
        for name, own in names.items():
            matches = [asked[pattern] for pattern in asked if fnmatchcase(own, pattern)]
            roles[name] = asked.get(own) or next(iter(matches), "tied")
        if set(roles.values()) == {"fixed"}:
            raise InputError(f'Every group of candidate "{given.label}" is fixed. Leave one free.')
        return roles

    def _rung(self, name: str, roles: Roles) -> Rung:
        groups = [group for group in self.groups if roles[group.name] != "fixed"]
        blocks = (group.free if roles[group.name] == "free" else group.tied for group in groups)
        candidate = Candidate(name, tuple(blocks), {})

        def restricted(centre: np.ndarray, departures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            parts = [
                (centre[group.places], departures[group.places])
                if roles[group.name] == "free"
                else _tied_prior(group, centre[group.places], departures[group.places])
                for group in groups
            ]
            return np.concatenate([own for own, _ in parts]), np.vstack([own for _, own in parts])

        centre, departures = restricted(*self._draws)
        penalty = none = Penalty.none(candidate.size)
        if self.has_penalties:
            penalty = _penalty(*restricted(*self._exact))
        return Rung(candidate, penalty, none, draws=centre + departures.T)

    def held_inputs(self, candidate: Candidate) -> list[Input]:
        """Return the patterns in each group that a candidate leaves out, for linear bands."""
        found = []
        for group in self.groups if self.has_penalties else ():
            if (role := self.roles[candidate.name][group.name]) == "free":
                continue
            root = self._exact[1][group.places]
            if role == "tied":
                root = root - np.outer(group.tie, (root / group.tie[:, None]).mean(axis=0))
            patterns, sizes, _ = linalg.svd(root, full_matrices=False, lapack_driver="gesvd")
            count = min(_HELD_PATTERNS, max(len(group) - (role == "tied"), 1))
            # The patterns that are kept carry the variance of the rest too.
            weights = (patterns * sizes)[:, :count] * np.sqrt(
                (sizes @ sizes) / max(sizes[:count] @ sizes[:count], 1e-300)
            )
            block = group.block(tuple(f"pattern-{n + 1}" for n in range(count)), weights)
            found.append(Input("", group.name, block, 1.0, seen=False))
        return found


def _tied_prior(
    group: _Group, centre: np.ndarray, departures: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Let the multiplier follow the group's mean, but as widely as a typical member varies."""
    departures = departures / group.tie[:, None]
    mean, typical = departures.mean(axis=0), np.median(np.linalg.norm(departures, axis=1))
    middle = group.tied.start + np.mean((centre - group.start) / group.tie)
    return middle, mean[None] * typical / max(float(np.linalg.norm(mean)), 1e-300)


def _penalty(centre: np.ndarray, root: np.ndarray) -> Penalty:
    covariance = root @ root.T
    covariance[np.diag_indices(len(centre))] *= 1 + 1e-6
    covariance[np.diag_indices(len(centre))] += 1e-300
    lower = linalg.cholesky(covariance, lower=True, check_finite=False)
    matrix = linalg.solve_triangular(lower, np.eye(len(centre)), lower=True)
    return Penalty(matrix, matrix @ centre, np.zeros(len(centre), bool))
