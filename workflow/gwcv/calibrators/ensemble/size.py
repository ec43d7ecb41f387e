"""How many members an ensemble has, how many steps it takes, and so how many runs it makes."""

import math
from dataclasses import dataclass

from gwcv.study.choices import FEWEST_MEMBERS

# After the last step, the central model may take this many runs to settle.
CENTRAL_RUNS = 8
_MOST_ADDED_STEPS = 6
# A first guess at the noise may make the misfit seem this many times larger than it is.
_MARGIN = 100


@dataclass(frozen=True)
class EnsembleSize:
    """The `members` behind the bands, and the steps of a fit that forecasts or only scores a fold.

    Each step needs a run of every member, and the first step's runs are shared by all the folds.
    The widest rung's final fit, which gives the bands, takes `further_steps` beyond `final_steps`.
    More members may have been `given_up` to keep a budget. With no budget, a prior that is very far
    from the samples may be given more steps.
    """

    members: int
    final_steps: int
    fold_steps: int
    further_steps: int = 0
    given_up: int = 0
    may_add_steps: bool = False

    def members_for(self, parameters: int) -> int:
        """Return the members of a rung that only competes, which needs a mean but no spread."""
        return min(self.members, max(round(20 + 6 * math.sqrt(parameters)), FEWEST_MEMBERS))

    def steps(self, is_final: bool) -> int:
        """Return the steps of a rung that only competes."""
        return self.final_steps if is_final else self.fold_steps

    def widest_steps(self, is_final: bool, misfit: float = 0.0) -> int:
        """Return the widest rung's steps, given a typical prior member's mean squared residual."""
        # Each step can be trusted to lower the misfit about tenfold.
        lacking = math.ceil(math.log10(max(misfit / _MARGIN, 1))) - self.final_steps
        added = min(max(lacking, 0), _MOST_ADDED_STEPS) * self.may_add_steps
        return self.steps(is_final) + self.further_steps * is_final + added

    def runs_of_steps(self, members: int, steps: int) -> int:
        """Return the most runs of one fit, apart from those of the prior members."""
        return members * (steps - 1) + CENTRAL_RUNS

    def runs(self, members: int, training_sets: int) -> int:
        """Return the most runs that fit one rung to every training set, if no steps are added."""
        of_folds = (training_sets - 1) * self.runs_of_steps(members, self.fold_steps)
        return members + of_folds + self.runs_of_steps(members, self.final_steps)

    def widest_runs(self, training_sets: int) -> int:
        """Return the most runs that fit the widest rung, with its further steps."""
        return self.runs(self.members, training_sets) + self.members * self.further_steps
