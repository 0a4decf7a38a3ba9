"""What `find_harmony` returns. Times are the file's quarter notes, and a `bar` is numbered as in a score."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

from motivic.arrays import Floats
from motivic.music.tonality import Key

SURE = 0.7  # the least confidence of a key that is shown without doubt


@dataclass(frozen=True)
class _Placed:
    bar: int
    start: float
    start_seconds: float
    confidence: float  # how likely the model holds it to be right, from 0 to 1

    def to_dict(self) -> dict[str, Any]:
        return {name: str(value) if isinstance(value, Key) else value for name, value in vars(self).items()}


@dataclass(frozen=True)
class LocalKey(_Placed):
    """A stretch in one key, which prints as "F major" or "D dorian"."""

    end: float
    end_seconds: float
    key: Key

    @property
    def sure(self) -> bool:
        return self.confidence >= SURE

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"sure": self.sure}


@dataclass(frozen=True)
class Chord(_Placed):
    """A chord, within one key.

    Attributes:
        symbol: Such as "C7/E".
        numeral: Such as "V65" or "vii°7/V".
        root: A pitch class, with C as 0.
        quality: One of `motivic.music.chords.QUALITIES`.
        inversion: From 0 to 3, or `SIX_FOUR` for a dominant that carries a cadential six-four.
    """

    end: float
    end_seconds: float
    symbol: str
    numeral: str
    root: int
    quality: str
    inversion: int


@dataclass(frozen=True)
class Cadence(_Placed):
    """It starts at its last chord. Its `type` is one of `motivic.music.chords.CADENCES`."""

    type: str
    key: Key


@dataclass(frozen=True, eq=False)
class Harmony:
    """The harmony of a whole piece. Atonal music has no key, keys, chords or cadences.

    Attributes:
        key: The home key.
        keys: They tile the piece.
        chords: In order. A silent bar has none.
        cadences: In order.
        times: The starts of the model's steps: every eighth in which a note is struck, and every barline
            but those deep in a long silence.
        phrase_starts: For each of `times`, the probability that a phrase starts there, with its upbeat.
        phrase_ends: The probability that a phrase reaches its last chord there.
    """

    key: Key | None
    keys: tuple[LocalKey, ...]
    chords: tuple[Chord, ...]
    cadences: tuple[Cadence, ...]
    times: Floats
    phrase_starts: Floats
    phrase_ends: Floats

    @property
    def sure(self) -> bool:
        """Whether there is a home key, and some passage is surely in it."""
        home = self.key and (self.key.tonic % 12, self.key.mode)
        return any(each.sure and (each.key.tonic % 12, each.key.mode) == home for each in self.keys)

    @property
    def key_words(self) -> str:
        """The home key as every summary and page gives it."""
        return "perhaps " * (not self.sure) + str(self.key) if self.key else "no clear key"

    def key_at(self, time: float) -> Key:
        """The local key at a time in quarter notes. There must be keys."""
        return self.keys[max(bisect_right(self.keys, time + 1e-6, key=lambda each: each.start) - 1, 0)].key

    def to_dict(self) -> dict[str, Any]:
        """The `keys`, `chords` and `cadences` of an analysis file."""
        return {
            name: [each.to_dict() for each in getattr(self, name)] for name in ("keys", "chords", "cadences")
        }
