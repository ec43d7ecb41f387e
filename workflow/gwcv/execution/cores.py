"""The cores that a study may use. A job holds one, and borrows any that lie idle."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import TypeVar

from gwcv.execution.waiting import holding, result_of, thread_pool

Item = TypeVar("Item")
Result = TypeVar("Result")


class Cores:
    """A number of cores that threads share. `idle` counts those that no thread holds."""

    def __init__(self, count: int) -> None:
        self.idle = threading.Semaphore(count)

    def one(self) -> AbstractContextManager[None]:
        """Wait for a core, and hold it until the `with` block ends."""
        return holding(self.idle)


def on_idle_cores(
    cores: Cores | None, work: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Do the work for each item, on this thread and on one more for each core that is idle."""
    if cores is None or len(items) < 2:
        return list(map(work, items))
    idle, numbers, results = cores.idle, list(range(len(items))), {}
    # The threads share one iterator, so each item is taken once.
    turns = iter(numbers)

    def take_turns() -> None:
        try:
            for n in turns:
                results[n] = work(items[n])
        finally:
            # After a failure or an interrupt, the other threads start nothing more.
            numbers.clear()

    with thread_pool(len(items) - 1) as pool:
        helpers: list[Future[None]] = []
        while len(helpers) < len(items) - 1 and idle.acquire(blocking=False):
            helpers.append(pool.submit(take_turns))
            helpers[-1].add_done_callback(lambda _: idle.release())
        take_turns()
        for helper in helpers:
            result_of(helper)
    return [results[n] for n in range(len(items))]
