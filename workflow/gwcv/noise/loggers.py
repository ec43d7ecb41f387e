"""The noise of wells that are read many times in one round, as a logger reads them.

A logger is more precise than a tape, but its misfit from one reading to the next is far from
independent. It therefore has a scatter of its own, and its readings count for only what they add.
"""

import numpy as np

# A visit with this many readings is a logger's.
DENSE = 8
# Its readings are taken in this many blocks. Chance alone seldom makes their means vary this much.
_BLOCKS, _BY_CHANCE = 4, 1.5
_MOST_DEVIATIONS, _DEVIATIONS_A_MEDIAN = 5, 1.4826


def visit_sizes(site: np.ndarray, round_time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number each sample's visit, which is its well and round, and count that visit's samples."""
    _, number = np.unique(round_time, return_inverse=True)
    key = site.astype(np.int64) * (number.max(initial=0) + 1) + number
    _, visit, counts = np.unique(key, return_inverse=True, return_counts=True)
    return visit, counts[visit]


def logger_noise(
    site: np.ndarray, round_time: np.ndarray, time: np.ndarray, gaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scatter of each logged sample, and the scatter that its readings amount to.

    The second is that of independent readings whose means over a part of a round would vary as
    much. Both are in the units of the `gaps` from the model, and are NaN for other samples.
    """
    visit, size = visit_sizes(site, round_time)
    scatter, effective = np.full((2, len(gaps)), np.nan)
    dense = np.flatnonzero(size >= DENSE)
    dense = dense[np.lexsort([time[dense], site[dense]])]
    for mine in np.split(dense, np.flatnonzero(np.diff(site[dense])) + 1) if len(dense) else ():
        _, first, own = np.unique(visit[mine], return_index=True, return_inverse=True)
        middles = np.array([np.median(part) for part in np.split(gaps[mine], first[1:])])
        reach = (
            _MOST_DEVIATIONS * _DEVIATIONS_A_MEDIAN * np.median(np.abs(gaps[mine] - middles[own]))
        )
        wander = np.clip(gaps[mine] - middles[own], -reach, reach)
        wander -= (np.bincount(own, wander) / np.bincount(own))[own]
        block = own * _BLOCKS + (np.arange(len(mine)) - first[own]) * _BLOCKS // size[mine]
        between = np.sum(np.bincount(block, wander) ** 2 / np.bincount(block))
        within = wander @ wander / (len(mine) - len(first))
        between /= len(first) * (_BLOCKS - 1)
        scatter[mine] = np.sqrt(within)
        effective[mine] = np.sqrt(between if between > _BY_CHANCE * within else within)
    return scatter, effective
