"""MODFLOW 6 input: blocks between BEGIN and END, which remember where they stand."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from gwcv.decks.fortran import Cursor, Edit, Span, number
from gwcv.errors import InputError

Line = Sequence[str]

# Not \s, which would split a name at the second byte of some accented letters.
WORD = re.compile(r"""'[^']*'|"[^"]*"|[^ \t\r\n,]+""")
COMMENT = ("#", "!", "//")
_MARK = re.compile(r"\n[ \t]*(BEGIN|END)\b([^\n]*)", re.IGNORECASE)


def split(line: str) -> list[str]:
    """The words before any comment. Quotes stay, so that a line can be written back."""
    found = WORD.findall(line)
    return found[: next((n for n, word in enumerate(found) if word.startswith(COMMENT)), None)]


def bare(word: str) -> str:
    """A keyword or a name, as MODFLOW compares them."""
    return word.strip("'\"").upper()


def lines_of(text: str) -> list[list[str]]:
    return [line for line in map(split, text.split("\n")) if line]


def body_text(lines: Iterable[Line]) -> str:
    return "".join(f"  {' '.join(line)}\n" for line in lines)


def block_text(heading: str, body: str) -> str:
    return f"BEGIN {heading}\n{body}END {heading}\n"


@dataclass(frozen=True)
class Block:
    """`whole` takes in the BEGIN and END lines, and `body` lies between them."""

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
        """The OPEN/CLOSE line, if another file holds the block."""
        first = next((line for line in map(split, self.text.split("\n")) if line), [""])
        return first if bare(first[0]) == "OPEN/CLOSE" and len(first) > 1 else None

    @cached_property
    def lines(self) -> list[list[str]]:
        return lines_of(self.texts[self.external[1]] if self.external else self.text)

    def cursor(self) -> Cursor:
        cursor = Cursor(self.body.file, self.texts[self.body.file])
        cursor.position = self.body.start
        return cursor

    def error(self, problem: str) -> InputError:
        return self.cursor().error(f"in the {self.name} block, {problem}")

    def real(self, line: Line, column: int) -> float:
        try:
            return number(line[column])
        except (ValueError, IndexError):
            raise self.error(f"a number is missing from '{' '.join(line)}'") from None

    @property
    def period(self) -> int:
        """Counted from zero."""
        return int(self.real(["PERIOD", self.label], 1)) - 1

    def replaced(self, lines: Iterable[Line]) -> Edit:
        return self.body, body_text(lines)


class Package:
    """One input file."""

    def __init__(self, file: str, texts: Mapping[str, str], kind: str = "", name: str = "") -> None:
        self.file = file
        self.texts = texts
        self.kind = kind
        self.name = name

    @cached_property
    def blocks(self) -> list[Block]:
        text, found, opened = self.texts[self.file], [], None
        # The added line break shifts each match by one, onto the start of its line.
        for mark in _MARK.finditer("\n" + text):
            if mark[1].upper() == "BEGIN":
                if opened:
                    break
                opened = mark
            elif opened:
                name, label, *_ = *map(bare, split(opened[2])), "", ""
                whole = Span(self.file, opened.start(), min(mark.end(), len(text)))
                body = Span(self.file, opened.end(), mark.start())
                found.append(Block(name, label, whole, body, self.texts))
                opened = None
        if opened:
            cursor = Cursor(self.file, text)
            cursor.position = opened.end()
            raise cursor.error("this block has no END")
        return found

    def named(self, name: str) -> list[Block]:
        return [block for block in self.blocks if block.name == name]

    def block(self, name: str) -> Block:
        if not self.named(name):
            raise InputError(
                f"{self.file} has no {name} block. Check that the deck runs as it stands."
            )
        return self.named(name)[0]

    def lines(self, name: str) -> list[list[str]]:
        return [line for block in self.named(name) for line in block.lines]

    def settings(self, name: str) -> dict[str, list[str]]:
        return {bare(line[0]): line[1:] for line in self.lines(name)}

    @cached_property
    def options(self) -> dict[str, list[str]]:
        return self.settings("OPTIONS")

    def real(self, name: str, key: str, default: float | None = None) -> float:
        """A numeric setting of one block."""
        given = self.settings(name).get(key)
        if given is None and default is not None:
            return default
        return self.block(name).real([key, *(given or ())], 1)
