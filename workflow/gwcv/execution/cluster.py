"""Hand work to Dask's workers, which need share no files with this machine."""

import pickle
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from gwcv import __version__
from gwcv.errors import InputError, RunError
from gwcv.execution.waiting import interruptibly

Result = TypeVar("Result")


class Cluster:
    """The workers of a Dask client."""

    # Local threads that do nothing but wait for a worker. A cluster may grow, so there are many.
    waiting_threads = 64

    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: dict[int, tuple[object, Any]] = {}
        self._pending: set[Any] = set()
        self._sending = threading.Lock()

    def call(self, work: Callable[..., Result], shared: object, *arguments: object) -> Result:
        """Call `work(shared, *arguments)` on a worker. `shared` may be large, and is sent once."""
        with self._sending, warnings.catch_warnings():
            if id(shared) not in self._sent:
                warnings.filterwarnings("ignore", "Sending large graph")
                # As a task rather than scattered data, it survives the loss of any worker.
                self._sent[id(shared)] = shared, self._client.submit(bytes, pickle.dumps(shared))
        parcel = self._sent[id(shared)][1]
        future = self._client.submit(
            _on_worker, __version__, parcel, pickle.dumps((work, arguments)), pure=False
        )
        self._pending.add(future)
        try:
            return pickle.loads(interruptibly(future.result))
        finally:
            self._pending.discard(future)

    def stop(self) -> None:
        with suppress(OSError):
            self._client.cancel(list(self._pending))


@lru_cache(maxsize=8)
def _unpacked(parcel: bytes) -> object:
    threadpool_limits(1)
    return pickle.loads(parcel)


def _on_worker(version: str, parcel: bytes, task: bytes) -> bytes:
    if version != __version__:
        raise OSError(f"A worker has gwcv {__version__}, not {version}. Install the same on all.")
    work, arguments = pickle.loads(task)
    return pickle.dumps(work(_unpacked(parcel), *arguments))


@contextmanager
def connected(scheduler: Any) -> Iterator[Cluster | None]:
    """Yield the cluster at an address or of a client, which stays open, or None for None."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            'A cluster needs Dask. Install it with pip install "gwcv[dask]".'
        ) from None

    with ExitStack() as held:
        if isinstance(scheduler, str):
            try:
                # With no address Dask would start a cluster of its own.
                scheduler = held.enter_context(
                    Client(scheduler or "-", timeout=10, set_as_default=False)
                )
            except (OSError, ValueError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {scheduler} ({error}). Check the address."
                ) from None
        try:
            yield Cluster(scheduler)
        except (KilledWorker, CancelledError):
            raise RunError(
                "The cluster lost its scheduler, or its workers died again and again. See their "
                "logs. The same command carries on from here."
            ) from None
