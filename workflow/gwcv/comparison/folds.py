"""Apply a study's validation settings to its samples."""

from dataclasses import dataclass, replace

import numpy as np

from gwcv.comparison import splits
from gwcv.comparison.splits import Fold
from gwcv.errors import InputError
from gwcv.noise.residuals import Observed
from gwcv.study.calendar import Calendar
from gwcv.study.schema import SCHEMES_BY_TIME, Scheme, Validation

_GROUPS, _ORIGINS = 5, 3
# With fewer wells than this, a variable cannot spare one to be tested on.
_FEWEST_WELLS = 4
# The part of the record that the first rolling origin trains on.
_FIRST_ORIGIN = 0.55


@dataclass(frozen=True)
class Splitter:
    """A maker of folds among any rows of the samples, from their times and places alone.

    Samples up to `calibrated_until` test nothing, so long as there are later ones that can.
    `are_placed` is given only for a PEST setup, whose groups can be left out if all else fails.
    """

    settings: Validation
    calendar: Calendar
    observed: Observed
    time: np.ndarray
    x: np.ndarray
    y: np.ndarray
    calibrated_until: float = -np.inf
    are_placed: bool | None = None

    def scheme(self, rows: np.ndarray) -> Scheme:
        """Return the study's scheme, or else the one that suits the samples and tests some."""
        if given := self.settings.scheme or self.settings.implied_scheme:
            return given
        visits = np.unique(np.column_stack([self.observed.site[rows], self.time[rows]]), axis=0)
        readings = np.unique(visits[:, 0], return_counts=True)[1]
        schemes: list[Scheme] = ["leave-wells-out", "rolling-origin"]
        if np.median(readings) >= 3:
            both: list[Scheme] = ["wells-and-times"] if self._can_be_spared(rows).any() else []
            schemes = [*both, "rolling-origin", "leave-wells-out"]
        if self.are_placed is not None and len(np.unique(self.observed.variable[rows])) > 1:
            is_blind = not (self.are_placed or np.ptp(self.time[rows]))
            schemes.insert(0 if is_blind else len(schemes), "leave-groups-out")
        return self._first_that_works(schemes, rows)

    def _first_that_works(self, schemes: list[Scheme], rows: np.ndarray) -> Scheme:
        def works(scheme: Scheme) -> bool:
            folds = self._made(scheme, rows)
            return bool(folds) and all(len(fold.train) and len(fold.test) for fold in folds)

        return next(filter(works, schemes), schemes[0])

    @property
    def _dates_given(self) -> bool:
        return bool(self.settings.origins) or self.settings.train_until is not None

    def is_unseen(self, rows: np.ndarray) -> np.ndarray:
        """Mark the rows to which the deck had not already been calibrated."""
        return self.time[rows] > self.calibrated_until

    def _made(self, scheme: Scheme, rows: np.ndarray) -> tuple[Fold, ...]:
        """Make a scheme's folds. One that gwcv placed itself is dropped if it tests nothing."""
        folds = tuple(self._weighable(f.within(rows), scheme) for f in self._split(scheme, rows))
        later = [replace(f, test=f.test[self.is_unseen(f.test)]) for f in folds]
        if not self.is_unseen(rows).all() and any(len(fold.test) for fold in later):
            return tuple(fold for fold in later if len(fold.test))
        tested = tuple(fold for fold in folds if len(fold.test))
        return tested if tested and not self._dates_given else folds

    def folds(self, rows: np.ndarray) -> tuple[Fold, ...]:
        scheme = self.scheme(rows)
        folds = self._made(scheme, rows)
        given = [k for k in ("train_until", "origins") if getattr(self.settings, k) is not None]
        key = given[0] if given else "scheme"
        span = f"The samples run from time {self.time[rows].min():g} to {self.time[rows].max():g}"
        if not folds:
            raise InputError(
                f'{span}, so "{scheme}" leaves the test set empty. Change validation.scheme.'
            )
        for fold in folds:
            for kind, members in (("test", fold.test), ("training", fold.train)):
                if not len(members):
                    sites = len(np.unique(self.observed.site[rows]))
                    raise InputError(
                        f"validation.{key} leaves the {kind} set of {fold.name} empty. {span}, at "
                        f"{sites} places. Change validation.{key}."
                    )
            variable = self.observed.variable
            untrained = np.setdiff1d(variable[fold.test], variable[fold.train])
            if len(untrained) and scheme != "leave-groups-out":
                raise InputError(
                    f"validation.{key} leaves no {untrained[0]} sample to train on in {fold.name}. "
                    f"{span}. Change validation.{key}."
                )
        return folds

    def _weighable(self, fold: Fold, scheme: Scheme) -> Fold:
        """Stop a fold from testing a variable that it never trains on, and so cannot weigh.

        Those samples join the training set, unless that would let it see later times.

        Where the study gave the dates, heads and concentrations stay, so that it hears of this.
        """
        if scheme == "leave-groups-out":
            return fold
        variable = self.observed.variable
        expected = ("head", "concentration") if self._dates_given else ()
        alone = ~np.isin(variable[fold.test], [*np.unique(variable[fold.train]), *expected])
        train = (
            fold.train if scheme in SCHEMES_BY_TIME else np.union1d(fold.train, fold.test[alone])
        )
        return Fold(fold.name, train, fold.test[~alone]) if len(fold.train) else fold

    def inner(self, rows: np.ndarray) -> Fold:
        """Split a training set once more, by the outer scheme if the set allows that."""
        outer, seed = self.scheme(np.arange(len(self.time))), self.settings.seed
        alike: Scheme = "train-test" if outer in SCHEMES_BY_TIME else outer
        plain = replace(self, settings=Validation(seed=seed), calibrated_until=-np.inf)
        scheme = plain._first_that_works([alike, "leave-wells-out", "train-test"], rows)
        return replace(plain, settings=Validation(scheme=scheme, seed=seed)).folds(rows)[-1]

    def _split(self, scheme: Scheme, rows: np.ndarray) -> list[Fold]:
        settings, time, shares = self.settings, self.time[rows], self.observed.shares(rows)
        count = settings.folds if isinstance(settings.folds, int) else None
        if scheme == "leave-wells-out":
            _, first, site = np.unique(
                self.observed.site[rows], return_index=True, return_inverse=True
            )
            groups = len(first) if settings.folds == "each-well" else count or _GROUPS
            return splits.leave_groups_out(
                splits.spatial_groups(self.x[rows[first]], self.y[rows[first]], groups)[site]
            )
        if scheme == "leave-groups-out":
            group = np.unique(self.observed.variable[rows], return_inverse=True)[1]
            # A single group cannot be spared, so its series take turns instead.
            group = group if group.any() else self.observed.site[rows]
            return splits.leave_groups_out(group % (count or _GROUPS))
        if scheme == "shuffle-split":
            return splits.shuffle_split(
                len(rows), count or _GROUPS, settings.test_share, settings.seed
            )
        if scheme == "blocked-k-fold":
            cuts = splits.cut_times(time, shares, np.linspace(0, 1, (count or _GROUPS) + 1)[1:-1])
            return splits.leave_groups_out(np.searchsorted(cuts, time))
        given = settings.origins or ([] if settings.train_until is None else [settings.train_until])
        origins = np.unique([self.calendar.model_time(t, "A time in [validation]") for t in given])
        if not given:
            behind = np.linspace(_FIRST_ORIGIN, 1, (count or _ORIGINS) + 1)[:-1]
            behind = np.array([0.8]) if scheme == "train-test" else behind
            series = self._in_series(rows)
            origins = splits.cut_times(time[series], shares[series], behind)
            unseen = series & self.is_unseen(rows)
            if unseen.any() and len(origins) and origins[0] < self.calibrated_until:
                behind = np.linspace(0, 1, len(behind) + 1)[1:-1]
                later = splits.cut_times(time[unseen], shares[unseen], behind)
                origins = np.append(self.calibrated_until, later)
        if not len(origins):
            return []
        folds = splits.rolling_origin(time, origins + np.abs(origins) * 1e-12)
        if scheme != "wells-and-times":
            return folds
        _, first, site = np.unique(self.observed.site[rows], return_index=True, return_inverse=True)
        groups = max(len(folds), _ORIGINS)
        group = splits.scattered_groups(self.x[rows[first]], self.y[rows[first]], groups)[site]
        return splits.also_leaving_out(folds, np.where(self._can_be_spared(rows), group, -1))

    def _can_be_spared(self, rows: np.ndarray) -> np.ndarray:
        """Mark the rows whose variable is sampled at enough places to leave some of them out."""
        variable, site = self.observed.variable[rows], self.observed.site[rows]
        names = np.unique(variable)
        counts = np.array([len(np.unique(site[variable == name])) for name in names])
        return np.isin(variable, names[counts >= _FEWEST_WELLS])

    def _in_series(self, rows: np.ndarray) -> np.ndarray:
        """Mark the rows whose variable has several times, since only those can be cut by date."""
        variable, time = self.observed.variable[rows], self.time[rows]
        return np.isin(variable, [v for v in np.unique(variable) if np.ptp(time[variable == v])])


def final_hold_out(
    settings: Validation, calendar: Calendar, time: np.ndarray, well: np.ndarray
) -> np.ndarray:
    """Mark the samples that no fit or choice may see, given each one's time and well name."""
    for name in set(settings.hold_out_wells) - set(well.tolist()):
        raise InputError(
            f"validation.hold_out_wells names {name}, which has no samples. Correct the name."
        )
    held = np.isin(well, settings.hold_out_wells)
    if settings.hold_out_after is not None:
        later = time > calendar.model_time(settings.hold_out_after, "validation.hold_out_after")
        if not later.any():
            raise InputError(
                "validation.hold_out_after holds out nothing: the last sample is at time "
                f"{time.max():g}. Make it earlier."
            )
        held |= later
    if held.all():
        raise InputError("The final hold-out in [validation] takes every sample. Make it smaller.")
    return held
