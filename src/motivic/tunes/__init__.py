"""Tune families: which melodies are variants of one another."""

from motivic.tunes.passages import Comparison, SharedPassage
from motivic.tunes.placing import families
from motivic.tunes.results import Families, Neighbour, Placement

__all__ = ["Comparison", "Families", "Neighbour", "Placement", "SharedPassage", "families"]
