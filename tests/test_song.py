"""What a song knows of its notes, however it is handed in, and how its repeats count."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pretty_midi
import pytest
import symusic
from composing import accompaniment, write_midi

import motivic
from motivic.music.occurrence import bar_ranges

EXAMPLE = Path(motivic.EXAMPLE)
SOURCES = {
    "bytes": EXAMPLE.read_bytes,
    "open file": lambda: io.BytesIO(EXAMPLE.read_bytes()),
    "symusic": lambda: symusic.Score(str(EXAMPLE)),
    "pretty_midi": lambda: pretty_midi.PrettyMIDI(str(EXAMPLE)),
    "song": lambda: motivic.load_song(EXAMPLE),
}
# Bars 2 and 6 are equal. The repeat sign plays bars 1 to 4 twice.
REPEATED = "X:1\nM:4/4\nL:1/8\nK:Am\n|:A8|Ac^Gd Be^Gf|z2e6|cz3 c2zc:|E3A, z3a|Ac^Gd Be^Gf|z6A2|]\n"


@pytest.mark.parametrize("kind", SOURCES)
def test_music_in_memory_is_as_good_as_its_file(kind):
    def seen(source):
        analysis = motivic.analyze(source(), tracks="Melody", metre="2/4")
        found = motivic.patterns(source(), tracks="Melody", metre="2/4")
        (placement,) = motivic.families(source(), tracks="Melody", metre="2/4")
        bars = [[each.bar for each in pattern.statements] for pattern in found]
        return (
            analysis.song.grid.metre,
            [part.form for part in analysis.parts],
            bars,
            len(placement.tune.notes),
        )

    assert seen(SOURCES[kind]) == seen(lambda: EXAMPLE)


@pytest.mark.parametrize(
    "text", ["X:1\nL:1/4\nK:C\nCDEF|\n", "**kern\n4c\n4d\n4e\n4f\n*-\n", "0,60,1\n1,62,1\n2,64,1\n3,65,1\n"]
)
def test_text_in_memory_is_known_by_its_contents(text):
    for source in (text.encode(), io.StringIO(text)):
        assert motivic.load_song(source).notes[:, 2].tolist() == [60, 62, 64, 65]


def test_a_song_keeps_its_options_until_others_are_given():
    waltz = motivic.load_song(EXAMPLE, metre="3/4")
    assert motivic.load_song(waltz, tracks=[1]).grid.metre == "3/4"
    assert len(motivic.load_song(waltz, tracks=[1]).parts) == 1
    assert motivic.analyze(waltz, metre="2/4").song.grid.metre == "2/4"
    with pytest.raises(motivic.MotivicError, match="not int"):
        motivic.load_song(7)


def test_several_pieces_in_memory_get_names_of_their_own():
    assert [each.id for each in motivic.families([EXAMPLE.read_bytes()] * 2)] == ["untitled-1", "untitled-2"]


@pytest.mark.parametrize(
    ("tonic", "key", "names"),
    [
        (57, "A minor", "A3 C4 E4 G♯3 A3 F4 D♯4 E4"),
        (53, "F minor", "F3 A♭3 C4 E3 F3 D♭4 B3 C4"),
        (61, "C♯ minor", "C♯4 E4 G♯4 B♯3 C♯4 A4 F♯♯4 G♯4"),
    ],
)
def test_midi_gets_its_key_and_its_spelling(tmp_path, tonic, key, names):
    steps = [0, 3, 7, -1, 0, 8, 6, 7, 5, 3, 2, 7, 3, 2, -1, 0]
    notes = [(beat, 1, tonic + step, 80) for beat, step in enumerate(2 * steps)]
    song = motivic.load_song(write_midi(tmp_path / "a.mid", {"Flute": notes}))
    assert song.to_dict()["key"] == key
    assert " ".join(song.note_names(np.arange(8))) == names
    assert names[:11] in str(motivic.patterns(song, "theme"))


@pytest.mark.parametrize("seed", range(5))
def test_twelve_tone_rows_have_no_clear_key_but_scales_in_every_key_do(tmp_path, seed):
    def form(pitches):
        notes = [(beat, 1, pitch, 80) for beat, pitch in enumerate(np.concatenate(pitches))]
        return motivic.analyze(write_midi(tmp_path / "a.mid", {"Flute": notes}), layers="form")

    random = np.random.default_rng(seed)
    rows = form([60 + random.permutation(12) for _ in range(16)])
    assert "no clear key" in str(rows) and not rows.to_dict()["key_sure"]
    assert {section.key for section in rows.sections} == {None}
    scale = [0, 2, 4, 5, 7, 9, 11, 12]
    assert form([tonic + random.choice(scale, 64) for tonic in range(60, 72)]).song.harmony.keys


def test_one_chord_has_one_name_for_each_pitch_class(tmp_path):
    roots = np.random.default_rng(0).integers(48, 60, 200)
    notes = [(beat, 1, root + step, 80) for beat, root in enumerate(roots) for step in (0, 4, 7, 12, 16)]
    spellings = motivic.load_song(write_midi(tmp_path / "a.mid", {"Piano": notes})).spellings.reshape(-1, 5)
    assert (spellings[:, :2] == spellings[:, 3:]).all()


def test_beethoven_is_spelled_from_his_pitches(public_data, tmp_path):
    right = []
    for file in sorted(public_data.glob("bps-motif/**/csv_notes/*.csv")):
        rows = np.genfromtxt(file, delimiter=",", skip_header=1, usecols=(0, 1, 2, 3))
        rows = rows[np.isfinite(rows).all(axis=1)]
        onsets, pitches, letters, durations = rows[np.lexsort((rows[:, 1], rows[:, 0].round(2)))].T
        np.savetxt(tmp_path / "notes.csv", np.c_[onsets.round(2), pitches, durations], delimiter=",")
        right += list(
            4 * motivic.load_song(tmp_path / "notes.csv", metre="4/4").spellings % 7 == (letters - 60) % 7
        )
    assert len(right) > 50_000 and np.mean(right) >= 0.99


def test_a_score_keeps_its_own_spelling_voices_and_staves():
    song = motivic.load_song(b"X:1\nL:1/4\n%%score {1 2}\nK:C\nV:1\n_A^G_A^G|\nV:2\nC,2 _C,2|\n")
    upper = song.staves == 1
    assert song.note_names(np.flatnonzero(upper)) == ["A♭4", "G♯4", "A♭4", "G♯4"]
    assert song.note_names(np.flatnonzero(~upper)) == ["C3", "C♭3"]
    assert len({*zip(upper, song.voices, strict=True)}) == len({*song.voices}) == 2


def test_midi_is_quantised_and_parted_into_voices(tmp_path):
    late = np.random.default_rng(0).uniform(0, 0.04, (32, 2))
    notes = [
        (beat + late[beat, low], 0.95, 72 - 24 * low + beat % 3, 80) for beat in range(32) for low in (0, 1)
    ]
    song = motivic.load_song(write_midi(tmp_path / "a.mid", {"Piano": notes}))
    assert song.ticks[:, 0].tolist() == np.repeat(48 * np.arange(32), 2).tolist()
    assert len({*zip(song.notes[:, 2] > 60, song.voices, strict=True)}) == len({*song.voices}) == 2


def test_a_repeat_sign_is_no_evidence_that_a_bar_recurs():
    analysis = motivic.analyze(REPEATED.encode())
    assert [[each.bar for each in motif.occurrences] for motif in analysis.parts[0].motifs] == [[2, 2, 6]]
    assert "2 bars: 2, 6" in analysis.summary(full=True)


def test_a_repeat_sign_is_no_evidence_that_a_figure_recurs():
    found = motivic.patterns(REPEATED.encode())
    assert {tuple(each.bar for each in pattern.statements) for pattern in found} == {(2, 2, 6)}
    assert str(found).endswith("2 times: bars 2, 6")
    assert not motivic.patterns(REPEATED.replace("|Ac^Gd Be^Gf|z6", "|z6").encode(), "theme")


def test_every_output_agrees_on_the_number_of_bars(cli):
    Path("tune.abc").write_text(REPEATED.replace("|:A8", "E|:A8"))
    summary, facts = cli("analyze", "tune.abc").stdout, cli("inspect", "tune.abc").stdout
    assert "7 bars and a pickup" in summary and "7 bars and a pickup" in Path("tune.motifs.html").read_text()
    assert re.search(r"Bars +7 \(0 to 7\), 11 with repeats", facts)
    assert json.loads(cli("inspect", "tune.abc", "--json").stdout)["bar_count"] == 7


def test_a_bar_that_a_repeat_sign_cuts_counts_once_in_the_midi_export_too(tmp_path):
    analysis = motivic.analyze(
        b"X:1\nM:3/4\nL:1/4\nK:C\n|:G|CEG|DFA|c2:|\n|:e|dBG|AFD|C2:|\n", layers="motifs"
    )
    assert motivic.load_song(analysis.save(tmp_path / "tune.mid")).bar_count == analysis.song.bar_count == 6


@pytest.mark.parametrize(
    ("numbers", "text"),
    [([9, 10, 11], "9-11"), ([48, 48], "48"), ([113, 114, 3, 4], "113-114, 3-4"), ([6, 62, 6, 62], "6, 62")],
)
def test_places_are_written_as_a_musician_would(numbers, text):
    assert bar_ranges(numbers) == text


def test_beats_put_free_playing_in_time_for_patterns(tmp_path):
    beats = np.cumsum(np.random.default_rng(1).uniform(0.6, 1.6, 65))
    notes = np.array(accompaniment("AAAA" * 4, roots=[48]))
    starts, ends = (
        np.interp(times, np.arange(65), beats) for times in (notes[:, 0], notes[:, :2].sum(axis=1))
    )
    path = write_midi(tmp_path / "a.mid", {"Piano": np.c_[starts, ends - starts, notes[:, 2:]]})
    (tmp_path / "beats.txt").write_text("".join(f"{at / 2} {i % 4 + 1}\n" for i, at in enumerate(beats)))
    song = motivic.patterns(path, beats=tmp_path / "beats.txt").song
    assert song.ticks[:, 0].tolist() == (48 * notes[:, 0]).tolist()


@pytest.mark.parametrize(("signature", "key"), [("G", "G major"), ("Bb", "G minor")])
def test_blue_notes_do_not_make_a_piece_minor(signature, key):
    riff = "G2_B2 c_dd2|=f2d2 _B2G2|" * 4 + "G8|"
    assert str(motivic.load_song(f"X:1\nL:1/8\nK:{signature}\n{riff}\n".encode()).key) == key
