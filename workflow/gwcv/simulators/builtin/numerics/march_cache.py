"""A cache of the latest marches, which are runs of equal time steps.

A fit asks for derivatives at the point that it has just simulated, so the march can be reused.
"""

import threading
from collections.abc import Hashable

import numpy as np

# The cache holds at most this many numbers, over all its marches.
_BUDGET = 4_000_000


class RecentMarches:
    """The factors and states of the latest marches, by their inputs. Threads may share it."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}
        self._lock = threading.Lock()

    def keep(self, inputs: Hashable, factor: np.ndarray, states: np.ndarray) -> None:
        """Store a march, and drop the oldest ones until the cache is within its budget."""
        with self._lock:
            self._kept.pop(inputs, None)
            self._kept[inputs] = factor, states
            while sum(part.size for pair in self._kept.values() for part in pair) > _BUDGET:
                del self._kept[next(iter(self._kept))]

    def found(self, inputs: Hashable, steps: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the factor and states of the march with these inputs, if it has enough steps."""
        with self._lock:
            kept = self._kept.get(inputs)
        return (kept[0], kept[1][: steps + 1]) if kept and len(kept[1]) > steps else None
