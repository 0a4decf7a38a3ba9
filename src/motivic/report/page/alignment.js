// Sets two runs of bars against each other: which bar answers to which, at what transposition, and which
// notes differ. A note is known by its place in the bar and its pitch class, so octaves and scoring do not count.

import { least, most, range, runsOf, sum } from "./lists.js";
import { isInPart } from "./music.js";

const STEPS_IN_BAR = 48; // to which onsets are rounded
// A pair of bars earns the share of their notes that they have in common. Against that stand these costs.
const CUT = 0.6; // of each run of bars that only one side has
const NEW_SHIFT = 0.8; // of each change of transposition
const FIRST_SHIFT = 0.2;
const LEAST_RETURN = 0.6; // of the notes in common, for a passage to count as a return
const SHIFTS = range(0, 11);

const turned = (classes, shift) => ((classes << shift) | (classes >> (12 - shift))) & 0xfff;
const SIZES = range(0, 0xfff).map((classes) => classes.toString(2).replaceAll("0", "").length);

/** A bar's notes, each with its step, and as bits the pitch classes that are struck at each step. */
function barOf(/** @type {Partial<Passage>} */ { music, part }, bar) {
  const [start, end, next = end] = music.edges.slice(bar, bar + 3);
  const length = bar ? end - start : Math.max(end - start, next - end); // a pickup is the end of a bar
  const notes = music.notesIn(bar, bar).filter((note) => isInPart(note, part));
  const steps = notes.map(({ onset }) => Math.round((STEPS_IN_BAR * (onset - end)) / length));
  const classes = new Map();
  for (const [i, step] of steps.entries())
    classes.set(step, classes.get(step) | (1 << (notes[i].pitch % 12)));
  return { bar, notes, steps, classes, size: sum([...classes.values()].map((each) => SIZES[each])) };
}

const barsOf = (passage) => range(passage.first, passage.last).map((bar) => barOf(passage, bar));

/** How many notes two bars have in common, when the second is so many semitones higher, for each of the SHIFTS. */
function inCommon(first, second) {
  const counts = SHIFTS.map(() => 0);
  for (const [step, classes] of first.classes) {
    const other = second.classes.get(step);
    if (other) for (const shift of SHIFTS) counts[shift] += SIZES[turned(classes, shift) & other];
  }
  return counts;
}

/** The best pairing of two lists of bars, in order. A column has a bar of each or of one, and a `shift`. */
function columnsOf(firsts, seconds) {
  // A state is a shift, and 12 more just after a bar that has no counterpart.
  const width = seconds.length + 1;
  const at = (i, j) => 24 * (i * width + j);
  const worths = new Float32Array(at(firsts.length + 1, 0)).fill(-Infinity);
  const earlier = new Int32Array(worths.length);
  const offer = (to, from, gain) => {
    if (worths[from] + gain > worths[to] + 1e-6) [worths[to], earlier[to]] = [worths[from] + gain, from];
  };
  for (const shift of SHIFTS) worths[shift] = shift ? -FIRST_SHIFT : 0;
  const bestAt = (cell) => {
    let best = cell;
    for (let state = cell; state < cell + 24; state++) if (worths[state] > worths[best]) best = state;
    return best;
  };
  for (let i = 0; i <= firsts.length; i++) {
    for (let j = 0; j < width; j++) {
      const [here, sides] = [at(i, j), [i ? at(i - 1, j) : -1, j ? at(i, j - 1) : -1]];
      for (const side of sides.filter((cell) => cell >= 0)) {
        for (const shift of SHIFTS) {
          offer(here + 12 + shift, side + 12 + shift, 0);
          offer(here + 12 + shift, side + shift, -CUT);
        }
      }
      if (!i || !j) continue;
      const [first, second, before] = [firsts[i - 1], seconds[j - 1], at(i - 1, j - 1)];
      const [counts, best] = [inCommon(first, second), bestAt(before)];
      for (const shift of SHIFTS) {
        const share = first.size + second.size ? (2 * counts[shift]) / (first.size + second.size) : 1;
        offer(here + shift, before + shift, share);
        offer(here + shift, before + 12 + shift, share);
        offer(here + shift, best, share - NEW_SHIFT);
      }
    }
  }
  const placeOf = (state) => [Math.floor(state / 24 / width), Math.floor(state / 24) % width];
  const columns = [];
  for (let state = bestAt(at(firsts.length, width - 1)); state >= 24; state = earlier[state]) {
    const [[i, j], [fromI, fromJ]] = [placeOf(state), placeOf(earlier[state])];
    columns.push({
      sides: [i > fromI ? firsts[fromI] : null, j > fromJ ? seconds[fromJ] : null],
      shift: state % 12,
    });
  }
  return columns.reverse();
}

/** The notes of one bar that another lacks, when that is `shift` semitones higher. */
const lacking = ({ notes, steps }, { classes }, shift) =>
  notes.filter(({ pitch }, i) => !(classes.get(steps[i]) & (1 << ((pitch + shift) % 12))));

/** The semitones of a shift, in the octave in which the second notes lie against the first. */
function inOctave(shift, firsts, seconds) {
  const middle = (notes) => sum(notes.map(({ pitch }) => pitch)) / notes.length;
  const semitones = shift + 12 * Math.round((middle(seconds) - middle(firsts) - shift) / 12);
  return Number.isNaN(semitones) ? 0 : semitones;
}

/**
 * Compares two passages of whole bars. `columns` pairs their bars, with null where one has none. For each side,
 * `unpaired` has the runs of such bars and `differing` the notes that the paired ones lack on the other side.
 * `shared` is the share of the paired notes that agree, and `moves` has the second's runs at one transposition.
 */
export function aligned(passages) {
  const all = columnsOf(barsOf(passages[0]), barsOf(passages[1]));
  const pairs = all.filter(({ sides }) => sides[0] && sides[1]);
  const notesIn = (columns, side) => columns.flatMap(({ sides }) => sides[side].notes);
  const differing = [
    pairs.flatMap(({ sides, shift }) => lacking(sides[0], sides[1], shift)),
    pairs.flatMap(({ sides, shift }) => lacking(sides[1], sides[0], 12 - shift)),
  ];
  const spanOf = (bars) => ({ first: least(bars), last: most(bars) });
  const unpaired = [0, 1].map((side) => {
    const bars = all.flatMap(({ sides }) => (sides[1 - side] ? [] : sides[side].bar));
    return runsOf(bars, (a, b) => b === a + 1).map(spanOf);
  });
  const moves = runsOf(pairs, (a, b) => a.shift === b.shift).map((run) => ({
    ...spanOf(run.map(({ sides }) => sides[1].bar)),
    semitones: inOctave(run[0].shift, notesIn(run, 0), notesIn(run, 1)),
  }));
  const count = notesIn(pairs, 0).length + notesIn(pairs, 1).length;
  const columns = all.map(({ sides }) => sides.map((side) => side?.bar ?? null));
  return {
    columns,
    differing,
    unpaired,
    moves,
    shared: count ? 1 - differing.flat().length / count : Number(pairs.length > 0),
  };
}

/** The other places, in order, where most of a passage's notes sound again bar for bar, in any key. */
export function returnsOf(/** @type {Passage} */ passage) {
  const [{ music }, own] = [passage, barsOf(passage)];
  const all = barsOf({ ...passage, first: 0, last: music.barCount - 1 });
  const places = range(0, all.length - own.length).map((first) => {
    const counts = own.map((bar, i) => inCommon(bar, all[first + i]));
    const size = sum(own.map((bar, i) => bar.size + all[first + i].size));
    const shared = (2 * most(SHIFTS.map((shift) => sum(counts.map((each) => each[shift]))))) / size;
    return { first, last: first + own.length - 1, shared };
  });
  const written = ({ first, last }) => music.firstHeardBars.slice(first, last + 1);
  const [taken, found] = [new Set(written(passage)), []];
  for (const place of places
    .filter(({ shared }) => shared >= LEAST_RETURN)
    .sort((a, b) => b.shared - a.shared)) {
    if (written(place).some((bar) => taken.has(bar))) continue;
    for (const bar of written(place)) taken.add(bar);
    found.push(place);
  }
  return found.sort((a, b) => a.first - b.first);
}
