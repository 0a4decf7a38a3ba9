// The layers as the views need them. `state.labels` holds them as plain data, with the user's
// corrections; `layers()` works out everything that follows from those.

import { foundHarmony, harmonyOf, mainKeyOf } from "./harmony.js";
import { ascending, bisect, joined, range, runsOf, unique } from "./lists.js";
import { data, passageOfBars, passageOfNotes } from "./music.js";
import { bars, piece } from "./piece.js";
import { state } from "./state.js";

const SECTION_COLOURS = 8;

/** From the highest level down. Divisions that only restate the sections are left out. */
export const foundSpans = {
  division: data.hasDivisions ? data.file.divisions : [],
  section: data.file?.sections ?? [],
  phrase: data.file?.phrases ?? [],
};
export const LEVELS = Object.keys(foundSpans);
export const isSpan = (kind) => kind in foundSpans;

/** A motif keeps its index in its part through corrections, even once it has no bars. @type {Labels} */
export const foundLabels = {
  ...foundSpans,
  ...foundHarmony,
  patterns: data.patterns.map((found, index) => ({
    label: found.label,
    struck: [],
    found: { ...found, entry: data.file?.patterns[index] },
  })),
  motifs: data.parts.map(({ motifs }) => motifs),
};

const worked = new WeakMap();

/** @returns {Layers} */
export function layers(labels = state.labels) {
  if (!worked.has(labels)) {
    const [patterns, parts] = [labels.patterns.map(patternOf), labels.motifs.map(motifsOf)];
    const all = [...patterns, ...parts.flatMap((part) => part.motifs)];
    const ideas = new Map(all.map((idea) => [idea.key, idea]));
    const levels = Object.fromEntries(LEVELS.map((kind) => [kind, spansOf(kind, labels)]));
    worked.set(labels, { ...levels, patterns, parts, ideas, ...harmonyOf(labels) });
  }
  return worked.get(labels);
}

export const chosenIdea = () => layers().ideas.get(state.chosen) ?? null;

// Form

/** The first bar of a span that starts at a time. As in `passages_between`, a bar goes with its first half. */
export function barFrom(time) {
  const bar = piece.barAt(time);
  return bar + Number(time - piece.edges[bar] > 0.499 * (piece.edges[bar + 1] - piece.edges[bar]));
}

/** The span that was found where most of this one is. What was measured of it is taken to hold still. */
export function foundUnder(kind, { start, end }) {
  const all = foundSpans[kind];
  const found = all[bisect(all, (other) => 2 * other.end > start + end)];
  return found && 2 * (Math.min(end, found.end) - Math.max(start, found.start)) > end - start ? found : null;
}

/** Divisions, sections or phrases as passages. */
function spansOf(kind, /** @type {Labels} */ labels) {
  const spans = labels[kind];
  const letters = unique([...foundSpans[kind], ...spans].map((span) => span.label));
  // Only the highest level has capitals, as in the textbooks. What a user has typed stays as it is.
  const isSmall = kind !== (labels.division.length ? "division" : "section");
  return spans.map((span, index) => {
    const opening = barFrom(span.start);
    const first = Math.min(opening + Number(piece.strayUpbeats.includes(opening)), piece.barCount - 1);
    const last = Math.max(barFrom(span.end) - 1, first);
    const letter = isSmall ? span.label.replace(/^[A-Z]{1,2}$/, (text) => text.toLowerCase()) : span.label;
    return {
      ...passageOfBars(piece, first, last),
      ...span,
      kind,
      index,
      tonality: foundUnder(kind, span)?.key,
      key: `${kind} ${span.start}`,
      bareLetter: letter,
      letter: letter + (span.varied ? "′" : ""),
      colour: `var(--section-${letters.indexOf(span.label) % SECTION_COLOURS})`,
      // A second ending is all that may be new in a repeat.
      isReplay:
        range(first, last).filter((bar) => piece.firstHeardBars[bar] < first).length >
        0.7 * (last - first + 1),
    };
  });
}

/** @type {(kind: string, bar: number, labels?: Labels) => Passage | null} */
export const spanAt = (kind, bar, labels) =>
  layers(labels)[kind].findLast((span) => span.first <= bar) ?? null;

/** The key that holds longest in a span, or else the one that it had when it was found. */
export const keyOfSpan = (span, labels = state.labels) => mainKeyOf(span, labels) ?? span.tonality;

/** The form's name holds while its highest level returns as it did, and its reason while all is where it was. */
export function formNaming(labels = state.labels) {
  const returns = (labels, kind) =>
    labels[kind].map(({ label }, _, spans) => spans.findIndex((other) => other.label === label));
  const places = (labels, kind) => layers(labels)[kind].map((span) => [span.first, keyOfSpan(span, labels)]);
  const isAsFound = (of, ...kinds) =>
    kinds.every((kind) => `${of(labels, kind)}` === `${of(foundLabels, kind)}`);
  const [found, highest] = [data.file?.form ?? null, data.hasDivisions ? "division" : "section"];
  const { formName: form = isAsFound(returns, highest) ? found : null } = labels;
  const holds = form === found && [returns, places].every((of) => isAsFound(of, highest, "section"));
  return { form, form_reason: holds ? data.file?.form_reason : null };
}

// Patterns

const notesAt = (rows) => rows.map((row) => piece.rows[row]);

const madeStatements = new WeakMap();

/** Those of a pattern as it was found. They stay the same objects through corrections. @returns {Passage[]} */
function statementsOf(found, pattern) {
  const passageOf = ({ rows, line, ...statement }, index) => {
    const passage = passageOfNotes(piece, notesAt(rows));
    const written = passage.notes.map((note) => note.written).join();
    const keys = { idea: `pattern ${pattern}`, key: `statement ${pattern} ${index}` };
    return { ...passage, ...statement, ...keys, line: notesAt(line), pattern, index, written };
  };
  if (!madeStatements.has(found)) madeStatements.set(found, found.statements.map(passageOf));
  return madeStatements.get(found);
}

function patternOf({ label, struck, found: stored }, index) {
  const statements = statementsOf(stored, index);
  const played = statements.filter((statement) => !struck.includes(statement.index));
  const places = played.filter((statement) => !statement.isReplay);
  const found = statements[stored.typical];
  // Once the figure is struck out, the statement that is most like it takes its place.
  const copies = places.filter(({ variation }) => !variation);
  const exact = copies.find(({ transposition }) => !transposition);
  const typical = played.includes(found) ? found : (exact ?? copies[0] ?? places[0] ?? found);
  const [key, title] = [`pattern ${index}`, `Pattern ${label}`];
  const colour = `var(--pattern-${index % data.patternColourCount})`;
  return { layer: "pattern", key, title, label, colour, index, typical, statements, played, places };
}

/**
 * A statement's `transposition` from its pattern's figure, and all that differs in `words`. Against a new figure
 * that is a variant of the found one, nothing `isMeasured`: all but its mere transpositions are just varied.
 */
export function relationOf(/** @type {Passage} */ statement, labels = state.labels) {
  const { typical, statements } = layers(labels).patterns[statement.pattern];
  const found = statements[labels.patterns[statement.pattern].found.typical];
  const isMeasured = typical === found || !typical.variation;
  if (!isMeasured && statement.shape !== typical.shape) return { words: "varied" };
  const transposition = isMeasured
    ? statement.transposition - (typical === found ? 0 : typical.transposition)
    : statement.line[0].pitch - typical.line[0].pitch;
  const words = joined([data.transpositions[transposition], isMeasured && statement.variation], ", ");
  return { transposition, words: words || "exact", isMeasured };
}

// Motifs

/** @returns {Idea} */
function motifOf({ label, bars: own, doubtful, typical, length, colour, presence }, part, index) {
  const [key, title] = [`motif ${part} ${index}`, `Motif ${label}`];
  const passage = (run) => ({
    ...bars(run[0], run.at(-1), part),
    idea: key,
    key: `${key} ${run[0]} ${run.at(-1)}`,
  });
  const [found, heardFirst] = [
    range(typical, typical + length - 1),
    own.filter((bar) => !piece.isReplay(bar)),
  ];
  const figure = length && found.every((bar) => own.includes(bar)) ? found : [own[0]];
  const written = heardFirst.length ? heardFirst : own;
  const places = { typical: passage(figure), places: runsOf(written, isNextInScore).map(passage) };
  const counts = { length: figure.length, barCount: written.length, doubtful: new Set(doubtful) };
  colour ??= data.colours[index % data.colours.length];
  return { layer: "motif", key, title, label, colour, index, part, own, presence, ...places, ...counts };
}

/** A part's motifs, and its `blocks`: the runs of bars with one motif, or with notes and no motif. */
function motifsOf(listed, part) {
  const motifs = listed.flatMap((motif, index) => (motif.bars.length ? motifOf(motif, part, index) : []));
  const motifOfBar = new Map(motifs.flatMap((motif) => motif.own.map((bar) => [bar, motif])));
  const sounding = unique([...data.parts[part].sounding, ...motifOfBar.keys()]).sort(ascending);
  const isDoubtful = (bar) => motifOfBar.get(bar)?.doubtful.has(bar) ?? false;
  const runs = runsOf(sounding, (a, b) => b === a + 1 && motifOfBar.get(a) === motifOfBar.get(b));
  const blocks = runs.map((run) => {
    const motif = motifOfBar.get(run[0]);
    return { ...bars(run[0], run.at(-1), part), motif, idea: motif?.key, doubtful: run.filter(isDoubtful) };
  });
  return { motifs, motifOfBar, blocks, isDoubtful };
}

const isNextInScore = (before, bar) => bar === before + 1 && piece.numbers[bar] >= piece.numbers[before];

/** The part whose motifs the roll and the likeness plots show. */
export const motifPart = () => state.part ?? chosenIdea()?.part ?? state.selection?.part ?? 0;

/** Gives a note's colour by its written row: as picked, or that of the chosen idea, or else of any on the shelf. */
export function noteColours() {
  if (state.following) {
    const picked = new Set(state.picked.map((row) => piece.rows[row].written));
    return (row) => (picked.has(row) ? "var(--differs)" : null);
  }
  const chosen = chosenIdea();
  if ((chosen?.layer ?? state.shelf) === "motif") {
    return (row) => {
      const motif = layers().parts[piece.rows[row].part]?.motifOfBar.get(piece.rows[row].bar);
      return motif && (!chosen || motif === chosen) ? inked(motif.colour) : null;
    };
  }
  const colours = new Map();
  // Where patterns share a note, the first in the list shows.
  for (const { played, colour } of chosen ? [chosen] : layers().patterns.toReversed()) {
    for (const { notes } of played) for (const note of notes) colours.set(note.written, colour);
  }
  return (row) => colours.get(row);
}

/** The motifs' colours are made for tiles, and some are too pale for a note. */
const inked = (colour) => `color-mix(in srgb, ${colour} 78%, var(--ink))`;
