"""The cores that a study may use. A job holds one, and borrows any that lie idle."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from gwcv.execution.waiting import holding, result_of, thread_pool

Item = TypeVar("Item")
Result = TypeVar("Result")
_IDLE: ContextVar[threading.Semaphore | None] = ContextVar("idle cores", default=None)


class Cores:
    def __init__(self, count: int) -> None:
        self._idle = threading.Semaphore(count)

    @contextmanager
    def one(self) -> Iterator[None]:
        """Wait for a core. While it is held, `on_idle_cores` may borrow the others."""
        with holding(self._idle):
            token = _IDLE.set(self._idle)
            try:
                yield
            finally:
                _IDLE.reset(token)


def on_idle_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The work for each item, done by this thread and one more for each idle core."""
    idle, left, results = _IDLE.get(), list(range(len(items)))[::-1], {}
    if idle is None or len(items) < 2:
        return list(map(work, items))

    def take_turns() -> None:
        try:
            while True:
                try:
                    n = left.pop()
                except IndexError:
                    return
                results[n] = work(items[n])
        finally:
            # After a failure or an interrupt, the other threads start nothing more.
            left.clear()

    with thread_pool(len(items) - 1) as pool:
        helpers: list[Future[None]] = []
        while len(helpers) < len(items) - 1 and idle.acquire(blocking=False):
            helpers.append(pool.submit(copy_context().run, take_turns))
            helpers[-1].add_done_callback(lambda _: idle.release())
        take_turns()
        for helper in helpers:
            result_of(helper)
    return [results[n] for n in range(len(items))]
