"""The choice in words, with everything that should make a reader doubt it."""

from itertools import combinations

from gwcv.calibrators.protocol import ITERATION_LIMIT
from gwcv.comparison.scores import Comparison, Entry


def _listed(names: list[str]) -> str:
    quoted = [f'"{name}"' for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def headline(comparison: Comparison, units: dict[str, str]) -> str:
    winner = comparison.winner
    errors = " and ".join(
        f"{rms:.3g} {units.get(variable, '')}".strip() + (f" in {variable}" if variable else "")
        for variable, rms in winner.score.held_out.rms.items()
    )
    if len(comparison.leaders) == 1:
        return f'"{winner.name}", the only candidate, has a held-out RMS of {errors}.'
    return (
        f'"{winner.name}" predicts the held-out samples best of {len(comparison.leaders)} '
        f"candidates, with an RMS of {errors}."
    )


def _inseparable(entry: Entry) -> tuple[str, str] | None:
    """Two properties that the data would each settle alone, but not together."""
    parts, information = entry.rung.candidate.parts, entry.final.information
    for (first, rows), (second, columns) in combinations(parts, 2):
        # The information on moving all of each property's parameters alike.
        a, b, shared = (
            information[i, j].sum() for i, j in ((rows, rows), (columns, columns), (rows, columns))
        )
        if a > 0 and b > 0 and (left := 1 - shared**2 / (a * b)) < 0.1:
            usual = [0.15 if block.logarithmic else 1.0 for block in (first, second)]
            if max(left * a * usual[0] ** 2, left * b * usual[1] ** 2) < 1:
                return _in_words(first.property), _in_words(second.property)
    return None


def _in_words(name: str) -> str:
    kind, _, subject = name.replace("_", " ").partition(":")
    return {"conductivity": "K"}.get(kind, kind) + f" ({subject})" * bool(subject)


def cautions(comparison: Comparison) -> dict[str, str]:
    winner, entries, found = comparison.winner, comparison.entries, {}
    unbeaten = [
        f"the {name}"
        for name, score in comparison.yardsticks.items()
        if score.held_out.loss <= winner.score.held_out.loss
    ]
    if unbeaten:
        found["yardstick"] = (
            f"It does not beat {' or '.join(unbeaten)}, so calibrating these parameters has not "
            "improved the predictions."
        )
    at_bounds = int(winner.rung.candidate.at_bounds(winner.final.parameters).sum())
    if at_bounds:
        found["bounds"] = (
            f"It sits at its bounds in {at_bounds} of {winner.rung.candidate.size} parameters, "
            "whose values the data do not settle."
        )
    if pair := _inseparable(winner):
        found["inseparable"] = (
            f"The samples cannot separate {pair[0]} from {pair[1]}: a change in one undoes a "
            "change in the other, so their values rest on the prior or the starting values. "
            "Measure one of them, or add a flow such as baseflow."
        )
    rivals = [entries[n].name for n in comparison.close if n != comparison.chosen]
    if rivals:
        found["unclear"] = f"The data cannot separate it from {_listed(rivals)}."
    sizes = [entries[n].rung.candidate.size for n in comparison.leaders]
    path = [entry.rung.weight for entry in entries if entry.name == winner.name]
    if min(sizes) < max(sizes) == winner.rung.candidate.size and winner.rung.weight == path[-1]:
        found["ladder"] = "It is at the detailed end of the ladder, so more detail might do better."
    elif max(sizes) > min(sizes) == winner.rung.candidate.size and winner.rung.weight == path[0]:
        found["ladder"] = "It is at the simple end of the ladder: the data support no added detail."
    elif len(path) > 1 and winner.rung.weight in (path[0], path[-1]):
        found["ladder"] = (
            "Its regularisation weight is at an end of the ladder; try weights beyond it."
        )
    if any(fit.stop_reason == ITERATION_LIMIT for fit in winner.fits):
        found["iterations"] = "Some of its fits reached the iteration limit before converging."
    if comparison.failures:
        found["failures"] = (
            f"Fits of {_listed(list(comparison.failures))} failed and were not scored."
        )
    return found
