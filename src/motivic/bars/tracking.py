"""Follows a performance that ignores its file's tempo. Times here are seconds.

A recurrent network says of each attack where it may fall in the beat and the bar, and how long the bar is.
One Viterbi search then decides beats, tempo and metre together.
"""

import numpy as np

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.bars.attacks import CLASS_RATIO, SHORTEST_CLASS, describe_attacks, running_sums
from motivic.bars.barlines import choose_barlines
from motivic.bars.ensemble import Ensemble, silence_cuts
from motivic.bars.grid import Barlines, Beats, Metre
from motivic.compiled import compiled
from motivic.models.runner import load_network
from motivic.music.notes import DURATION, ONSET, merge_notes
from motivic.music.piece import Piece

# A count is a beat's place in a bar of two, three or four.
BEATS_PER_BAR, BEAT_IN_BAR = np.array([(size, beat) for size in (2, 3, 4) for beat in range(size)]).T.copy()

_SHORTEST_BEAT, _LONGEST_BEAT, _LONG_REST, _LONGEST_SEARCH = 0.15, 4.6, 6.0, 900.0
_USUAL_QUARTER = 0.66
_COUNT_WEIGHT, _DOWNBEAT_WEIGHT, _PHASE_WEIGHT, _BAR_WEIGHT = 0.5, 2.0, 0.5, 0.25  # of log probabilities
_FREE_TEMPO_COST = 5.0  # times the log ratio of two neighbouring beats, beyond a tenth or so
_SILENT_BEAT_COST, _ODD_BAR_COST, _NEW_METRE_COST, _BEAM = 3.0, 15.0, 100.0, 20.0
_STEADY = 0.03  # the most rubato of steady playing
_CHANCE_EVENNESS = 0.2  # random gaps seldom equal their neighbours more often than this
_SURE = 0.58  # the mean probability of each attack's likeliest count


def track_barlines(piece: Piece, music: Ensemble, metre: Metre | None) -> Barlines | None:
    """The barlines and beats of a performance, in `metre` if there is one. None if it has no pulse."""
    notes = merge_notes([music.pitched, music.drums])
    starts, ends = piece.tempo.seconds([notes[:, ONSET], notes[:, ONSET] + notes[:, DURATION]])
    cuts, pedal = silence_cuts(starts, _LONG_REST), piece.tempo.seconds(piece.pedal)
    kept, pedal = starts - cuts, pedal - np.interp(pedal, starts, cuts)
    times, features = describe_attacks(np.column_stack([kept, ends - starts, notes[:, 2:]]), pedal)
    logs = load_network("beats")(attacks=features[:, None])
    count, phase, bar = (np.exp(logs[name][:, 0], dtype=float) for name in ("count", "phase", "bar"))
    count = count.reshape(len(times), -1, 2)

    size = metre.beats if metre and metre.beats in BEATS_PER_BAR else 0
    stretches = np.array_split(np.arange(len(times)), int(np.ptp(times) // _LONGEST_SEARCH) + 1)
    found = [_decode(times[rows], count[rows], phase[rows], bar[rows], size) for rows in stretches]
    seconds, counts = map(np.concatenate, zip(*found, strict=True))
    # Stretches overlap by a beat or so.
    is_new = np.diff(np.maximum.accumulate(seconds), prepend=-np.inf) > _SHORTEST_BEAT / 2
    seconds, counts, is_downbeat = seconds[is_new], counts[is_new], BEAT_IN_BAR[counts[is_new]] == 0
    rubato, is_sure = _rubato(seconds), bool(count.max(axis=(1, 2)).mean() >= _SURE)
    numbers, is_struck = np.arange(len(seconds), dtype=float), np.isin(seconds, times)
    # The search finds beats in anything, so those that are neither steady nor sure need a rhythm behind them.
    if is_struck.sum() < 2 or not (rubato <= 2 * _STEADY or is_sure or _has_rhythm(times)):
        return None
    seconds = Beats(seconds[is_struck], numbers[is_struck]).to_file(numbers)  # silent beats fall evenly

    is_ternary = phase[:, [4, 8]].sum() > 1.5 * phase[:, 6].sum()
    usual = int(np.bincount(BEATS_PER_BAR[counts]).argmax())
    heard = metre or (Metre(3 * usual, 8) if is_ternary else Metre(usual, 4))
    in_file = piece.tempo.quarters(seconds + cuts[np.searchsorted((kept[1:] + kept[:-1]) / 2, seconds)])
    beat = heard.quarters / heard.beats
    if rubato >= _STEADY and (size or not metre) and is_downbeat.any():
        return Barlines(beat * numbers[is_downbeat], heard, Beats(in_file, beat * numbers), is_sure)
    # Once its beats are known, steady playing is barred like sequenced music, which is far more reliable.
    values = np.array([beat] if size else [1, 1.5, 3] if is_ternary else [0.5, 1, 2, 4])
    strangeness = np.abs(np.log(np.median(np.diff(seconds)) / values / _USUAL_QUARTER))
    beats = Beats(in_file, values[np.argmin(strangeness + 0.3 * (values != beat))] * numbers)
    barlines = choose_barlines(music.straightened(beats), None, metre, 0.5)
    return barlines._replace(beats=beats, sure=barlines.sure and is_sure)


def _has_rhythm(times: Floats) -> bool:
    """Whether gaps between attacks equal the next few more often than by chance, by three standard errors."""
    gaps, tolerance = np.log(np.diff(times)), 0.15
    are_equal = np.concatenate([np.abs(gaps[lag:] - gaps[:-lag]) < tolerance for lag in range(1, 5)])
    lows, highs = np.searchsorted(np.sort(gaps), [gaps - tolerance, gaps + tolerance])
    shuffled = np.mean(highs - lows) / len(gaps)  # with the same gaps in any order
    chance = min(shuffled, _CHANCE_EVENNESS)
    expected = chance * len(are_equal)
    return bool(are_equal.sum() > expected + 3 * np.sqrt(expected * (1 - chance)))


def _decode(times: Floats, count: Floats, phase: Floats, bar: Floats, size: int) -> tuple[Floats, Ints]:
    """The times and counts of the best beats: `size` to a bar, or any number if that is 0."""
    # A beat may fall on any likely attack, or in the silence between two.
    is_likely = (count[..., 1].sum(axis=1) > 0.02) | (np.diff(times // 0.7, prepend=-np.inf) > 0)
    gaps = np.diff(edges := np.concatenate([[times[0] - 1.5], times, [times[-1] + 2]]))
    steps = np.ceil(gaps / 0.08).astype(np.int64) * (gaps > 0.22)
    gap, step = expand_ranges(np.ones_like(steps), steps)
    places = np.sort(np.append(times[is_likely], edges[gap] + step * gaps[gap] / steps[gap]))

    off, on = _COUNT_WEIGHT * np.log(count + 3e-4).transpose(2, 0, 1)
    downbeat = count[:, BEAT_IN_BAR == 0, 1].sum(axis=1, keepdims=True)  # in whatever metre
    on += _DOWNBEAT_WEIGHT * (BEAT_IN_BAR == 0) * np.log(4 * (downbeat + 0.01) / (1.01 - downbeat))
    blur = np.exp(-0.5 * (((np.arange(49) + 0.5) / 48 - np.arange(1, 12)[:, None] / 12) / 0.05) ** 2)
    phases = _PHASE_WEIGHT * np.log(phase[:, 1:] @ blur / (1 - phase[:, :1] + 1e-6) + 0.03)
    lengths = _BAR_WEIGHT * np.log(bar / 2 + (np.roll(bar, 1, axis=1) + np.roll(bar, -1, axis=1)) / 4 + 0.003)

    is_same = np.equal.outer(BEATS_PER_BAR, BEATS_PER_BAR)
    costs = np.where(BEAT_IN_BAR == 0, np.where(is_same, _ODD_BAR_COST, _NEW_METRE_COST), np.inf)
    costs[is_same & np.equal.outer((BEAT_IN_BAR + 1) % BEATS_PER_BAR, BEAT_IN_BAR)] = 0
    costs[:, (size or BEATS_PER_BAR) != BEATS_PER_BAR] = np.inf
    scoring = running_sums(off), on - off, phases, running_sums(lengths), costs
    # A first search measures the player's rubato, and a second holds the tempo as steady as that suggests.
    path = _viterbi(places, times, scoring, _FREE_TEMPO_COST)
    if (stiffness := 0.05 / _rubato(places[path[:, 0]]) ** 2) > 2 * _FREE_TEMPO_COST:
        path = _viterbi(places, times, scoring, stiffness)
    return places[path[:, 0]], path[:, 1]


def _rubato(beats: Floats) -> float:
    """The usual log ratio of two neighbouring beats, from 0.02 for the steadiest playing."""
    return float(np.median([0.02, *np.abs(np.diff(np.log(np.diff(beats)))).clip(min=0.02)]))


@compiled
def _viterbi(places: Floats, times: Floats, scoring: tuple[Floats, ...], stiffness: float) -> Ints:
    """Rows of (place, count) for the best beats.

    A state is a beat: the place where it ends, how many places back it starts, and its count. It is scored on
    the attacks within it. `off` and `lengths` are running sums over attacks, `on` is what an attack adds to
    `off` if it starts a beat, `phases` scores each 48th of the beat, and `costs` each step between counts.
    """
    off, on, phases, lengths, costs = scoring
    counts, first = len(costs), np.searchsorted(times, places)
    reach = np.arange(len(places)) - np.searchsorted(places, places - _LONGEST_BEAT)
    shape = (len(places), reach.max() + 1, counts)
    scores, earlier = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.int16)
    peaks = np.full(shape[:2], -np.inf, np.float32)
    # For each beat within the beam that ends at `start`: its log length, and its best way into each count.
    logs, entries, origins = np.empty(shape[1]), np.empty(shape[1:]), np.empty(shape[1:], np.int16)
    best, best_origin = np.empty(counts), np.empty(counts, np.int16)
    bar_classes = np.log(BEATS_PER_BAR) / np.log(CLASS_RATIO)  # how many classes longer than its beat
    opening = np.array([-column.min() for column in costs.T])
    for start in range(len(places) - 1):
        low, alive = first[start], np.flatnonzero(peaks[start] > peaks[start].max() - _BEAM)
        for row, before in enumerate(alive):
            logs[row], entries[row] = np.log(places[start] - places[start - before]), -np.inf
            for other in range(counts):
                for count in range(counts):
                    score = scores[start, before, other] - costs[other, count]
                    if score > entries[row, count]:
                        entries[row, count], origins[row, count] = score, before * counts + other
        is_struck = low < len(times) and times[low] == places[start]
        for end in range(start + 1, len(places)):
            span, seconds, high = end - start, places[end] - places[start], first[end]
            if span > reach[end]:
                break
            if seconds < _SHORTEST_BEAT:
                continue
            for count in range(counts):
                best[count], best_origin[count] = opening[count] if places[start] <= times[0] else -np.inf, 0
            log_seconds = np.log(seconds)
            for row in range(len(alive)):
                cost = stiffness * (np.sqrt((log_seconds - logs[row]) ** 2 + 0.01) - 0.1)
                for count in range(counts):
                    if entries[row, count] - cost > best[count]:
                        best[count], best_origin[count] = entries[row, count] - cost, origins[row, count]
            gain = 0.0 if is_struck else -_SILENT_BEAT_COST * np.sqrt(_FREE_TEMPO_COST / stiffness)
            for attack in range(low + is_struck, high):
                gain += phases[attack, int(48 * (times[attack] - places[start]) / seconds)]
            beat_class = (log_seconds - np.log(SHORTEST_CLASS)) / np.log(CLASS_RATIO)
            for count in range(counts):
                column = min(round(beat_class + bar_classes[count]), lengths.shape[1] - 1)
                score = best[count] + gain + (on[low, count] if is_struck else 0.0)
                score += off[high, count] - off[low, count] + lengths[high, column] - lengths[low, column]
                scores[end, span, count], earlier[end, span, count] = score, best_origin[count]
                peaks[end, span] = max(peaks[end, span], score)

    closing = np.searchsorted(places, times[-1], side="right")
    end, state = divmod(closing * scores[0].size + np.argmax(scores[closing:]), scores[0].size)
    path = [(end, np.argmin(costs[state % counts]))]
    while state >= counts:
        span, count = divmod(state, counts)
        path.append((end - span, count))
        end, state = end - span, earlier[end, span, count]
    return np.array(path[::-1])
