"""Make a setup's commands act on a copy of its folder, and find the files outside that they use."""

import os
import re
from pathlib import Path

from gwcv.simulators.pest.running import outside_program

NOT_THE_MODEL = (".git", ".venv", "__pycache__", ".ipynb_checkpoints")
# A word of a command, after any sign that it is a file to be written.
_WORD = re.compile(r"""(>\s*)?("[^"]*"|'[^']*'|[^\s;&|<>="']+)""")


def in_a_copy(command: str, folder: Path) -> tuple[str, list[Path]]:
    """Return the command as a copy of the folder needs it, and the outside files that it names."""
    home, outside = folder.resolve(), list[Path]()

    def moved(found: re.Match[str]) -> str:
        word, sign = found[2].strip("\"'"), found[1] or ""
        path = Path(os.path.normpath(home / word.replace("\\", "/")))
        if not (word.startswith("..") or Path(word).is_absolute()):
            outside.extend(filter(None, [outside_program(word)]))
            return found[0]
        # The folder may be reached by a link, but a link within it, as to Python, is kept.
        for place in (path, *path.parents):
            inner = path.relative_to(place)
            if os.path.realpath(place) == str(home) and not set(inner.parts) & set(NOT_THE_MODEL):
                return f'{sign}"{os.curdir}{os.sep}{inner}"'
        if sign or not path.is_file():
            return found[0]
        outside.append(path)
        return f'"{path}"' if word.startswith("..") else found[0]

    return _WORD.sub(moved, command), outside
