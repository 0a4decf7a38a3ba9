"""What the sampler draws, and how bars are varied."""

import numpy as np
import pytest
import torch
from composing import figure

from motivic.bars import Bars, Grid
from motivic.errors import MotivicError
from motivic.evaluation.baselines import interval_roll
from motivic.music.notes import as_notes
from motivic.training.tasks.bar_encoder.augmentation import metaphorize
from motivic.training.tasks.bar_encoder.pool import join_pools, pool_of_bars, pool_of_part
from motivic.training.tasks.bar_encoder.recipe import EncoderRecipe
from motivic.training.tasks.bar_encoder.sampling import Sampler


def draw(pool, seed=0, **settings):
    recipe = EncoderRecipe(steps=1, batch_size=400, data="songs", **settings)
    return Sampler(pool, recipe, torch.device("cpu")).draw(torch.Generator().manual_seed(seed))


def counting_song(song, labels, quarters=4, every_beat=False):
    """A note on each beat, whose pitch counts the beats and whose velocity names the song."""
    count = len(labels)
    notes = as_notes([(beat, 1, beat, song + 1) for beat in range(count * quarters)])
    edges = np.arange(count + 1.0) * quarters
    grid = Grid("notated", edges, np.arange(1, count + 1), np.diff(edges), f"{quarters}/4")
    return pool_of_part(notes, grid, song, np.array(labels), every_beat)


def songs_and_beats(batch):
    return batch.notes[:, :, 0, 3].long() - 1, batch.notes[:, :, 0, 2].long()


def test_label_positives_are_other_bars_of_the_motif_and_negatives_come_from_other_songs():
    labels = [0, 1, 0, -1, 1, 2, 0, -1]
    batch = draw(join_pools([counting_song(song, labels) for song in range(3)]), loss="triplet")
    songs, beats = songs_and_beats(batch)
    label = torch.tensor(labels)[beats // 4]
    assert set(label[0].tolist()) == {0, 1}
    assert (label[0] == label[1]).all() and (songs[0] == songs[1]).all() and (beats[0] != beats[1]).all()
    assert {tuple(pair) for pair in songs[::2].T.tolist()} == {
        (a, b) for a in range(3) for b in range(3) if a != b
    }
    assert torch.equal(batch.related, (label[0][:, None] == label[1]) & (songs[0][:, None] == songs[1]))


@pytest.mark.parametrize("quarters", [3, 4])
def test_nearby_positives_start_on_any_beat_and_lie_whole_bars_apart(quarters):
    pool = join_pools([counting_song(song, [-1] * 9, quarters, every_beat=True) for song in range(2)])
    batch = draw(pool, positives="nearby", bars_apart=2)
    songs, beats = songs_and_beats(batch)
    assert (songs[0] == songs[1]).all()
    assert set(((beats[1] - beats[0]) / quarters).tolist()) == {-2, -1, 1, 2}
    assert set((beats[0] % quarters).tolist()) == set(range(quarters))
    assert (batch.notes[..., 0] == torch.arange(quarters)).all() and (batch.bar_quarters == quarters).all()


def test_a_window_has_a_label_only_where_both_of_its_bars_do():
    pool = counting_song(0, [0, 0, 1, 1], every_beat=True)
    assert pool.label[pool.line == 2].tolist() == [0, -1, 1]


def test_enhanced_negatives_share_under_half_of_the_interval_roll():
    notes = [as_notes(figure(name, root)) for root in (48, 50, 55) for name in "AABBCCDD"]
    bars = Bars(np.concatenate(notes), np.cumsum([0, *map(len, notes)]), np.full(24, 4.0))
    pool = pool_of_bars(bars, np.arange(24) // 8, np.arange(24) // 2)

    def share_rejectable(loss):
        notes = draw(pool, loss=loss).notes[::2].flatten(0, 1).double().numpy()
        used = notes[..., 3] > 0
        drawn = Bars(notes[used], np.cumsum([0, *used.sum(1)]), np.full(len(notes), 4.0))
        anchors, negatives = np.split(interval_roll(drawn), 2)
        return ((anchors & negatives).sum(1) >= anchors.sum(1) / 2).mean()

    assert share_rejectable("triplet") > 0.25
    assert share_rejectable("enhanced_triplet") < 0.05


def test_augmented_positives_vary_the_anchor_and_follow_the_seed():
    pool = counting_song(0, [-1] * 3)
    batch = draw(pool, positives="augmentation")
    assert (batch.notes[0, :, :, 2].diff() == 1).all()
    assert (batch.notes[0] != batch.notes[1]).flatten(1).any(1).all()
    assert torch.equal(batch.notes, draw(pool, positives="augmentation").notes)
    assert not torch.equal(batch.notes, draw(pool, 1, positives="augmentation").notes)


def test_pools_that_cannot_teach_are_refused():
    with pytest.raises(MotivicError, match="nothing to train on"):
        draw(counting_song(0, [0, 1, -1, -1]))
    with pytest.raises(MotivicError, match="two or more"):
        draw(counting_song(0, [0, 0]), loss="triplet")


def vary(rows, quarters=4.0, count=2000):
    notes = torch.tensor(rows, dtype=torch.float32).repeat(count, 1, 1)
    return metaphorize(notes, torch.full((count,), quarters), torch.Generator().manual_seed(0)).numpy()


def test_metaphorizing_does_all_that_the_thesis_lists_and_no_more():
    bar = np.array([(0, 0.5, 60, 1), (0.5, 0.5, 64, 2), (1, 0.5, 67, 3), (2, 0.5, 72, 4), (0, 0, 0, 0)])
    seen = {"notes": set(), "transposition": set(), "shift": set(), "end": set()}
    for view in vary(bar.tolist(), quarters=3.0):
        count = np.count_nonzero(view[:, 3])
        assert not view[count:].any()
        view = view[:count]
        source = bar[view[:, 3].astype(int) - 1]
        assert (view[:, 0] == source[:, 0]).all() and (view[:-1, 1] == 0.5).all()
        moves = view[:, 2] - source[:, 2]
        (shift,) = moves[moves != np.median(moves)] - np.median(moves)
        assert view[-1, 1] >= 0.25
        for key, value in zip(seen, (count, np.median(moves), shift, view[-1, :2].sum()), strict=True):
            seen[key].add(value)
    assert seen["notes"] == {3, 4}
    assert seen["transposition"] == set(range(-6, 7))
    assert seen["shift"] == {-2, -1, 1, 2}
    assert max(seen["end"]) == 3 and len(seen["end"]) > 30


def test_metaphorizing_spares_an_only_note_a_short_last_note_and_silence():
    views = vary([(1, 0.25, 127, 80), (0, 0, 0, 0)])
    assert (views[:, 0, [0, 1, 3]] == (1, 0.25, 80)).all() and views[:, 0, 2].max() == 127
    assert not vary([(0, 0, 0, 0)]).any()
