"""The two ways in which a study stops. Each message names the cause and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file or setting cannot be used as it stands. Exit status 2."""


class RunError(RuntimeError):
    """The input was understood, but a model or a calibration failed. Exit status 1."""


class ExtrasFailed(RunError):
    """The results are complete and in place, but the report or the hand-over is missing."""


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    """Turn each of the ways in which memory runs out into a RunError."""
    try:
        yield
    except RunError:
        # It already says what happened, and perhaps that the results are safe.
        raise
    except (MemoryError, OSError, RuntimeError, ImportError) as error:
        if not (
            isinstance(error, MemoryError)
            or getattr(error, "errno", None) == errno.ENOMEM
            or any(words in str(error) for words in ("can't start new thread", "failed to map"))
        ):
            raise
        raise RunError(
            "Memory ran out. Use fewer --jobs, or fewer pilot points, zones or samples; `gwcv "
            "check` estimates what a study needs. Finished fits are kept in the results folder."
        ) from None
