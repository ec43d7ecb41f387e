"""Read MODFLOW 6 input as blocks between BEGIN and END, which remember where they stand."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from gwcv.decks.text.fortran import Cursor, Edit, Span, capitals, number
from gwcv.errors import InputError

Line = Sequence[str]

# The spaces are listed, since \s would split a name at the second byte of some accented letters.
WORD = re.compile(r"""'[^']*'|"[^"]*"|[^ \t\r\n,]+""")
COMMENT = ("#", "!", "//")
_BEGIN_OR_END = re.compile(r"\n[ \t]*(BEGIN|END)(?![^ \t\r\n,])([^\n]*)", re.IGNORECASE)
_LARGEST_INTEGER = 2**31 - 1


def split(line: str) -> list[str]:
    """Return a line's words before any comment. Quotes stay, so that it can be written back."""
    found = WORD.findall(line)
    return found[: next((n for n, word in enumerate(found) if word.startswith(COMMENT)), None)]


def bare(word: str) -> str:
    """Return a keyword or a name as MODFLOW compares it: in capitals, without quotes."""
    return capitals(word.strip("'\""))


def lines_of(text: str) -> list[list[str]]:
    """Split a text into lines of words, without comments or blank lines."""
    return [line for line in map(split, text.split("\n")) if line]


def body_text(lines: Iterable[Line]) -> str:
    return "".join(f"  {' '.join(line)}\n" for line in lines)


def block_text(heading: str, body: str) -> str:
    return f"BEGIN {heading}\n{body}END {heading}\n"


@dataclass(frozen=True)
class InputBlock:
    """One block of a file. `whole` takes in the BEGIN and END lines, and `body` lies between."""

    name: str
    label: str
    whole: Span
    body: Span
    texts: Mapping[str, str]

    @property
    def text(self) -> str:
        return self.texts[self.body.file][self.body.start : self.body.stop]

    @cached_property
    def external(self) -> list[str] | None:
        """The OPEN/CLOSE line, if the block starts in another file."""
        first = next((line for line in map(split, self.text.split("\n")) if line), [""])
        if bare(first[0]) != "OPEN/CLOSE":
            return None
        if len(first) < 2:
            raise self._error_at(self.body, "OPEN/CLOSE needs a file name", first)
        return first

    @cached_property
    def lines(self) -> list[list[str]]:
        """The words of each line, including the lines of an OPEN/CLOSE file.

        After such a file MODFLOW reads on in the block, unless the file says END.
        """
        own = lines_of(self.text)
        if not self.external:
            return own
        opened = lines_of(self.texts[self.external[1]])
        end = next((n for n, line in enumerate(opened) if line[0].upper() == "END"), None)
        return opened + own[1:] if end is None else opened[:end]

    def error(self, problem: str, line: Line = ()) -> InputError:
        """Make an error that points to `line`, or else to the start of the block."""
        if line and self.external and list(line) not in lines_of(self.text):
            file = self.external[1]
            return self._error_at(Span(file, 0, len(self.texts[file])), problem, line)
        return self._error_at(self.body, problem, line)

    def _error_at(self, span: Span, problem: str, line: Line) -> InputError:
        cursor = Cursor(span.file, self.texts[span.file], span.start)
        while line and cursor.position < span.stop:
            if split(cursor.line()) == list(line):
                break
        else:
            cursor.position = span.start
        return cursor.error(f"in the {self.name} block, {problem}")

    def real(self, line: Line, column: int) -> float:
        try:
            return number(line[column])
        except (ValueError, IndexError):
            raise self.error(f"a number is missing from '{' '.join(line)}'", line) from None

    def integer(self, line: Line, column: int, least: int = 1) -> int:
        value = self.real(line, column)
        if not (value.is_integer() and least <= value <= _LARGEST_INTEGER):
            raise self.error(
                f"'{' '.join(line)}' has {line[column]} in place of a whole number from {least} "
                f"to {_LARGEST_INTEGER:,}",
                line,
            )
        return int(value)

    @cached_property
    def period(self) -> int:
        """The period of a PERIOD block, counted from zero."""
        return self.integer(["PERIOD", *self.label.split()], 1) - 1

    def replaced(self, lines: Iterable[Line]) -> Edit:
        """Return the edit that puts these lines in place of the block's body."""
        return self.body, body_text(lines)


class Package:
    """One input file of a simulation, read as blocks."""

    def __init__(self, file: str, texts: Mapping[str, str], kind: str = "", name: str = "") -> None:
        self.file = file
        self.texts = texts
        self.kind = kind
        self.name = name

    @cached_property
    def blocks(self) -> list[InputBlock]:
        text, found, opened = self.texts[self.file], [], None
        # The added line break shifts each match by one, onto the start of its line.
        for mark in _BEGIN_OR_END.finditer("\n" + text):
            if mark[1].upper() == "BEGIN":
                if opened:
                    break
                opened = mark
            elif opened:
                name, label, *_ = *map(bare, split(opened[2])), "", ""
                whole = Span(self.file, opened.start(), min(mark.end(), len(text)))
                body = Span(self.file, opened.end(), mark.start())
                found.append(InputBlock(name, label, whole, body, self.texts))
                opened = None
            else:
                raise self._error_at(mark.end(), "this END has no BEGIN")
        if opened:
            raise self._error_at(opened.end(), "this block has no END")
        return found

    def _error_at(self, position: int, problem: str) -> InputError:
        return Cursor(self.file, self.texts[self.file], position).error(problem)

    def check_is_text(self) -> None:
        if (position := self.texts[self.file].find("\0")) >= 0:
            raise self._error_at(position + 1, "this is binary or UTF-16, and not plain text")

    def named(self, name: str) -> list[InputBlock]:
        """Return all the blocks with this name."""
        return [block for block in self.blocks if block.name == name]

    def block(self, name: str) -> InputBlock:
        """Return the first block with this name, which must exist."""
        if not self.named(name):
            raise InputError(
                f"{self.file} has no {name} block. Check that the deck runs as it stands."
            )
        return self.named(name)[0]

    def lines(self, name: str) -> list[list[str]]:
        """Return the lines of all the blocks with this name."""
        return [line for block in self.named(name) for line in block.lines]

    def settings(self, name: str) -> dict[str, list[str]]:
        """Return the words after each keyword, in the blocks with this name."""
        return {bare(line[0]): line[1:] for line in self.lines(name)}

    @cached_property
    def options(self) -> dict[str, list[str]]:
        return self.settings("OPTIONS")

    def with_options(self, lines: Iterable[Line]) -> Edit:
        """Return the edit that replaces the OPTIONS block, or adds one."""
        if self.named("OPTIONS"):
            return self.block("OPTIONS").replaced(lines)
        return Span(self.file, 0, 0), block_text("OPTIONS", body_text(lines))

    @cached_property
    def auxiliary(self) -> list[str]:
        """The names of the package's auxiliary variables."""
        lines = [line for line in self.lines("OPTIONS") if bare(line[0]) in ("AUXILIARY", "AUX")]
        return [bare(name) for line in lines for name in line[1:]]

    def input_files(self, kind: str, name: str = "OPTIONS") -> list[str]:
        """List the files named after FILEIN on a block's lines of one kind, or of all if ""."""
        files = []
        for block in self.named(name):
            for line in (line for line in block.lines if kind in ("", bare(line[0]))):
                named = [file for word, file in pairwise(line) if bare(word) == "FILEIN"]
                if not named:
                    raise block.error(f"FILEIN and a file name must follow {line[0]}", line)
                files.append(named[0])
        return files

    def setting(self, name: str, key: str) -> tuple[InputBlock, Line]:
        """Find the last line that starts with `key` in the blocks called `name`, and its block."""
        found = [(b, line) for b in self.named(name) for line in b.lines if bare(line[0]) == key]
        if not found:
            raise self.block(name).error(f"{key} is missing")
        return found[-1]

    def real(self, name: str, key: str, default: float) -> float:
        """Read a numeric setting from the blocks called `name`."""
        if key not in self.settings(name):
            return default
        block, line = self.setting(name, key)
        return block.real(line, 1)

    def count(self, key: str, default: int | None = None, least: int = 1) -> int:
        """Read a whole number from the DIMENSIONS block."""
        if default is not None and key not in self.settings("DIMENSIONS"):
            return default
        block, line = self.setting("DIMENSIONS", key)
        return block.integer(line, 1, least)
