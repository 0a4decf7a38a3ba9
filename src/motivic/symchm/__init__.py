"""SymCHM, the compositional hierarchical model of Pesek, Žerovnik, Leonardis and Marolt, as we read it."""

from motivic.symchm.layers import SymCHMConfig
from motivic.symchm.model import Activations, Part, SymCHM

__all__ = ["Activations", "Part", "SymCHM", "SymCHMConfig"]
