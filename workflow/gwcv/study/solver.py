"""The study file's table of solver settings for gwcv's copy of the deck."""

from typing import Annotated, Literal

from gwcv.study.tables import AnyCase, Count, Positive, Settings

SolverPreset = Literal["simple", "moderate", "complex"]


class Solver(Settings):
    """Solver settings that replace the deck's own in the copy that gwcv runs."""

    complexity: Annotated[SolverPreset, AnyCase] | None = None
    """For MODFLOW 6 and MODFLOW-NWT: a preset that replaces the deck's own tuning."""
    outer_iterations: Count | None = None
    """The most outer iterations of the flow solver."""
    inner_iterations: Count | None = None
    """The most inner iterations of the flow solver."""
    head_closure: Positive | None = None
    """The head change at which the flow solver stops."""
    residual_closure: Positive | None = None
    """The flow residual at which the flow solver stops."""
    transport_iterations: Count | None = None
    """The most inner iterations of the transport solver."""
