"""From files to pieces and their parts."""

from motivic.reading.files import read_piece, read_pieces
from motivic.reading.folders import find_files
from motivic.reading.parts import choose_parts

__all__ = ["choose_parts", "find_files", "read_piece", "read_pieces"]
