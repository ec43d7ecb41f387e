"""Replace the features of a transport medium that the built-in simulator lacks."""

from dataclasses import replace

from gwcv.aquifer.model import Aquifer


def with_simpler_transport(aquifer: Aquifer) -> Aquifer:
    """Return the aquifer with TVD in the place of particles, and a medium that no run refuses."""
    near = replace(aquifer, transport_omissions=(), identity=None)
    if not (medium := aquifer.transport):
        return near
    if medium.advection and medium.advection.scheme == "particle tracking":
        # TVD's steps are the shorter.
        stepping = tuple(replace(rule, most_steps=10 * rule.most_steps) for rule in medium.stepping)
        advection = replace(medium.advection, scheme="TVD")
        medium = replace(medium, advection=advection, stepping=stepping)
    return replace(near, transport=replace(medium, is_approximate=True))
