"""Rewrite input that versions of MODFLOW 6 read differently, so that they all read it alike."""

from gwcv.decks.mf6.arrays import Arrays, Mf6Array
from gwcv.decks.mf6.blocks import Package, bare
from gwcv.decks.text.fortran import Edit, Span

# Version 6.8 rejects these solver keywords. The last had long had no effect.
_SOLVER_KEYWORDS = {
    "OUTER_HCLOSE": "OUTER_DVCLOSE",
    "INNER_HCLOSE": "INNER_DVCLOSE",
    "CSV_OUTPUT": "CSV_OUTER_OUTPUT",
    "OUTER_RCLOSEBND": "# OUTER_RCLOSEBND",
}


def for_any_version(package: Package) -> list[Edit]:
    """Return the edits that make every version of MODFLOW 6 read a package alike."""
    if package.kind == "IMS6":
        return _renamed_keywords(package)
    if package.kind in ("RCH6", "EVT6") and "READASARRAYS" in package.options:
        return _repeated_auxiliary_arrays(package)
    return []


def _renamed_keywords(solver: Package) -> list[Edit]:
    return [
        block.replaced([_SOLVER_KEYWORDS.get(bare(key), key), *rest] for key, *rest in block.lines)
        for name in ("OPTIONS", "NONLINEAR", "LINEAR")
        for block in solver.named(name)
        if any(bare(line[0]) in _SOLVER_KEYWORDS for line in block.lines)
    ]


def _repeated_auxiliary_arrays(package: Package) -> list[Edit]:
    """Return the edits that repeat each auxiliary array in the periods that leave it out.

    Version 6.8 keeps such an array from the period before, but 6.6 sets it to zero.
    """
    edits = []
    earlier: dict[str, Mf6Array] = {}
    for block in package.named("PERIOD"):
        # Only the arrays' text is wanted, so their shape does not matter.
        stated = Arrays(block, (), package.auxiliary)
        omitted = [a.text for name, a in earlier.items() if name not in stated and not a.is_series]
        edits.append((Span(package.file, block.body.stop, block.body.stop), "".join(omitted)))
        earlier |= {name: stated[name] for name in package.auxiliary if name in stated}
    return edits
