"""Songs whose motifs are stated outright, so that the report's tests do not depend on the weights."""

import gzip
import json
import re
from base64 import b64decode
from dataclasses import replace

import numpy as np
from composing import accompaniment

from motivic import Analysis, analyze
from motivic.bars import Grid, cut_bars
from motivic.layers.form import Form, Section, passages_between
from motivic.layers.harmony import LocalKey
from motivic.layers.motifs import Motif, PartAnalysis
from motivic.music.notes import as_notes
from motivic.music.piece import Part, Piece, TempoMap, Track
from motivic.music.tonality import Key
from motivic.song import Song

HOSTILE = "</script></title><img src=x onerror=alert(1)><!-- {{ 7*7 }} $\\x$ \"'&amp;"
REASON = "Bars 1-4 are played again, after a trio in G major."


def analysed(forms, title="Song", names=None, doubtful=(), two_bar=(), tempo=None, pickup=0.0):
    """`forms` maps parts to a letter for each bar: "." is a one-off, and a space is silent.

    `names` maps letters to other labels.
    """
    count = len(next(iter(forms.values())))
    numbers = np.arange(count) + (0 if pickup else 1)
    grid = Grid("inferred", np.arange(count + 1) * 4.0, numbers, np.full(count, 4.0), "4/4", pickup)
    random = np.random.default_rng(0)
    tracks = tuple(
        Track(number, name, as_notes(accompaniment([bar if bar in "ABC " else "D" for bar in form])))
        for number, (name, form) in enumerate(forms.items(), 1)
    )
    piece = Piece("song.mid", title, tracks, tempo or TempoMap())
    song, parts = Song(piece, [Part(track.name, track.notes, (track,)) for track in tracks], grid), []
    for index, (part, form) in enumerate(zip(song.parts, forms.values(), strict=True)):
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
                [song.occurrence_of_bars(bar, bar + 1, index) for bar in np.flatnonzero(row)],
            )
            for letter, row in zip(letters, members, strict=True)
        ]
        sounding = cut_bars(part.notes, grid).note_counts > 0
        parts.append(PartAnalysis(part, motifs, sounding, vectors[sounding].astype(np.float32), presence))
    return Analysis(song, parts, "bundled", "linkage")


def passages(song, *spans):
    """Each from its letter, the indexes of its first bar and of the one after it, and perhaps its name."""
    return [
        Section(**vars(song.occurrence_of_bars(first, stop)), label=label, name=next(iter(name), None))
        for label, first, stop, *name in spans
    ]


def with_two_endings():
    """Two repeated parts. The first has two sections and two endings, and the second a stray upbeat."""
    analysis = analyze(b"X:1\nM:3/4\nL:1/4\nK:C\n|:CEG|cGE|DFB|1c3:|2C3|]|:G|ceg|gec|dBG|c3:|\n")
    spans = [(0, 2), (2, 4), (4, 6), (6, 8), (8, 13), (13, 18)]
    edges = analysis.song.grid.edges

    def level(labels, spans, names):
        found = passages_between(analysis.song, *edges[np.array(spans).T])
        return [
            Section(**vars(each), label=a, name=b) for each, a, b in zip(found, labels, names, strict=True)
        ]

    sections = level("ABABCC", spans, [None] * 6)
    divisions = level("AABB", [(0, 4), (4, 8), *spans[4:]], ["first part"] * 2 + ["second part"] * 2)
    return replace(analysis, form=Form(sections, sections, "binary", divisions))


def minuet(folder):
    """Two repeated strains of two bars, two more in G, and a da capo. The music is saved as minuet.abc."""
    strains = "|:CEG|cGE::DFB|!fine!c3:|[K:G]|:GBd|gdB::Acf|!D.C.!g3:|"
    (folder / "minuet.abc").write_text(f"X:1\nM:3/4\nL:1/4\nK:C\n{strains}\n")
    analysis = analyze(folder / "minuet.abc")
    song = analysis.song
    sections = passages(song, *((label, 2 * at, 2 * at + 2) for at, label in enumerate("AABBCCDDAB")))
    divisions = passages(song, ("A", 0, 8, "minuet"), ("B", 8, 16, "trio"), ("A", 16, 20, "minuet"))
    home, away = Key(0, "major"), Key(1, "major")
    places = ("bar", "start", "end", "start_seconds", "end_seconds")
    keys = [
        LocalKey(**{name: getattr(each, name) for name in places}, confidence=1, key=key)
        for each, key in zip(divisions, (home, away, home), strict=True)
    ]
    harmony = replace(analysis.harmony, key=home, keys=keys, chords=(), cadences=())
    form = Form(sections, sections, "minuet and trio", divisions, REASON).in_keys(harmony)
    return replace(analysis, form=form, harmony=harmony)


def page_data(path):
    """What the scripts of a saved page are given."""
    packed = re.search(r'<script id="data"[^>]*>([^<]*)', path.read_text(encoding="utf-8"))[1]
    return json.loads(gzip.decompress(b64decode(packed)))
