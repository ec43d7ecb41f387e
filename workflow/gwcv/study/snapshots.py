"""The paths of the files that stand for a study's Python objects."""

from contextlib import ExitStack
from pathlib import Path, PosixPath
from typing import TYPE_CHECKING, Any, Self
from weakref import finalize

from gwcv.execution.children import scratch_folder

# Before Python 3.12, only this system's own kind of path can be subclassed.
if TYPE_CHECKING:
    _SystemPath = PosixPath
else:
    _SystemPath = type(Path())


class Snapshot(_SystemPath):
    """The path of a temporary file, whose folder is removed once nothing holds this path.

    The path owns the folder, and not the study, so that copies and parts of a study keep working.
    """

    @classmethod
    def named(cls, name: str) -> Self:
        """Return the path of a file that is yet to be written, in a new folder of its own."""
        removal = ExitStack()
        path = cls(removal.enter_context(scratch_folder()), name)
        finalize(path, removal.close)
        return path

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
