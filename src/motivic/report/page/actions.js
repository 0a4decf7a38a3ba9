// What the user can do, whichever control or key asks for it.

import { moveBoundary } from "./corrections.js";
import { INSTANT, isHarmony } from "./harmony.js";
import { moveKey } from "./harmonyCorrections.js";
import { chosenIdea, isSpan, layers, spanAt } from "./layers.js";
import { clamp, most, runsOf } from "./lists.js";
import { notesOf } from "./music.js";
import { bars, piece } from "./piece.js";
import { state, update } from "./state.js";
import { play, stop } from "./transport.js";

const LONGEST_REST_SECONDS = 4; // playing on skips a longer one
const FEWEST_BARS_IN_ROLL = 2;
const ZOOM_STEP = 1.6;

/** Also brings it into sight: its idea's card, and its part. */
export function select(/** @type {Passage} */ passage) {
  const [idea, parts] = [layers().ideas.get(passage.idea), passage.parts ?? [passage.part ?? state.part]];
  const isHidden = state.part !== null && !parts.includes(state.part);
  const part = isHidden ? (parts.length > 1 ? null : parts[0]) : state.part;
  stop({ selection: passage, time: null, part, ...(idea && { chosen: idea.key, shelf: idea.layer }) });
}

export function hear(/** @type {Passage} */ passage, /** @type {HowToPlay} */ options = {}) {
  // A section may have been renamed since it was drawn. It is heard in the chosen part.
  const span = layers()[passage.kind]?.find(({ key }) => key === passage.key);
  if (span) passage = { ...span, part: state.part };
  select(passage);
  play([passage], options);
}

export function hearAll(idea) {
  if (!idea.places.length) return;
  select(idea.places[0]);
  play(idea.places);
}

/** From the selection's first bar, or from where a run of bars was begun, to a bar. */
function runTo(bar) {
  const { selection } = state;
  const anchor = selection?.anchor ?? selection?.first ?? bar;
  const part = selection?.part ?? state.part;
  return { ...bars(Math.min(anchor, bar), Math.max(anchor, bar), part), anchor };
}

function stepBar(step, isExtending) {
  const { selection, time } = state;
  const inPiece = (bar) => clamp(bar, 0, piece.barCount - 1);
  if (!selection) return select(bars(time === null ? 0 : piece.barAt(time)));
  const { first, last, anchor = first } = selection;
  if (isExtending) select(runTo(inPiece((anchor === first ? last : first) + step)));
  else select(bars(inPiece((step > 0 ? last : first) + step), undefined, selection.part ?? state.part));
}

/** Hears the next or the previous place of the selected idea or span, or the next key, chord or cadence. */
function stepPlace(step) {
  const { selection } = state;
  let places = (chosenIdea() ?? layers().parts[selection?.part]?.motifOfBar.get(selection.first))?.places;
  if (isSpan(selection?.kind)) {
    places = layers()[selection.kind].filter(({ label }) => label === selection.label);
  }
  if (isHarmony(selection?.kind)) places = layers()[selection.kind];
  places ??= layers().section;
  if (!places.length) return;
  const at = places.findIndex(({ key }) => key === selection?.key);
  if (at >= 0) return hear(places.at((at + step) % places.length));
  const start = selection?.start ?? -Infinity;
  if (step > 0) hear(places.find((place) => place.start > start) ?? places[0]);
  else hear(places.findLast((place) => place.end <= start) ?? places.at(-1));
}

/** Selects bars typed as "9" or "9-12". Returns whether the piece has them. */
export function goToBars(text) {
  const [, from, to = from] = text.match(/^\s*(\d+)\s*(?:[-–—]\s*(\d+))?\s*$/) ?? [];
  const [low, high] = [Number(from), Number(to)].sort((a, b) => a - b);
  const numbers = piece.numbered.map(({ number }) => number);
  const last = numbers.indexOf(high);
  const first = numbers.lastIndexOf(low, last);
  if (first < 0 || last < 0) return false;
  const [{ bar, start }, end] = [piece.numbered[first], piece.numbered[last + 1]?.start ?? piece.end];
  select({ ...bars(bar, piece.numbered[last].bar), start, end, isReplay: numbers.indexOf(low) < first });
  return true;
}

/** Plays from where the music was stopped, or else from the selection, or else from the first note. */
export function playOn() {
  const { selection, time, together, part } = state;
  if (state.loop && selection) {
    return play([selection], { from: time !== null && time < selection.end ? time : undefined });
  }
  const from = time ?? selection?.start ?? piece.start;
  const pattern = chosenIdea()?.layer === "pattern" && chosenIdea().played.length ? chosenIdea() : null;
  // A section or a bar that was chosen after the pattern is where the whole music goes on from.
  const isAlone = pattern && !together && (selection?.kind ?? "statement") === "statement";
  const stretches = () => stretchesOf(together ? piece.notes : notesOf(bars(0, piece.barCount - 1)), part);
  let passages = isAlone ? pattern.played : stretches();
  if (pattern && together) {
    const notes = pattern.played.flatMap((statement) => statement.notes);
    const notesIn = ({ first, last }) => notes.filter(({ bar }) => bar >= first && bar <= last);
    passages = passages.map((stretch) => ({ ...stretch, notes: notesIn(stretch) }));
  }
  const selected = time === null && isAlone ? passages.indexOf(selection) : -1;
  const index = selected >= 0 ? selected : passages.findIndex(({ end }) => end > from + 1e-2);
  play(passages, index < 0 ? { isOnward: !isAlone } : { index, from, isOnward: !isAlone });
}

/** The runs of bars between the long rests of some notes. */
function stretchesOf(notes, part) {
  let soundsUntil = -Infinity;
  const runs = runsOf(notes, (before, note) => {
    soundsUntil = Math.max(soundsUntil, before.end);
    const restSeconds = piece.seconds(note.onset) - piece.seconds(soundsUntil);
    return note.bar <= piece.barAt(soundsUntil) || restSeconds < LONGEST_REST_SECONDS;
  });
  return runs.map((run) => bars(run[0].bar, piece.barAt(most(run.map((note) => note.end)) - 2e-3), part));
}

/** Loop, pressed while playing on, repeats the selection if the music is still in it, and else the phrase. */
export function loopHere() {
  const { playing, selection, time } = state;
  const bar = piece.barAt(time);
  if (!playing.isOnward && playing.passages.length === 1) return;
  const isInSelection = selection && (!playing.isOnward || (time >= selection.start && time < selection.end));
  const around = spanAt("phrase", bar) ?? spanAt("section", bar) ?? bars(bar);
  play([isInSelection ? selection : { ...around, part: bars(bar).part }], { from: time });
}

export function choosePart(part) {
  const { kind, first, last } = state.selection ?? {};
  const selection = kind === "bars" ? bars(first, last, part) : state.selection;
  const isHidden = part !== null && (chosenIdea()?.part ?? part) !== part;
  update({ part, selection, chosen: isHidden ? null : state.chosen });
  const { playing, time } = state;
  if (playing?.isOnward) playOn();
  else if (playing) {
    const inPart = (passage) => (passage.notes ? passage : { ...passage, part: bars(0).part });
    play(playing.passages.map(inPart), { ...playing, from: time, keepsSelection: true });
  }
}

// The stretch of the piece that the roll shows

export function windowFrom(start, length) {
  const whole = piece.end - piece.start;
  length = clamp(length, Math.min((FEWEST_BARS_IN_ROLL * whole) / piece.barCount, whole), whole);
  start = clamp(start, piece.start, piece.end - length);
  return { start, end: start + length };
}

/** Keeps the time `fixed` where it is: by default the cursor, or else the selection. */
export function zoom(factor, fixed) {
  const { start, end } = state.window;
  const inSight = (time) => time !== null && time >= start && time <= end;
  fixed ??= [state.time, state.selection?.start].find(inSight) ?? state.time ?? (start + end) / 2;
  const share = inSight(fixed) ? (fixed - start) / (end - start) : 0.5;
  const { start: from, end: to } = windowFrom(start, (end - start) / factor);
  const tab = state.tab === "likeness" ? "likeness" : "roll";
  update({ tab, window: windowFrom(fixed - share * (to - from), to - from) });
}

export const [zoomIn, zoomOut, zoomToFit] = [ZOOM_STEP, 1 / ZOOM_STEP, 0].map((factor) => () => zoom(factor));

// Corrections

/**
 * Takes up new labels, in place of all that was done since the state `before`. The span of a `kind` at a
 * `bar` is selected: by default, the one that was. Otherwise `selected` is.
 */
export function correct(
  labels,
  {
    before = state,
    kind = state.selection?.kind,
    bar = state.selection?.first,
    selected = state.selection,
  } = {},
) {
  const selection = isSpan(kind) ? spanAt(kind, bar, labels) : selected;
  const chosen = layers(labels).ideas.has(before.chosen) ? before.chosen : null;
  const past = [...before.past, { labels: before.labels, selection: before.selection }];
  const history = labels === before.labels ? before : { past, future: [] };
  update({ labels, selection, chosen, past: history.past, future: history.future });
}

/** Takes up new labels, and selects the key, chord or cadence that is then at a time, or else its bar. */
export function correctHarmony(labels, kind, time) {
  const isThere = ({ at, end }) =>
    at < time + INSTANT && time + INSTANT < (kind === "cadence" ? at + 2 * INSTANT : end);
  correct(labels, { kind, selected: layers(labels)[kind].find(isThere) ?? bars(piece.barAt(time)) });
}

/** Undoes from "past" to "future", and redoes the other way. */
function travel(from, to) {
  if (!state[from].length) return;
  const present = { labels: state.labels, selection: state.selection };
  update({ ...state[from].at(-1), [from]: state[from].slice(0, -1), [to]: [...state[to], present] });
}

export const moveStart = (kind, bar, to) => correct(moveBoundary(state.labels, bar, to), { kind, bar: to });
export const moveKeyStart = (index, to) => correctHarmony(moveKey(state.labels, index, to), "key", to);
export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");

// The pointer

/**
 * Lets the pointer select on a surface: a click takes a mark or a bar, and a drag or a Shift-click a run of bars.
 * `locate` gives the `bar` and the `part` under an event, and any `passage` that is drawn there.
 */
export function selectByPointer(surface, locate) {
  let press = null;
  surface.addEventListener("pointerdown", (event) => {
    const place = event.isPrimary && !event.button && !event.target.closest("button") && locate(event);
    press = place ? { ...place, x: event.clientX, y: event.clientY, isDrag: false } : null;
  });
  surface.addEventListener("pointermove", (event) => {
    if (!press || !event.buttons || (!press.isDrag && Math.abs(event.clientX - press.x) < 8)) return;
    if (!press.isDrag) surface.setPointerCapture(event.pointerId);
    press.isDrag = true;
    const bar = locate(event)?.bar ?? press.reached ?? press.bar;
    if (bar === press.reached) return;
    press.reached = bar;
    select({ ...bars(Math.min(press.bar, bar), Math.max(press.bar, bar), press.part), anchor: press.bar });
  });
  surface.addEventListener("pointercancel", () => (press = null));
  surface.addEventListener("pointerup", (event) => {
    if (press?.isDrag) hear(state.selection);
    else if (press && event.shiftKey) hear(runTo(press.bar));
    else if (press) hear(press.passage ?? bars(press.bar, press.bar, press.part));
    press = null;
  });
}

/** What each key does, besides those of every page. */
export const actionKeys = {
  Enter: () => state.selection && hear(state.selection),
  ArrowLeft: (event) => stepBar(-1, event.shiftKey),
  ArrowRight: (event) => stepBar(1, event.shiftKey),
  Home: () => select(bars(0)),
  End: () => select(bars(piece.barCount - 1)),
  n: () => stepPlace(1),
  p: () => stepPlace(-1),
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  0: zoomToFit,
};
