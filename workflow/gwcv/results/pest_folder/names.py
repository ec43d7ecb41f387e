"""Make names that PEST++ can take from the names that users gave."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from gwcv.candidates.blocks import Block, Candidate
from gwcv.results.columns import dates
from gwcv.study.calendar import Calendar

# PEST++ takes 200 characters, and a name joins at most three of these with a few words and a date.
_LONGEST_PART = 40
_LAYER = re.compile(r"(?:^|-)layer-(\d+)$")


def plain(text: str) -> str:
    """Reduce a text to lower-case ASCII letters and digits, with underscores between its words."""
    unaccented = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "_".join(re.findall("[a-z0-9]+", "".join(unaccented).lower()))[:_LONGEST_PART].strip("_")


def distinct(stems: Sequence[str], endings: Sequence[str] = (), mark: str = "n") -> list[str]:
    """Join each stem to its ending. A repeated name gets the mark and a number between the two."""
    pairs = list(zip(stems, endings or [""] * len(stems), strict=True))
    taken, repeats, names = {stem + ending for stem, ending in pairs}, Counter[str](), []
    for stem, ending in pairs:
        name = first = stem + ending
        repeats[first] += 1
        if repeats[first] > 1:
            while (name := f"{stem}_{mark}{repeats[first]}{ending}") in taken:
                repeats[first] += 1
            taken.add(name)
        names.append(name)
    return names


def labels(texts: Iterable[str], kind: str) -> dict[str, str]:
    """Give each text a plain label of its own. One with nothing plain gets its kind and number."""
    texts = list(dict.fromkeys(texts))
    stems = [plain(text) or f"{kind}{n}" for n, text in enumerate(texts, 1)]
    return dict(zip(texts, distinct(stems), strict=True))


def time_endings(calendar: Calendar, times: np.ndarray) -> list[str]:
    """End a name in its date, such as _20200131, or else in its model time, such as _t36p5."""
    if calendar.origin:
        return [f"_{moment[:10].replace('-', '')}" for moment in dates(calendar, times)]
    numbers = (np.format_float_positional(time, 9, fractional=False, trim="-") for time in times)
    return [f"_t{number.replace('.', 'p')}" for number in numbers]


def parameter_names(candidate: Candidate) -> tuple[list[str], list[str]]:
    """Return each parameter's name and its group, which is its property and any layer."""
    stems, groups, seen = [], [], set()
    for block in candidate.blocks:
        subject = plain(block.property) + _effect(block, block.property in seen)
        seen.add(block.property)
        for n, name in enumerate(block.names, 1):
            layer = _LAYER.search(name)
            groups.append(group := f"{subject}_layer{layer[1]}" if layer else subject)
            place = _LAYER.sub("", name)
            is_whole = place == "" or block.names in (("all",), ("start",))
            stems.append(group if is_whole else f"{group}_{plain(place) or n}")
    return distinct(stems), groups


def _effect(block: Block, follows_another: bool) -> str:
    """Say how a block's parameters act on its property. It is blank if they are its values."""
    if not block.logarithmic:
        return "_delay" if block.names == ("start",) else "_offset"
    # A fixed pilot point's share of a value is held in the base, so such values tell nothing.
    bases = block.base[np.isclose(block.weights.sum(axis=1), 1)]
    return "" if len(bases) and (bases == 1).all() and not follows_another else "_mult"
