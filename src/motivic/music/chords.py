"""The kinds of chord, key and cadence that Motivic tells apart, in the order of the model's outputs."""

from typing import NamedTuple


class Quality(NamedTuple):
    tones: tuple[int, ...]  # the root, third, fifth and seventh, each in fifths above the root
    suffix: str  # in a chord symbol
    sign: str = ""  # in a Roman numeral

    @property
    def semitones(self) -> tuple[int, ...]:
        return tuple(pitch_class(tone) for tone in self.tones)


QUALITIES = {
    "major": Quality((0, 4, 1), ""),
    "minor": Quality((0, -3, 1), "m"),
    "diminished": Quality((0, -3, -6), "dim", "°"),
    "augmented": Quality((0, 4, 8), "aug", "+"),
    "dominant seventh": Quality((0, 4, 1, -2), "7"),
    "major seventh": Quality((0, 4, 1, 5), "maj7", "M"),
    "minor seventh": Quality((0, -3, 1, -2), "m7"),
    "half-diminished seventh": Quality((0, -3, -6, -2), "m7♭5", "ø"),
    "diminished seventh": Quality((0, -3, -6, -9), "dim7", "°"),
    "suspended second": Quality((0, 2, 1), "sus2", "sus2"),
    "suspended fourth": Quality((0, -1, 1), "sus4", "sus4"),
    # As stacks of thirds, so the roots in C are F♯, D and F♯.
    "Italian sixth": Quality((0, -10, -6), "7(no5)", "It"),
    "French sixth": Quality((0, 4, -6, -2), "7♭5", "Fr"),
    "German sixth": Quality((0, -10, -6, -9), "7", "Ger"),
}
# After the four inversions comes a dominant with a sixth and a fourth in place of its fifth and third.
SIX_FOUR = 4
KEY_MODES = ("major", "minor", "dorian", "mixolydian", "phrygian", "lydian")
# Perfect and imperfect authentic, half, deceptive, evaded and plagal.
CADENCES = ("PAC", "IAC", "HC", "DC", "EC", "PC")


def pitch_class(spelling: int) -> int:
    return 7 * spelling % 12


def identify(classes: set[int], bass: int, root: int | None = None) -> tuple[int, str, int] | None:
    """The root, quality and inversion of the chord with just these pitch classes, if there is one.

    Without a given `root`, the bass is preferred.
    """
    for each in (bass, *sorted(classes)) if root is None else (root,):
        for name, quality in QUALITIES.items():
            tones = [(each + step) % 12 for step in quality.semitones]
            if set(tones) == classes:
                return each, name, tones.index(bass) if bass in tones else 0
    return None
