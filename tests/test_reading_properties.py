import random

import pytest
from composing import accompaniment
from midi_bytes import midi, name, play, program, signature, tempo
from test_reading_scores import HEADER, LIST, TUNE

from motivic import MotivicError, analyze, load_song
from motivic.reading import choose_parts, read_pieces


@pytest.mark.parametrize("seed", range(6))
def test_how_a_song_is_saved_changes_no_motif(tmp_path, seed):
    rng = random.Random(seed)
    notes = accompaniment("".join(figure * rng.choice([2, 4]) for figure in rng.choices("ABC", k=6)))
    notes = [(onset, round(duration * 4) / 4, *rest) for onset, duration, *rest in notes]

    def motifs(ticks=480, rate=120, kind=1, silent_bars=0):
        conductor = [tempo(0, rate), signature(0, 4, 4)]
        events = play([(onset + 4 * silent_bars, *rest) for onset, *rest in notes])
        tracks = [conductor, events] if kind == 1 else [conductor + events]
        (tmp_path / "song.mid").write_bytes(midi(*tracks, kind=kind, ticks=ticks))
        analysis = analyze(tmp_path / "song.mid")
        starts = analysis.song.grid.edges - 4 * silent_bars
        return {motif.label: starts[motif.bars].tolist() for motif in analysis.parts[0].motifs}

    expected = motifs()
    assert expected
    assert motifs(ticks=rng.choice([24, 96, 220, 1024, 32764])) == expected
    assert motifs(rate=rng.uniform(50, 200)) == expected
    assert motifs(kind=rng.choice([0, 2])) == expected
    assert motifs(silent_bars=rng.randint(1, 9)) == expected


SAMPLES = {file: text.encode() for file, text in TUNE.items()} | {
    "song.mid": midi(
        [tempo(0, 90), signature(0, 4, 4), (0, b"\xf0\x02\x7e\xf7")],
        [name("Piano"), program(0, 1), *play(accompaniment("AC"))],
    ),
    "notes.csv": (HEADER + LIST).encode(),
    "bars.csv": "".join(f"{i},60,60,1,0,{i // 3 + 1}\n" for i in range(12)).encode(),
}


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at, size = rng.randrange(len(data)), rng.choice([1, 1, 1, 4])
        own = bytes(rng.choices(data, k=size))
        data[at : at + size] = rng.choice([rng.randbytes(size), own, own, b"", own * 2])
    return bytes(data)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("file", SAMPLES)
def test_mutated_bytes_give_a_result_or_a_clear_error(tmp_path, file):
    rng, path, results = random.Random(file), tmp_path / file, 0
    for _ in range(200):
        path.write_bytes(mutate(SAMPLES[file], rng))
        try:
            for piece in read_pieces(path):
                assert all((part.notes[:, 1] > 0).all() for part in choose_parts(piece))
                assert len(load_song(piece.source).grid)
                results += 1
        except MotivicError as error:
            assert str(error).count(file) == 1
            assert "\n" not in str(error)
    assert results
