"""Write lists as parts of sentences."""

from collections.abc import Sequence


def joined(names: Sequence[str]) -> str:
    """Write names as a list in a sentence, such as "A, B and C"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Write the first few of a list that may be long, such as "A, B and 12 more"."""
    more = len(names) - most
    return joined([*names[:most], f"{more:,} more"] if more > 1 else names)
