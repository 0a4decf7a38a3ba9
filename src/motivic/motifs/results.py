"""What an analysis finds. Bars are counted here by their index in the grid, not by their number."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.music.piece import Part
from motivic.song import Song

NO_MOTIF = -1
ONE_OFF, SILENCE = "·", "_"


def letter_label(index: int) -> str:
    """A to Z, then AA, AB and so on."""
    higher, letter = divmod(index, 26)
    return (letter_label(higher - 1) if higher else "") + chr(ord("A") + letter)


@dataclass(frozen=True)
class Motif:
    label: str
    bars: NDArray[np.int64]
    typical_bar: int  # where the most typical statement starts
    length_bars: int = 1  # 2 for a figure whose two bars alternate


@dataclass(frozen=True)
class PartAnalysis:
    part: Part
    motifs: list[Motif]
    sounding: NDArray[np.bool_]  # (bars,): whether any note starts in the bar
    vectors: NDArray[np.float32]  # (bars, embedding size)
    presence: NDArray[np.float32]  # (motifs, bars), from 0 to 1; an occurrence under 0.5 is doubtful

    @property
    def motif_of_bar(self) -> NDArray[np.int64]:
        """Each bar's index in `motifs`, or NO_MOTIF."""
        indexes = np.full(len(self.sounding), NO_MOTIF)
        for index, motif in enumerate(self.motifs):
            indexes[motif.bars] = index
        return indexes

    @property
    def form(self) -> str:
        """Such as "A×3 B A×3 ·", where · is a bar in no motif and _ a silent one."""
        symbols = [
            self.motifs[index].label if index != NO_MOTIF else ONE_OFF if sounding else SILENCE
            for index, sounding in zip(self.motif_of_bar, self.sounding, strict=True)
        ]
        runs = [(symbol, len(list(run))) for symbol, run in groupby(symbols)]
        return " ".join(symbol if count == 1 else f"{symbol}×{count}" for symbol, count in runs)


@dataclass(frozen=True)
class SongAnalysis:
    song: Song
    parts: list[PartAnalysis]
    model: str
    method: str  # "linkage", "dbscan", or "labels" where the user gave the motifs

    def to_dict(self) -> dict[str, Any]:
        """What `motivic analyze --json` prints."""
        result: dict[str, Any] = self.song.to_dict() | {"model": self.model, "method": self.method}
        bars = result["bars"]
        for entry, part in zip(result["parts"], self.parts, strict=True):
            entry["form"] = part.form
            entry["motifs"] = [
                {
                    "label": motif.label,
                    "typical_bar": bars[motif.typical_bar]["number"],
                    "length_bars": motif.length_bars,
                    "occurrences": [_occurrence(bars[bar], presence[bar]) for bar in motif.bars],
                }
                for motif, presence in zip(part.motifs, part.presence, strict=True)
            ]
        return result


def _occurrence(bar: dict[str, Any], presence: float) -> dict[str, Any]:
    times = {key: value for key, value in bar.items() if key != "number"}
    return {"bar": bar["number"], **times, "presence": round(float(presence), 3)}
