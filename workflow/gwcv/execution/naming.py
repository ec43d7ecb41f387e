"""Names for files and folders that must not replace any that exist."""

import os
from collections.abc import Container
from itertools import count
from pathlib import Path


def unused(wanted: Path, reserved: Container[Path] = ()) -> Path:
    """Return the wanted path or, if that is taken, the same with a number before its ending."""
    numbered = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
    return next(path for path in numbered if not (os.path.lexists(path) or path in reserved))
