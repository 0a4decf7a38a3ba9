"""Staff notation: a song as MusicXML, and engraved bar by bar."""

from motivic.notation.engraving import engrave
from motivic.notation.passage import passage_song
from motivic.notation.score import can_notate

__all__ = ["can_notate", "engrave", "passage_song"]
