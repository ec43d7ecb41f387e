"""The values of the options that the command line shares with the study file.

They stand apart from the schema so that the command line can start without loading pydantic.
"""

from typing import Literal

SimulatorName = Literal["auto", "builtin", "modflow"]
CalibratorName = Literal["builtin", "pestpp"]
AquiferSize = Literal["small", "standard", "large"]
