"""Results of pure jobs, kept on disk under a hash of their inputs."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

from gwcv.execution import records

Result = TypeVar("Result")


def cached(
    folder: Path | None, inputs: object, kind: type[Result], compute: Callable[[], Result]
) -> Result:
    if folder is None:
        return compute()
    path = folder / f"{records.fingerprint(inputs)}.npz"
    # A missing or damaged entry is simply computed again.
    with suppress(OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile):
        return records.load(path, [kind])
    result = compute()
    records.save(path, result)
    return result
