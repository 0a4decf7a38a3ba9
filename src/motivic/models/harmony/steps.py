"""What the harmony model reads: a song as steps of an eighth note, or longer where nothing is struck."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.bars import Grid, Metre
from motivic.music.chords import pitch_class
from motivic.music.notes import DURATION, ONSET, PITCH, Notes
from motivic.music.piece import Piece
from motivic.song import Song

Features = NDArray[np.float32]

# The last two of a pitch class's features are what the file writes, and are zero where it does not.
CLASS_FEATURES, STEP_FEATURES, SPELLING, SIGNATURE = 20, 30, -2, -1
CONTEXT = slice(-7, -2)  # those before them, which sum up the piece
EIGHTH = 0.5
SLACK = 0.2  # a note may be played this share of an eighth before or after its place
NEARBY, OPENING, CLOSE = 48, 16, 6  # in steps
REPEAT_LENGTHS = (4, 14)  # in steps
_NO_PITCH = 128


@dataclass(frozen=True)
class Steps:
    """A song, step by step. Transposing it only turns `classes` along its second axis.

    Attributes:
        edges: Each step's start, then the last one's end, in the file's quarter notes.
        quarters: Each step's musical length.
        classes: (steps, 12, CLASS_FEATURES): what each pitch class does, from C.
        rhythm: (steps, STEP_FEATURES): the place in the bar, the texture, and where repeats start and end.
    """

    edges: Floats
    quarters: Floats
    classes: Features
    rhythm: Features

    def __len__(self) -> int:
        return len(self.quarters)

    @property
    def inputs(self) -> dict[str, Features]:
        """The model's arguments, as a batch of one."""
        return {"classes": self.classes[None], "rhythm": self.rhythm[None]}

    def at(self, times: Floats) -> Ints:
        """The step in which each time falls, allowing for notes that are a little early."""
        return np.searchsorted(self.edges[1:-1], np.add(times, SLACK * EIGHTH), "right")


def pitched_notes(song: Song) -> tuple[Notes, Ints | None]:
    """Those of the whole piece, whichever tracks were chosen, and their spellings if all are written."""
    tracks = [track for track in song.piece.tracks if not track.is_drum] or song.piece.tracks
    spellings = [track.spellings for track in tracks if track.spellings is not None]
    notes = np.concatenate([track.notes for track in tracks])
    return notes, np.concatenate(spellings) if len(spellings) == len(tracks) else None


def find_steps(song: Song) -> Steps:
    """Describe a song for the model. One without bars is read in common time."""
    grid, (notes, spellings) = song.ruled().grid, pitched_notes(song)
    notes = grid.beats.straighten(notes) if grid.beats else notes
    barlines = grid.beats.to_music(grid.edges) if grid.beats else grid.edges
    bars, places = _eighths(grid, barlines)
    # A pickup is the end of a full bar.
    downbeats = np.append(barlines[1] - grid.quarters[0] if grid.pickup else barlines[0], barlines[1:])
    starts = np.maximum(downbeats[bars] + places, barlines[0])
    is_kept = (places == 0) & _are_near_notes(notes, barlines)[bars]
    is_kept[[0]] = is_kept[np.searchsorted(starts[1:], notes[:, ONSET] + SLACK * EIGHTH, "right")] = True
    bars, places, edges = bars[is_kept], places[is_kept], np.append(starts[is_kept], barlines[-1])
    file_edges = grid.beats.to_file(edges) if grid.beats else edges

    played, texture = _played(notes, spellings, edges, bars)
    sounding, bass = played[0], played[4]
    signatures = _signatures(song.piece, spellings is not None, file_edges[:-1])
    lengths, metre = np.diff(edges), Metre.parse(grid.metre)
    parts = np.floor(places / grid.quarters[bars] * (3 if metre.beats % 3 == 0 else 2))
    in_bars = [_throughout(groups, sounding, lengths) for groups in (bars, 3 * bars + parts)]
    planes = [*played[:-1], *in_bars, *_context(sounding, bass), played[-1], signatures]
    classes = np.stack(planes, -1, dtype=np.float32)
    rhythm = [*_metre(grid, bars, places, lengths), *texture, *_repeats(played[1], texture, lengths)]
    return Steps(file_edges, lengths, classes, np.stack(rhythm, -1, dtype=np.float32))


def _are_near_notes(notes: Notes, barlines: Floats) -> NDArray[np.bool_]:
    """For each bar, whether a note starts or ends near it. The rest of a long silence is one step."""
    times = np.append(notes[:, ONSET], notes[:, ONSET] + notes[:, DURATION])
    return _nearby(np.bincount(barlines[1:-1].searchsorted(times), minlength=len(barlines) - 1)) > 0


def _eighths(grid: Grid, barlines: Floats) -> tuple[Ints, Floats]:
    """The bar of every eighth, and its place there in quarters. In 3/8 and the like they are sixteenths."""
    metre, lengths = Metre.parse(grid.metre), np.diff(barlines)
    size = EIGHTH / 2 if metre.quarters / metre.beats < 1 else EIGHTH
    skipped = np.zeros(len(grid))
    skipped[0] = max(grid.quarters[0] - lengths[0], 0) * bool(grid.pickup)
    # Even the shortest bar or pickup has one.
    stops = np.ceil((skipped + lengths) / size - SLACK).clip(1)
    firsts = np.minimum(np.floor(skipped / size + SLACK), stops - 1)
    bars, counts = expand_ranges(firsts.astype(int), stops.astype(int))
    return bars, size * counts.astype(float)


def _played(
    notes: Notes, spellings: Ints | None, edges: Floats, bars: Ints
) -> tuple[list[Floats], list[Floats]]:
    """Arrays (steps, 12) of what each pitch class does, with its spelling last; and arrays of the texture."""
    count, slack, lengths = len(bars), SLACK * EIGHTH, np.diff(edges)
    onsets, ends = notes[:, ONSET], notes[:, ONSET] + notes[:, DURATION]
    firsts = np.searchsorted(edges[1:-1], onsets + slack, "right")
    # One entry for each note in each step in which it sounds.
    rows, steps = expand_ranges(firsts, np.maximum(np.searchsorted(edges[:-1], ends - slack), firsts + 1))
    pitches = np.rint(notes[rows, PITCH]).astype(int)
    is_struck, is_there = steps == firsts[rows], onsets[rows] < edges[steps] + slack
    shares = (np.minimum(ends[rows], edges[steps + 1]) - np.maximum(onsets[rows], edges[steps])).clip(0)
    shares /= lengths[steps]

    def most(values: NDArray) -> Floats:
        table = np.zeros(count * 12)
        np.maximum.at(table, steps * 12 + pitches % 12, values.astype(float))
        return table.reshape(count, 12)

    def lowest(values: Ints, among: NDArray[np.bool_] | slice) -> Ints:
        table = np.full(count, _NO_PITCH)
        np.minimum.at(table, steps[among], values[among])
        return table

    bass, low = lowest(pitches, is_there), lowest(pitches, slice(None))
    top = _NO_PITCH - 1 - lowest(_NO_PITCH - 1 - pitches, is_there)
    low_in_bar = np.minimum.accumulate(low - 2 * _NO_PITCH * bars) + 2 * _NO_PITCH * bars
    # Notes that are reached and left by step are often no part of the chord.
    struck = np.zeros((count + 2, _NO_PITCH + 4), bool)
    struck[steps[is_struck] + 1, pitches[is_struck] + 2] = True
    beside = struck[:, :-4] | struck[:, 1:-3] | struck[:, 3:-1] | struck[:, 4:]
    after = np.searchsorted(edges[1:], ends[rows] + slack, "right")
    spelt = np.zeros((count, 12))
    if spellings is not None:
        totals, counts = (_nearby(np.bincount(steps, each, count)) for each in (spellings[rows], None))
        spelt[steps, pitches % 12] = (spellings[rows] - totals[steps] / counts[steps]) / 6
    played = [
        most(shares),
        most(is_struck & is_there),
        most(~is_there),
        most(pitches == bass[steps]),
        most(pitches == low[steps]),
        most(pitches == low_in_bar[steps]),
        most(is_there & (pitches == top[steps])),
        most(is_struck * np.log1p(notes[rows, DURATION].clip(0, 8))),
        most(np.exp2((low_in_bar[steps] - pitches) / 12)),
        most(is_struck & ~beside[steps + ~is_there, pitches]),
        most(~beside[after + 1, pitches]),
        spelt,
    ]
    is_heard = top >= 0
    kinds = [np.bincount(steps, each, count) for each in (is_struck & is_there, ~is_there, ~is_struck)]
    texture = [
        np.diff(top, prepend=top[0]).clip(-12, 12) / 6 * (is_heard & np.append(False, is_heard[:-1])),
        *(np.log1p(each) / 2 for each in kinds),
        (top - bass) / 24 * is_heard,
        (top - np.median(top)).clip(-24, 24) / 12 * is_heard,
        1 - played[0].max(axis=1),
    ]
    return played, texture


def _nearby(values: NDArray) -> Floats:
    """The sum over the steps around each one."""
    totals, steps = np.cumsum(np.insert(values, 0, 0, axis=0), axis=0), np.arange(len(values))
    return totals[np.minimum(steps + NEARBY + 1, len(values))] - totals[np.maximum(steps - NEARBY, 0)]


def _throughout(groups: NDArray, sounding: Floats, lengths: Floats) -> Floats:
    """How much each pitch class sounds in the group of each step, such as its bar."""
    _, firsts, which = np.unique(groups, return_index=True, return_inverse=True)
    totals = np.add.reduceat(sounding * lengths[:, None], firsts)
    return np.sqrt(totals / np.add.reduceat(lengths, firsts)[:, None])[which]


def _context(sounding: Floats, bass: Floats) -> list[Floats]:
    """How much each pitch class sounds nearby, in the whole piece and at its opening, and the last bass."""
    steps = np.arange(len(sounding))
    last = steps[bass.any(axis=1)][-1]
    amounts = [
        _nearby(sounding),
        sounding.sum(axis=0),
        np.exp(-steps / OPENING) @ (sounding + bass),
        np.exp(-np.abs(last - steps) / CLOSE) @ bass,
        bass[last],
    ]
    return [
        np.broadcast_to(each / each.max(axis=-1, keepdims=True).clip(1e-6), sounding.shape)
        for each in amounts
    ]


def _signatures(piece: Piece, is_score: bool, times: Floats) -> Floats:
    """(steps, 12): marks the tonic of the signature's major key. MIDI files say C major by default."""
    if not any(is_score or each.fifths or each.mode == "minor" for each in piece.keys):
        return np.zeros((len(times), 12))
    current = np.searchsorted([each.start for each in piece.keys[1:]], times + SLACK * EIGHTH)
    return np.eye(12)[[pitch_class(each.fifths) for each in piece.keys]][current]


def _metre(grid: Grid, bars: Ints, places: Floats, lengths: Floats) -> list[NDArray]:
    metre, numbers = Metre.parse(grid.metre), bars - bool(grid.pickup)
    phases, beats = places / grid.quarters[bars], places * metre.beats / metre.quarters
    return [
        places == 0,
        phases == 0.5,
        beats % 1 == 0,
        phases,
        np.log2(lengths.clip(1 / 8, 8) / EIGHTH) / 2,
        np.log2(grid.quarters[bars].clip(1, 8) / 3),
        np.full(len(bars), metre.beats == 3),
        numbers % 2 == 0,
        numbers % 4 < 2,
        np.exp(-np.arange(len(bars)) / CLOSE),
        np.exp(-np.arange(len(bars))[::-1] / CLOSE),
    ]


def _repeats(struck: Floats, texture: list[Floats], lengths: Floats) -> list[NDArray]:
    """Where a passage starts and ends that is heard elsewhere too, and where the opening returns.

    Passages are compared by their pitch classes, and again by rhythm and direction alone.
    """
    ticks = np.rint(lengths * 4).astype(int)
    exact = ticks * 4096 + struck.astype(int) @ 2 ** np.arange(12)
    loose = ticks * 12 + 4 * (np.sign(texture[0]).astype(int) + 1) + 2 * (texture[1] > 0) + (texture[2] > 0)
    found = []
    for tokens in (exact, loose):
        for length in REPEAT_LENGTHS:
            runs = _runs(tokens, length)
            longer = _occurrences(_runs(tokens, length + 1))
            # A repeat starts where fewer of its copies go back a step further.
            starts = 1 - np.append(1, longer[:-1]) / _occurrences(runs)
            ends = np.append(np.zeros(length - 1), 1 - longer / _occurrences(runs))[: len(tokens)]
            found += [starts, ends, runs == runs[0]]
    return found


def _runs(tokens: Ints, length: int) -> Ints:
    """A hash of the tokens from each one on."""
    padded, hashes = np.append(tokens, -np.arange(1, length)), np.zeros(len(tokens), np.int64)
    for offset in range(length):
        hashes = hashes * 1_000_003 + padded[offset : offset + len(tokens)]
    return hashes


def _occurrences(values: Ints) -> Ints:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[which]
