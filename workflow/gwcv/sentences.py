"""Write lists as parts of sentences."""

from collections.abc import Sequence


def joined(names: Sequence[str]) -> str:
    """Write names as a list in a sentence, such as "A, B and C"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
