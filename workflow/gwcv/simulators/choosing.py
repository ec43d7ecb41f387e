"""Choose the simulator that runs a deck, and say why."""

from gwcv.aquifer.quantities import Quantity
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.simulators.programs.executables import find_program, require_program
from gwcv.simulators.programs.running import installed_commands
from gwcv.study.choices import SimulatorName


def programs_installed(deck: Deck, quantities: frozenset[Quantity]) -> bool:
    return all(find_program(command[0]) for command in installed_commands(deck, quantities))


def choose_simulator(
    asked: SimulatorName, deck: Deck, quantities: frozenset[Quantity], under_pest: bool
) -> tuple[SimulatorName, str]:
    """Return the simulator's name and the reason for it. Raises InputError if it cannot run."""
    reason = "it was asked for"
    if asked in ("auto", "builtin"):
        # PEST++ loads this module for every run, and should not pay for the built-in simulator.
        from gwcv.simulators.builtin.coverage import uncovered

        gaps = uncovered(deck.aquifer, quantities)
        reason = f"the built-in simulator does not cover {', '.join(gaps)}"
        if gaps and asked == "builtin":
            raise InputError(f"For {deck.name_files[0]}, {reason}. Use --simulator modflow.")
        if not gaps:
            # PEST++ starts a process for every run, and loading the compiled code outlasts the run.
            if not (asked == "auto" and under_pest and programs_installed(deck, quantities)):
                return "builtin", "it covers everything in the deck"
            reason = "the real programs start faster under PEST++"
    elif asked != "modflow":
        return asked, reason
    commands = zip(deck.commands(quantities), installed_commands(deck, quantities), strict=True)
    why = "" if asked == "modflow" else f"{reason[0].upper()}{reason[1:]}. "
    for own, used in commands:
        try:
            require_program(used[0])
        except InputError as missing:
            raise InputError(f"{why}{missing}") from None
        if own != used:
            reason += f"; {used[0]} stands in for {own[0]}, which is not installed"
    return "modflow", reason
