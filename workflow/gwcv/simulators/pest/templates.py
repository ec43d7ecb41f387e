"""Fill in PEST's template files.

pyemu's writer keeps as few as four digits, which spoils a finite difference, so gwcv has its own.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from gwcv.errors import InputError, RunError

# A field this wide holds nine digits of any number, so nothing shorter need be tried.
_WIDE = 16
_MOST_ROUNDING = 0.005


@dataclass(frozen=True)
class Template:
    """A model's input file, as the `texts` that lie around its fields.

    Each field has a parameter's name and a width. A byte of the file is a character of a text.
    """

    name: str
    texts: tuple[str, ...]
    fields: tuple[tuple[str, int], ...]

    @classmethod
    def read(cls, name: str, content: bytes) -> "Template":
        first, _, body = content.removeprefix(b"\xef\xbb\xbf").decode("latin-1").partition("\n")
        if not (header := re.fullmatch(r"\s*[pj]tf\s+([^\w\s])\s*", first, re.IGNORECASE)):
            raise InputError(
                f'The template {name} must begin with "ptf" and its marker, such as "ptf ~". '
                "Correct it, and save it as plain text."
            )
        for number, line in enumerate(body.split("\n"), 2):
            if line.count(header[1]) % 2:
                raise InputError(
                    f"{name}, line {number} has a marker ({header[1]}) with no pair. Correct it."
                )
        parts = body.split(header[1])
        fields = tuple((own.strip().lower(), len(own) + 2) for own in parts[1::2])
        return cls(name, tuple(parts[::2]), fields)

    def filled(self, values: Mapping[str, float]) -> bytes:
        """Return the input file. Raises RunError if a field is too narrow for its value."""
        parts = [self.texts[0]]
        for (name, width), text in zip(self.fields, self.texts[1:], strict=True):
            number = _written(value := values[name], width)
            if width < _WIDE and not abs(float(number) - value) <= _MOST_ROUNDING * abs(value):
                raise RunError(
                    f"the field of {name} in {self.name} has {width} columns, which is too few "
                    f"for {value:.6g}. Widen it"
                )
            parts += number.rjust(width), text
        return "".join(parts).encode("latin-1")


def _written(value: float, width: int) -> str:
    """Write as many digits as fit, or else "nan". Without a point, Fortran might supply its own."""
    if width >= _WIDE:
        return f"{value:.{min(width - 8, 15)}E}"
    fitting = []
    for digits in range(width - 1, -1, -1):
        mantissa, exponent = f"{value:#.{digits}E}".split("E")
        plain = re.sub(r"^(-?)0\.(?=\d)", r"\1.", f"{value:#.{digits}f}")
        fitting += [own for own in (plain, f"{mantissa}E{int(exponent)}") if len(own) <= width]
    return min(fitting, key=lambda own: abs(float(own) - value), default="nan")
