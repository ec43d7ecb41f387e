"""An account of how the tables were read, and of what was not used."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice

EXAMPLES = 5


@dataclass(frozen=True)
class LeftOut:
    """The rows of one file that were left out for one reason.

    `count` is in rows or, where a row holds several readings, in readings.
    """

    file: str
    reason: str
    count: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.file}: {self.count:,} left out, {self.reason} ({', '.join(self.examples)})"


@dataclass
class Ledger:
    """The notes and the counts of unused rows that build up as the tables are read."""

    notes: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def leave_out(self, file: str, reason: str, count: int, examples: Iterable[str]) -> None:
        """Count rows that were left out, together with earlier ones of this file and reason."""
        for n, entry in enumerate(self.left_out):
            if (entry.file, entry.reason) == (file, reason):
                self.left_out[n] = replace(entry, count=entry.count + count)
                return
        if count:
            self.left_out.append(LeftOut(file, reason, count, tuple(islice(examples, EXAMPLES))))
