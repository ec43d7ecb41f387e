"""Write lists as parts of sentences."""

import textwrap
from collections.abc import Sequence


def joined(names: Sequence[str]) -> str:
    """Write names as a list in a sentence, such as "A, B and C"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Write the first few of a list that may be long, such as "A, B and 12 more"."""
    more = len(names) - most
    return joined([*names[:most], f"{more:,} more"] if more > 1 else names)


def cut_short(text: str, most: int) -> str:
    """Cut a text that is longer than `most` characters at a word, and mark the cut."""
    return text if len(text) <= most else textwrap.shorten(text, most, placeholder=" ...")
