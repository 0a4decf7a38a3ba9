"""Assembles pieces in each form out of real strains, since few real pieces have a label."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from motivic.evaluation.form_names_data import STAFF, Bar, cut_into_bars, shuffled, spliced
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.song import Song

Bars = list[Bar]

SCALE = np.array([pitch for pitch in range(140) if pitch % 12 in (0, 2, 4, 5, 7, 9, 11)])
BLUES = ("000055007500", "050055007507", "000055007700", "050055092707")  # roots, in semitones


class Source(NamedTuple):
    """A real piece, moved to C major or A minor."""

    played: Bars
    written: Bars  # once through
    strains: list[Bars]  # the short passages that it repeats
    closes: list[int]  # the lengths at which its opening comes to a close in the home key
    exposition: int  # its length, if it is repeated, or else 0
    is_quartet: bool

    @classmethod
    def of(cls, song: Song) -> "Source":
        skipped, grid = int(bool(song.grid.pickup)), song.grid
        played = moved(cut_into_bars(song), (5 - 7 * song.key.signature) % 12 - 5)
        is_new = (song.first_heard_bars == np.arange(len(grid)))[skipped:]
        # A strain that is played a third time counts once.
        replays = {round(each.first_start): each for each in reversed(song.piece.replays)}.values()
        spans = [grid.bars_at([start + 0.01, end + 0.01]) - skipped for start, end, _ in sorted(replays)]
        closes = [each.bar for each in song.harmony.cadences if (each.type, each.key) == ("PAC", song.key)]
        return cls(
            played,
            [bar for bar, keep in zip(played, is_new, strict=True) if keep],
            [played[start:stop] for start, stop in spans if 6 <= stop - start <= 32],
            [bar for bar in closes if 8 <= bar <= 40] or [8, 16],
            next((start for start, stop in spans[:1] if 36 <= start <= stop - start + 4), 0),
            len(song.parts) == 4,
        )


def moved(bars: Bars, semitones: int | np.integer) -> Bars:
    return [Bar(quarters, notes + semitones * np.eye(STAFF + 1)[PITCH]) for quarters, notes in bars]


class Assembler:
    """Each public method but `piece` gives the bars of a new piece, in the form that it is named after."""

    def __init__(self, sources: Sequence[Source], random: Generator) -> None:
        self.sources, self.random = [each for each in sources if len(each.written) >= 24], random
        self.by_metre = defaultdict(list)
        self.suited = {
            "AABA": [each for each in self.sources if each.written[1].quarters == 4],
            "sonata rondo": [each for each in self.sources if 0 < each.exposition < 0.45 * len(each.written)],
            "fugue": [each for each in self.sources if len(each.written) > 80 and each.is_quartet],
            "rounded binary": [each for each in self.sources if len(each.strains) > 1],
        }
        for source in self.sources:
            self.by_metre[source.written[1].quarters].append(source)

    def piece(self, form: str) -> Bars:
        self.source: Source = self._any(self.suited.get(form) or self.sources)
        return getattr(self, form.replace(" ", "_").replace("-", "_").lower())()

    def rondo(self) -> Bars:
        first, refrain = self._opening()
        if self._chance(0.25):  # a short refrain, as in a slow movement or a French rondeau
            first = (refrain := refrain[:8]) * self._any([1, 2])
        plan = self._any(["ABACA", "ABACA", "ABACA", "ABACADA", "ABACAEA", "ABACAEA", "ABACAE", "CADACA"])
        longest = np.clip(self._any([1, 2, 4]) * len(refrain), 16, 64)
        parts = {letter: self._episode(self.random.integers(8, longest)) for letter in "BCD"}
        # The first episode is often what really follows the opening. It may come home, as in a sonata rondo.
        following = self.source.written[len(refrain) :][: self.random.integers(10, longest + 4)]
        if len(following) >= 10 and (self._chance(0.4) or "E" in plan):
            parts["B"] = following
        parts["E"] = parts["B"][:4] + moved(parts["B"][4:], 5)
        bars = [] if plan[0] == "A" else parts[plan[0]]
        for letter in plan[plan.index("A") + 1 :]:
            first = first + (self._return(refrain) if letter == "A" else parts[letter])
        return bars + first + self._coda(refrain, 0.7)

    def sonata_rondo(self) -> Bars:
        """A real sonata, with its first theme put in again after the exposition and near the end."""
        written, end = self.source.written, self.source.exposition or len(self.source.written) // 3
        refrain = written[: min(self._any(self.source.closes[:2]), end // 3)]
        link, coda = self._other(self.random.integers(5), -5), self._coda(refrain, 0.8)
        middle = self._episode(self.random.integers(16, 40)) * self._chance(0.5)
        later = middle + written[end + len(middle) // 2 : int(3.1 * end)]
        last = self._return(refrain) * self._chance(0.8)
        return written[:end] + link + self._return(refrain) + later + last + coda

    def ternary(self) -> Bars:
        # In triple time, two repeated strains would make it a minuet.
        first, plain = self._opening(0 if self.source.written[1].quarters in (1.5, 3) else 0.5)
        middle = self._episode(int(len(plain) * self.random.uniform(0.5, 1.8)) + 4)
        # Of a first part that is itself a b a, a return of only the a would make a rondo.
        reprise = self._return(plain, shortened=0.3 * (len(plain) <= 16))
        again = (middle + reprise) * self._chance(0.2)
        return self._introduction() + first + middle + reprise + again + self._coda(plain, 0.6)

    def strains(self) -> Bars:
        plan = self._any(["AABBACCDD", "AABBACCDD", "AABBCCDD", "AABBCCDCDC", "AABBCC", "AABBACCDDEE"])
        size = self._any([8, 16, 16, 16])
        if size == 16 and self._chance(0.45):
            plan = "".join(letter for letter, _ in groupby(plan))
        keys = {"A": 0, "B": 0} | {letter: self._any([5, 5, 5, 0]) for letter in "CDE"}
        parts = {letter: self._period(size, key) for letter, key in keys.items()}
        endings = (self._other(1) if self._chance(0.5) else parts[letter][-1:] for letter in plan)
        strains = (parts[letter][:-1] + ending for letter, ending in zip(plan, endings, strict=True))
        return self._introduction() + [bar for strain in strains for bar in strain]

    def variations(self) -> Bars:
        halves, times = self.source.strains[:2], self._any([1, 2, 2])
        if len(halves) < 2:
            halves = [self.source.written[:8], self.source.written[8 : self._any([16, 16, 20, 24])]]
        bars = [bar for half in halves for bar in half * times]
        for _ in range(self.random.integers(2, 9)):
            vary = self._figuration(slips=self.random.uniform(0, 0.3))
            for half in halves:
                once = vary(half)
                bars += once + (vary(half) if self._chance(0.2) else once) * (times - 1)
            bars += self._other(self.random.integers(1, 12)) * self._chance(0.1)
        return bars + self._other(self.random.integers(4, 40)) * self._chance(0.6)

    def ground_bass(self) -> Bars:
        ground = self.source.written[self.random.integers(12) :][: self._any([2, 4, 4, 8, 8])]
        count = self.random.integers(6, 8 + 64 // len(ground))
        later = [bar for _ in range(count) for bar in self._figuration(0, is_ground=True)(ground)]
        return list(map(_lowest_staff, ground)) * self._chance(0.5) + later + self._other(1)

    def aaba(self) -> Bars:
        size = self._any([4, 8, 8, 8, 8])
        strain, bridge = self.source.written[:size], self._other(size)
        again = strain[:-1] + self._other(1, 0)
        chorus = strain + again + bridge + again
        return self._introduction() + chorus + self._any([[], [], chorus, chorus * 2])

    def strophic(self) -> Bars:
        verse, link = self.source.written[: self._any([8, 12, 16, 20, 24])], self._introduction()
        verses = (self._figuration(0, 0.2)(verse) if self._chance(0.3) else verse for _ in range(5))
        return link + [bar for each in [*verses][: self.random.integers(3, 6)] for bar in each + link]

    def binary(self) -> Bars:
        """As in a suite: the second part opens in the dominant, and ends as the first did, but at home."""
        size = self.random.integers(8, 48)
        head, rhyme = self.random.integers(2, 6), self.random.integers(2, size * 2 // 3)
        first = self.source.written[: size - rhyme] + self._other(rhyme, -5)
        middle = self._other(self.random.integers(2, size), self._any([0, 0, 3, -5]))
        second, times = moved(first[:head], -5) + middle + moved(first[-rhyme:], 5), 1 + self._chance(0.85)
        return first * times + second * times

    def rounded_binary(self) -> Bars:
        """Two real strains, as of a minuet or its trio, or else a theme that closes its second part too."""
        strains = self.source.strains
        if len(strains) > 1 and self._chance(0.7):
            first, second = strains[2:4] if len(strains) > 3 and self._chance(0.4) else strains[:2]
            return first * 2 + second * 2 + self._coda(first, 0.15)
        theme = self.source.written[: self._any([4, 8, 8, 8])]
        middle = self._other(self._any([4, 4, 8]), -5)
        halves = [theme, middle + theme]
        again = self._figuration(0.05, 0.5) if self._chance(0.5) else list
        return [bar for half in halves for bar in half + again(half)] + self._coda(theme, 0.4)

    def twelve_bar_blues(self) -> Bars:
        roots, third = [int(root) for root in self._any(BLUES)], self._any([4, 4, 4, 3])
        walk = self._any([[0, third, 7, 9], [0, 7, 0, 7], [0, 0, 7, 10], [0, third, 7, third]])
        tonic, sung_bars = self.random.integers(36, 48), self._any([2, 3, 4])  # of each line's four

        def bar(place: int, root: int) -> Bar:
            notes: list[Any] = [(beat, 1, root + step, 80, 2) for beat, step in enumerate(walk)]
            notes += [(beat, 1, 12 + root + step, 70, 1) for beat in (0, 2) for step in (third, 7, 10)]
            onsets = np.flatnonzero(self.random.random(8) < 0.5 * (place % 4 < sung_bars)) / 2
            notes += [(onset, 0.5, self._any([24, 27, 29, 30, 31, 34]), 90, 0) for onset in onsets]
            return Bar(4, np.array(notes, dtype=float))

        # The head may come several times, and again after the solos.
        head, *solos = ([bar(*each) for each in enumerate(roots)] for _ in range(self.random.integers(1, 6)))
        choruses = [head] * self._any([1, 2, 2, 4]) + solos + [head] * self._chance(0.6)
        bars = moved([bar for chorus in choruses for bar in chorus], tonic)
        return self._introduction() + bars + self._other(self._any([2, 4, 12, 16])) * self._chance(0.5)

    def fugue(self) -> Bars:
        """A subject enters in one voice after another, and the voices go on as in some real piece."""
        written, size = self.source.written, self._any([1, 2, 2, 3, 4, 4])
        bars = written[self.random.integers(len(written) // 2) :][: self.random.integers(30, 120)]
        lines = ([_top_staff(bar) for bar in self._other(size, 0)] for _ in range(6))
        subject = max(lines, key=lambda line: min(len(set(bar.notes[:, PITCH])) for bar in line))
        if self._chance(0.3):  # a long subject, of which only the head comes again
            subject[size // 2 + 1 :] = []
        voices = self.random.permutation(self._any([3, 4]))
        starts = size * np.arange(len(voices)) + (np.arange(len(voices)) > 1) * self.random.integers(3)
        early = self._chance(0.3)  # in a double fugue, the second voice sounds from the start
        for place, (quarters, notes) in enumerate(bars[: starts[-1]]):
            sounding = voices[: np.count_nonzero(starts <= place) + early]
            bars[place] = Bar(quarters, notes[np.isin(notes[:, STAFF], sounding)])
        entries = list(zip(starts, voices, [0, 7, 0, 7], strict=False))
        while (start := entries[-1][0] + size + self.random.integers(3 * size + 4)) + size < len(bars):
            entries.append((start, self._any(voices), self._any([0, 7, 5, 3, 2])))
        for start, voice, semitones in entries:
            for place, (_, notes) in enumerate(moved(subject, semitones - 12 * ((voice + 1) // 2)), start):
                quarters, others = bars[place]
                own = np.column_stack([notes[:, :STAFF], np.full(len(notes), voice)])
                bars[place] = Bar(quarters, np.vstack([others[others[:, STAFF] != voice], own]))
        return bars

    def none(self) -> Bars:
        """Shuffled bars, spliced bars, a stretch torn from a piece, or passages of which none returns."""
        played, others = self.source.played[:240], self.by_metre[self.source.written[1].quarters]
        if self._chance(0.3):
            return shuffled(played, self.random)
        if self._chance(0.5):
            pieces = [self._any(others).played for _ in range(self._any([4, 12, 40]))]
            return spliced(pieces, len(played), self.random)
        if len(self.source.written) > 120:
            return self.source.written[self.random.integers(30, 90) :][: self.random.integers(16, 44)]
        passages = (self._other(self.random.integers(8, 32)) for _ in range(self.random.integers(2, 6)))
        return [bar for passage in passages for bar in passage]

    def _opening(self, in_strains: float = 0.6) -> tuple[Bars, Bars]:
        """A theme as it first comes, by some chance in two repeated strains, and without repeats."""
        if len(self.source.strains) > 1 and self._chance(in_strains):
            first, second = self.source.strains[:2]
            return first * 2 + second * self._any([1, 2, 2]), first + second
        theme = self.source.written[: self._any(self.source.closes)]
        if len(theme) <= 12 and self._chance(0.4):
            theme = theme + self._other(self._any([4, 6, 8]), 7) + theme
        if self._chance(0.15):
            return theme + self._return(theme), theme
        return theme * self._any([1, 1, 1, 2]), theme

    def _period(self, size: int, semitones: int) -> Bars:
        """Its second half mostly starts like its first."""
        bars = self._other(size, semitones, at_random=0.2)
        again = self.random.integers(size // 2) * self._chance(0.8)
        return bars[: size // 2] + bars[:again] + bars[size // 2 + again :]

    def _episode(self, size: Any) -> Bars:
        """One passage, or two strains that may be repeated."""
        if size < 16 or self._chance(0.65):
            return self._other(size)
        semitones, times = self._any([0, 5, -5, 3]), self._any([1, 2])
        return self._period(8, semitones) * times + self._other(size - 8, semitones) * self._any([1, times])

    def _return(self, theme: Bars, shortened: float = 0.3) -> Bars:
        theme = theme[: max(len(theme) // 2, 6)] if self._chance(shortened) else theme
        return self._figuration(slips=0.05, strength=0.5)(theme) if self._chance(0.4) else theme

    def _introduction(self) -> Bars:
        return self._other(self._any([2, 4, 4, 8]), 0) * self._chance(0.3)

    def _coda(self, theme: Bars, chance: float) -> Bars:
        bars = self._other(self.random.integers(2, 8 + len(theme)), 0) + theme[:3] * self._chance(0.3)
        return bars * self._chance(chance)

    def _other(self, count: Any, semitones: int | None = None, at_random: float = 0.7) -> Bars:
        """Up to so many bars of another piece in the same metre, from its start or else `at_random`."""
        source = self._any(self.by_metre[self.source.written[1].quarters])
        semitones = self._any([-5, -5, 5, 0, 3, -4]) if semitones is None else semitones
        start = self.random.integers(max(len(source.written) - count, 1)) * self._chance(at_random)
        return moved(source.written[start : start + count], semitones)

    def _figuration(
        self, slips: float, strength: float = 1, is_ground: bool = False
    ) -> Callable[[Bars], Bars]:
        """A way to vary bars above their bass. In a share of `slips`, it loses the harmony too."""
        random, step, staff = self.random, self._any([0.25, 0.25, 1 / 3, 0.5, 1]), self._any([0, 0, 0, 1])
        figure, is_broken = random.integers(-2, 3, 4) * [0, 1, 1, 1], self._chance(0.5 * strength)
        is_minor, is_thinned = self._chance(0.15) and not is_ground, self._chance(0.5 * strength) or is_ground

        def vary(bar: Bar) -> Bar:
            notes = bar.notes
            kept = _lowest_staff(bar).notes if is_thinned else notes
            rows = list(kept[kept[:, STAFF] != staff])
            for count, onset in enumerate(np.arange(0, bar.quarters - 0.01, step)):
                since = onset + 0.01 - notes[:, ONSET]
                if chord := sorted(notes[(since > 0) & (since < notes[:, DURATION] + 0.5), PITCH]):
                    turn = figure[count % len(figure)]
                    near = SCALE[SCALE.searchsorted(chord[-1]) + turn] if turn else chord[-1]
                    pitch = (
                        chord[-1] - (chord[-1] - chord[(turn - 1) % len(chord)]) % 12 if is_broken else near
                    )
                    rows.append([onset, step, pitch - 12 * staff, 80, staff])
            notes = np.reshape(rows, (-1, STAFF + 1))
            notes[:, PITCH] -= is_minor * np.isin(notes[:, PITCH] % 12, (4, 9))
            return Bar(bar.quarters, notes)

        return lambda bars: [
            vary(self._any(bars) if self._chance(slips) else bar) if self._chance(strength + 0.2) else bar
            for bar in bars
        ]

    def _any(self, options: Any) -> Any:
        return options[self.random.integers(len(options))]

    def _chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)


def _lowest_staff(bar: Bar) -> Bar:
    return Bar(bar.quarters, bar.notes[bar.notes[:, STAFF] == bar.notes[:, STAFF].max(initial=0)])


def _top_staff(bar: Bar) -> Bar:
    notes = bar.notes[bar.notes[:, STAFF] == 0]
    return Bar(bar.quarters, notes[np.unique(notes[:, ONSET], return_index=True)[1]])
