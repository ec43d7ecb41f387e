"""Which simulator runs a deck, and why."""

from gwcv.aquifer.quantities import Quantity
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.programs.executables import find_program, require_program
from gwcv.simulators.programs.running import installed_commands


def programs_installed(deck: Deck, quantities: frozenset[Quantity]) -> bool:
    return all(find_program(command[0]) for command in installed_commands(deck, quantities))


def choose_simulator(
    asked: str, deck: Deck, quantities: frozenset[Quantity], under_pest: bool
) -> tuple[str, str]:
    """The simulator's name and the reason for it."""
    reason = "it was asked for"
    if asked != "modflow":
        gaps = uncovered(deck.aquifer, quantities)
        reason = f"the built-in simulator does not cover {', '.join(gaps)}"
        if gaps and asked == "builtin":
            raise InputError(f"For {deck.name_files[0]}, {reason}. Use --simulator modflow.")
        if not gaps:
            # PEST++ starts a process for every run, and loading the compiled code outlasts the run.
            if not (asked == "auto" and under_pest and programs_installed(deck, quantities)):
                return "builtin", "it covers everything in the deck"
            reason = "the real programs start faster under PEST++"
    try:
        for command in installed_commands(deck, quantities):
            require_program(command[0])
    except InputError as missing:
        raise InputError(
            str(missing)
            if asked == "modflow"
            else f"{reason.capitalize()[0]}{reason[1:]}. {missing}"
        ) from None
    for own, used in zip(
        deck.commands(quantities), installed_commands(deck, quantities), strict=True
    ):
        if own != used:
            reason += f"; {used[0]} stands in for {own[0]}, which is not installed"
    return "modflow", reason
