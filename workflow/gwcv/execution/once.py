"""Results that several threads may want, each of which is made only once."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from gwcv.errors import RunError

Result = TypeVar("Result")


class Once(Generic[Result]):
    """Results by their keys. A RunError is remembered too, and a pickled copy starts empty."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Result] = {}
        self._failures: dict[Hashable, str] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Once, ()

    def made(self, key: Hashable, make: Callable[[], Result]) -> Result:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results and key not in self._failures:
                try:
                    self._results[key] = make()
                except RunError as failure:
                    self._failures[key] = str(failure)
        if key in self._failures:
            raise RunError(self._failures[key])
        return self._results[key]
