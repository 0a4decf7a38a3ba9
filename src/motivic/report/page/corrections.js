// The user's corrections. Each takes labels and returns new ones, so that Undo need only keep the old.
// What is done to a bar is done wherever a repeat sign plays it again.

import { barFrom, LEVELS, layers } from "./layers.js";
import { ascending, clamp, range } from "./lists.js";
import { piece } from "./piece.js";

const playings = piece.firstHeardBars.map(() => []);
for (const [bar, written] of piece.firstHeardBars.entries()) playings[written].push(bar);
const eachPlaying = (bar) => playings[piece.firstHeardBars[bar]];

/** The bars that start at the same written barline, reached from the same written bar. */
function sameBarlines(bar) {
  const before = (bar) => piece.firstHeardBars[bar - 1];
  return eachPlaying(bar).filter((other) => before(other) === before(bar));
}

const letterLabel = (n) =>
  (n >= 26 ? letterLabel(Math.floor(n / 26) - 1) : "") + String.fromCharCode(65 + (n % 26));
export const motifLabel = (n) => `M${n + 1}`;

/** The first label of a kind that is not taken. */
export function unusedLabel(labelled, kind) {
  const taken = new Set(labelled.map(({ label }) => label.toUpperCase()));
  return kind(range(0, taken.size).find((n) => !taken.has(kind(n))));
}

// Form. `kind` is one of the LEVELS. A boundary at one level is also a boundary at each level below it.

export const startingAt = (labels, kind, bar) => layers(labels)[kind].find((span) => span.first === bar);

/** The highest level that has a boundary at a bar. */
export const kindAt = (labels, bar) => LEVELS.find((kind) => startingAt(labels, kind, bar));

/** The labels with a change to the spans of a level, and of each level below it. */
function changeFrom(labels, kind, change) {
  const changed = LEVELS.slice(LEVELS.indexOf(kind)).map((level) => [level, change(labels[level], level)]);
  return { ...labels, ...Object.fromEntries(changed) };
}

/** Spans in order, of which each ends where the next starts and the last with the piece. */
function tiled(spans) {
  const ordered = spans.toSorted((a, b) => a.start - b.start);
  return ordered.map((span, i) => ({ ...span, end: ordered[i + 1]?.start ?? piece.end }));
}

function splitAt(spans, start, label) {
  if (spans.some((span) => span.start === start)) return spans;
  return tiled([...spans, { label, varied: false, name: null, start }]);
}

export function addBoundary(/** @type {Labels} */ labels, kind, bar) {
  const starts = sameBarlines(bar).map(
    (each) => startingAt(labels, "phrase", each)?.start ?? piece.edges[each],
  );
  return changeFrom(labels, kind, (spans) => {
    const whole = spans.length ? spans : splitAt([], piece.start, "A");
    const label = unusedLabel(whole, letterLabel);
    return starts.reduce((split, start) => splitAt(split, start, label), whole);
  });
}

export function removeBoundary(/** @type {Labels} */ labels, kind, bar) {
  const gone = sameBarlines(bar)
    .filter((each) => kindAt(labels, each) === kind)
    .map((each) => startingAt(labels, kind, each).index);
  const kept = tiled(labels[kind].filter((_, index) => !gone.includes(index)));
  // One nameless division says nothing.
  return { ...labels, [kind]: kind === "division" && kept.length === 1 && !kept[0].name ? [] : kept };
}

/** The bars to which the start of a span can go, so that both it and the one before remain. */
export function roomOf(labels, bar) {
  const kind = kindAt(labels, bar);
  const { index, last } = startingAt(labels, kind, bar);
  return [layers(labels)[kind][index - 1].first + 1, last];
}

/** Spans whose boundary at one time is at another. Any that it passes stay where they are. */
function withStartMoved(spans, from, to) {
  const others = spans.filter(({ start }) => start !== from);
  if (others.some(({ start }) => (start - from) * (start - to) <= 0)) {
    return splitAt(tiled(others), to, spans.findLast(({ start }) => start <= to).label);
  }
  return tiled(spans.map((span) => (span.start === from ? { ...span, start: to } : span)));
}

/** When a span would start at another bar: with its upbeat, unless that would make it start a bar sooner. */
function startAtBar({ first, start }, bar) {
  const withUpbeat = piece.edges[bar] - (piece.edges[first] - start);
  return barFrom(withUpbeat) === bar ? withUpbeat : piece.edges[bar];
}

export function moveBoundary(/** @type {Labels} */ labels, bar, to) {
  const kind = kindAt(labels, bar);
  for (const each of sameBarlines(bar)) {
    const [span, target] = [startingAt(labels, kind, each), each + to - bar];
    if (!span || kindAt(labels, each) !== kind || clamp(target, ...roomOf(labels, each)) !== target) continue;
    const start = startingAt(labels, "phrase", target)?.start ?? startAtBar(span, target);
    labels = changeFrom(labels, kind, (spans) => withStartMoved(spans, span.start, start));
  }
  return labels;
}

/** Changes the `label`, `varied` or `name` of a span. A name `isForAll` goes to those with its letter and its old name. */
export function relabelSpan(labels, { kind, first, label, name }, changes, isForAll = false) {
  const again = eachPlaying(first).map((bar) => startingAt(labels, kind, bar)?.index);
  const isMeant = (span, index) =>
    span.label === label && (isForAll ? span.name === name : again.includes(index));
  const spans = labels[kind].map((span, index) => (isMeant(span, index) ? { ...span, ...changes } : span));
  return { ...labels, [kind]: spans };
}

// Motifs

/** Moves bars to the motif with a label, which may be a new one, or to no motif if it is null. */
export function moveBars(/** @type {Labels} */ labels, part, chosenBars, label) {
  const [moved, listed] = [new Set(chosenBars.flatMap(eachPlaying)), labels.motifs[part]];
  const isNew = label !== null && !listed.some((motif) => motif.label === label);
  const staying = (bars) => bars.filter((bar) => !moved.has(bar));
  const motifs = [...listed, ...(isNew ? [{ label, bars: [], doubtful: [] }] : [])].map((motif) => {
    const bars = [...staying(motif.bars), ...(motif.label === label ? moved : [])].sort(ascending);
    return { ...motif, bars, doubtful: staying(motif.doubtful) };
  });
  return { ...labels, motifs: labels.motifs.with(part, motifs) };
}

/** Giving a motif the name of another merges the two. */
export function renameMotif(/** @type {Labels} */ labels, /** @type {Idea} */ { part, index }, label) {
  const motifs = labels.motifs[part];
  if (motifs.some((motif) => motif.label === label)) return moveBars(labels, part, motifs[index].bars, label);
  const renamed = motifs.with(index, { ...motifs[index], label, doubtful: [] });
  return { ...labels, motifs: labels.motifs.with(part, renamed) };
}

// Patterns

export function changePattern(/** @type {Labels} */ labels, index, changes) {
  return { ...labels, patterns: labels.patterns.with(index, { ...labels.patterns[index], ...changes }) };
}

/** Strikes a statement out, or restores one that was struck out. */
export function toggleStatement(labels, /** @type {Passage} */ { pattern, index, written }) {
  const again = layers(labels).patterns[pattern].statements.flatMap((other) =>
    other.written === written ? other.index : [],
  );
  const before = labels.patterns[pattern].struck;
  const struck = before.includes(index)
    ? before.filter((each) => !again.includes(each))
    : [...before, ...again];
  return changePattern(labels, pattern, { struck });
}
