"""A fugue: voices enter in turn with one subject, whose later entries are parted by episodes."""

import numpy as np

from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.plan import Part, Plan, at_bars
from motivic.layers.patterns.subject import find_subject
from motivic.melody import Figure
from motivic.melody.statements import find_statements
from motivic.music.notes import DURATION, ONSET

LIKE, WHOLE = 0.6, 0.7  # the least score of an entry, and the least share of the subject's notes
MOST_NOTES = 12_000


def fugue_plan(piece: Evidence) -> Plan | None:
    song, count = piece.song, len(piece.bars)
    # Few pieces open with one voice alone, and the others are spared the search for a subject.
    opens_alone = np.diff(np.sort(song.notes[:, ONSET])[:3]).all() and len(song.notes) <= MOST_NOTES
    if piece.bars.is_song or not opens_alone or (subject := find_subject(song.texture)) is None:
        return None
    matches = find_statements(song.texture, Figure.of(song.texture, subject))
    matches = [each for each in matches if each.score >= LIKE and len(each.notes) >= WHOLE * len(subject)]
    if len(matches) < 4:
        return None
    onsets, barlines = song.notes[:, ONSET], piece.phrasing.barlines
    spans = np.interp(
        sorted(onsets[each.notes[[0, -1]]].tolist() for each in matches), barlines, range(count + 1)
    )
    # The exposition lasts until the texture is full.
    sounding = np.sort(onsets).searchsorted(onsets + 0.02) - np.sort(
        onsets + song.notes[:, DURATION]
    ).searchsorted(onsets + 0.05)
    voices = int(np.clip(np.quantile(sounding, 0.85), 2, min(len(spans) - 1, 6)))
    starts, stops = (
        np.floor(spans[:, 0] + 0.5).astype(int),
        np.maximum.accumulate(np.floor(spans[:, 1] + 0.5).astype(int)),
    )
    starts[0], sections = 0, list[Part]()
    for start, stop, following in zip(
        starts.tolist(), stops.tolist(), [*starts[1:].tolist(), count], strict=True
    ):
        if start < count and (not sections or start > sections[-1].start):
            sections.append(Part(start, "entry", "entry"))
        if following - stop >= 2 and stop > sections[-1].start:
            sections.append(Part(stop, "episode" if following < count else "coda"))
    # The final entries are those after the last that is far from home.
    is_near = np.isin(piece.degrees[piece.places[np.minimum(starts + 1, count - 1)]], (0, 5, 7))
    is_final = (piece.degrees[piece.places[np.minimum(starts + 1, count - 1)]] == 0) & (starts > count * 0.6)
    is_final &= np.logical_and.accumulate(is_near[::-1])[::-1]
    edges = np.array([part.start for part in sections])
    later = edges[edges >= stops[voices - 1]]
    divisions = [
        Part(0, "exposition", "A"),
        *(Part(int(edge), "middle entries", "B") for edge in later[:1] if edge),
    ]
    divisions += [
        Part(int(edge), "final entries", "C")
        for edge in starts[is_final][:1]
        if edge in edges and edge > divisions[-1].start
    ]
    numbers = song.grid.numbers[
        song.grid.bars_at(np.interp(spans[:voices, 0], range(count + 1), barlines) + 0.01)
    ]
    reason = f"The subject enters in one voice after another {at_bars(numbers.tolist())}, "
    reason += f"and has {len(spans)} entries in all."
    gaps = np.append(spans[1:, 0], count) - spans[:, 1]
    traits = {
        "entries": np.log2(len(spans)),
        "covered": 1 - gaps.clip(0).sum() / count,
        "longest episode": gaps.max() / count,
        "voices": min(voices, 4),
        "third entry": np.log2(spans[2, 0] - spans[0, 0] + 0.5) - np.log2(spans[1, 0] - spans[0, 0] + 0.5),
        "repeats": piece.repeated(0, piece.count),
    }
    return Plan("fugue", reason, traits, divisions, sections, is_whole=True)
