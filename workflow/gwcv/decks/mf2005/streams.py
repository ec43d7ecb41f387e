"""Translate the routed streams of a MODFLOW-2005 or MODFLOW-NWT deck."""

from gwcv.aquifer.outline import Outline
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.packages import Translated
from gwcv.decks.text.arrays import Units


def translated(deck: Outline, units: Units, layout: Discretisation) -> Translated:
    return Translated(omitted=["the SFR package"])
