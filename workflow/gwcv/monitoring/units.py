"""Units as people write them, in cells and in headers."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from gwcv.study.variables import dimension

_METRES = {
    "m|meters?|metres?": 1.0,
    "cm": 0.01,
    "mm": 0.001,
    "ft|feet|foot": 0.3048,
    "inch|inches": 0.0254,
}
_MILLIGRAMS_PER_LITRE = {
    "gl|kgm3": 1e3,
    "mgl|gm3|ugml|ppm": 1.0,
    "ugl|mgm3|ngml|ppb": 1e-3,
    "ngl|ugm3": 1e-6,
}
_SECONDS = {
    "s|sec|seconds?": 1.0,
    "min|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
    "d|days?": 86400.0,
    "weeks?": 7 * 86400.0,
    "y|yrs?|years?": 365.25 * 86400,
}
_CUBIC_METRES = {
    "m3": 1.0,
    "l|liters?|litres?": 1e-3,
    "megalit(er|re)s?": 1e3,
    "cm3|ml": 1e-6,
    "ft3": 0.3048**3,
    "gal": 3.785411784e-3,
    "acreft|acft|acrefeet": 43560 * 0.3048**3,
}
_CUBIC_METRES_PER_SECOND = {
    f"({volume})(per)?({time})": size / seconds
    for volume, size in _CUBIC_METRES.items()
    for time, seconds in _SECONDS.items()
} | {
    "cumecs?": 1.0,
    "lps": 1e-3,
    "lpm": 1e-3 / 60,
    "cfs": _CUBIC_METRES["ft3"],
    "cfd": _CUBIC_METRES["ft3"] / 86400,
    "gpm": _CUBIC_METRES["gal"] / 60,
    "gpd": _CUBIC_METRES["gal"] / 86400,
    "mgd": _CUBIC_METRES["gal"] * 1e6 / 86400,
}
_KILOGRAMS = {"kg|kilograms?": 1.0, "g|grams?": 1e-3, "lbs?": 0.45359237, "tonnes?": 1e3}
# What may follow a length, and the level that it says the length is measured down from.
_BELOW = {
    "ground": "bgs|bgl|bls|tovmv|below(ground|land|surface).*",
    "datum": "btoc|bmp|btc|tovmp|below(toc|top|casing|meas|datum).*",
}
_ABOVE = r"a?msl|asl|a?od|ahd|(tov)?nap|nhn|navd\d*|ngvd\d*|above(mean)?sea.*"
_LEVELS = "|".join([_ABOVE, *_BELOW.values()])


def plain(text: str) -> str:
    """Letters and digits only, for comparing headers, units and codes."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold().replace("μ", "u"))


@cache
def measure(unit: str) -> tuple[str, float] | None:
    """What a unit measures, and its size."""
    # Only its case tells a megalitre from a millilitre. Daily flows are seldom in millilitres.
    unit = re.sub(r"^(M[Ll]|ml)(?=\W*(per )?[dwy])", "megalitre", unit.strip())
    for kind, sizes, ending in (
        ("length", _METRES, _LEVELS),
        ("concentration", _MILLIGRAMS_PER_LITRE, "1"),
        ("time", _SECONDS, ""),
        ("flow", _CUBIC_METRES_PER_SECOND, "1"),
        ("mass", _KILOGRAMS, ""),
    ):
        for spellings, size in sizes.items():
            if re.fullmatch(f"({spellings})({ending})?", plain(unit)):
                return kind, size
    return None


@cache
def factor(unit: str, target: str) -> float | None:
    """What turns a value in one unit into the other; None if nothing does."""
    if plain(unit) == plain(target) and (plain(unit) or unit == target):
        return 1.0
    given, wanted = measure(unit), measure(target)
    return given[1] / wanted[1] if given and wanted and given[0] == wanted[0] else None


def measured_below(unit: str) -> str | None:
    """ "ground" for a unit such as "ft bgs", and "datum" for one such as "m btoc"."""
    return next((k for k, words in _BELOW.items() if re.search(f"({words})$", plain(unit))), None)


@cache
def split_unit(header: str) -> tuple[str, str]:
    """The name and the unit of a header such as "Head (m)" or "conc_ug_L"."""
    if header == "lev_va":
        # The USGS explains this one only in the file's preamble.
        return header, "ft bls"
    if bracketed := re.fullmatch(r"(.+?)\s*[(\[]([^(\[]*)[)\]]", header):
        return bracketed[1], bracketed[2].strip()
    for gap in re.finditer(r"[\s_,/]+", header):
        if gap.start() and measure(header[gap.end() :]):
            return header[: gap.start()].removesuffix(" in"), header[gap.end() :]
    return header, ""


@dataclass(frozen=True)
class ModelUnits:
    """Any of them is blank where the deck or the study does not say."""

    length: str
    time: str
    concentration: str

    @property
    def kilograms(self) -> float | None:
        """In one concentration unit times one cubic length."""
        strength, metres = factor(self.concentration, "kg/m3"), factor(self.length, "m")
        return strength and metres and strength * metres**3

    def of(self, variable: str) -> str:
        return {
            "length": self.length,
            "concentration": self.concentration,
            "flow": f"{self.length}³/{self.time[:-1]}" if self.length and self.time else "",
            "mass": "kg" if self.kilograms else "",
        }[dimension(variable)]
