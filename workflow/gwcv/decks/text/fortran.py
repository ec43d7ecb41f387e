"""Read text as a Fortran program does, remembering where each value stands."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from gwcv.errors import InputError

# Without ASCII, some bytes of accented letters would count as spaces.
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,]+)""", re.ASCII)
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[EDQ]([+-]?\d+)|([+-]\d+))?")
_GROUP = re.compile(r"(\d*)\(([^()]*)\)")
_DESCRIPTOR = re.compile(r"([+-]?\d+P)|(\d*)X|(\d*)(ES|EN|[FEGDIL])(\d+)(?:\.(\d+))?(?:E\d)?")
_REPEAT = re.compile(r"([0-9]{1,10})\*(.*)")
# A format that asks for longer lines than this is damaged.
_LONGEST_LINE = 2_000_000


@dataclass(frozen=True)
class Span:
    """A run of characters in one of a deck's files."""

    file: str
    start: int
    stop: int


Edit = tuple[Span, str]


def words(line: str) -> list[str]:
    """Split a line at spaces and commas. Quotes keep a file name whole."""
    return ["".join(forms) for forms in _WORD.findall(line)]


def capitals(word: str) -> str:
    """Put plain letters in capitals, as the programs do. An accented capital may not fit a byte."""
    return word.encode("latin-1").upper().decode("latin-1")


def is_whole(word: str) -> bool:
    return bool(re.fullmatch(r"[+-]?[0-9]{1,10}", word))


def number(field: str, decimals: int = 0, scale: int = 0) -> float:
    """Read a numeric field as Fortran does, or raise ValueError.

    A blank field is zero, and one with no point has `decimals` implied. One with no exponent is
    divided by ten to the power `scale`.
    """
    text = "".join(field.split()).upper()
    if not text:
        return 0.0
    match = _NUMBER.fullmatch(text)
    if not match:
        raise ValueError(field.strip())
    digits, exponent = match[1], match[2] or match[3]
    power = (int(exponent) if exponent else -scale) - (0 if "." in digits else decimals)
    if not math.isfinite(value := float(f"{digits}e{power}")):
        raise ValueError(field.strip())
    return value


def is_number(field: str) -> bool:
    try:
        number(field)
    except ValueError:
        return False
    return True


@lru_cache(maxsize=4096)
def fit_field(value: float, width: int = 10) -> str:
    """Write a real number as precisely as fits a fixed field with no implied point."""
    spellings = (text for digits in range(width, 0, -1) for text in _spellings(value, digits))
    return next(text for text in spellings if len(text) <= width).rjust(width)


def _spellings(value: float, digits: int) -> Iterator[str]:
    plain = re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}")
    yield plain
    yield re.sub(r"^(-?)0\.", r"\1.", plain)
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    yield f"{mantissa.replace('.', '')}e{int(exponent) - digits + 1}"


LineFields = tuple[tuple[int, int, int, int], ...]


@cache
def _layouts(format_text: str) -> tuple[LineFields, LineFields]:
    """Return a format's fields on its first line, and on later lines.

    Later lines start again at the format's last group.
    """
    text = format_text.upper().replace(" ", "")
    if not (text.startswith("(") and ")" in text):
        raise ValueError(format_text)
    text = masked = text[1 : text.rindex(")")]
    while _GROUP.search(masked):
        masked = _GROUP.sub(lambda group: "[".ljust(len(group[0]), "_"), masked)
    first = _layout(text)
    return first, _layout(text[max(masked.rfind("["), 0) :], first[-1][3])


def _expand_group(group: re.Match[str]) -> str:
    count = int(group[1] or 1)
    if count * (len(group[2]) + 1) > _LONGEST_LINE:
        raise ValueError(group[0])
    return ",".join([group[2]] * count)


def _layout(text: str, scale: int = 0) -> LineFields:
    """Return the columns skipped, width, implied decimals and scale of each field on a line."""
    while _GROUP.search(text):
        text = _GROUP.sub(_expand_group, text)
    if _DESCRIPTOR.sub("", text).strip(","):
        raise ValueError(text)
    fields, skip, columns = [], 0, 0
    for item in _DESCRIPTOR.finditer(text):
        if item[1]:
            scale = int(item[1][:-1])
        elif item[4] is None:
            skip += int(item[2] or 1)
        else:
            repeats, width, decimals = int(item[3] or 1), int(item[5]), int(item[6] or 0)
            real, columns = item[4] != "I", columns + repeats * width
            if not width or columns > _LONGEST_LINE:
                raise ValueError(text)
            for _ in range(repeats):
                fields.append((skip, width, decimals, scale) if real else (skip, width, 0, 0))
                skip = 0
    if not fields:
        raise ValueError(text)
    return tuple(fields)


class Cursor:
    """A reading position in one file, whose text holds one character for each byte."""

    def __init__(self, file: str, text: str, position: int = 0) -> None:
        self.file = file
        self.text = text
        self.position = position

    def error(self, problem: str) -> InputError:
        """Make an error that names the file and the line that was last read."""
        line = self.text.count("\n", 0, max(self.position - 1, 0)) + 1
        return InputError(
            f"{self.file}, line {line}: {problem}. Check that the deck runs as it stands."
        )

    def since(self, start: int) -> Span:
        """Return the span from `start` to the present position."""
        return Span(self.file, start, self.position)

    def insertion(self, lines: str) -> Edit:
        """Return the edit that puts whole lines here, even after a last line with no ending."""
        ending = "" if self.text[self.position - 1 : self.position] == "\n" else "\n"
        return self.since(self.position), ending + lines

    def peek(self) -> str:
        """Return the rest of the line without moving."""
        stop = self.text.find("\n", self.position)
        return self.text[self.position : None if stop < 0 else stop]

    def line(self) -> str:
        """Read the rest of the line."""
        if self.position >= len(self.text):
            raise self.error("the file ends too soon")
        line = self.peek()
        self.position = min(self.position + len(line) + 1, len(self.text))
        return line.rstrip("\r")

    def filled_line(self) -> list[str]:
        """Read the words of the next line that has any, as a list-directed read would."""
        while not (found := words(self.line())):
            pass
        return found

    def word_span(self, index: int) -> Span:
        """Return the span of a word on the coming line, or an empty span if there are too few."""
        spans = [word.span() for word in _WORD.finditer(self.peek())]
        start, stop = spans[index] if index < len(spans) else (0, 0)
        return Span(self.file, self.position + start, self.position + stop)

    def field_edit(self, index: int, value: int, free: bool) -> Edit:
        """Return the edit that sets a whole number on the coming line, however short that is."""
        line = self.peek().rstrip("\r")
        if not free and "," not in line[: 10 * index + 10]:
            start, stop = (min(10 * n, len(line)) for n in (index, index + 1))
            span = Span(self.file, self.position + start, self.position + stop)
            return span, f"{value:{10 * index + 10 - start}}"
        if (missing := index - len(words(line))) < 0:
            return self.word_span(index), str(value)
        end = self.position + len(line)
        return Span(self.file, end, end), f"{' 0' * missing} {value}"

    def field_span(self, index: int, free: bool) -> Span:
        """Return the span of a whole number on the coming line, which may be blank or missing."""
        return self.field_edit(index, 0, free)[0]

    def skip_comments(self) -> None:
        while self.peek().startswith("#"):
            self.line()

    def numbers(self, fields: list[str], count: int) -> list[float]:
        """Convert the first `count` words to numbers. Missing ones are zero, as in MODFLOW."""
        try:
            return [number(field) for field in fields[:count]] + [0.0] * (count - len(fields))
        except ValueError as wrong:
            raise self.error(f"expected a number but found '{wrong}'") from None

    def free(self, count: int) -> np.ndarray:
        """Read numbers in list-directed form, from a new line and over as many as they take."""
        fields = self._free_fields(count)
        return np.array(self.numbers(fields, len(fields)))

    def placed(self, count: int) -> list[tuple[float, Span]]:
        """Read numbers as `free` does, each with its span. One that shares its text is an error."""
        spans: list[Span] = []
        while len(spans) < count:
            start = self.position
            found = _WORD.finditer(self.line())
            spans += [Span(self.file, start + word.start(), start + word.end()) for word in found]
        fields = [self.text[span.start : span.stop] for span in spans[:count]]
        return list(zip(self.numbers(fields, count), spans, strict=False))

    def free_array(self, count: int) -> np.ndarray:
        """Read free-format numbers quickly. NaN passes, as FloPy writes it in inactive cells."""
        fields = self._free_fields(count)
        try:
            return np.array(fields, dtype=float)
        except ValueError:
            return np.array(self.numbers(fields, count))

    def _free_fields(self, count: int) -> list[str]:
        fields: list[str] = []
        while len(fields) < count:
            line = self.line()
            found = line.replace(",", " ").split()
            if "*" not in line:
                fields += found
                continue
            for field in found:
                repeat = _REPEAT.fullmatch(field)
                fields += [repeat[2]] * min(int(repeat[1]), count) if repeat else [field]
        return fields[: max(count, 0)]

    def count(self, value: float, things: str, least: int = 0, most: int | None = None) -> int:
        """Return a count that has just been read, or raise an error if it is out of range."""
        if value < least or (most is not None and value > most):
            limits = f"at least {least}" if most is None else f"from {least} to {most:,}"
            raise self.error(f"the number of {things} is {value:.10g}, but must be {limits}")
        return int(value)

    def fixed(self, format_text: str, count: int, required: int | None = None) -> np.ndarray:
        """Read numbers in a Fortran format.

        If a field after the first `required` is unreadable, all those after `required` are zero.
        """
        layout, later = self._layouts(format_text)
        values: list[float] = []
        known: dict[tuple[str, int, int], float] = {}
        while len(values) < count:
            line, column = self.line(), 0
            for skip, width, decimals, scale in layout[: count - len(values)]:
                # A comma ends a field early.
                field, comma, _ = line[column + skip : column + skip + width].partition(",")
                column += skip + (len(field) + 1 if comma else width)
                key = (field, decimals, scale)
                if key not in known:
                    try:
                        known[key] = number(*key)
                    except ValueError:
                        if required is None or len(values) < required:
                            raise self.error(
                                f"expected a number but found '{field.strip()}'"
                            ) from None
                        return np.array(values[:required] + [0.0] * (count - required))
                values.append(known[key])
            layout = later
        return np.array(values)

    def fixed_rows(self, format_text: str, rows: int, count: int) -> np.ndarray:
        """Read many rows in a Fortran format. Evenly spaced plain numbers convert at once."""
        start, (layout, later) = self.position, self._layouts(format_text)
        _, width, decimals, scale = layout[0]
        if layout == later and set(layout) == {(0, width, decimals, scale)}:
            ends = [width * min(len(layout), count - n) for n in range(0, count, len(layout))]
            text = "".join(self.line()[:end].ljust(end) for _ in range(rows) for end in ends)
            implied_points = decimals and text.count(".") != rows * count
            scaled = scale and text.upper().count("E") != rows * count
            with suppress(ValueError):
                values = np.frombuffer(text.encode("latin-1"), f"S{width}").astype(float)
                if not (implied_points or scaled) and np.isfinite(values).all():
                    return values
            self.position = start
        return np.concatenate([self.fixed(format_text, count) for _ in range(rows)])

    def _layouts(self, format_text: str) -> tuple[LineFields, LineFields]:
        try:
            return _layouts(format_text)
        except ValueError:
            raise self.error(f"cannot read the format {format_text.strip()}") from None

    def record(self, format_text: str, count: int, free: bool) -> list[float]:
        """Read one line of numbers, in whichever form the deck's FREE option asks for."""
        if free:
            return self.numbers(words(self.line()), count)
        return self.fixed(format_text, count).tolist()
