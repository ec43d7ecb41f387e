"""Decide which column is which, going by the usual headers and by the study's own."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from gwcv.monitoring.sheets import Column, Sheet
from gwcv.monitoring.units import measured_below, plain, split_unit
from gwcv.monitoring.vocabulary import BELOW, EITHER_WAY, HEADERS, HINTS

_NAMES = {
    name: (role, rank)
    for role, names in HEADERS.items()
    for rank, part in enumerate(names.split("|"))
    for name in part.split()
}
_AS_DEPTH = {"top": "top_depth", "bottom": "bottom_depth", "head": "depth_to_water"}
_BELOW_AT_END = re.compile(f"({'|'.join(BELOW.values())})$")
# A table may have several columns of each of these.
REPEATABLE = ("qualifier", "remark")
Found = dict[str, list[int]]


@dataclass(frozen=True)
class Wanted:
    """What to look for in a table, and the settings to name if it cannot be found.

    `columns` has a key for each role: its header in the study, "" for none, or None for the usual.
    `lacking` gives the roles that a header row still needs, and `also` a further usual name.
    """

    columns: Mapping[str, str | list[str] | None]
    lacking: Callable[[Found, list[str]], list[str]]
    columns_key: str = ""
    sheet_key: str = ""
    sheet: str | None = None
    also: Mapping[str, str] = field(default_factory=dict)
    ignored: Sequence[str] = ()

    def names(self, role: str) -> list[str]:
        """Give the headers that the study names for a role."""
        given = self.columns.get(role) or []
        return [given] if isinstance(given, str) else given

    def passed_over(self, header: list[str]) -> set[int]:
        """Give the columns that the study ignores, by name or by mapping their role to ""."""
        by_name = {n for name in self.ignored for n in named(name, header)}
        return by_name | {n for n, t in enumerate(header) if self.columns.get(usual(t)[0]) == ""}

    def find(self, header: list[str]) -> Found:
        """Give the columns that could fill each role."""
        found = {
            role: [n for name in self.names(role) for n in named(name, header)]
            for role in self.columns
            if self.names(role) and all(named(name, header) for name in self.names(role))
        }
        for role, name in self.also.items():
            if self.columns[role] is None and (places := named(name, header)):
                found[role] = places
        taken = {n for places in found.values() for n in places} | self.passed_over(header)
        ranked: dict[str, dict[int, list[int]]] = {}
        for n, (role, rank) in enumerate(map(usual, header)):
            if n not in taken and role not in found and self.columns.get(role, "") is None:
                ranked.setdefault(role, {}).setdefault(rank, []).append(n)
        return found | {role: places[min(places)] for role, places in ranked.items()}

    def missing(self, header: list[str]) -> list[str]:
        """Give the roles that the table needs, or that the study names, and no column fills."""
        found = self.find(header)
        mapped = [role for role in self.columns if self.names(role) and role not in found]
        return mapped or self.lacking(found, header)


def usual(header: str) -> tuple[str, int]:
    """Give the role that a header usually has, or "", and how vague it is as a name for that."""
    name, unit = split_unit(header)
    forms = plain(name), plain(header), _BELOW_AT_END.sub("", plain(name))
    role, rank = next((_NAMES[form] for form in forms if form in _NAMES), ("", 0))
    if measured_below(unit) or (forms[0] not in _NAMES and forms[2] != forms[0]):
        role = _AS_DEPTH.get(role, role)
    return role, rank


def hints(header: str, topic: str) -> bool:
    """Tell whether part of a header suggests one of the topics in `HINTS`."""
    return bool(re.search(HINTS[topic], plain(split_unit(header)[0])))


def is_either_way(header: str) -> bool:
    """Tell whether a header, such as "Water level", could stand over depths or elevations."""
    return bool(re.fullmatch(EITHER_WAY, plain(split_unit(header)[0])))


def named(name: str, header: list[str]) -> list[int]:
    """Give the columns of this name: as written, or loosely, or without units, or by number."""
    for form in (str, plain, lambda text: plain(split_unit(text)[0])):
        wanted = name if form is str else plain(name)
        if places := [n for n, text in enumerate(header) if wanted and form(text) == wanted]:
            return places
    return [n for n in range(len(header)) if name.casefold() == f"column {n + 1}"]


def is_named_after(header: str, other: str) -> bool:
    """Tell whether a header starts with the whole of another, as "NO3 flag" does with "NO3"."""
    own, start = (re.findall(r"[^\W_]+", split_unit(t)[0].casefold()) for t in (header, other))
    return bool(start) and own[: len(start)] == start


def is_filtered(sheet: Sheet, column: Column) -> bool:
    """Tell whether the study already chooses rows by this column."""
    return any(name == column.name or named(name, [column.header]) for name in sheet.table.where)


def needing(roles: Collection[str]) -> Callable[[Found, list[str]], list[str]]:
    """Return a test for `Wanted.lacking` that asks for each of these roles."""
    return lambda found, _: [role for role in roles if role not in found]
