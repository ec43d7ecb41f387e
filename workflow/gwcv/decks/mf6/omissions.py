"""Name everything in a MODFLOW 6 deck's flow that its Aquifer does not express."""

from collections.abc import Mapping

from gwcv.aquifer.model import Omissions
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.packages import Translated


def flow_omissions(deck: Mf6Input, packages: Mapping[str, Translated]) -> Omissions:
    return Omissions(["this kind of deck"])
