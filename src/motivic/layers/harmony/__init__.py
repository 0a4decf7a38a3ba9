"""The keys, chords and cadences of a piece, and where its phrases are likely to start and end."""

from motivic.layers.harmony.finding import find_harmony
from motivic.layers.harmony.naming import chord_symbol, roman_numeral
from motivic.layers.harmony.results import Cadence, Chord, Harmony, LocalKey

__all__ = ["Cadence", "Chord", "Harmony", "LocalKey", "chord_symbol", "find_harmony", "roman_numeral"]
