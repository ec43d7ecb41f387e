"""Ways to wait that Ctrl-C can interrupt.

On Windows, Python notices Ctrl-C only after a wait for a lock, a thread or a process has ended.
The main thread therefore never waits for longer than a moment at a time.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

Result = TypeVar("Result")
_MOMENT_SECONDS = 0.2


def first_finished(futures: Iterable[Future[Any]]) -> set[Future[Any]]:
    """Wait until at least one of the futures has finished, and return those that have."""
    futures = list(futures)
    while not (done := wait(futures, _MOMENT_SECONDS, FIRST_COMPLETED).done):
        pass
    return done


def result_of(future: Future[Result]) -> Result:
    first_finished([future])
    return future.result()


def interruptibly(blocking: Callable[[], Result]) -> Result:
    """Make a call that may block for long. After Ctrl-C, the call is left to end by itself."""
    if threading.current_thread() is not threading.main_thread():
        return blocking()
    future: Future[Result] = Future()

    def call() -> None:
        try:
            future.set_result(blocking())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return result_of(future)


@contextmanager
def holding(semaphore: threading.Semaphore) -> Iterator[None]:
    while not semaphore.acquire(timeout=_MOMENT_SECONDS):
        pass
    try:
        yield
    finally:
        semaphore.release()


@contextmanager
def thread_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool that, when it is left, finishes the work that it has begun and no more."""
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        interruptibly(lambda: pool.shutdown(cancel_futures=True))
