"""Ways to divide samples into training and test sets. Each returns rows of the samples."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Fold:
    """The rows of the samples that a fit trains on, and those that test it."""

    name: str
    train: np.ndarray
    test: np.ndarray

    def within(self, rows: np.ndarray) -> "Fold":
        """Renumber a fold that was made among these rows, so that it refers to the whole table."""
        return Fold(self.name, rows[self.train], rows[self.test])


def _fold(number: int, train: np.ndarray, test: np.ndarray) -> Fold:
    return Fold(f"fold {number}", np.flatnonzero(train), np.flatnonzero(test))


def cut_times(time: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the sample times that best leave these shares behind, but never the last time."""
    times, index = np.unique(time, return_inverse=True)
    behind = np.cumsum(np.bincount(index, weights))[:-1] / weights.sum()
    if not len(behind):
        return times[:0]
    return np.unique(times[np.abs(behind[:, None] - shares).argmin(axis=0)])


def rolling_origin(time: np.ndarray, origins: np.ndarray) -> list[Fold]:
    """Train up to each origin and test up to the next, so that no sample is tested twice.

    One origin is a plain train-test split.
    """
    ends = [*origins[1:], np.inf]
    return [
        _fold(number, time <= origin, (time > origin) & (time <= end))
        for number, (origin, end) in enumerate(zip(origins, ends, strict=True), 1)
    ]


def leave_groups_out(group: np.ndarray) -> list[Fold]:
    """Test each group in turn. Blocks of time and clusters of wells are both groups."""
    return [_fold(n, group != left, group == left) for n, left in enumerate(np.unique(group), 1)]


def spatial_groups(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """Label places so that groups are compact and equal in size, by halving the longer side."""
    if count < 2 or len(x) < 2:
        return np.zeros(len(x), int)
    count = min(count, len(x))
    order = np.argsort(x if np.ptp(x) >= np.ptp(y) else y, kind="stable")
    few = count // 2
    low, high = np.split(order, [round(len(x) * few / count)])
    labels = np.empty(len(x), int)
    labels[low] = spatial_groups(x[low], y[low], few)
    labels[high] = few + spatial_groups(x[high], y[high], count - few)
    return labels


def scattered_groups(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """Label places so that each group is spread among the others, by dealing out neighbours."""
    return spatial_groups(x, y, len(x)) % count


def also_leaving_out(folds: list[Fold], group: np.ndarray) -> list[Fold]:
    """Move the training samples of one group into each fold's test, taking the groups in turn."""
    found = []
    for number, fold in enumerate(folds):
        left = group[fold.train] == number
        found.append(Fold(fold.name, fold.train[~left], np.union1d(fold.test, fold.train[left])))
    return found


def shuffle_split(size: int, count: int, test_share: float, seed: int) -> list[Fold]:
    generator = np.random.default_rng(seed)
    tested = (generator.permutation(size) < max(round(test_share * size), 1) for _ in range(count))
    return [_fold(number, ~test, test) for number, test in enumerate(tested, 1)]
