"""Reach a Dask cluster, given its scheduler's address or a client."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from gwcv.errors import InputError, RunError

if TYPE_CHECKING:
    from gwcv.execution.cluster import Cluster


@contextmanager
def connected(scheduler: Any) -> Iterator["Cluster | None"]:
    """Yield the cluster, or None if none was asked for. A client that was passed in stays open."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            'A cluster needs Dask. Install it with pip install "gwcv[dask]".'
        ) from None
    from gwcv.execution.cluster import Cluster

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
