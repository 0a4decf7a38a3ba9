"""Songs whose motifs are stated outright, so that the report's tests do not depend on the weights."""

import numpy as np
from composing import accompaniment

from motivic import Analysis
from motivic.bars import Grid, cut_bars
from motivic.layers.motifs import Motif, PartAnalysis
from motivic.music.notes import as_notes
from motivic.music.piece import Part, Piece, TempoMap
from motivic.song import Song

HOSTILE = "</script></title><img src=x onerror=alert(1)><!-- {{ 7*7 }} $\\x$ \"'&amp;"


def analysed(forms, title="Song", names=None, doubtful=(), two_bar=(), tempo=None, pickup=0.0):
    """`forms` maps parts to a letter for each bar: "." is a one-off, and a space is silent.

    `names` maps letters to other labels.
    """
    count = len(next(iter(forms.values())))
    numbers = np.arange(count) + (0 if pickup else 1)
    grid = Grid("inferred", np.arange(count + 1) * 4.0, numbers, np.full(count, 4.0), "4/4", pickup)
    random = np.random.default_rng(0)
    parts = []
    for name, form in forms.items():
        part = Part(name, as_notes(accompaniment([bar if bar in "ABC " else "D" for bar in form])))
        letters = [letter for letter in dict.fromkeys(form) if letter not in ". "]
        centres = {letter: random.normal(size=8) for letter in dict.fromkeys(form)}
        vectors = np.array([centres[letter] for letter in form]) + random.normal(0, 0.05, (count, 8))
        members = np.array([[bar == letter for bar in form] for letter in letters]).reshape(-1, count)
        presence = np.where(members, 0.9, 0.1).astype(np.float32)
        presence[:, list(doubtful)] = 0.3
        motifs = [
            Motif(
                (names or {}).get(letter, letter),
                np.flatnonzero(row),
                int(row.argmax()),
                1 + (letter in two_bar),
                [],
            )
            for letter, row in zip(letters, members, strict=True)
        ]
        sounding = cut_bars(part.notes, grid).note_counts > 0
        parts.append(PartAnalysis(part, motifs, sounding, vectors[sounding].astype(np.float32), presence))
    song = Song(Piece("song.mid", title, (), tempo or TempoMap()), [part.part for part in parts], grid)
    return Analysis(song, parts, "bundled", "linkage")
