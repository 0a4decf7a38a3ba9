// Roman numerals or chord symbols under a line of the score, with the keys and the cadences.
// Lengths are in the engraving's units.

import { xInBar } from "./cells.js";
import { svg } from "./elements.js";
import { entryAt, INSTANT, shortKey } from "./harmony.js";
import { layers } from "./layers.js";
import { bisect, most, sum } from "./lists.js";
import { lengthened, widened } from "./spacing.js";
import { state } from "./state.js";
import { describe } from "./words.js";

const [NUMERAL_SIZE, FIGURE_SIZE, CADENCE_SIZE] = [400, 270, 290];
const NUMERALS_BAND = 620; // as is that of the cadences
const NUMERAL_GAP = 130;
const MOST_WIDENING = 2.5; // of a bar, to make room for its chords
// A degree, a sign for its quality, figures that may stand in brackets, and the chord to which it is applied.
const NUMERAL_PARTS = /^([♭♯]*(?:It|Fr|Ger|[IViv]+)°?)(sus\d|[ø+M]?)(\(?)(\d*)(\)?)(.*)$/;

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `100px ${getComputedStyle(document.documentElement).getPropertyValue("--serif")}`;
const textWidth = (text, size) => (ruler.measureText(text).width * size) / 100;

/** Columns side by side, each a font size and texts by how far they are raised. */
function typeset(columns) {
  let width = 0;
  const texts = columns.flatMap(([size, ...stacked]) => {
    const x = width;
    width += most(stacked.map(([text]) => textWidth(text, size)));
    return stacked.map(([text, rise = 0]) => ({ text, place: { x, y: -rise, "font-size": size } }));
  });
  return { width, texts: texts.filter(({ text }) => text) };
}

/** One figure is raised, and two stand one above the other. */
function numeralColumns(numeral) {
  const [, degree, sign, opening, [upper = "", lower = ""], closing, applied] = numeral.match(NUMERAL_PARTS);
  const rise = lower ? 170 : 130;
  return [
    [NUMERAL_SIZE, [degree]],
    [FIGURE_SIZE, [sign, rise]],
    [NUMERAL_SIZE, [opening, 30]],
    [FIGURE_SIZE, [upper, rise], [lower, -60]],
    [NUMERAL_SIZE, [closing, 30]],
    [NUMERAL_SIZE, [applied]],
  ];
}

const plainText = (text, size = NUMERAL_SIZE) => typeset([[size, [text]]]);

/** A space sets it off from the chord before. */
function keyLabel(key) {
  const name = `${shortKey(key.tonality)}${key.sure ? "" : "?"}:`;
  return { passage: key, ...typeset([" ", name].map((text) => [NUMERAL_SIZE, [text]])) };
}

function chordLabel(chord) {
  const set =
    state.chordNames === "numeral" ? typeset(numeralColumns(chord.numeral)) : plainText(chord.symbol);
  return { passage: chord, ...set };
}

function markedIn(passages, { start, end }) {
  const from = (time) => bisect(passages, ({ at }) => at > time - INSTANT);
  return passages.slice(from(start), from(end));
}

/** Those that start in a bar. After a jump, as to a second ending, also one that holds from elsewhere. */
function startingIn(passages, /** @type {DrawnBar} */ bar, name) {
  const [held, before] = [bar.start, bar.endBefore - 2 * INSTANT].map((time) => entryAt(passages, time));
  const isHeld = held?.at < bar.start - INSTANT && held.end > bar.start + INSTANT;
  return [...(isHeld && held[name] !== before[name] ? [held] : []), ...markedIn(passages, bar)];
}

/** The labels of a bar, each with the `x` in it where it would like to start. A key stands before its chord. */
function labelsIn(music, bar) {
  const placed = (label, shift) => {
    const at = Math.max(label.passage.at, bar.start);
    return { ...label, at, x: xInBar(music, bar, at) + shift };
  };
  const keys = state.chordNames === "numeral" ? startingIn(layers().key, bar, "tonality").map(keyLabel) : [];
  return [
    ...keys.map((label) => placed(label, -label.width - NUMERAL_GAP)),
    ...startingIn(layers().chord, bar, state.chordNames).map((chord) => placed(chordLabel(chord), 0)),
  ].sort((a, b) => a.at - b.at || a.x - b.x);
}

/** A bar that is wide enough for each of its chords to stand under its notes. */
export function withRoomForChords(music, bar) {
  const labels = labelsIn(music, bar);
  const chords = labels.filter(({ passage }) => passage.kind === "chord");
  const needs = chords.slice(1).map((next, i) => {
    const between = labels.slice(labels.indexOf(chords[i]), labels.indexOf(next));
    return sum(between.map(({ width }) => width + NUMERAL_GAP)) / Math.max(next.x - chords[i].x, 1);
  });
  const factor = Math.min(most(needs), MOST_WIDENING);
  if (factor > 1) bar = widened(bar, factor);
  const last = chords.at(-1);
  const overhang = last ? xInBar(music, bar, last.at) + last.width - bar.width : 0;
  return overhang > 0 ? lengthened(bar, overhang) : bar;
}

/** The height that a line of some bars needs beneath its staves. */
export const chordsHeight = (bars) =>
  NUMERALS_BAND * (bars.some((bar) => markedIn(layers().cadence, bar).length) ? 2 : 1);

/** Moves labels apart, and within a width. */
function spread(labels, right) {
  let left = 0;
  for (const label of labels) {
    label.x = Math.max(label.x, left);
    left = label.x + label.width + NUMERAL_GAP;
  }
  for (const label of labels.toReversed()) {
    label.x = Math.min(label.x, right - label.width);
    right = label.x - NUMERAL_GAP;
  }
  return labels;
}

function drawnLabel({ passage, x, width, texts, isReminder }, y) {
  const isCurrent = passage.key === state.selection?.key;
  const attributes = {
    transform: `translate(${x} ${y})`,
    "data-passage": passage.key,
    "aria-current": isCurrent,
  };
  const [top, height] = passage.kind === "cadence" ? [-310, 420] : [-430, NUMERALS_BAND - 40];
  const group = svg(
    `g.under-staff.${passage.kind}${isReminder ? ".reminder" : ""}`,
    attributes,
    svg("title", describe(passage)),
    svg("rect", { x: -NUMERAL_GAP / 2, y: top, width: width + NUMERAL_GAP, height, rx: 40 }),
    texts.map(({ text, place }) => svg("text", place, text)),
  );
  return Object.assign(group, { passage });
}

/** What stands under a line. `x` turns a place in it into one on the page. Each line of numerals names its key. */
export function chordsUnder({ music, bars, rows, full }, x) {
  const chords = bars.flatMap((bar) =>
    labelsIn(music, bar).map((label) => ({ ...label, x: x(bar.x + label.x) })),
  );
  const key = entryAt(layers().key, bars[0].start);
  if (state.chordNames === "numeral" && !chords.some(({ passage }) => passage === key)) {
    chords.unshift({ ...keyLabel(key), x: x(0), isReminder: true });
  }
  const cadences = bars.flatMap((bar) =>
    markedIn(layers().cadence, bar).map((passage) => {
      const { type, tonality, at } = passage;
      const isInKey = state.chordNames === "numeral" && tonality === entryAt(layers().key, at).tonality;
      const text = isInKey ? type : `${shortKey(tonality)}: ${type}`;
      return { passage, ...plainText(text, CADENCE_SIZE), x: x(bar.x + xInBar(music, bar, at)) };
    }),
  );
  const y = rows.at(-1).bottom + NUMERAL_SIZE + 40;
  return [chords, cadences].map((labels, row) =>
    spread(labels, full - NUMERAL_GAP / 2).map((label) => drawnLabel(label, y + row * (NUMERALS_BAND - 80))),
  );
}
