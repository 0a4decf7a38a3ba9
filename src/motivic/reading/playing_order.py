"""Puts written measures in the order in which they are played. Every score format shares this.

Real scores lack half their signs, so we do not follow the signs one by one, as a player would. We divide the
measures into passages, each played at least once, and then insert the return that each jump asks for. So no
marking, however faulty, can lose a bar.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

from motivic.reading.limits import check_bar_count
from motivic.reading.measures import (
    EPSILON,
    SHORTEST_UNMARKED_MOVEMENT,
    STARTING_SIGNS,
    Measure,
    Sign,
    are_divided,
    cut_measure,
)

_JUMP_WORDS: dict[Sign, str] = {
    "dal segno": r"\bd\. ?s\b|\bds al\b|^ds$|\b(?:dal|al|del) ?segno\b|\bdal 𝄋|𝄉",
    "da capo": r"\bd\. ?c\b|\bdc al\b|^dc$|\bda ?capo\b|𝄊",
}
_JUMP_DETAILS: dict[Sign, str] = {
    "al coda": r"coda|𝄌",
    "al fine": r"fine?\b",
    "with repeats": r"\b(?:con|with|mit|avec) (?:\w+ )?(?:rep|rip|rit|wied)",
}
_OCCASION = r"(?:\W+(?:(?:on|after) d\.? ?[cs]|(?:last|2nd|second) (?:time|x))(?:\W+only)?)?"
_PLACE_WORDS: dict[Sign, str] = {
    "to coda": r"(?:.* )?(?:to|al|alla|da|à la|zur) ?(?:the )?(?:coda|𝄌)\W*(?:\w{1,3})?" + _OCCASION,
    "coda": r"(?:𝄌 ?)?(?:coda|𝄌)(?: \w{1,3})?",
    "segno": r"segno|𝄋",
    "fine": r"(?:(?:il )?fine?|ende?)" + _OCCASION,
    "trio": r"(?:trio|alternativo|minore|maggiore)\b.{0,20}|(?:menuett?o?|minuett?o?) (?:ii|2)",
}
_MUSIC_FONT = str.maketrans("\ue045\ue046\ue047\ue048\ue049\ue04a", "𝄉𝄊𝄋𝄌𝄌𝄋")  # SMuFL's signs as text
# What stands before or after a sign's name where the words only speak of it, as in "no repeat on D.S.".
_REMARK_BEFORE = re.compile(
    r"^(?:senza|sans|ohne|without|only|nur)\b"
    r"|\b(?:no|not|non|don.t|keine?|nicht|pas|tacet|omit|skip|8va|(?:play|take)(?= \w))\b(?!\.? ?\d)"
    r"|\b(?:on|in|at|for|of|with|after|before|during|until|till|bei|beim|im|nach|vor|bis|nel|dopo|au|[sf]ino?)"
    r"(?: the| dem| il)?\W*$"
)
_REMARK_AFTER = re.compile(r"\W*(?:only|tacet|time|8va)\b")
_GRADUAL_CHANGE = re.compile(r"\b(?:rall|rit|accel|string|cresc|decresc|dim|morendo|poco|sempre|ped)")
_COUNT_WORDS = (
    {"three": 3, "tre": 3, "drei": 3, "trois": 3, "tres": 3}
    | {"four": 4, "quattro": 4, "vier": 4, "quatre": 4, "cuatro": 4}
    | {"five": 5, "six": 6, "seven": 7, "eight": 8}
)
_COUNT = rf"([1-9]\d?|{'|'.join(_COUNT_WORDS)})"
_TIMES = re.compile(
    r"(?:(?:play|played|sing|sung|repeat|rep\.?|jouer) )?"
    rf"(?:{_COUNT}[ -]?(?:[x×](?:'?s)?|times|mal|fois|volte|veces)|[x×] ?{_COUNT})"
    r"(?: (?:total|in all|through|spielen))?"
)
_LONGEST_WORDS = 4  # in bars


@lru_cache(maxsize=4096)
def signs_in_words(text: str) -> Mapping[Sign, str]:
    """What a direction such as "D.S. al Coda" says about the playing order. Most say nothing.

    Returns:
        The signs, each with an empty name, except that "times" has its count.
    """
    words = " ".join(text[:200].translate(_MUSIC_FONT).lower().split()).strip("()[]<>.,:!^_ ")
    for jump, pattern in _JUMP_WORDS.items():
        if (match := re.search(pattern, words)) and not _is_remark(words, match):
            details = (sign for sign, detail in _JUMP_DETAILS.items() if re.search(detail, words))
            return dict.fromkeys([jump, *details], "")
    if match := _TIMES.fullmatch(words):
        count = match[1] or match[2]
        return {"times": str(_COUNT_WORDS.get(count, count))}
    for sign, pattern in _PLACE_WORDS.items():
        if re.fullmatch(pattern, words) and not (sign == "to coda" and _GRADUAL_CHANGE.match(words)):
            return {sign: ""}
    return {}


def _is_remark(words: str, jump: re.Match[str]) -> bool:
    before, after = words[: jump.start()], words[jump.end() :]
    if re.match(r"\W*al (?:fine|coda)", after):
        return bool(_REMARK_BEFORE.search(" ".join(["", *before.split()[-2:]])))
    # "Al segno" sends the player back, but "rall. al segno" only says how long to slow down.
    is_limit = jump[0].startswith("al") and _GRADUAL_CHANGE.search(before)
    return bool(is_limit or _REMARK_BEFORE.search(before) or _REMARK_AFTER.match(after))


def place_signs(measures: Sequence[Measure], signs: Sequence[tuple[int, float, Sign, str]]) -> None:
    """Move signs to the barlines that they stand for.

    Args:
        measures: In written order.
        signs: For each, the index of its measure, its offset there in quarters, its kind and its name. The
            index may be one past the last measure.
    """
    has_fine = any(sign == "fine" for _, _, sign, _ in signs)
    for index, offset, sign, name in signs:
        if sign == "times":
            _count_repeat(measures, index, offset, int(name))
            continue
        if index < len(measures):
            measures[index].sign_offsets.setdefault(sign, offset)
            index += sign in STARTING_SIGNS and offset > measures[index].length / 2
        if sign in STARTING_SIGNS and index >= len(measures):
            if sign != "segno" or not has_fine:
                continue
            sign = "dal segno"  # older prints ask for the return with a second segno
        own = measures[min(index, len(measures) - 1)].signs
        own[sign] = own.get(sign) or name
    for index, measure in enumerate(measures):
        is_in_words = any(measure.signs.get(jump) == "" for jump in _JUMP_WORDS)
        if is_in_words and "al coda" not in measure.signs and (end := _section_end(measures, index)) > index:
            for sign in measure.signs.keys() & {*_JUMP_WORDS, *_JUMP_DETAILS}:
                measures[end].signs.setdefault(sign, measure.signs.pop(sign))


def _count_repeat(measures: Sequence[Measure], index: int, offset: float, times: int) -> None:
    """Words such as "3x" stand within their repeat, or else just beside it."""
    start = index + (
        index < len(measures) and measures[index].times == 1 and offset >= measures[index].length
    )
    end = next((i for i in range(start + 1, len(measures)) if measures[i].opens_repeat), len(measures))
    places = [*range(start, end), *[index - 1] * (index > 0 and not offset)]
    if closing := next((measures[place] for place in places if measures[place].times > 1), None):
        closing.times = max(closing.times, times)


def cut_at_signs(measures: Sequence[Measure]) -> list[Measure]:
    """Cut each bar that a jump enters or leaves in its middle, which the upbeats around the jump show."""
    jumps = [index for index, measure in enumerate(measures) if measure.signs.keys() & _JUMP_WORDS]
    if not jumps:
        return list(measures)
    pieces = [[measure] for measure in measures]
    for index, measure in enumerate(measures[: jumps[-1]]):
        for sign, offset in measure.sign_offsets.items():
            if cut := _cut_for(measures, index, sign, offset, jumps[bisect_left(jumps, index + 1)]):
                holder = measures[index + (sign == "segno" and offset > measure.length / 2)]
                name = holder.signs.pop(sign, "")
                pieces[index] = [cut_measure(measure, 0.0, cut), cut_measure(measure, cut, measure.length)]
                pieces[index][sign == "segno"].signs[sign] = name
                break
    return list(chain.from_iterable(pieces))


def _cut_for(measures: Sequence[Measure], index: int, sign: Sign, offset: float, jump: int) -> float | None:
    """The offset that a sign stands for, if that is no barline. `jump` is the next measure with one."""
    measure, last = measures[index], measures[jump]
    if sign == "segno":
        cut = offset
        if last.length > cut + EPSILON:
            return None
    elif sign in ("fine", "to coda") and measure.barline == "plain" and measure.times == 1:
        # It may be written over the last note, so the upbeat that must follow tells its place.
        if sign == "to coda":
            cut = measure.length - measures[min(jump + 1, len(measures) - 1)].length
        else:
            cut = last.length if last.length < last.full_length else measure.length - measures[0].length
    else:
        return None
    has_note = any(abs(note.offset - cut) < EPSILON for note in measure.notes)
    return cut if has_note and cut > max(offset - EPSILON, EPSILON) else None


def _section_end(measures: Sequence[Measure], index: int) -> int:
    """The measure that words in measure `index` are meant for. Long ones start before their barline."""
    for end in range(index, min(index + _LONGEST_WORDS, len(measures))):
        after = measures[end + 1] if end + 1 < len(measures) else None
        if not after or "coda" in after.signs or are_divided(measures[end], after):
            return end
    return index


def passes_in(text: str) -> frozenset[int]:
    """The passes that an ending is for: "1, 3-4" gives 1, 3 and 4."""
    ranges = re.findall(r"([1-9]\d?)(?:\.? ?[-–] ?([1-9]\d?))?", text)
    return frozenset(n for low, high in ranges for n in range(int(low), max(int(high or 0), int(low)) + 1))


def follow_sections(
    measures: Sequence[Measure], names: Sequence[str], stated: set[str], doubts: list[str], take_repeats: bool
) -> list[int]:
    """Play labelled sections in a stated order, or follow the signs if that names one that is missing.

    Args:
        measures: Numbered, in written order. Those before the first label are played first.
        names: The sections, as they are played.
        stated: All the labels in the file, some of which may have no music.
        doubts: Gains a sentence for each guess.
        take_repeats: Whether repeat signs within a section count, or the order already allows for them.

    Returns:
        The index of each measure as it is played.
    """
    sections: dict[str | None, list[int]] = defaultdict(list)
    for index, measure in enumerate(measures):
        sections[measure.section].append(index)
    labels = [label for label in sections if label is not None]
    if missing := [name for name in names if name not in sections and name not in stated]:
        if labels:
            doubts.append(f"The order of sections names {missing[0]}, which is not there, so it is not used.")
        return follow_repeats(measures, doubts)
    if unplayed := sorted(set(labels) - set(names)):
        doubts.append(
            f"The order of sections leaves out {', '.join(unplayed)}, which is therefore not played."
        )
    if take_repeats:
        for label, own in sections.items():
            passages = _passages([measures[index] for index in own], doubts)
            sections[label] = [own[index] for passage in passages for index in passage.in_full()]
    check_bar_count(sum(len(sections[name]) for name in names))
    return [index for name in (None, *names) for index in sections[name]]


def follow_repeats(measures: Sequence[Measure], doubts: list[str]) -> list[int]:
    """Take the repeats, endings and jumps. After a jump, repeats are not taken again unless marked so.

    Args:
        measures: Numbered, in written order.
        doubts: Gains a sentence for each guess.

    Returns:
        The index of each measure as it is played. Each occurs at least once.
    """
    passages = _passages(measures, doubts)
    without_jumps = [index for passage in passages for index in passage.in_full()]
    last_played = {index: place for place, index in enumerate(without_jumps)}
    jumps = _Jumps(measures, passages, doubts)
    turns = jumps.in_endings()
    returns = {last_played[index]: index for index in jumps.indexes if index not in turns}
    order, skipped = [], range(0)
    for place, index in enumerate(without_jumps):
        if index in skipped:
            continue
        order.append(index)
        skipped = range(0)
        if index in turns:
            target, body = turns[index]
            order += jumps.way(index, target, body - 1) if target < body else []
            skipped = range(body, target)
        elif place in returns:
            order += jumps.take(index)
        check_bar_count(len(order))
    return order


@dataclass(frozen=True)
class _Passage:
    """Measures that are played once for each ending. A plain repeat has empty endings."""

    body: range
    endings: Sequence[range] = (range(0),)
    inner: Sequence["_Passage"] = ()  # what the body consists of, where it has repeats of its own

    def in_full(self) -> list[int]:
        body = [index for passage in self.inner for index in passage.in_full()] or self.body
        return [index for ending in self.endings for index in (*body, *ending)]

    @cached_property
    def length(self) -> int:
        body = sum(passage.length for passage in self.inner) or len(self.body)
        return sum(body + len(ending) for ending in self.endings)

    def once(self, *through: int) -> list[int]:
        """With the last ending, or the one that holds a measure that must be passed."""
        held = (ending for index in through for ending in self.endings if index in ending)
        body = [index for passage in self.inner for index in passage.once(*through)] or self.body
        return [*body, *next(held, self.endings[-1])]


def _passages(measures: Sequence[Measure], doubts: list[str]) -> list[_Passage]:
    """Divide the measures into passages, in written order."""
    passages: list[_Passage] = []
    start = index = played = 0
    outer: int | None = None  # the passage that opened a repeat, within which another has opened
    while index < len(measures):
        measure, is_open = measures[index], measures[start].opens_repeat
        if index > start and _opens_passage(measures[index - 1], measure, is_open):
            is_within = measure.opens_repeat and not measure.opens_movement
            outer = len(passages) if is_open else outer
            outer = outer if is_within and measures[index - 1].barline == "plain" else None
            passages.append(_Passage(range(start, index)))
            start = index
        following = measures[index + 1].ending if index + 1 < len(measures) else None
        lacks_first = measure.ending is None and measure.times > 1 and min(following or {1}) > 1
        if index > start and (measure.ending is not None or lacks_first):
            if lacks_first:
                doubts.append(
                    f"Bar {measure.number} is taken as a first ending, since a second one follows it."
                )
            endings, end = _endings(measures, index, doubts)
            passages.append(_Passage(range(start, index), endings))
            start = index = end
        elif measure.times > 1:
            check_bar_count(measure.times)
            passages.append(_Passage(range(start, index + 1), [range(0)] * measure.times))
            start = index = index + 1
        else:
            index += 1
            continue
        played += passages[-1].length
        body, first = passages[-1].body, measures[passages[-1].body.start]
        if outer is not None and not first.opens_repeat:
            whole = range(passages[outer].body.start, body.stop)
            passages[outer:] = [_Passage(whole, passages[-1].endings, [*passages[outer:-1], _Passage(body)])]
            outer, played = None, played + passages[-1].length
        check_bar_count(played)
    passages.append(_Passage(range(start, len(measures))))
    for passage in passages:
        if (
            len(passage.endings) == 1
            and passage.body
            and (first := measures[passage.body.start]).opens_repeat
        ):
            doubts.append(f"The repeat that opens at bar {first.number} never closes, so it is not taken.")
    return passages


def _opens_passage(before: Measure, after: Measure, is_in_repeat: bool) -> bool:
    """Whether a later repeat sign goes back no further than the barline between two measures."""
    if after.opens_repeat or after.opens_movement:
        return True
    opens_section = before.barline == "final" or after.may_open_repeat or "trio" in after.signs
    has_jumped = any(jump in before.signs for jump in _JUMP_WORDS)
    return after.ending is None and (has_jumped or (opens_section and not is_in_repeat))


def _endings(measures: Sequence[Measure], first: int, doubts: list[str]) -> tuple[list[range], int]:
    """The ending for each pass of the brackets that start at measure `first`, and the measure after them."""
    brackets: list[tuple[range, frozenset[int]]] = []
    taken: set[int] = set()
    start, goes_on = first, True
    while goes_on:
        stated = measures[start].ending or frozenset()
        passes = stated - taken or frozenset({max(taken, default=0) + 1})
        if passes != stated and measures[start].ending is not None:
            doubts.append(f"The ending at bar {measures[start].number} is taken as number {min(passes)}.")
        taken |= passes
        end, goes_on = _bracket_end(measures, start, taken, brackets[0][0] if brackets else None)
        brackets.append((range(start, end), passes))
        start = end
    last = measures[start - 1]
    if len(brackets) == 1:
        if last.times == 1:
            doubts.append(f"Bar {measures[first].number} opens an ending that has no repeat sign.")
            return [brackets[0][0]], start
        check_bar_count(last.times)
        return [brackets[0][0]] * max(len(taken), last.times - 1) + [range(0)], start
    closings = [measures[bars[-1]] for bars, _ in brackets[:-1]]
    if any(measure.times == 1 and not measure.signs.keys() & _JUMP_WORDS for measure in closings):
        doubts.append(f"The endings from bar {measures[first].number} lack a repeat sign, which is supplied.")
    numbered = {number: bars for bars, passes in brackets for number in passes}
    by_pass = [numbered[number] for number in sorted(numbered)]
    # Numbers beyond the last bracket's own are for the way through after a jump.
    while by_pass[-1] != brackets[-1][0] and by_pass.count(by_pass[-1]) > 1 and last.times == 1:
        by_pass.pop()
    return by_pass, start


def _bracket_end(
    measures: Sequence[Measure], start: int, taken: set[int], first: range | None
) -> tuple[int, bool]:
    """The measure after a bracket, and whether that opens another bracket of the same repeat.

    Brackets are often drawn too short or never closed, so we trust the repeat sign or the next bracket more.
    """
    if first and measures[start].opens_repeat:
        return start, False  # the last ending is also where the next repeat starts
    closed = None
    for end in range(start + 1, len(measures) + 1):
        before = measures[end - 1]
        after = measures[end] if end < len(measures) else Measure(opens_movement=True)
        closed = closed or (end if before.closes_ending else None)
        is_continued = after.ending == measures[start].ending and before.times == 1
        if after.ending is not None and not is_continued:
            is_next = not after.ending & taken if after.ending else before.times > 1
            if is_next or (before.times > 1 and not first):
                return end, True
            break
        if before.times > 1 and (not first or end <= (closed or start + len(first))):
            return end, False
        if before.times > 1 or after.opens_repeat or after.opens_movement:
            break
    return closed or min(end, start + len(first or [start])), False


class _Jumps:
    """Works out where each da capo or dal segno goes back to, and how far it plays."""

    def __init__(self, measures: Sequence[Measure], passages: list[_Passage], doubts: list[str]) -> None:
        self.measures, self.passages, self.doubts = measures, passages, doubts
        self.passage_starts = [passage.body.start for passage in passages]
        self.places: dict[str, list[int]] = defaultdict(list)
        for index, measure in enumerate(measures):
            for kind in [*measure.signs, *_implied_signs(measure, measures[index - 1] if index else None)]:
                self.places[kind].append(index)
        jumps = {*self.places["da capo"], *self.places["dal segno"]}
        # Parts may print one jump a bar apart.
        early = {
            i - 1
            for i in jumps
            if i and measures[i - 1].barline == "plain" and "coda" not in measures[i].signs
        }
        self.indexes = sorted(jumps - early)
        self.used: set[int] = set()

    def take(self, jump: int) -> list[int]:
        """The measures that are played again after measure `jump`."""
        target = self._target(jump)
        stop = self._stop(target, jump)
        self.used.add(stop)
        return self.way(jump, target, stop)

    def in_endings(self) -> dict[int, tuple[int, int]]:
        """The jumps that lead from one ending to the next, each with its target and its repeat's start."""
        turns = {}
        for jump in self.indexes:
            passage = self.passages[bisect_left(self.passage_starts, jump + 1) - 1]
            if any(jump == ending.stop - 1 for ending in passage.endings if ending != passage.endings[-1]):
                target = self._target(jump)
                has_exit = any(self._find(kind, target, jump) for kind in ("fine", "to coda"))
                if not has_exit and target < passage.body.stop and passage.endings[-1]:
                    turns[jump] = target, passage.body.start
        return turns

    def way(self, jump: int, target: int, stop: int) -> list[int]:
        """From `target` to `stop`, inclusive, as the jump has them played."""
        order = list(self._way_through(target, stop, "with repeats" in self.measures[jump].signs))
        first = order.index(target) if target in order else 0
        return order[first : len(order) - order[::-1].index(stop)]

    def _way_through(self, target: int, stop: int, with_repeats: bool) -> Iterator[int]:
        first, last = (bisect_left(self.passage_starts, index + 1) for index in (target, stop))
        for passage in self.passages[first - 1 : last]:
            in_full = passage.in_full()
            is_marked = any(self.measures[index].repeats_after_jump for index in in_full)
            yield from in_full if with_repeats or is_marked else passage.once(stop, target)

    def _find(self, kind: str, low: int, high: int) -> list[int]:
        """The measures from `low` to `high`, inclusive, that have a sign."""
        places = self.places[kind]
        return places[bisect_left(places, low) : bisect_left(places, high + 1)]

    def _target(self, jump: int) -> int:
        signs = self.measures[jump].signs
        *earlier, opening = self._find("movement", 0, jump)
        if "dal segno" in signs:
            if segnos := self._find("segno", opening, jump) or self._find("segno", 0, jump):
                named = [i for i in segnos if self.measures[i].signs["segno"] == signs["dal segno"] != ""]
                # A segno in the jump's own bar only illustrates the words.
                return (named or [i for i in segnos if i < jump] or segnos)[-1]
            self._doubt(jump, "finds no segno, so it goes back to the start")
        # What looks like a new movement may be the middle section of the one before.
        has_stop = any(self._find(kind, opening, jump) for kind in ("fine", "to coda", "trio"))
        if earlier and not has_stop and set(self._find("fine", earlier[-1], opening)) - self.used:
            return earlier[-1]
        # A file of several movements may show where one opens only by a final barline or a new metre.
        stops = [index - 1 for index in self._find("trio", opening, jump)]
        for stop in (stops or self._find("fine", opening, jump) or self._find("to coda", opening, jump))[-1:]:
            changes = self._find("new metre", opening + SHORTEST_UNMARKED_MOVEMENT, stop - 7)
            if starts := self._find("after final", opening + 1, stop) or changes:
                self._doubt(
                    jump, f"goes back to bar {self.measures[starts[-1]].number}, taken as a new movement"
                )
                return starts[-1]
        return opening

    def _stop(self, target: int, jump: int) -> int:
        signs = self.measures[jump].signs
        later = bisect_left(self.indexes, jump + 1)
        next_jump = self.indexes[later] if later < len(self.indexes) else len(self.measures)
        codas, fines = self._find("coda", jump + 1, next_jump), self._find("fine", target, jump)
        # Where the coda's sign stands twice, the first says where to leave.
        exits = self._find("to coda", target, jump) or [
            index - 1 for index in self._find("coda", target + 1, jump) if codas or "al coda" in signs
        ]
        is_for_later_jump = not codas and self._find("coda", next_jump, len(self.measures))
        # "Al fine" may stand where the score has only a coda, and nothing where it has only a Fine.
        wants_fine = (fines or not codas) if "al fine" in signs else (fines and not codas)
        wants_coda = "al coda" in signs or not (wants_fine or is_for_later_jump)
        if exits and wants_coda and jump + 1 < len(self.measures):
            name = self.measures[codas[0]].signs["coda"] if codas else ""
            named = [index for index in exits if self.measures[index].signs.get("to coda") == name != ""]
            return (named or [index for index in exits if index not in self.used] or exits)[0]
        if fines:
            return next((index for index in fines if index not in self.used), fines[-1])
        if trios := self._find("trio", target + 1, jump):
            return trios[0] - 1
        if closes := self._find("close", target, jump - 1):
            self._doubt(jump, f"finds no Fine, so it ends with bar {self.measures[closes[0]].number}")
            return closes[0]
        if next_jump == len(self.measures) or signs.keys() & {"al fine", "al coda"}:
            self._doubt(jump, "finds no Fine or way to a coda, so it plays on to that bar again")
        return jump

    def _doubt(self, jump: int, guess: str) -> None:
        self.doubts.append(f"The jump in bar {self.measures[jump].number} {guess}.")


def _implied_signs(measure: Measure, before: Measure | None) -> Iterator[str]:
    if measure.opens_movement or not before:
        yield "movement"
    elif before.barline == "final" and not measure.may_open_repeat:  # ABC closes any strain with one
        yield "after final"
    elif measure.metre != before.metre and before.barline != "double":  # which says that the music goes on
        yield "new metre"
    # Older prints mark the end of a da capo with a fermata at a double bar.
    is_held = any(kind == "fermata" for _, kind in measure.marks)
    if measure.barline == "final" or (is_held and (measure.barline == "double" or measure.times > 1)):
        yield "close"
