"""Translate the multi-aquifer wells of a MODFLOW 6 deck."""

from gwcv.decks.mf6.blocks import Package
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.packages import Translated


def translated(deck: Mf6Input, package: Package) -> Translated:
    return Translated(omitted=["the MAW package"])
