from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from composing import accompaniment, write_midi

import motivic
from motivic.encoder.runtime import load_encoder
from motivic.layers.form import find_form
from motivic.layers.motifs import embed_parts
from motivic.song import Song, load_song

SCALE = np.array([55, 57, 59, 60, 62, 64, 65, 67, 69, 71, 72, 74, 76, 77, 79, 81, 83, 84])
RHYTHMS = ([1, 1, 1, 1], [2, 1, 1], [1, 0.5, 0.5, 2], [1.5, 0.5, 1, 1], [0.5] * 8, [1, 1, 0.5, 0.5, 1])
LATER, _, HIGHER, _ = np.eye(4)

REEL = """X:1
M:4/4
L:1/8
K:G
|:GA|B2GB dBGB|c2Ac ecAc|B2GB dgfe|dBAG A2GA|B2GB dBGB|c2Ac efge|dBcA BGAF|G2G2 G2:|
|:Bd|g2fg edBd|e2a2 a2ga|bgaf gfed|efge d2Bd|g2fg edBd|e2a2 a2ga|bgaf gedc|B2G2 G2:|
"""
HYMN = """X:1
M:3/4
L:1/4
K:F
|:F|A2c|d2c|B A G|HA2 c|d e f|c2B|A G2|HF2:|
c|c2d|_e d c|Hd2 B|G A B|c2D|HE2 C|F G A|B2A|G2E|HF2|]
"""


def form_of(source):
    song = load_song(source)
    return find_form(song, embed_parts(song, load_encoder()))


def letters(passages):
    return "".join(passage.label for passage in passages)


def strain(seed, bars=8, centre=7):
    """A melody that wanders along the scale and ends on a long note."""
    random = np.random.default_rng(seed)
    rows, degree = [], centre
    for bar in range(bars):
        lengths = [3] if bar % 4 == 3 else RHYTHMS[random.integers(len(RHYTHMS))]
        for onset, length in zip(np.cumsum([0, *lengths]), lengths, strict=False):
            degree = np.clip(degree + random.choice([-2, -1, -1, 1, 1, 2]), centre - 3, centre + 3)
            rows.append((4 * bar + onset, length, SCALE[degree], 80))
    return np.array(rows, dtype=float)


def in_turn(passages, bars=8):
    return np.vstack([np.reshape(notes, (-1, 4)) + 4 * bars * i * LATER for i, notes in enumerate(passages)])


def assert_tiles(form, song):
    for passages in (form.sections, form.phrases):
        assert (passages[0].start, passages[-1].end) == (song.grid.edges[0], song.grid.edges[-1])
        assert all(a.start < a.end == b.start for a, b in pairwise(passages))
        assert sorted(np.concatenate([each.notes for each in passages])) == list(range(len(song.notes)))
        assert [number for each in passages for number in each.bar_numbers] == song.grid.numbers.tolist()
        labels = list(dict.fromkeys(each.label for each in passages))
        assert labels[0] == "A"
        assert labels == sorted(labels, key=lambda label: (len(label), label))
    assert {section.start for section in form.sections} <= {phrase.start for phrase in form.phrases}


def test_the_example_is_ternary_with_a_coda():
    form = form_of(motivic.EXAMPLE)
    assert [(each.label, each.bar) for each in form.sections] == list(
        zip("AABAC", (1, 9, 17, 25, 33), strict=True)
    )
    assert (form.name, form.sections[0].key) == ("ternary", "G major")
    assert (
        form.sections[0].to_dict().items() >= {"label": "A", "start": 0, "end": 32, "varied": False}.items()
    )


@pytest.mark.parametrize("has_signs", [True, False])
def test_a_reel_has_two_repeated_strains_that_start_with_their_upbeats(has_signs):
    song = load_song(REEL.encode())
    if not has_signs:
        song = Song(replace(song.piece, marks=(), replays=()), song.parts, song.grid)
    form = form_of(song)
    assert (letters(form.sections), form.name) == ("AABB", "binary")
    assert [section.start for section in form.sections] == [0, 32, 64, 96]
    assert not any(section.varied for section in form.sections)
    assert_tiles(form, song)


def test_an_upbeat_that_is_left_over_as_a_bar_belongs_to_the_strain_that_it_opens():
    first = "d2fd Adfd|e2ge cege|d2fd Adfa|gfed cBAG|d2fd Adfd|e2ge cege|fafd gece|d2f2 d4"
    second = "a2fa bafa|g2eg ageg|a2fa bafa|gfef d2fg|a2fa bafa|g2eg ageg|fgaf gfef|d2d2 d4"
    form = form_of(f"X:1\nM:4/4\nL:1/8\nK:D\n|:FA|{first}:|\n|:fg|{second}:|".encode())
    assert [(each.symbol, each.start) for each in form.sections] == list(
        zip("AABB", range(0, 132, 33), strict=True)
    )
    assert [each.place for each in form.sections] == ["bars 0-8", "bars 1-8", "bars 9-16", "bars 9-16"]
    starts = np.array([phrase.start for phrase in form.phrases])
    once, again = (starts[starts // 33 % 2 == time] for time in (0, 1))
    assert (again - once == 33).all()


@pytest.mark.parametrize(
    ("second", "key"),
    [
        ("A2FA dAFA|e2^ce ae^ce|f2df afdf|e^cAc d4|" * 2, "D major"),
        ("\nK:C\n" + "G2EG cGEG|d2Bd gdBd|e2ce gece|dBGB c4|" * 2, "C major"),
    ],
    ids=["its accidentals", "its signature"],
)
def test_a_strain_is_in_another_key_where_it_shows_one(second, key):
    first = "G2BG dGBG|c2ec gcec|B2dB gdBG|AFDF G4|" * 2
    form = form_of(f"X:1\nM:4/4\nL:1/8\nK:G\n|:{first[:-1]}:|:{second[:-1]}:|".encode())
    assert [each.key for each in form.sections] == ["G major", "G major", key, key]


def test_blue_notes_do_not_put_the_sections_of_a_major_tune_in_the_minor():
    strain = "G2_B2 d2g2|g2=f2 d2_B2|c2_B2 A2D2|G8|"
    song = load_song(f"X:1\nM:4/4\nL:1/8\nK:G\n|:{strain}{strain[:-1]}:|".encode())
    assert {each.key for each in form_of(song).sections} == {str(song.key)} == {"G major"}


def test_a_reel_played_without_its_repeats_still_has_strains_of_eight_bars():
    form = form_of(REEL.replace(":|", "|").replace("|:", "").encode())
    assert [(each.label, each.start) for each in form.sections] == [("A", 0), ("B", 32)]


def test_a_hymns_phrases_end_at_its_fermatas_and_are_the_same_in_the_repeat():
    form = form_of(HYMN.encode())
    assert letters(form.sections) == "AAB"
    assert [phrase.start for phrase in form.phrases] == [0, 12, 24, 36, 48, 57, 66]
    assert letters(form.phrases[:2]) == letters(form.phrases[2:4])


def test_a_repeat_is_found_even_where_its_upbeat_puts_it_out_of_step_with_the_bars(tmp_path):
    first, second = strain(1), strain(2, centre=13)
    notes = np.vstack(
        [each + at * LATER for each, at in ((first, 0), (first, 31), (second, 62), (second, 94))]
    )
    form = form_of(load_song(write_midi(tmp_path / "tune.mid", {"": notes}), metre="4/4", downbeat=0))
    assert [(each.label, each.start) for each in form.sections] == list(
        zip("AABB", (0, 31, 62, 94), strict=True)
    )


def test_a_chorale_without_its_fermatas_is_phrased_by_its_cadences():
    from music21 import corpus

    song = load_song(corpus.getWork("bach/bwv126.6"))  # held out, with lines of uneven length
    form = form_of(Song(replace(song.piece, marks=()), song.parts, song.grid))
    assert [phrase.start for phrase in form.phrases] == [0, 8, 16, 24, 32, 40, 51, 60, 67, 81, 89, 96]


def test_one_figure_throughout_has_one_letter(tmp_path):
    form = form_of(write_midi(tmp_path / "loop.mid", {"": [(i / 2, 0.5, 60, 80) for i in range(8 * 150)]}))
    assert set(letters(form.sections)) == set(letters(form.phrases)) == {"A"}


def test_a_return_says_whether_it_is_transposed_or_varied(tmp_path):
    theme, other = strain(1), strain(2, centre=13)
    varied = np.vstack([theme[theme[:, 0] < 20], strain(3)[strain(3)[:, 0] >= 20]])
    notes = in_turn([theme, theme, other, other, theme + 2 * HIGHER, other, varied])
    sections = form_of(write_midi(tmp_path / "tune.mid", {"": notes})).sections
    assert letters(sections) == "AABBABA"
    assert [(each.semitones, each.symbol) for each in sections[-3::2]] == [(2, "A"), (0, "A′")]


def song_tracks():
    verse, chorus = strain(4, centre=5), strain(5, centre=11)
    melody = in_turn([[], verse, verse, chorus, [], verse, chorus, chorus, []])
    chords = {"D": (48, 55), "A": (48, 45, 53, 55), "B": (53, 55, 48, 48), "C": (50, 55, 45, 53)}
    return {
        "Voice": melody,
        "Piano": in_turn([accompaniment(8 * kind, chords[kind]) for kind in "DAABCABBD"]),
    }


def test_a_songs_sections_are_named_whether_or_not_a_track_is_named_as_the_tune(tmp_path):
    voice, piano = song_tracks().values()
    expected = "intro verse verse chorus interlude verse chorus chorus outro"
    for name, tracks in {
        "plain": {"Voice": voice, "Piano": piano},
        "odd": {"Flute": piano, "Bass": voice},
    }.items():
        form = form_of(write_midi(tmp_path / f"{name}.mid", tracks))
        assert " ".join(str(section.name) for section in form.sections) == expected


def test_broken_chords_accompany_a_song_but_a_second_voice_does_not(tmp_path):
    voice = song_tracks()["Voice"]
    for name, other in {
        "intro": accompaniment(72 * "A"),
        None: strain(9, 72, centre=3) - 12 * HIGHER,
    }.items():
        form = form_of(write_midi(tmp_path / "duet.mid", {"Flute": voice, "Cello": other}))
        assert form.sections[0].name == name


def test_another_encoders_vectors_give_the_same_sections(tmp_path):
    song = load_song(write_midi(tmp_path / "song.mid", song_tracks()))
    vectors = embed_parts(song, load_encoder())
    mixing = np.random.default_rng(0).normal(size=(vectors[0].shape[1], 7)).astype(np.float32)
    other = find_form(song, [100 * each @ mixing + 50 for each in vectors])
    assert other.sections == find_form(song, vectors).sections


@pytest.mark.parametrize(("roots", "name"), [("000055007500", "twelve-bar blues"), ("075907590755", None)])
def test_only_the_blues_scheme_is_called_a_blues(tmp_path, roots, name):
    piano = in_turn([accompaniment(12 * kind, [46 + int(root) for root in roots]) for kind in "BCB"], 12)
    form = form_of(write_midi(tmp_path / "band.mid", {"Piano": piano}))
    assert (form.name == "twelve-bar blues") == bool(name)
    if name:
        assert [(each.label, each.name, each.bar) for each in form.sections] == [
            ("A", "chorus", bar) for bar in (1, 13, 25)
        ]


@pytest.mark.parametrize("is_repeated", [True, False])
def test_sonata_form_needs_a_second_theme_that_comes_home(tmp_path, is_repeated):
    def piano(seed, figure, move):
        roots = np.random.default_rng(seed).choice([36, 41, 43], 16)
        return np.vstack([strain(seed, 16, 11), accompaniment(16 * figure, roots)]) + move * HIGHER

    exposition, development = [piano(1, "B", 0), piano(2, "A", 7)] * (1 + is_repeated), piano(3, "C", 3)
    home, away = (
        form_of(write_midi(tmp_path / "sonata.mid", {"Piano": in_turn(passages, 16)}))
        for passages in ([*exposition, development, piano(1, "B", 0), piano(2, "A", move)] for move in (0, 7))
    )
    assert (home.name, away.name == "sonata form") == ("sonata form", False)
    firsts = {section.name: section for section in reversed(home.divisions)}
    assert firsts["development"].bar == 16 * len(exposition) + 1
    assert (firsts["recapitulation"].bar, firsts["recapitulation"].label) == (16 * len(exposition) + 17, "A")
    assert [each.semitones for each in home.sections if each.name == "second theme"][-1] == 5


def test_beethovens_first_sonata_returns_at_bar_101(public_data):
    form = form_of(public_data / "bps-motif" / "csv_notes" / "01-1.csv")
    back = next(section for section in form.divisions if section.name == "recapitulation")
    assert (form.name, back.bar, back.label, back.key) == ("sonata form", 101, "A", "F minor")


@pytest.mark.parametrize("seed", range(3))
def test_music_without_repeats_gets_no_returns_and_no_name(tmp_path, seed):
    random = np.random.default_rng(seed)
    onsets = np.cumsum(random.choice([0.5, 1, 2], 300))
    notes = [
        (onset, 0.5, pitch, 80) for onset, pitch in zip(onsets, random.integers(50, 80, 300), strict=True)
    ]
    form = form_of(write_midi(tmp_path / "random.mid", {"": notes}))
    assert len({section.label for section in form.sections}) == len(form.sections)
    assert form.name is None


@pytest.mark.parametrize("seed", range(25))
def test_sections_and_phrases_tile_any_piece(tmp_path, seed):
    random = np.random.default_rng(seed)
    quarters = random.choice([1, 5, 9, 30, 200, 3000])
    tracks = {
        name: [
            (random.integers(2 * quarters) / 2, random.choice([0.1, 1, 30]), random.integers(30, 90), 80)
            for _ in range(random.choice([1, 3, 60]))
        ]
        for name in ["Flute", "Cello", "Drums"][: random.integers(1, 4)]
    }
    song = load_song(
        write_midi(tmp_path / "any.mid", tracks), metre=random.choice(["4/4", "3/8", "5/4"]), downbeat=1
    )
    assert_tiles(form_of(song), song)


def test_a_very_long_piece_keeps_its_letters_from_end_to_end(tmp_path):
    notes = in_turn([strain(1), strain(1), strain(2, centre=13), strain(2, centre=13)] * 35)
    song = load_song(write_midi(tmp_path / "long.mid", {"": notes}), metre="4/4", downbeat=0)
    form = form_of(song)
    assert_tiles(form, song)
    assert len({section.label for section in form.sections}) <= 4


@pytest.mark.parametrize(
    ("piece", "returns", "others"),
    [
        ("fur-elise", (2, 17, 41, 85), (26, 63)),
        ("nocturne-9-2", (2, 6, 14, 22), (10, 18)),
        ("twinkle-variations", (2, 26, 51, 123, 195, 267), (10, 203)),
    ],
)
def test_a_phrase_keeps_its_letter_when_it_returns_ornamented_or_in_the_minor(
    public_data, piece, returns, others
):
    phrases = form_of(public_data / "well-known" / f"{piece}.mxl").phrases
    letter = {bar: phrase.label for phrase in phrases for bar in phrase.bar_numbers}
    assert {letter[bar] for bar in returns} == {"A"}
    assert "A" not in {letter[bar] for bar in others}
