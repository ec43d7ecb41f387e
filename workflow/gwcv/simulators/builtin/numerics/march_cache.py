"""The latest marches. A fit asks for slopes where it has just run, and need not run again."""

import threading
from collections.abc import Hashable

import numpy as np

# In numbers, over all the marches that are kept.
_BUDGET = 4_000_000


class RecentMarches:
    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}
        self._lock = threading.Lock()

    def keep(self, inputs: Hashable, factor: np.ndarray, states: np.ndarray) -> None:
        with self._lock:
            self._kept.pop(inputs, None)
            self._kept[inputs] = factor, states
            while sum(part.size for pair in self._kept.values() for part in pair) > _BUDGET:
                del self._kept[next(iter(self._kept))]

    def found(self, inputs: Hashable, steps: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The factor and states of a march from these very inputs, if it went as far."""
        with self._lock:
            kept = self._kept.get(inputs)
        return (kept[0], kept[1][: steps + 1]) if kept and len(kept[1]) > steps else None
