"""A cache of the latest results of the simulator's work.

A fit asks for derivatives at the point that it has just simulated, so that work can be reused.
"""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Recent(Generic[Result]):
    """The latest results by their inputs, within a `budget` of numbers. Threads may share it."""

    def __init__(self, budget: int) -> None:
        self._budget, self._lock = budget, threading.Lock()
        self._kept: dict[Hashable, tuple[Result, int]] = {}
        self._size = 0

    def keep(self, inputs: Hashable, result: Result, size: int) -> None:
        """Store a result of this many numbers, and drop the oldest until the rest fit."""
        with self._lock:
            self._size += size - (self._kept.pop(inputs)[1] if inputs in self._kept else 0)
            self._kept[inputs] = result, size
            while self._size > self._budget:
                self._size -= self._kept.pop(next(iter(self._kept)))[1]

    def found(self, inputs: Hashable) -> Result | None:
        with self._lock:
            return self._kept[inputs][0] if inputs in self._kept else None
