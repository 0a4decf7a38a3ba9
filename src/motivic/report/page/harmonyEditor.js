// The controls that correct keys, chords and cadences.

import { correctHarmony, moveKeyStart, select } from "./actions.js";
import { actionMenu, editButton, editGroup, stepper } from "./controls.js";
import { html, menu } from "./elements.js";
import { beatWords, cadenceWords, chordNames, chordsOn, entryAt, INSTANT } from "./harmony.js";
import { removeChord, removeKey, setCadence, setChord, setKey, startKey } from "./harmonyCorrections.js";
import { layers } from "./layers.js";
import { ascending, capitalised, range, runsOf, unique } from "./lists.js";
import { data } from "./music.js";
import { piece } from "./piece.js";
import { state } from "./state.js";

/** The times in a bar at which something can start: the beats, their divisions, and where a chord does. */
function placesIn(bar) {
  const [[downbeat, beat], [start, end]] = [data.harmony.beats[bar], piece.edges.slice(bar, bar + 2)];
  const step = beat / data.harmony.stepsInBeat;
  const marked = [...layers().chord, ...layers().cadence].map(({ at }) => at);
  const steps = range(0, Math.ceil((end - downbeat) / step)).map((count) => downbeat + count * step);
  const inBar = [...marked, ...steps].filter((time) => time > start - INSTANT && time < end - INSTANT);
  const alike = runsOf(inBar.sort(ascending), (a, b) => b - a < step / 4);
  return alike.map((times) => times.find((time) => marked.includes(time)) ?? times[0]);
}

/** Keys go through a closed menu one by one, and would join the key to a neighbour on their way. */
function keyMenu(label, prompt, { start, end = null }) {
  const changed = (key) =>
    end === null ? startKey(state.labels, start, key) : setKey(state.labels, { start, end }, key);
  const take = (key) => () => correctHarmony(changed(key), "key", start);
  const actions = data.harmony.keys.map((key) => [take(key), key]);
  const select = actionMenu(label, prompt, actions);
  select.dataset.focus = "key";
  return select;
}

function keyEditor(/** @type {Passage} */ passage) {
  const { index, start, end, tonality, sure } = passage;
  const starts = layers().chord.map(({ at }) => at);
  const [earliest, latest] = [(layers().key[index - 1]?.start ?? start) + INSTANT, end - INSTANT];
  const nearest = [starts.findLast((at) => at < start - INSTANT), starts.find((at) => at > start + INSTANT)];
  const targets = nearest.map((to) => (to > earliest && to < latest ? to : null));
  const place = `${piece.numberAt(start)}, ${beatWords(start)}`;
  const confirm = () => correctHarmony(setKey(state.labels, passage, tonality), "key", start);
  const remove = () => correctHarmony(removeKey(state.labels, index), "key", start);
  return [
    keyMenu("Key", tonality, passage),
    !sure && editButton("Confirm", confirm),
    index > 0 && stepper("key", "chord", place, targets, (to) => moveKeyStart(index, to)),
    editButton(layers().key.length > 1 ? "Remove this key" : "Mark the piece as atonal", remove),
  ];
}

function chordEditor(/** @type {Passage} */ chord) {
  const { start, root, quality, inversion, tonality } = chord;
  const { qualities } = chordsOn(root, tonality);
  const changed = (changes) => {
    const made = { ...chord, ...changes };
    return made.inversion in qualities[made.quality] ? made : { ...made, inversion: 0 };
  };
  const named = (changes) => {
    const made = changed(changes);
    const following = layers().chord.find((other) => other.start > start && other.root !== made.root);
    const { symbol, numeral } = chordNames(made, tonality, following);
    return `${symbol} · ${numeral}`;
  };
  const field = (name, values, chosen, textOf = (value) => named({ [name]: value })) => {
    const take = (value) =>
      correctHarmony(setChord(state.labels, chord, changed({ [name]: value })), "chord", start);
    const options = values.map((value) => [value, textOf(value)]);
    return html("label", capitalised(name), menu(capitalised(name), options, chosen, take));
  };
  return [
    field("root", range(0, 11), root),
    field("quality", Object.keys(qualities), quality, String),
    field("inversion", Object.keys(qualities[quality]).map(Number), inversion),
    editButton("Remove this chord", () => correctHarmony(removeChord(state.labels, chord), "chord", start)),
  ];
}

function cadenceEditor(/** @type {Passage} */ { at, type, tonality }) {
  const take = (cadence) => correctHarmony(setCadence(state.labels, at, cadence), "cadence", at);
  const { key } = entryAt(state.labels.cadences, at);
  const types = Object.keys(data.harmony.cadences).map((type) => [type, cadenceWords(type)]);
  const keys = unique([...data.harmony.keys, tonality]).map((key) => [key, key]);
  const keyChoice = menu("Key of the cadence", keys, tonality, (key) => take({ type, key }));
  return [
    menu("Type of cadence", types, type, (type) => take({ type, key })),
    html("label", "in", keyChoice),
    editButton("Remove this cadence", () => take(null)),
  ];
}

export function harmonyEditor(/** @type {Passage} */ selection) {
  const controls = { key: keyEditor, chord: chordEditor, cadence: cadenceEditor }[selection.kind](selection);
  return { fields: html("b", capitalised(selection.kind)), controls };
}

/** A new chord starts as a copy of the one that sounds, or else as C major, and lasts up to the next. */
function addChord(start) {
  const [before, next] = [entryAt(layers().chord, start), layers().chord.find(({ at }) => at > start)];
  const sounds = before?.start < start && before.end > start + INSTANT;
  const end = sounds ? before.end : Math.min(next?.start ?? Infinity, piece.edges[piece.barAt(start) + 1]);
  const chord = before ?? { root: 0, quality: "major", inversion: 0 };
  correctHarmony(setChord(state.labels, { start, end }, chord), "chord", start);
}

const addCadence = (at) => correctHarmony(setCadence(state.labels, at, { type: "PAC" }), "cadence", at);

/** For some bars: a way to their key and a new one; and to each chord and cadence of the first, and new ones. */
export function harmonyOfBars(/** @type {Passage} */ { first, last, start, end }) {
  const key = entryAt(layers().key, start);
  if (!key) return null;
  const placeMenu = (kind, textOf, add) => {
    const actions = placesIn(first).map((at) => {
      const [found, place] = [layers()[kind].find((each) => each.at === at), capitalised(beatWords(at))];
      return found ? [() => select(found), `${place}: ${textOf(found)}`] : [() => add(at), `${place}: add`];
    });
    return actionMenu(`${capitalised(kind)} in this bar`, `${capitalised(kind)}…`, actions);
  };
  return editGroup("Harmony", [
    editButton(key.tonality, () => select(key), { title: "Correct this key" }),
    last > first
      ? keyMenu("New key", "Key of these bars…", { start, end })
      : keyMenu("New key", "Key from here…", { start }),
    placeMenu("chord", ({ numeral, symbol }) => `${symbol} · ${numeral}`, addChord),
    placeMenu("cadence", ({ type }) => type, addCadence),
  ]);
}
