"""Names tracks, and decides which of them are analysed together as one part."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from motivic.errors import MotivicError
from motivic.music.notes import merge_notes
from motivic.music.piece import Part, Piece, Track
from motivic.reading.sources import naming

TWO_HANDED_PROGRAMS = {*range(9), *range(16, 22), 46}  # pianos, organs and the harp
_KEYBOARD = re.compile(
    r"piano|pno|klavier|clavi|cembalo|harp|org[ae]|keyboard|keys|grand|rhodes|celest|钢琴|鋼琴|ピアノ|피아노"
    r"|фортепиано",
    re.IGNORECASE,
)
_HAND = re.compile(
    r"(?<![^\W_])(?:right|left|hand|[rl]\.? ?h|[rl]|upper|lower|up|down|treble|clef|rechts|links|rechte|linke"
    r"|main|droite|gauche|mano|destra|sinistra|derecha|izquierda|staff|stave|track|untitled)(?![^\W\d_])|[左右]手",
    re.IGNORECASE,
)
_LOW_STAFF = re.compile(r"\b(?:bass|pedals?)\b", re.IGNORECASE)

# The General MIDI programs, eight to a line.
_PROGRAMS = """
Piano, Bright piano, Electric grand, Honky-tonk piano, Electric piano, Electric piano, Harpsichord, Clavinet,
Celesta, Glockenspiel, Music box, Vibraphone, Marimba, Xylophone, Tubular bells, Dulcimer,
Drawbar organ, Percussive organ, Rock organ, Church organ, Reed organ, Accordion, Harmonica, Bandoneon,
Nylon guitar, Steel guitar, Jazz guitar, Clean guitar, Muted guitar, Driven guitar, Distorted guitar, Guitar,
Acoustic bass, Fingered bass, Picked bass, Fretless bass, Slap bass, Slap bass, Synth bass, Synth bass,
Violin, Viola, Cello, Double bass, Tremolo strings, Pizzicato strings, Harp, Timpani,
Strings, Strings, Synth strings, Synth strings, Choir, Voice, Synth voice, Orchestra hit,
Trumpet, Trombone, Tuba, Muted trumpet, Horn, Brass, Synth brass, Synth brass,
Soprano sax, Alto sax, Tenor sax, Baritone sax, Oboe, English horn, Bassoon, Clarinet,
Piccolo, Flute, Recorder, Pan flute, Blown bottle, Shakuhachi, Whistle, Ocarina,
Synth lead, Synth lead, Synth lead, Synth lead, Synth lead, Synth lead, Synth lead, Synth lead,
Synth pad, Synth pad, Synth pad, Synth pad, Synth pad, Synth pad, Synth pad, Synth pad,
Synth, Synth, Synth, Synth, Synth, Synth, Synth, Synth,
Sitar, Banjo, Shamisen, Koto, Kalimba, Bagpipe, Fiddle, Shehnai,
Tinkle bell, Agogo, Steel drums, Woodblock, Taiko, Melodic tom, Synth drum, Reverse cymbal,
Fret noise, Breath noise, Seashore, Birdsong, Telephone, Helicopter, Applause, Gunshot
""".split(",")  # noqa: SIM905


def track_title(track: Track) -> str:
    """The track's own name, or else its instrument's."""
    return track.name or ("Drums" if track.is_drum else _PROGRAMS[track.program].strip())


def choose_parts(piece: Piece, tracks: Sequence[str | int] = ()) -> list[Part]:
    """The parts to analyse.

    Args:
        piece: As it was read.
        tracks: Numbers of tracks, or names of tracks or parts, in any case.

    Returns:
        One part for each pitched instrument, or the given `tracks` merged into one.
    """
    with naming(piece.source):
        parts = group_tracks(piece)
        if not parts:
            raise MotivicError("has no pitched notes" + (", only drums" if piece.tracks else ""))
        if tracks:
            wanted = [tracks] if isinstance(tracks, str | int) else tracks
            numbers = {track.number for name in wanted for track in _find(piece, parts, str(name))}
            chosen = [track for track in piece.tracks if track.number in numbers]
            name = next((name for name, group in parts.items() if _numbers(group) == numbers), None)
            parts = {name or " + ".join(map(track_title, chosen)): chosen}
    return [
        Part(name, merge_notes(track.notes for track in group), (*group,)) for name, group in parts.items()
    ]


def group_tracks(piece: Piece) -> dict[str, list[Track]]:
    """The tracks of each pitched instrument, under a name that no other has."""
    pitched = [track for track in piece.tracks if not track.is_drum and len(track.notes)]
    stated = _group(pitched, lambda track: track.instrument or -track.number)
    groups = [group for group in stated if len(group) > 1]
    single = [group[0] for group in stated if len(group) == 1]
    if sorted(track.name.casefold() for track in single) == ["bass", "treble"]:
        groups, single = [*groups, single], []
    for alike in _group(single, lambda track: (track.program, _name_without_staff(track).casefold())):
        groups += _join_staves(alike)
    groups.sort(key=lambda group: group[0].number)
    return dict(zip(_unique([_part_name(group) for group in groups]), groups, strict=True))


def _group(tracks: Iterable[Track], key: Callable[[Track], Hashable]) -> list[list[Track]]:
    groups = defaultdict(list)
    for track in tracks:
        groups[key(track)].append(track)
    return list(groups.values())


def _name_without_staff(track: Track) -> str:
    """ "Piano" for "Piano (left hand)", and nothing for "Track 2"."""
    name = _HAND.sub(" ", track.name)
    if _KEYBOARD.search(name) or "clef" in track.name.casefold():
        name = _LOW_STAFF.sub(" ", name)
    return " ".join(re.findall(r"[^\W\d_]+", name))


def _join_staves(alike: list[Track]) -> list[list[Track]]:
    """Join those of several tracks, alike in program and name, that are the staves of one keyboard."""
    name = _name_without_staff(alike[0])
    named_keyboard = _KEYBOARD.search(name)
    by_hand = all(re.search(r"hand|\b[rl]\.?h\b", track.name, re.IGNORECASE) for track in alike)
    # Files often leave every instrument on the piano's program, so that alone is too little.
    if len(alike) == 2 and (
        named_keyboard or by_hand or (not name and alike[0].program in TWO_HANDED_PROGRAMS)
    ):
        return [alike]
    if named_keyboard:
        return _group(alike, lambda track: tuple(re.findall(r"\d+", track.name)))
    return [[track] for track in alike]


def _part_name(group: list[Track]) -> str:
    if len({track.name for track in group}) == 1:
        return track_title(group[0])
    return track_title(replace(group[0], name=min(map(_name_without_staff, group), key=len)))


def _unique(names: list[str]) -> list[str]:
    """Number the names that recur: Violin 1, Violin 2."""
    counts = Counter(name.casefold() for name in names)
    used: Counter[str] = Counter()
    result = []
    for name in names:
        key = name.casefold()
        if counts[key] > 1:
            used[key] += 1
            while f"{key} {used[key]}" in counts:
                used[key] += 1
        result.append(f"{name} {used[key]}" if used[key] else name)
    return result


def _numbers(tracks: Iterable[Track]) -> set[int]:
    return {track.number for track in tracks}


def _find(piece: Piece, parts: dict[str, list[Track]], wanted: str) -> list[Track]:
    """The tracks that the user means by a track's number, a part's name or a track's name."""
    folded = wanted.strip().casefold()
    found = (
        [track for track in piece.tracks if str(track.number) == folded]
        or [track for name, group in parts.items() if name.casefold() == folded for track in group]
        or [track for track in piece.tracks if track_title(track).casefold() == folded]
    )
    pitched = [track for track in found if not track.is_drum]
    if not pitched:
        cause = f"track '{wanted}' is drums, which have no pitches" if found else f"has no track '{wanted}'"
        listing = ", ".join(
            f"{track.number} {track_title(track)}{' (drums)' * track.is_drum}" for track in piece.tracks
        )
        raise MotivicError(f"{cause}; its tracks are {listing}")
    return pitched
