// Corrections to keys, chords and cadences. Like the others, each takes labels and returns new ones, and holds
// wherever a repeat sign plays its music again. An entry that is changed keeps only what the user said.

import { entryAt, INSTANT } from "./harmony.js";
import { runsOf } from "./lists.js";
import { data } from "./music.js";

const byStart = (a, b) => a.start - b.start;
const hasLength = ({ start, end }) => end > start + INSTANT;

/** The stretches in which the same written music is played, the given one included. They may overlap. */
function playingsOf({ start, end }) {
  const { replays } = data.harmony;
  const moved = (stretches, from, to, shift) =>
    stretches
      .map(({ start, end }) => ({ start: Math.max(start, from) + shift, end: Math.min(end, to) + shift }))
      .filter(hasLength);
  const own = [{ start, end }];
  const written = [...own, ...replays.flatMap(([from, to, first]) => moved(own, from, to, first - from))];
  const again = replays.flatMap(([from, to, first]) =>
    moved(written, first, first + to - from, from - first),
  );
  return [...written, ...again];
}

/** Entries in which each playing of a stretch has a new value, or none if that is null. */
function overwritten(entries, stretch, value) {
  // The stretch itself comes last, so that it stays in one piece.
  for (const { start, end } of playingsOf(stretch).reverse()) {
    const outside = entries.flatMap((entry) => [
      { ...entry, end: Math.min(entry.end, start) },
      { ...entry, start: Math.max(entry.start, end) },
    ]);
    entries = [...outside.filter(hasLength), ...(value ? [{ ...value, start, end }] : [])];
  }
  return entries.sort(byStart);
}

/** Equal neighbours are joined. A cadence in the stretch takes the new key. */
export function setKey(/** @type {Labels} */ labels, stretch, key) {
  const runs = runsOf(overwritten(labels.keys, stretch, { key }), (a, b) => a.key === b.key);
  const keys = runs.map(([first, ...others]) =>
    others.length ? { key: first.key, start: first.start, end: others.at(-1).end } : first,
  );
  const isOutdated = ({ start }) => entryAt(keys, start).key !== entryAt(labels.keys, start).key;
  const cadences = labels.cadences.map((each) =>
    isOutdated(each) ? { type: each.type, start: each.start } : each,
  );
  return { ...labels, keys, cadences };
}

/** From a time up to the next change of key, but not in a repeat of what is written before that time. */
export function startKey(/** @type {Labels} */ labels, start, key) {
  const { end } = entryAt(labels.keys, start);
  const repeats = data.harmony.replays.filter(([from]) => from > start + INSTANT && from < end);
  const starts = [start, ...repeats.map(([, to]) => to)];
  const stretches = starts.map((start, i) => ({ start, end: repeats[i]?.[0] ?? end })).filter(hasLength);
  return stretches.reduce((labels, stretch) => setKey(labels, stretch, key), labels);
}

export function moveKey(/** @type {Labels} */ labels, index, to) {
  const { start } = labels.keys[index];
  const stretch = { start: Math.min(start, to), end: Math.max(start, to) };
  return setKey(labels, stretch, labels.keys[to < start ? index : index - 1].key);
}

/** A neighbour takes its place. Without any key, the piece is atonal. */
export function removeKey(/** @type {Labels} */ labels, index) {
  const neighbour = labels.keys[index - 1] ?? labels.keys[index + 1];
  if (neighbour) return setKey(labels, labels.keys[index], neighbour.key);
  return { ...labels, keys: [], chords: [], cadences: [] };
}

export function setChord(/** @type {Labels} */ labels, stretch, { root, quality, inversion }) {
  return { ...labels, chords: overwritten(labels.chords, stretch, { root, quality, inversion }) };
}

/** A chord that leads straight up to it lasts on in its place. */
export function removeChord(/** @type {Labels} */ labels, { start, end }) {
  const before = labels.chords.find((chord) => Math.abs(chord.end - start) < INSTANT);
  if (before) return setChord(labels, { start: before.start, end }, before);
  return { ...labels, chords: overwritten(labels.chords, { start, end }, null) };
}

/** Puts a cadence with a `type` and perhaps a `key` at a time, or with null, none. */
export function setCadence(/** @type {Labels} */ labels, at, cadence) {
  const times = playingsOf({ start: at, end: at + 2 * INSTANT }).sort(byStart);
  const starts = runsOf(times, (a, b) => b.start < a.end).map(([{ start }]) => start);
  const others = labels.cadences.filter(({ start }) =>
    starts.every((each) => Math.abs(each - start) > INSTANT),
  );
  const added = cadence ? starts.map((start) => ({ ...cadence, start })) : [];
  return { ...labels, cadences: [...others, ...added].sort(byStart) };
}
