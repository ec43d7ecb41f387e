"""Make a setup's commands act on a copy of its folder, and find the files outside that they use."""

# A word may be too long to name a file, which pathlib would raise as an error.
# ruff: noqa: PTH110, PTH112, PTH113
import os
import re
from pathlib import Path

from gwcv.errors import InputError
from gwcv.simulators.pest.running import outside_program

NOT_THE_MODEL = (".git", ".venv", "__pycache__", ".ipynb_checkpoints")
# A part of a command is a bracket or a word. The word's sign, if it has one, is `cd` or `>`.
_PART = re.compile(
    r"""[()]|(?P<sign>>\s*|(?i:cd|pushd)\s+(?:(?i:/d)\s+)?)?"""
    r"""(?P<word>"[^"]*"|'[^']*'|[^\s;&|<>=,()"']+)"""
)


def in_a_copy(command: str, folder: Path) -> tuple[str, list[Path]]:
    """Return the command as a copy of the folder needs it, and the outside files that it names."""
    reader = _CommandReader(command, folder.resolve())
    return reader.rewritten(command, folder.resolve()), reader.outside


class _CommandReader:
    """A reader of one command, which follows it from folder to folder as the shell would."""

    def __init__(self, command: str, home: Path) -> None:
        self._command, self._home, self.outside = command, home, list[Path]()

    def rewritten(self, text: str, start: Path, quote: str = '"') -> str:
        """Return `text` as the copy needs it, given that it begins to run in the folder `start`.

        A new path that needs quoting is put between two of `quote`.
        """
        # Brackets run in a shell of their own, so a change of folder ends with them.
        folders = [start]

        def part(found: re.Match[str]) -> str:
            if found[0] == "(":
                folders.append(folders[-1])
            elif found[0] == ")" and len(folders) > 1:
                folders.pop()
            if not found["word"]:
                return found[0]
            sign, word, here = found["sign"] or "", found["word"], folders[-1]
            if sign[:1].isalpha():
                folders[-1] = self._entered(word.strip("\"'"), here)
            return sign + self._word(word, here, quote, sign.startswith(">"))

        return _PART.sub(part, text)

    def _word(self, given: str, here: Path, quote: str, is_written: bool) -> str:
        """Return one word as the copy needs it. A quoted word may be a whole command."""
        is_quoted = given[0] in "\"'"
        word, quote = (given[1:-1], given[0]) if is_quoted else (given, quote)
        if is_quoted and not is_written and _is_command(word, here):
            inner = self.rewritten(word, here, "'" if quote == '"' else '"')
            return f"{quote}{inner}{quote}"
        if (moved := self._moved(word, here, is_written)) is None:
            return given
        is_plain = re.fullmatch(r"[\w./\\:-]+", moved) and not is_quoted
        return moved if is_plain else f"{quote}{moved}{quote}"

    def _moved(self, word: str, here: Path, is_written: bool) -> str | None:
        """Return the path that the copy needs in place of a word, or None if the word will do."""
        path, is_absolute = _reached(word, here), Path(word).is_absolute()
        goes_up = ".." in Path(word.replace("\\", "/")).parts and not is_absolute
        if not (goes_up or is_absolute):
            self.outside.extend(filter(None, [outside_program(word)]))
            return None
        if inside := self._inside(path):
            moved = os.path.relpath(inside, here)
            # A bare name would be sought on PATH.
            return moved if inside == here else os.curdir + os.sep + moved
        if is_written and goes_up:
            raise self._refusal(f"writes {word}")
        if is_written or not os.path.isfile(path):
            return None
        self.outside.append(path)
        return str(path) if goes_up else None

    def _entered(self, word: str, here: Path) -> Path:
        inside = self._inside(_reached(word, here))
        if inside is None or re.search(r"[$%`]|^~", word):
            raise self._refusal(f"goes to {word}")
        return inside

    def _inside(self, path: Path) -> Path | None:
        """Return a path as it lies in the setup's folder, or None if a copy would not hold it."""
        # The folder may be reached by a link, but a link within it, as to Python, is kept.
        for place in (path, *path.parents):
            inner = path.relative_to(place)
            is_home = os.path.realpath(place) == str(self._home)
            if is_home and not set(inner.parts) & set(NOT_THE_MODEL):
                return self._home / inner
        return None

    def _refusal(self, deed: str) -> InputError:
        return InputError(
            f"The command `{self._command}` {deed}, which may lie outside a copy of the control "
            "file's folder. Keep all that the model writes in that folder or below it."
        )


def _is_command(quoted: str, here: Path) -> bool:
    """Tell whether some quoted text is a command, and not a path that has spaces in it."""
    path = _reached(quoted, here)
    is_path = os.path.exists(path) or (os.path.isdir(path.parent) and " " not in path.name)
    return " " in quoted and not is_path


def _reached(word: str, here: Path) -> Path:
    return Path(os.path.normpath(here / word.replace("\\", "/")))
