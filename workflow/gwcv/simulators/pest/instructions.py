"""Follow PEST's instruction files.

pyemu's reader lacks tabs and continuation lines, and can misplace a field, so gwcv has its own.
"""

import math
import re
from dataclasses import dataclass
from typing import Literal

from gwcv.decks.text.fortran import number
from gwcv.errors import InputError, RunError

_Kind = Literal["line", "marker", "blank", "tab", "next", "fixed", "near"]
_DUMMY = "dum"
_GAP, _WORD = re.compile(r"[\s,]+"), re.compile(r"[^\s,]+")
# MODFLOW and MT3D write about 1e30 for a cell that is dry or inactive.
_DRY = 9e29


@dataclass(frozen=True)
class Instruction:
    """One instruction, with its marker or observation as `text`, and any count or columns."""

    kind: _Kind
    text: str = ""
    first: int = 0
    last: int = 0

    @classmethod
    def read(cls, word: str) -> "Instruction | None":
        if word == "w":
            return cls("blank")
        if found := re.fullmatch(r"([lt])(\d+)", word):
            return cls("line" if found[1] == "l" else "tab", "", int(found[2]))
        if found := re.fullmatch(r"!(.+)!", word):
            return cls("next", found[1].strip())
        if found := re.fullmatch(r"(\[.+\]|\(.+\))([1-9]\d*):(\d+)", word):
            kind: _Kind = "fixed" if word[0] == "[" else "near"
            return cls(kind, found[1][1:-1].strip(), int(found[2]) - 1, int(found[3]))
        return None

    @property
    def observation(self) -> str:
        return self.text if self.kind != "marker" and self.text != _DUMMY else ""


class _Lost(Exception):
    """An instruction cannot be followed, for this reason."""


@dataclass(frozen=True)
class Instructions:
    """An instruction file, as each line's number and its instructions."""

    name: str
    lines: tuple[tuple[int, tuple[Instruction, ...]], ...]

    @classmethod
    def read(cls, name: str, content: bytes) -> "Instructions":
        first, *rest = content.removeprefix(b"\xef\xbb\xbf").decode("latin-1").split("\n")
        if not (header := re.fullmatch(r"\s*[pj]if\s+([^\w\s!\[\]():&])\s*", first, re.IGNORECASE)):
            raise InputError(
                f'The instruction file {name} must begin with "pif" and its marker, such as '
                '"pif ~". Correct it, and save it as plain text.'
            )
        mark, lines = re.escape(header[1]), list[tuple[int, tuple[Instruction, ...]]]()
        words = re.compile(rf"{mark}([^{mark}]+){mark}|(![^!]*!|[^\s{mark}]+|{mark})")
        for line_number, line in enumerate(rest, 2):
            begun = lines.pop() if line.lstrip().startswith("&") and lines else (line_number, ())
            own = list(begun[1])
            for marker, word in words.findall(line.strip().removeprefix("&")):
                one = Instruction("marker", marker) if marker else Instruction.read(word.lower())
                if one is None:
                    raise InputError(
                        f'{name}, line {line_number} has "{word}", which is no instruction of '
                        "PEST's. Correct it."
                    )
                own.append(one)
            if own:
                lines.append((begun[0], tuple(own)))
        return cls(name, tuple(lines))

    @property
    def observations(self) -> list[str]:
        return [one.observation for _, line in self.lines for one in line if one.observation]

    def values(self, output: str, content: bytes) -> list[float]:
        """Read the observations from the model's `output`. A dry cell's value is NaN."""
        reader, found = _OutputReader(content), list[float]()
        for line_number, line in self.lines:
            try:
                found += reader.follow(line)
            except _Lost as reason:
                raise RunError(
                    f"{self.name}, line {line_number} fails on {output}: {reason}"
                ) from None
        return found


class _OutputReader:
    """A place in a model's output file: a line, and the next column to read."""

    def __init__(self, content: bytes) -> None:
        self._lines = content.decode("latin-1").replace("\r", "").removesuffix("\n").split("\n")
        self._row, self._column = -1, 0

    @property
    def _line(self) -> str:
        if self._row < 0:
            raise _Lost("it reads before any line has been reached")
        return self._lines[self._row]

    def follow(self, line: tuple[Instruction, ...]) -> list[float]:
        opening = next((n for n, one in enumerate(line) if one.kind != "marker"), len(line))
        if opening:
            self._search([one.text for one in line[:opening]])
        found = []
        for one, after in zip(line[opening:], [*line[opening + 1 :], None], strict=False):
            if one.kind in ("next", "fixed", "near"):
                text = self._field(one, after.text if after and after.kind == "marker" else "")
                if one.observation:
                    found.append(self._number(one.observation, text))
            else:
                self._move(one)
        return found

    def _search(self, markers: list[str]) -> None:
        """Go to the next line that holds all the markers with which an instruction line opens."""
        pattern = re.compile(".*?".join(map(re.escape, markers)))
        for row in range(self._row + 1, len(self._lines)):
            if found := pattern.search(self._lines[row]):
                self._row, self._column = row, found.end()
                return
        after = f" after line {self._row + 1}" if self._row >= 0 else ""
        raise _Lost(f'no line{after} holds "{" ... ".join(markers)}"')

    def _move(self, one: Instruction) -> None:
        if one.kind == "line":
            self._row, self._column = self._row + one.first, 0
            if self._row >= len(self._lines):
                raise _Lost(
                    f"it needs line {self._row + 1}, but the file ends at {len(self._lines)}"
                )
        elif one.kind == "tab":
            self._column = one.first
        elif one.kind == "blank":
            if not (gap := _GAP.search(self._line, self._column)):
                raise _Lost(f"line {self._row + 1} has too few values")
            self._column = gap.end()
        elif (place := self._line.find(one.text, self._column)) >= 0:
            self._column = place + len(one.text)
        else:
            raise _Lost(f'the rest of line {self._row + 1} does not hold "{one.text}"')

    def _field(self, one: Instruction, ending: str) -> str:
        """Return an observation's text, which stops at any marker that is its `ending`."""
        line = self._line
        if one.kind == "fixed":
            self._column = one.last
            return line[one.first : one.last]
        if one.kind == "near":
            words = _WORD.finditer(line, self._column)
            word = next((own for own in words if own.end() > one.first), None)
            word = word if word and word.start() < one.last else None
        else:
            word = _WORD.search(line, self._column)
        if word is None:
            raise _Lost(f"line {self._row + 1} has no value for {one.text}")
        stop = line.find(ending, word.start() + 1) if ending else -1
        self._column = min(stop, word.end()) if stop >= 0 else word.end()
        return line[word.start() : self._column]

    def _number(self, name: str, text: str) -> float:
        try:
            value = number(text.strip()) if text.strip() else math.nan
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise _Lost(f'line {self._row + 1} has "{text.strip()}" for {name}, and not a number')
        return value if abs(value) < _DRY else math.nan
