"""Names for keys and chords. Spellings are places on the line of fifths, as in `motivic.music.tonality`."""

from functools import cache

from motivic.music.chords import QUALITIES, SIX_FOUR, pitch_class
from motivic.music.tonality import MODES, Key, letter_name

DEGREES = ("I", "II", "III", "IV", "V", "VI", "VII")
FIGURES = {3: ("", "6", "64", "6"), 4: ("7", "65", "43", "42")}  # by the chord's size and inversion
KEY_CENTRE = 1.2  # the chords of a major key lie around this many fifths above its tonic
# How many fifths the root of an applied chord lies above the chord that it leads to.
APPLIED = {"major": 1, "dominant seventh": 1} | {name: 5 for name in QUALITIES if "diminished" in name}


def nearest_spelling(pitch: int, centre: float) -> int:
    """The spelling of a pitch class that lies nearest to a place on the line of fifths."""
    return pitch_class(pitch) + 12 * round((centre - pitch_class(pitch)) / 12)


def spell_key(tonic: int, mode: str, signature: float) -> Key:
    """The key on a pitch class whose sharps or flats are nearest to `signature`."""
    return Key(nearest_spelling(tonic, signature + MODES[mode]), mode)


def spell_root(root: int, quality: str, key: Key) -> int:
    """The spelling that keeps the whole chord nearest to its key: C♯ diminished, but D♭ major."""
    tones = QUALITIES[quality].tones
    return nearest_spelling(root, (key.tonic + key.signature) / 2 + KEY_CENTRE - sum(tones) / len(tones))


@cache
def chord_symbol(root: int, quality: str, inversion: int, key: Key) -> str:
    """Such as "C7/E", for a root that is a pitch class. The key decides the spelling."""
    spelt, (tones, suffix, _) = spell_root(root, quality, key), QUALITIES[quality]
    if inversion == SIX_FOUR:  # it sounds as the triad a fifth below, with the key's sixth above the bass
        return f"{letter_name(spelt - 1)}{'m' * (spelt + 3 >= _scale(key).stop)}/{letter_name(spelt)}"
    # These sound as a seventh chord on their usual bass.
    named, bass = spelt + tones[quality in ("Italian sixth", "German sixth")], spelt + tones[inversion]
    return letter_name(named) + suffix + f"/{letter_name(bass)}" * (bass != named)


@cache
def roman_numeral(
    root: int, quality: str, inversion: int, key: Key, following: tuple[int, str] | None = None
) -> str:
    """Such as "V65", "♭II6" or "vii°7/V".

    Args:
        root: A pitch class.
        quality: One of `QUALITIES`.
        inversion: From 0 to 3, or `SIX_FOUR`.
        key: The local key.
        following: The root and quality of the next chord on another root, which tells I from V/iv.
    """
    spelt, (tones, _, sign) = spell_root(root, quality, key), QUALITIES[quality]
    figure = "(64)" if inversion == SIX_FOUR else FIGURES[len(tones)][inversion]
    if quality.endswith("sixth"):
        return sign + figure
    if (goal := _goal(spelt, quality, key, following)) is not None:
        is_minor = goal + 4 not in _scale(key) and goal != key.tonic + 1
        return f"{'V' if APPLIED[quality] == 1 else 'vii'}{sign}{figure}/{_degree(goal, is_minor, key)}"
    degree = _degree(spelt, tones[1] == -3, key)
    return degree + sign + figure


def _scale(key: Key) -> range:
    return range(key.signature - 1, key.signature + 6)


def _degree(root: int, is_minor: bool, key: Key) -> str:
    sharps = (root - _scale(key).start) // 7
    numeral = DEGREES[4 * (root - key.tonic) % 7]
    if key.mode == "minor" and is_minor and numeral in ("VI", "VII") and sharps <= 1:
        sharps -= 1  # these count from the raised sixth and seventh, which belong to the key
    return "♯" * sharps + "♭" * -sharps + (numeral.lower() if is_minor else numeral)


def _goal(root: int, quality: str, key: Key, following: tuple[int, str] | None) -> int | None:
    """The root of the chord to which this one is applied, if it is."""
    if (
        quality not in APPLIED
        or (goal := root - APPLIED[quality]) == key.tonic
        or goal not in _scale(key)[:-1]
    ):
        return None
    resolves = following is not None and following[0] == pitch_class(goal)
    if all(root + tone in _scale(key) for tone in QUALITIES[quality].tones):
        return goal if resolves and quality == "dominant seventh" else None
    if root == key.tonic:  # the tonic of a blues is a seventh chord, and so is its subdominant
        return goal if resolves and following and following[1] != "dominant seventh" else None
    is_plain = quality == "major" or (key.mode == "minor" and root - key.tonic in (-1, 3))
    return goal if resolves or not is_plain or goal == key.tonic + 1 else None
