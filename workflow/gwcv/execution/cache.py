"""Results of pure jobs, kept on disk under a hash of their inputs."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary
from zipfile import BadZipFile

from gwcv.execution import records
from gwcv.execution.waiting import holding

Result = TypeVar("Result")
_IN_FLIGHT: WeakValueDictionary[Path, threading.Semaphore] = WeakValueDictionary()
_REGISTERING = threading.Lock()


def cached(
    folder: Path | None,
    inputs: object,
    kind: type[Result],
    compute: Callable[[], Result],
    *parts: type,
) -> Result:
    """Return a job's stored result, or compute and store it. Failures are never stored.

    If another thread is computing the same job, this one waits for it.
    """
    if folder is None:
        return compute()
    path = folder / f"{records.fingerprint(inputs)}.npz"
    with _REGISTERING:
        turn = _IN_FLIGHT.setdefault(path, threading.Semaphore())
    with holding(turn):
        # A missing or damaged entry is simply computed again.
        with suppress(OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile):
            return records.load(path, [kind, *parts])
        result = compute()
        records.save(path, result)
        return result
