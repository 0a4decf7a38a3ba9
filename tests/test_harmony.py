"""Keys, chords and cadences, by both bundled checkpoints, on music that is written here."""

import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from composing import write_midi
from music21 import corpus
from transformers import AutoFeatureExtractor, AutoModel, pipeline

import motivic
from motivic.errors import MotivicError
from motivic.layers.harmony import chord_symbol, find_harmony, roman_numeral
from motivic.layers.harmony.finding import WINDOW
from motivic.models.identity import export_is_current
from motivic.models.runner import load_network, network_folder
from motivic.music.chords import SIX_FOUR, pitch_class
from motivic.music.tonality import Key
from motivic.song import open_song

C_MAJOR, C_MINOR = Key(0, "major"), Key(0, "minor")
VOICINGS = {
    "I": (48, 64, 67, 72),
    "I6": (52, 60, 67, 72),
    "ii6": (53, 62, 69, 74),
    "IV": (53, 60, 69, 72),
    "V": (55, 62, 67, 71),
    "V7": (43, 65, 67, 71),
    "V65/V": (54, 62, 69, 72),
    "vi": (45, 64, 69, 72),
}
# Two chords in a bar. The first phrase ends in a half cadence, and the second in a perfect one.
PERIOD = ["I", "V", "vi", "I6", "IV", "V65/V", "V", "V", "I", "V", "vi", "I6", "ii6", "V7", "I", "I"]
DORIAN = "|:E2BE dEBE|E2BE AFDF|E2BE B2Bc|dcBA FDDF|E2BE dEBE|E2BE AFDF|GFGA B2Bc|dBAF E4:|"


def period(semitones=0, start=0):
    held = [(i, name) for i, name in enumerate(PERIOD) if i % 8 != 7]
    return [
        (start + 2 * i, 4 if i % 8 == 6 else 2, pitch + semitones, 80)
        for i, name in held
        for pitch in VOICINGS[name]
    ]


@pytest.fixture
def song_of(tmp_path):
    return lambda notes: motivic.load_song(
        write_midi(tmp_path / "piece.mid", {"Piano": notes}), metre="4/4", downbeat=0
    )


@pytest.fixture(params=["default", "open"])
def checkpoint(request, monkeypatch):
    monkeypatch.setenv("MOTIVIC_HARMONY", request.param)
    return request.param


def test_a_period_is_read_as_a_textbook_would(song_of, checkpoint):
    harmony = find_harmony(song_of(period(5) + period(5, 32)))
    assert [str(each.key) for each in harmony.keys] == ["F major"]
    assert [each.numeral for each in harmony.chords[:7]] == PERIOD[:7]
    assert [each.symbol for each in harmony.chords[:7]] == ["F", "C", "Dm", "F/A", "B♭", "G7/B", "C"]
    assert {(each.type, each.bar) for each in harmony.cadences} >= {("PAC", 8), ("PAC", 16)}
    assert harmony.phrase_starts[harmony.times == 32] > 0.5 > harmony.phrase_starts[harmony.times == 36]


def test_a_change_of_key_is_followed(song_of, checkpoint):
    harmony = find_harmony(song_of(period() + period(-4, 32) + period(0, 64)))
    assert [(str(each.key), each.bar) for each in harmony.keys] == [
        ("C major", 1),
        ("A♭ major", 9),
        ("C major", 17),
    ]
    assert harmony.key == C_MAJOR
    assert all(each.sure for each in harmony.keys)


@pytest.mark.parametrize("seed", range(4))
def test_transposing_any_piece_transposes_the_answer(song_of, seed):
    random = np.random.default_rng(seed)
    count, move = random.integers(1, 200), int(random.integers(1, 12))
    pitches = 12 * random.integers(4, 7, count) + random.choice([0, 2, 4, 5, 7, 9, 11], count)
    notes = np.column_stack([random.integers(0, 200, count) / 4, random.integers(1, 9, count) / 4, pitches])
    first, moved = (
        find_harmony(song_of([(onset, length, int(pitch) + by, 80) for onset, length, pitch in notes]))
        for by in (0, move)
    )
    assert [(each.start, (each.root + move) % 12, each.quality, each.numeral) for each in first.chords] == [
        (each.start, each.root, each.quality, each.numeral) for each in moved.chords
    ]
    assert [((pitch_class(each.key.tonic) + move) % 12, each.end) for each in first.keys] == [
        (pitch_class(each.key.tonic), each.end) for each in moved.keys
    ]
    np.testing.assert_allclose(first.phrase_starts, moved.phrase_starts, atol=1e-4)
    assert all(earlier.end == later.start for earlier, later in pairwise(first.keys))
    assert all(earlier.start < earlier.end <= later.start for earlier, later in pairwise(first.chords))


def test_a_modal_tune_has_its_tonic_from_its_notes_alone(write, song_of, checkpoint):
    tune = motivic.load_song(write("tune.abc", f"X:1\nM:4/4\nL:1/8\nK:Edor\n{DORIAN}\n"))
    assert str(find_harmony(tune).key) == "E dorian"
    bare = [(onset, length, int(pitch), 80) for onset, length, pitch, _ in tune.notes]
    assert str(find_harmony(song_of(bare)).key) == "E dorian"


@pytest.mark.parametrize(("stated", "key"), [("Amix", "A mixolydian"), ("D", "E dorian")])
def test_a_stated_mode_holds_but_a_bare_signature_does_not(write, stated, key):
    tune = motivic.load_song(write("tune.abc", f"X:1\nM:4/4\nL:1/8\nK:{stated}\n{DORIAN}\n"))
    assert [str(each.key) for each in find_harmony(tune).keys] == [key]


@pytest.mark.parametrize("key", ["F#", "Gb"])
def test_a_key_is_spelt_as_the_score_has_it(write, key):
    scale = (
        "FGAB cdef|fedc BAGF|FAcf cAFA|G2E2 F4|" if key == "F#" else "GABc defg|gfed cBAG|GBdg dBGB|A2F2 G4|"
    )
    song = motivic.load_song(write("tune.abc", f"X:1\nM:4/4\nL:1/8\nK:{key}\n{scale}\n"))
    assert str(find_harmony(song).key) == {"F#": "F♯ major", "Gb": "G♭ major"}[key]


def test_atonal_music_has_phrases_but_no_chords(song_of):
    random = np.random.default_rng(0)
    rows = np.concatenate([random.permutation(12) for _ in range(20)])
    harmony = find_harmony(song_of([(i / 2, 1, 54 + int(pitch), 80) for i, pitch in enumerate(rows)]))
    assert harmony.key is None
    assert harmony.to_dict() == {"keys": [], "chords": [], "cadences": []}
    assert len(harmony.phrase_starts) == len(harmony.times) > 0


def test_a_pickup_of_a_moment_is_a_step_like_any_other(song_of):
    harmony = find_harmony(song_of([(4 - 1 / 24, 1 / 24, 71, 80), *period(0, 4)]))
    assert np.isfinite(harmony.phrase_starts).all()
    assert harmony.key == C_MAJOR


def test_silent_bars_have_no_chord(song_of):
    harmony = find_harmony(song_of(period() + period(0, 44)))
    assert not [each for each in harmony.chords if each.start < 44 and each.end > 32]


def test_hours_of_silence_cost_few_steps_and_have_no_chord(song_of):
    harmony = find_harmony(song_of(period() + period(0, 40_000)))
    assert len(harmony.times) < 500 and harmony.key == C_MAJOR
    assert not [each for each in harmony.chords if each.start < 40_000 and each.end > 32]
    assert harmony.chords[-1].start > 40_000


def test_a_very_long_piece_is_heard_alike_throughout(song_of):
    harmony = find_harmony(song_of([note for turn in range(340) for note in period(0, 32 * turn)]))
    turns = [[] for _ in range(340)]
    for chord in harmony.chords:
        turns[int(chord.start // 32)].append((chord.start % 32, chord.numeral))
    assert len(harmony.times) > WINDOW and turns[100] and all(each == turns[100] for each in turns[20:-2])


def test_a_close_on_the_tonic_is_no_half_cadence():
    last = find_harmony(motivic.load_song(corpus.getWork("bach/bwv66.6"))).cadences[-1]
    assert (str(last.key), last.start) == ("F♯ minor", 35) and last.type != "HC"


def test_a_chorale_has_a_cadence_at_each_fermata():
    harmony = find_harmony(motivic.load_song(corpus.getWork("bach/bwv269")))
    assert str(harmony.key) == "G major"
    assert [(each.type, each.bar) for each in harmony.cadences[:2]] == [("HC", 4), ("PAC", 7)]


@pytest.mark.parametrize(
    ("key", "chord", "following", "symbol", "numeral"),
    [
        (C_MAJOR, (7, "dominant seventh", 1), None, "G7/B", "V65"),
        (C_MAJOR, (7, "major", SIX_FOUR), None, "C/G", "V(64)"),
        (C_MINOR, (7, "major", SIX_FOUR), None, "Cm/G", "V(64)"),
        (C_MAJOR, (4, "major", SIX_FOUR), (9, "minor"), "Am/E", "V(64)/vi"),
        (C_MAJOR, (6, "diminished seventh", 0), None, "F♯dim7", "vii°7/V"),
        (C_MAJOR, (4, "major", 0), (9, "minor"), "E", "V/vi"),
        (C_MAJOR, (4, "major", 0), (5, "major"), "E", "III"),
        (C_MAJOR, (8, "major", 0), None, "A♭", "♭VI"),
        (C_MAJOR, (0, "dominant seventh", 3), (5, "major"), "C7/B♭", "V42/IV"),
        (C_MAJOR, (0, "dominant seventh", 0), (5, "dominant seventh"), "C7", "I7"),
        (C_MINOR, (1, "major", 1), None, "D♭/F", "♭II6"),
        (C_MINOR, (11, "diminished seventh", 0), None, "Bdim7", "vii°7"),
        (C_MINOR, (2, "half-diminished seventh", 1), (7, "major"), "Dm7♭5/F", "iiø65"),
        (C_MINOR, (6, "German sixth", 1), None, "A♭7", "Ger65"),
        (C_MINOR, (2, "major", 0), None, "D", "V/V"),
        (C_MINOR, (0, "major", 0), None, "C", "I"),
        (Key(1, "mixolydian"), (5, "major", 0), None, "F", "VII"),
    ],
)
def test_names(key, chord, following, symbol, numeral):
    assert (chord_symbol(*chord, key), roman_numeral(*chord, key, following)) == (symbol, numeral)


def test_the_auto_classes_and_the_pipeline_agree_with_the_product(tmp_path, checkpoint):
    file, name = write_midi(tmp_path / "piece.mid", {"Piano": period()}), motivic.HARMONY_MODEL
    assert name.endswith("open") == (checkpoint == "open")
    assert export_is_current(network_folder("harmony"))
    inputs = AutoFeatureExtractor.from_pretrained(name, trust_remote_code=True)(file, return_tensors="pt")
    chords = AutoModel.from_pretrained(name, trust_remote_code=True)(**inputs)["chords"]
    exported = load_network("harmony")(**{key: each.numpy() for key, each in inputs.items()})
    np.testing.assert_allclose(chords.detach(), exported["chords"], atol=1e-3)
    assert chords.shape[1] == len(inputs.edges) - 1
    found = pipeline("feature-extraction", model=name, trust_remote_code=True)(str(file))
    assert found == json.loads(json.dumps(find_harmony(open_song(file)).to_dict()))


def test_a_saved_pipeline_is_a_whole_model(tmp_path, checkpoint):
    first = pipeline("feature-extraction", model=motivic.HARMONY_MODEL, trust_remote_code=True)
    first.save_pretrained(tmp_path)
    again = pipeline("feature-extraction", model=str(tmp_path), trust_remote_code=True)
    assert again(motivic.EXAMPLE) == first(motivic.EXAMPLE)
    extractor = AutoFeatureExtractor.from_pretrained(tmp_path, trust_remote_code=True)
    assert set(extractor(motivic.EXAMPLE)) == {"classes", "rhythm"}


def test_a_misspelt_choice_never_falls_back_on_the_non_commercial_weights(song_of, monkeypatch):
    monkeypatch.setenv("MOTIVIC_HARMONY", "opne")
    with pytest.raises(MotivicError, match="set it to open or default"):
        find_harmony(song_of(period()))


def test_it_runs_without_torch():
    code = (
        "import sys, motivic; from motivic.layers.harmony import find_harmony;"
        "assert find_harmony(motivic.load_song(motivic.EXAMPLE)).chords; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
