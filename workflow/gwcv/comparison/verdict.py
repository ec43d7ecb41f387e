"""The choice in words, with everything that should make a reader doubt it."""

from gwcv.calibrators.protocol import ITERATION_LIMIT
from gwcv.comparison.scores import Comparison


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
