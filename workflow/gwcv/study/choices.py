"""The values of the options that the command line shares with the study file.

They stand apart from the schema so that the command line can start without loading pydantic.
"""

from typing import Literal, get_args

SimulatorName = Literal["auto", "builtin", "modflow"]
CalibratorName = Literal["auto", "builtin", "pestpp", "ensemble", "pestpp-ies"]
ENSEMBLE_CALIBRATORS: tuple[CalibratorName, ...] = ("ensemble", "pestpp-ies")
FEWEST_MEMBERS, USUAL_MEMBERS = 20, 200
AquiferSize = Literal["small", "standard", "large"]
AQUIFERS = get_args(AquiferSize)


def simulator_in_words(name: SimulatorName) -> str:
    """Name a simulator as a sentence would, such as "the built-in simulator"."""
    known = {"builtin": "the built-in simulator", "modflow": "the real programs"}
    return known.get(name, f"the {name} simulator")
