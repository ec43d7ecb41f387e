"""The study file's table of forecast bands."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gwcv.study.tables import AnyCase, Settings

BandMethod = Literal["linear", "fosm", "ensemble", "mcmc", "none"]


class Uncertainty(Settings):
    """How the bands about the forecast are found."""

    method: Annotated[BandMethod, AnyCase] = "linear"
    """How the 90% bands are found: from one linearisation, with the other candidates and the detail
    that they leave out; from the chosen candidate's own parameters alone, as in PEST's FOSM, which
    is too narrow; from many refits to perturbed samples; or by sampling the chosen candidate's
    posterior, which needs the `mcmc` extra.
    """
    members: Annotated[int, Field(ge=10, le=10_000)] = 100
    """For "ensemble" and "mcmc": how many models make the bands."""
    export: bool = False
    """For "ensemble" and "mcmc": write each of those models as a deck."""
    steps: Annotated[int, Field(ge=100)] = 10_000
    """For "mcmc": the most steps that each walker may take to converge."""
    surface: tuple[str, str] | None = None
    """Map the misfit over these two of the chosen candidate's parameters, named as in
    parameters.csv, such as `["r1c1", "recharge all"]`.
    """

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> Self:
        sampled = self.method in ("ensemble", "mcmc")
        has_effect = {"members": sampled, "export": sampled, "steps": self.method == "mcmc"}
        self._refuse_idle_keys(has_effect, "here. Remove it or change the method")
        return self
