"""Every number in a score can be found, and all outputs agree, also where a repeat sign cuts a bar."""

import csv
import random
import re

import pytest

import motivic
from motivic.notation import engrave
from motivic.reading import read_piece


def strains(bar_counts, seed=0):
    """Repeated strains in 3/4, as kern. Each has an upbeat with a number of its own, and a short last bar."""
    rng, lines, number = random.Random(seed), ["**kern", "*M3/4"], 0
    for count in bar_counts:
        for place, quarters in enumerate([1, *[3] * (count - 1), 2]):
            lines += [f"={number}{':|!|:' * (not place)}"] * bool(number)
            lines += [f"8{rng.choice('cdefgab')}" for _ in range(2 * quarters)]
            number += 1
    return "\n".join([*lines, "=:|!", "*-"])


@pytest.mark.parametrize("seed", range(5))
def test_all_outputs_have_all_the_numbers_of_a_score(write, tmp_path, seed):
    counts = random.Random(seed).choices([4, 6, 8], k=2 + seed % 3)
    last = sum(counts) + len(counts) - 1
    every = set(range(last + 1))
    analysis = motivic.analyze(write("dance.krn", strains(counts, seed)))
    song, described = analysis.song, analysis.to_dict()
    assert f"{last} (0 to {last})" in song.summary()
    assert f"{last} bars and a pickup" in analysis.summary()
    assert described["bar_count"] == last
    assert {bar["number"] for bar in described["bars"] + described["inner_numbers"]} == every
    assert {bar["end"] - bar["start"] for bar in described["bars"][1:-1]} == {3}
    assert {number for section in analysis.sections for number in section.bar_numbers} | {0} == every
    assert [bar["number"] for bar in engrave(song)["bars"]] == sorted(every)
    marked = analysis.save(tmp_path / "marked.musicxml")
    assert list(map(int, re.findall(r'<measure number="(\d+)', marked.read_text("utf-8")))) == sorted(every)
    assert read_piece(marked).written_bars.inner_numbers == song.grid.inner_numbers
    rows = csv.DictReader(analysis.save(tmp_path / "bars.csv").read_text("utf-8-sig").splitlines())
    assert {int(text) for row in rows for text in (row["bar"], row["inner_numbers"]) if text} == every


def test_a_counted_upbeat_can_be_sought_and_labelled(write, tmp_path):
    path = write("dance.krn", strains([8, 8]))
    motivic.index(path, tmp_path / "index")
    motivic.index(motivic.embed(path).save(tmp_path / "shard.parquet"), tmp_path / "index of shard")
    for target in (path, tmp_path / "index", tmp_path / "index of shard"):
        hit = motivic.search(target, figure=path, bars="9-11")[0]
        assert (hit.place, hit.start, hit.end) == ("bars 9-11", 48, 55)
    assert motivic.search(tmp_path / "index", path, bars=9).query.place == "bars 8-9"
    labelled = motivic.analyze(path, labels=write("labels.csv", "bar,label\n9,Turn\n"), layers="motifs")
    assert [each.place for each in labelled.parts[0].motifs[0].occurrences] == ["bars 8-9", "bars 17, 9"]


def test_a_pickup_or_an_ending_counts_as_the_score_counts_it(write):
    def facts(*barlines):
        lengths = ["4c", "2.d", "2.e", "2.f"]
        lines = [text for pair in zip(barlines, lengths, strict=True) for text in pair]
        return motivic.load_song(write("t.krn", "\n".join(["**kern", "*M3/4", *lines, "*-"]))).facts[2]

    assert facts("=0", "=1", "=2", "=3") == "3 bars and a pickup"
    assert facts("=1", "=2", "=3", "=4") == "4 bars"
    assert facts("=0", "=1", "=", "=2") == "2 bars and a pickup"


def test_the_rondo_alla_turca_has_its_136_bars(public_data):
    song = motivic.load_song(public_data / "well-known" / "alla-turca.mxl")
    assert song.bar_count == 136
    assert set(song.grid.numbered[1].tolist()) == set(range(137))
