"""The values of the options that the command line shares with the study file.

They stand apart from the schema so that the command line can start without loading pydantic.
"""

from typing import Literal

SimulatorName = Literal["auto", "builtin", "modflow"]
CalibratorName = Literal["builtin", "pestpp"]
AquiferSize = Literal["small", "standard", "large"]


def simulator_in_words(name: SimulatorName) -> str:
    """Name a simulator as a sentence would, such as "the built-in simulator"."""
    if name == "modflow":
        return "the real programs"
    return f"the {'built-in' if name == 'builtin' else name} simulator"
