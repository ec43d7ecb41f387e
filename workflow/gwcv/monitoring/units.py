"""Recognise and convert units as people write them, in cells and in headers."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

from gwcv.monitoring.vocabulary import ABOVE, BELOW, IMPLIED_UNITS, REPORTED_AS, UNITS
from gwcv.study.variables import Variable

_SIZES = [(kind, size) for kind, (sizes, _) in UNITS.items() for size in sizes.values()]
_SPELLINGS = [f"({names})({ending})?" for sizes, ending in UNITS.values() for names in sizes]
# This pattern is slow to compile, so that waits for its first use.
_ANY_UNIT = "|".join(f"(?P<u{n}>{names})" for n, names in enumerate(_SPELLINGS))
_REPORTED_AS = re.compile(
    rf"(.*g ?/ ?l)(?:\W*as ?(\w+)|\W+({REPORTED_AS}))\W*|(.?g)\W*({REPORTED_AS})\W*/ ?l",
    re.IGNORECASE,
)
_LONGEST_UNIT = 50


def plain(text: str) -> str:
    """Keep only letters and digits, in lower case, for comparing headers, units and codes."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold().replace("μ", "u"))


def reported_as(unit: str) -> tuple[str, str]:
    """Split a unit such as "mg/L as N" into "mg/L" and "n". Most units have no second part."""
    if not (match := _REPORTED_AS.fullmatch(unit)):
        return unit, ""
    return match[1] or f"{match[4]}/L", plain(match[2] or match[3] or match[5])


@lru_cache(maxsize=10_000)
def measure(unit: str) -> tuple[str, float] | None:
    """Give what a unit measures and its size, or None if the text is not a known unit."""
    if len(unit) > _LONGEST_UNIT:
        return None
    # Only its case tells a megalitre from a millilitre. Daily flows are seldom in millilitres.
    unit = re.sub(r"^(M[Ll]|ml)(?=\W*(per )?[dwy])", "megalitre", reported_as(unit.strip())[0])
    match = re.fullmatch(_ANY_UNIT, plain(unit))
    return _SIZES[int(str(match.lastgroup)[1:])] if match else None


@cache
def factor(unit: str, target: str) -> float | None:
    """Return the factor that converts `unit` to `target`, or None if there is none."""
    if plain(unit) == plain(target) and (plain(unit) or unit == target):
        return 1.0
    if len({reported_as(unit)[1], reported_as(target)[1]} - {""}) > 1:
        return None
    given, wanted = measure(unit), measure(target)
    return given[1] / wanted[1] if given and wanted and given[0] == wanted[0] else None


def measures(unit: str, kind: str) -> bool:
    """Tell whether a text is a known unit of this kind, such as "length"."""
    found = measure(unit)
    return found is not None and found[0] == kind


def measured_below(text: str) -> str | None:
    """Give "ground" for a unit or header such as "ft bgs", and "datum" for "m below TOC"."""
    return next((k for k, words in BELOW.items() if re.search(f"({words})$", plain(text))), None)


def is_elevation(unit: str) -> bool:
    """Tell whether a unit, such as "m AOD", says that its values are elevations."""
    return bool(re.search(f"({ABOVE})$", plain(unit))) and not measured_below(unit)


@lru_cache(maxsize=10_000)
def split_unit(header: str) -> tuple[str, str]:
    """Split a header such as "Head (m)" or "conc_ug_L" into its name and its unit."""
    if plain(header) in IMPLIED_UNITS:
        return header, IMPLIED_UNITS[plain(header)]
    if bracketed := re.fullmatch(r"(.+?)\s*[(\[]([^(\[]*)[)\]]", header):
        return bracketed[1], bracketed[2].strip()
    for gap in re.finditer(r"[\s_,/]+|(?<=[a-z])(?=Feet|Met[er]{2}s)", header):
        if gap.start() and measure(header[gap.end() :]):
            return header[: gap.start()].removesuffix(" in"), header[gap.end() :]
    return header, ""


@dataclass(frozen=True)
class ModelUnits:
    """The model's units. Any of them is blank where the deck or the study does not say."""

    length: str
    time: str
    concentration: str

    @property
    def kilograms(self) -> float | None:
        """The kilograms in one cubic length unit at a concentration of 1, if that is known."""
        strength, metres = factor(self.concentration, "kg/m3"), factor(self.length, "m")
        return strength and metres and strength * metres**3

    def of(self, variable: Variable) -> str:
        """Return the unit of a variable, or "" if it is not known."""
        return {
            "length": self.length,
            "concentration": self.concentration,
            "flow": f"{self.length}³/{self.time[:-1]}" if self.length and self.time else "",
            "mass": "kg" if self.kilograms else "",
            "unknown": "",
        }[variable.dimension]
