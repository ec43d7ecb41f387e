"""Put the choice into words, with everything that should make a reader doubt it."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from gwcv.calibrators.protocol import BLOCKED, ITERATION_LIMIT
from gwcv.candidates.blocks import Block
from gwcv.candidates.targets import in_words
from gwcv.comparison.scores import Comparison, ScoredRung, ruled_out
from gwcv.sentences import joined
from gwcv.study.variables import Term

_FEW_PROPERTIES = 4
# With more variables than this, as a PEST setup may have, their errors are too many to list.
MOST_VARIABLES = 6
# These cautions call the chosen candidate "it", so they must follow its name.
OF_THE_CHOICE = ("yardstick", "poor_fit", "bounds", "iterations", "blocked", "unclear", "ladder")


def _listed(names: list[str]) -> str:
    return joined([f'"{name}"' for name in names])


def headline(comparison: Comparison, terms: Mapping[str, Term]) -> str:
    """Name the winner with the loss that chose it, and give its errors in the user's `terms`."""
    winner, observed = comparison.winner, comparison.contest.site.observed
    count = len({rung.candidate.name for rung in comparison.tried})
    loss = f"{winner.score.held_out.loss:.3g}"
    text = f'"{winner.name}", the only candidate, has a held-out loss of {loss}.'
    if count > 1:
        text = (
            f'"{winner.name}" predicts the held-out samples best of {count} candidates: it has the '
            f"lowest loss, {loss}, which weighs each error against that sample's noise."
        )
    # A variable that has only limits, as an inequality group does, has no error to quote.
    measured = set(observed.variable[~observed.censored]) or set(observed.variable)
    quoted = {name: rms for name, rms in winner.score.held_out.rms.items() if name in measured}
    if 0 < len(quoted) <= MOST_VARIABLES:
        text += _errors(comparison, quoted, {name: terms.get(name, Term(name)) for name in quoted})
    if (effective := winner.final.fit.effective) is not None:
        text += (
            f" The samples settle about {effective:.0f} combination{'s' * (round(effective) != 1)} "
            f"of its {winner.rung.candidate.size:,} parameters."
        )
    return text


def _errors(comparison: Comparison, rms: Mapping[str, float], terms: Mapping[str, Term]) -> str:
    """Give the winner's RMS errors, and own up to any rival whose RMS is lower."""

    def said(name: str, value: float) -> str:
        return terms[name].amount(value) + (f" in {terms[name].name}" if name else "")

    text = f" Its held-out RMS is {joined([said(*own) for own in rms.items()])}."
    scores = {f'"{entry.name}"': entry.score for entry in comparison.leading}
    scores |= {f"the {name}": score for name, score in comparison.yardsticks.items()}
    # A yardstick that has the lower loss as well has a caution of its own.
    least = comparison.winner.score.held_out.loss
    scores = {rival: own for rival, own in scores.items() if own.held_out.loss >= least}
    lower: dict[str, list[str]] = {}
    for name, own in rms.items():
        theirs = {rival: score.held_out.rms.get(name, np.inf) for rival, score in scores.items()}
        if theirs[rival := min(theirs, key=theirs.__getitem__)] < own:
            lower.setdefault(rival, []).append(said(name, theirs[rival]))
    if lower:
        rivals = joined([f"{rival} ({joined(errors)})" for rival, errors in lower.items()])
        text += f" The RMS is lower for {rivals}, but it is the loss that decides."
    return text


def _inseparable(entry: ScoredRung) -> list[str]:
    """Name the fewest properties that can change together and leave the samples as they are."""
    # A block that follows another on the same property only shifts it in time.
    firsts: dict[str, tuple[Block, slice]] = {}
    for block, part in entry.rung.candidate.parts:
        firsts.setdefault(block.property, (block, part))
    parts, whole = list(firsts.values()), entry.final.fit.curvature
    if whole is None:
        return []
    # The information on moving all of a property's parameters alike, by 40% or by a length of 1.
    information = np.array([[whole[i, j].sum() for _, j in parts] for _, i in parts])
    usual = np.array([0.15 if block.logarithmic else block.unit for block, _ in parts])
    alone = np.diag(information)
    for count in (2, 3, 4):
        for group in map(list, combinations(np.flatnonzero(alone > 0), count)):
            # Among many inputs under priors some always trade off, which matters only for K.
            if len(parts) > _FEW_PROPERTIES and group[0]:
                continue
            likeness = information[np.ix_(group, group)] / np.sqrt(
                np.outer(alone[group], alone[group])
            )
            # The share of each one's information that is left when the others are free.
            left = 1 / np.diag(np.linalg.inv(likeness + 1e-12 * np.eye(count)))
            if left.max() < 0.1 and (left * (alone * usual**2)[group]).max() < 1:
                return [parts[n][0].property for n in group]
    return []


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
    if tied := _inseparable(winner):
        first, *others = map(in_words, tied)
        other = "others" if len(others) > 1 else "other"
        flow = ", or add a flow such as baseflow" if "recharge" in tied else ""
        found["inseparable"] = (
            f"The samples cannot separate {first} from {joined(others)}: a change in one "
            f"undoes a change in the {other}, so their values rest on the "
            f"prior or the starting values. Measure one of them{flow}."
        )
    rivals = [entries[n].name for n in comparison.rivals]
    if rivals:
        found["unclear"] = f"The data cannot separate it from {_listed(rivals)}."
    sizes = [rung.candidate.size for rung in comparison.tried]
    path = [rung.weight for rung in comparison.tried if rung.candidate.name == winner.name]
    path.sort(key=lambda weight: -(weight or 0))
    if min(sizes) < max(sizes) == winner.rung.candidate.size and winner.rung.weight == path[-1]:
        found["ladder"] = "It is at the detailed end of the ladder, so more detail might do better."
    elif max(sizes) > min(sizes) == winner.rung.candidate.size and winner.rung.weight == path[0]:
        found["ladder"] = "It is at the simple end of the ladder: the data support no added detail."
    elif len(path) > 1 and winner.rung.weight in (path[0], path[-1]):
        found["ladder"] = (
            "Its regularisation weight is at an end of the ladder; try weights beyond it."
        )
    if ruled_out(entries)[comparison.chosen]:
        found.pop("ladder", None)
        found["poor_fit"] = (
            f"When fitted to all its samples, it misses them by {winner.final.loss**0.5:,.0f} "
            "times their noise, and another candidate does far better. Do not rely on the choice "
            "or on that model. An average of the candidates leaves it out."
        )
    if any(fit.stop_reason == ITERATION_LIMIT for fit in winner.fits):
        found["iterations"] = "Some of its fits reached the iteration limit before converging."
    if any(fit.stop_reason == BLOCKED for fit in winner.fits):
        found["blocked"] = (
            "Some of its fits stopped short of their best, because the model fails there, or jumps "
            "as cells go dry. The deck may need other solver settings, or Newton's formulation."
        )
    if comparison.failures:
        found["failures"] = (
            f"Fits of {_listed(list(comparison.failures))} failed and were not scored."
        )
    return found
