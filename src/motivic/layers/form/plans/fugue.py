"""A fugue: voices enter in turn with one subject, whose later entries are parted by episodes."""

import numpy as np

from motivic.arrays import NONE, Ints
from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.plan import Part, Plan, at_bars
from motivic.layers.patterns.subject import find_subject
from motivic.melody import Figure, Voices
from motivic.melody.statements import Match, find_statements
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.song import Song

LIKE, WHOLE = 0.6, 0.7  # the least score of an entry, and the least share of the subject's notes
HEAD = 10  # notes, by which a subject is known if it does not start alone
THIN = 0.6  # the largest share of the voices that sounds before the answer
PERVADES = 0.15  # the least share of the piece that has an entry
MOST_NOTES = 12_000
NEAR_KEYS = (0, 5, 7)  # semitones above the tonic


def fugue_plan(piece: Evidence) -> Plan | None:
    song, count, barlines = piece.song, len(piece.bars), piece.phrasing.barlines
    if piece.bars.is_song or len(song.notes) > MOST_NOTES or piece.repeated(0, piece.count) > 0.5:
        return None
    onsets, releases = np.sort(song.notes[:, ONSET]), np.sort(song.notes[:, [ONSET, DURATION]].sum(1))
    sounding = onsets.searchsorted(onsets + 0.02) - releases.searchsorted(onsets + 0.05)
    at_first, voices = sounding[:4].max(), max(int(np.quantile(sounding, 0.85)), 2)
    # Few pieces open so thinly, and the others are spared the search for a subject.
    if at_first > min(2, voices - 1):
        return None
    alone = find_subject(song.texture)
    subjects = _opening_lines(song.texture) * (voices > 2) if alone is None else [alone]
    entries = max((_entries(song, each) for each in subjects), key=len, default=[])
    # The answer is a fifth from the subject, unlike the second voice of a canon or the return of a ground.
    pitches = [np.median(song.notes[each.notes, PITCH]) for each in entries[:3]]
    if len(entries) < 4 or not any(4 <= step % 12 <= 8 for step in np.diff(pitches)):
        return None
    times = np.array([song.notes[each.notes[[0, -1]], ONSET] for each in entries])
    spans, voices = np.interp(times, barlines, range(count + 1)), min(voices, len(entries) - 1, 6)
    starts, stops = np.floor(spans.T + 0.5).astype(int)
    starts[0], stops = 0, np.maximum.accumulate(stops)
    sections = _entries_and_episodes(starts.tolist(), stops.tolist(), count)

    # The exposition lasts until the texture is full. The final entries follow the last that is far from home.
    degrees = piece.degrees[piece.places[np.minimum(starts + 1, count - 1)]]
    stays_near = np.logical_and.accumulate(np.isin(degrees, NEAR_KEYS)[::-1])[::-1]
    finals = starts[stays_near & (degrees == 0) & (starts > count * 0.6)]
    later = [part.start for part in sections[1:] if part.start >= stops[voices - 1]]
    divisions = [Part(0, "exposition", "A"), *(Part(edge, "middle entries", "B") for edge in later[:1])]
    divisions += [Part(edge, "final entries", "C") for edge in later[1:] if edge in finals[:1]]

    numbers = song.grid.numbers[song.grid.bars_at(times[:voices, 0] + 0.01)].tolist()
    reason = f"The subject enters in one voice after another {at_bars(numbers)}, "
    reason += f"and has about {len(entries)} entries in all."
    gaps, waits = np.append(spans[1:, 0], count) - spans[:, 1], spans[1:3, 0] - spans[0, 0]
    until_third = [sounding[: onsets.searchsorted(time) + 1].mean() for time in times[1:3, 0]]
    covered = 1 - gaps.clip(0).sum() / count
    # A common figure may recur in any piece, but it does not build up the texture or pervade it.
    if until_third[0] / voices > THIN or covered < PERVADES:
        return None
    traits = {
        "entries": np.log2(len(entries)),
        "covered": covered,
        "longest episode": gaps.max() / count,
        "voices": min(voices, 4),
        "answer": np.log2(waits[0] + 0.5),
        "third entry": np.log2((waits[1] + 0.5) / (waits[0] + 0.5)),
        "before the answer": until_third[0] / voices,
        "before the third entry": until_third[1] / voices,
        "starts alone": alone is not None,
        "repeats": piece.repeated(0, piece.count),
    }
    return Plan("fugue", reason, traits, divisions, sections, is_whole=True)


def _opening_lines(texture: Voices) -> list[Ints]:
    """The heads of the first two voices, as a double fugue starts with both."""
    lines: list[list[int]] = []
    for note in range(min(HEAD, len(texture))):
        if len(lines) < 2 and not any(note in line for line in lines):
            lines.append(line := [note])
            while len(line) < HEAD and (after := int(texture.following[line[-1]])) != NONE:
                line.append(after)
    return [np.array(line) for line in lines if len(line) > HEAD // 2]


def _entries(song: Song, subject: Ints) -> list[Match]:
    """In order of time."""
    matches = find_statements(song.texture, Figure.of(song.texture, subject))
    whole = (each for each in matches if each.score >= LIKE and len(each.notes) >= WHOLE * len(subject))
    return sorted(whole, key=lambda each: song.notes[each.notes[0], ONSET])


def _entries_and_episodes(starts: list[int], stops: list[int], count: int) -> list[Part]:
    sections: list[Part] = []
    for start, stop, following in zip(starts, stops, [*starts[1:], count], strict=True):
        if start < count and (not sections or start > sections[-1].start):
            sections.append(Part(start, "entry", "entry"))
        if following - stop >= 2 and stop > sections[-1].start:
            sections.append(Part(stop, "episode" if following < count else "coda"))
    return sections
