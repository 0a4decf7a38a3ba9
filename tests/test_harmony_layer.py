"""Harmony in an analysis: its summary, its corrections, its MusicXML, and which weights each job runs."""

import json
import re
import subprocess
import sys
from itertools import product
from pathlib import Path

import music21
import numpy as np
import pytest
from composing import write_midi

import motivic
from motivic.errors import MotivicError
from motivic.layers.harmony import chord_symbol, roman_numeral
from motivic.layers.harmony.parsing import parse_key, parse_numeral, parse_symbol
from motivic.music.chords import KEY_MODES, QUALITIES, SIX_FOUR
from motivic.music.tonality import Key

LISTS = ("keys", "chords", "cadences")
I, V, VI, I6 = (48, 64, 67, 72), (55, 62, 67, 71), (45, 64, 69, 72), (52, 60, 67, 72)  # noqa: E741
PERIOD = [I, V, VI, I6, (53, 60, 69, 72), (54, 62, 69, 72), V, None]
PERIOD += [I, V, VI, I6, (53, 62, 69, 74), (43, 65, 67, 71), I, None]


def period(semitones=0, start=0):
    """Eight bars that reach a half cadence in the fourth, and a perfect one in the last."""
    chords = [(index, chord) for index, chord in enumerate(PERIOD) if chord]
    return [
        (start + 2 * index, 2 if PERIOD[index + 1] else 4, pitch + semitones, 80)
        for index, chord in chords
        for pitch in chord
    ]


def song(name="song.mid", semitones=0, more=()):
    """Two periods in C major, two in E♭ major, and one in C major again."""
    moves = [0, 0, 3, 3, 0, *more]
    return write_midi(
        Path(name), {"Piano": [n for i, up in enumerate(moves) for n in period(up + semitones, 32 * i)]}
    )


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return motivic.analyze(song(), layers="harmony").to_dict()


def reread(stored, music="song.mid"):
    Path("mine.json").write_text(json.dumps(stored, indent=2))
    return motivic.analyze(music, layers="harmony", labels="mine.json")


def chord_at(analysis, time):
    return next((each.symbol, each.numeral) for each in analysis.chords if each.start <= time < each.end)


def keys_of(analysis):
    return [(str(each.key), each.bar) for each in analysis.keys]


def test_the_summary_names_keys_and_cadences_and_shows_doubt(stored):
    stored["cadences"] = [{"type": kind, "start": at} for kind, at in (("HC", 12), ("PAC", 92), ("PAC", 124))]
    text = " ".join(str(reread(stored)).split())
    assert "Keys: C major 1-16; E♭ major 17-32; C major 33-40" in text
    assert "Cadences: HC in C major 4; PAC in E♭ major 24, 32" in text
    assert "8: C (I)" in reread(stored).summary(full=True)
    for key in stored["keys"]:
        key["confidence"] = 0.4
    doubtful = reread(stored)
    assert "E♭ major? 17-32" in str(doubtful) and "perhaps C major" in str(doubtful)
    assert not doubtful.to_dict()["key_sure"]


def test_a_key_is_doubted_and_confirmed_by_its_sure(stored):
    stored["keys"][1]["sure"] = False
    doubted = reread(stored)
    assert "E♭ major? 17-32" in str(doubted)
    stored = doubted.to_dict()
    stored["keys"][1]["sure"] = True
    assert "E♭ major 17-32" in str(reread(stored))


def test_the_minor_may_be_called_aeolian(stored):
    stored["keys"][1]["key"] = "C Aeolian"
    assert keys_of(reread(stored))[1] == ("C minor", 17)


def test_a_wrong_choice_of_weights_is_named_once(stored, cli, monkeypatch):
    monkeypatch.setenv("MOTIVIC_HARMONY", "opne")
    (line,) = cli("inspect", "song.mid", song("other.mid")).stderr.splitlines()
    assert line.startswith("Error: MOTIVIC_HARMONY is 'opne'")


def test_a_summary_with_too_many_keys_leaves_out_the_passing_ones(stored):
    names = ["C", "C", "G", "C", "C", "F"] * 4 + ["Eb"] * 6 + ["Bb", "Eb", "Eb", "Ab"] + ["C"] * 6
    stored["keys"] = [{"key": name, "start": 4 * bar, "end": 4 * bar + 4} for bar, name in enumerate(names)]
    lines = str(reread(stored)).splitlines()
    assert lines[3].startswith("Main keys: C major 1-") and lines[5].startswith("Cadences")
    assert "C major 35-40" in lines[4]


def test_atonal_music_says_so_and_reads_back(stored):
    rows = np.concatenate([np.random.default_rng(seed).permutation(12) for seed in range(16)])
    write_midi(Path("rows.mid"), {"Flute": [(i, 1, 60 + pitch, 80) for i, pitch in enumerate(rows)]})
    analysis = motivic.analyze("rows.mid", layers="harmony")
    assert "atonal" in str(analysis) and "atonal" in str(reread(analysis.to_dict(), "rows.mid"))
    assert keys_of(reread(analysis.to_dict() | {"key": "F# minor"}, "rows.mid")) == [("F♯ minor", 1)]


@pytest.mark.parametrize("piece", [motivic.EXAMPLE, music21.corpus.getWork("bach/bwv269")])
def test_a_saved_harmony_reads_back_as_it_was(tmp_path, cli, piece):
    analysis = motivic.analyze(piece, layers="harmony")
    assert motivic.load_analysis(analysis.save(tmp_path / "a.json")).to_dict() == analysis.to_dict()
    assert json.loads(cli("inspect", piece, "--json").stdout)["key"] == analysis.to_dict()["key"]


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"symbol": "Bbmaj7/D"}, ("B♭maj7/D", "♭VIIM65")),
        ({"numeral": "viio7/V"}, ("F♯dim7", "vii°7/V")),
        ({"numeral": "Ger6"}, ("A♭7", "Ger6")),
        ({"root": 2, "quality": "minor", "inversion": 1}, ("Dm/F", "ii6")),
        ({"quality": "dominant seventh"}, ("G7", "V7")),
        ({"symbol": "Em", "numeral": "iii"}, ("Em", "iii")),
        ({"numeral": "V/I"}, ("G", "V/I")),
        ({"numeral": "V(64)"}, ("C/G", "V(64)")),
        ({"symbol": "C/G", "numeral": "Cad64"}, ("C/G", "Cad64")),
        ({"symbol": "C/G"}, ("C/G", "I64")),
    ],
)
def test_any_one_field_corrects_a_chord_for_good(stored, change, names):
    stored["chords"][1] |= change
    corrected = reread(stored)
    assert chord_at(corrected, 2) == names == chord_at(motivic.load_analysis("mine.json"), 2)
    assert chord_at(reread(corrected.to_dict()), 2) == names
    assert chord_at(corrected, 4) == ("Am", "vi")


def test_a_corrected_key_renames_what_lies_in_it_and_cuts_a_chord(stored):
    stored["keys"][:1] = [{"key": "C major", "start": 0, "end": 13}, {"key": "G", "start": 13, "end": 64}]
    stored["chords"][0] = {"start": 0, "end": 2, "symbol": "F"}
    stored["cadences"] = [each for each in stored["cadences"] if each["bar"] == 8] + [
        {"type": "dc", "start": 4}
    ]
    corrected = reread(stored)
    assert [chord_at(corrected, time)[1] for time in (0, 12, 13, 16)] == ["IV", "V", "I", "IV"]
    assert [(each.type, str(each.key), each.bar) for each in corrected.cadences] == [
        ("DC", "C major", 2),
        ("PAC", "G major", 8),
    ]


def test_the_home_key_and_the_local_keys_follow_each_other(stored):
    renamed = reread(stored | {"key": "a minor"})
    assert keys_of(renamed) == [("A minor", 1), ("E♭ major", 17), ("A minor", 33)]
    assert chord_at(renamed, 0) == ("C", "III") and "passages that were in C major" in renamed.cautions[0]
    assert "A minor, 4/4" in str(renamed) and "<li>A minor" in renamed.to_html()
    chosen = reread(reread(stored | {"key": "Eb major"}).to_dict())
    assert (str(chosen.key), keys_of(chosen)[0]) == ("E♭ major", ("C major", 1))
    stored["keys"][0]["key"] = stored["keys"][2]["key"] = "G mixolydian"
    assert reread(stored).to_dict()["key"] == "G mixolydian"


def test_a_key_that_cannot_be_used_is_not_passed_over_in_silence(stored):
    without = {name: value for name, value in stored.items() if name not in LISTS}
    assert not reread(without).cautions
    assert "A minor, is not used" in reread(without | {"key": "A minor"}).cautions[0]


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("chords", {"symbol": "G13"}, "chord at 2 has the symbol 'G13'"),
        ("chords", {"numeral": "five"}, "has the numeral 'five'"),
        ("chords", {"symbol": "Em", "numeral": "IV"}, "is F .* but Em by its `symbol`"),
        ("chords", {"root": "G"}, "`root` from 0"),
        ("chords", {"quality": "sad"}, "choose from major"),
        ("chords", {"inversion": 3}, "`inversion` is one of"),
        ("chords", {"end": 5}, "ends at 5, but the next starts at 4"),
        ("keys", {"key": "H dur"}, "has the key 'H dur'"),
        ("keys", {"start": 70}, "the next starts at 70"),
        ("cadences", {"type": "final"}, "choose from PAC"),
        ("cadences", {"start": 900}, "within the music"),
    ],
)
def test_a_slip_is_named(stored, kind, change, message):
    stored[kind][1] |= change
    with pytest.raises(MotivicError, match=message):
        reread(stored)


def test_corrections_follow_music_that_is_transposed_and_longer(stored):
    stored["chords"][1]["numeral"] = "iii6"
    stored["keys"][1]["key"] = "C minor"
    moved = reread(stored, song("up.mid", 2, more=[7]))
    assert keys_of(moved)[:3] == [("D major", 1), ("D minor", 17), ("D major", 33)]
    assert (str(moved.key), str(moved.keys[-1].key), moved.keys[-1].end) == ("D major", "A major", 192)
    assert [chord_at(moved, time) for time in (2, 64, 190)] == [("F♯m/A", "iii6"), ("F", "III"), ("A", "I")]
    assert (moved.cadences[-1].bar, str(moved.cadences[-1].key)) == (48, "A major")


def test_harmony_is_merged_from_a_folder(stored):
    Path("L").mkdir()
    motivic.analyze("song.mid").save("L/song.csv")
    Path("L/song.json").write_text(json.dumps(stored | {"method": "labels"}))
    stored["chords"][1]["symbol"] = "Em"
    Path("L/song.labels.json").write_text(json.dumps(stored))
    assert chord_at(motivic.analyze("song.mid", labels="L"), 2) == ("Em", "iii")
    stored["chords"][1]["symbol"] = "Dm"
    Path("L/song.labels (1).json").write_text(json.dumps(stored))
    with pytest.raises(MotivicError, match="at the harmony"):
        motivic.analyze("song.mid", labels="L")


def test_a_file_from_before_harmony_gets_it_found(stored):
    Path("old.json").write_text(
        json.dumps({k: v for k, v in stored.items() if k not in (*LISTS, "key_check")})
    )
    assert motivic.load_analysis("old.json").to_dict()["chords"] == stored["chords"]


@pytest.mark.parametrize("mode", KEY_MODES)
def test_every_name_reads_back_as_its_chord(mode):
    key = Key(-2 + len(mode) % 5, mode)
    assert parse_key(str(key)) == key
    for root, quality in product(range(12), QUALITIES):
        for inversion in [*range(len(QUALITIES[quality].tones)), *[SIX_FOUR] * (quality == "major")]:
            sound = root, quality, inversion
            if quality != "German sixth" and inversion != SIX_FOUR:  # these have the symbols of other chords
                assert parse_symbol(chord_symbol(*sound, key)) == sound
            for following in (None, ((root + 5) % 12, "minor"), ((root + 1) % 12, "major")):
                numeral = roman_numeral(*sound, key, following)
                assert "sixth" in quality or parse_numeral(numeral, key) == sound, numeral


def symbols(path):
    score = music21.converter.parse(path, forceSource=True)
    found = score.parts[0].flatten().getElementsByClass("ChordSymbol")
    return [(each.offset, each.root().pitchClass, each.bass().pitchClass) for each in found]


def test_a_rebuilt_score_and_a_users_own_get_the_same_harmony(stored):
    analysis = motivic.analyze("song.mid", layers="harmony")
    expected = [
        (each.start, each.root, (each.root + QUALITIES[each.quality].semitones[each.inversion]) % 12)
        for each in analysis.chords
    ]
    rebuilt = analysis.save("rebuilt.musicxml").read_text()
    assert symbols("rebuilt.musicxml") == expected
    assert '<numeral-root text="E♭: I">1<' in rebuilt and ">E♭: PAC</words>" in rebuilt
    # Marking it again replaces our own marks.
    again = motivic.analyze("rebuilt.musicxml", layers="harmony").save("again.musicxml").read_text()
    assert symbols("again.musicxml") == expected and again.count("<harmony") == rebuilt.count("<harmony")

    own = re.sub("<harmony placement=.below.*?</harmony>|<!--.*?-->", "", rebuilt).replace('"4.0"', '"3.1"')
    Path("own.musicxml").write_text(own)
    marked = motivic.analyze("own.musicxml", layers="harmony").save("marked.musicxml").read_text()
    assert marked.count("<root>") == len(expected) and ">E♭: I</words>" in marked and "<numeral" not in marked


def test_a_cadential_six_four_in_the_minor_is_a_minor_chord_in_the_score(stored):
    stored["keys"][0]["key"], stored["chords"][1]["numeral"] = "C minor", "V(64)"
    score = music21.converter.parse(reread(stored).save("minor.musicxml"), forceSource=True)
    assert score.parts[0].flatten().getElementsByClass("ChordSymbol")[1].figure == "Cm/G"


def test_symbols_over_a_transposing_instrument_are_at_its_written_pitch(stored):
    text = motivic.analyze("song.mid", layers="form").save("plain.musicxml").read_text()
    in_b_flat = "<transpose><diatonic>-1</diatonic><chromatic>-2</chromatic></transpose></attributes>"
    Path("clarinet.musicxml").write_text(text.replace("</attributes>", in_b_flat, 1))
    analysis = motivic.analyze("clarinet.musicxml", layers="harmony")
    assert analysis.chords[0].symbol == "B♭"
    assert (
        re.search("<root>(.*?)</root>", analysis.save("a.musicxml").read_text())[1]
        == "<root-step>C</root-step>"
    )


WATCHED = """
import json, sys
from pathlib import Path
import onnxruntime
from motivic.cli import main

session, loaded = onnxruntime.InferenceSession, set()
onnxruntime.InferenceSession = lambda file, *more, **named: (
    loaded.add(Path(file).parent.name) or session(file, *more, **named)
)
for call in sys.argv[1:]:
    main(call.split(), standalone_mode=False)
print(json.dumps(sorted(loaded)))
"""


def models_loaded_by(*calls):
    command = [sys.executable, "-c", WATCHED, *calls]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_only_analysis_runs_the_non_commercial_weights_and_never_with_the_open_twin(stored, monkeypatch):
    monkeypatch.delenv("MOTIVIC_HARMONY", raising=False)
    song("other.mid", 2)
    write_midi(Path("figure.mid"), {"Piano": period()})
    loaded = models_loaded_by(
        "embed song.mid --out bars.parquet --workers 1",
        "index song.mid other.mid --out index --workers 1",
        "search index song.mid --bars 1-2 --out hits.html",
        "search index --figure figure.mid --out figure.html",
        "families song.mid other.mid --out families.html --workers 1",
    )
    assert "bar_encoder" in loaded and "harmony" not in loaded
    assert {"harmony", "bar_encoder"} & set(models_loaded_by("inspect song.mid")) == {"harmony"}
    monkeypatch.setenv("MOTIVIC_HARMONY", "open")
    calls = "analyze song.mid --musicxml a.musicxml --midi a.mid", "inspect song.mid", "patterns song.mid"
    assert {"open", "harmony"} & set(models_loaded_by(*calls)) == {"open"}
