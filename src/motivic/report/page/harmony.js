// Keys, chords and cadences as passages. Their names come from the tables of report/harmony.py.

import { bisect, capitalised, joined } from "./lists.js";
import { data, passageOfBars } from "./music.js";
import { piece } from "./piece.js";

export const INSTANT = 1e-3; // times that are nearer than this are the same
const APPROACH_CHORDS = 2; // a cadence is heard from so many chords before its last

/** As the analysis file has them. */
export const foundHarmony = {
  keys: data.file?.keys ?? [],
  chords: data.file?.chords ?? [],
  cadences: data.file?.cadences ?? [],
};
export const isHarmony = (kind) => ["key", "chord", "cadence"].includes(kind);

/** The index of the last of some things in time order that has started by a time, or else 0. */
const indexAt = (list, time) => Math.max(bisect(list, ({ start }) => start > time + INSTANT) - 1, 0);
export const entryAt = (list, time) => list[indexAt(list, time)];

/** "F" for F major and "f" for F minor, as in the textbooks. */
export function shortKey(tonality) {
  const [tonic, mode] = tonality.split(" ");
  return { major: tonic, minor: tonic.toLowerCase() }[mode] ?? `${tonic} ${mode.slice(0, 3)}.`;
}

/** The chords on a root in a key, by quality and inversion. `inKey` transposes one's symbol, and `inC` a root. */
export function chordsOn(root, tonality) {
  const [{ letters, chords }, [tonic, mode]] = [data.harmony, tonality.split(" ")];
  const fifths = letters.indexOf(tonic) - letters.indexOf("C");
  const inC = (root) => (root + 5 * letters.indexOf(tonic)) % 12;
  const inKey = (symbol) => symbol.replace(/[A-G][♯♭]*/g, (name) => letters[letters.indexOf(name) + fifths]);
  return { qualities: chords[mode][inC(root)], inKey, inC };
}

/** The `symbol` and `numeral` of a chord in a key, before the next chord on another root. */
export function chordNames({ root, quality, inversion }, tonality, following = null) {
  const { qualities, inKey, inC } = chordsOn(root, tonality);
  const [symbol, numeral, [goal, applied] = []] = qualities[quality][inversion] ?? qualities[quality][0];
  const resolves = following && inC(following.root) === goal;
  return { symbol: inKey(symbol), numeral: resolves ? applied[following.quality] : numeral };
}

/** @returns {Passage} */
function passageBetween(kind, at, start, end) {
  const place = passageOfBars(piece, piece.barAt(start), piece.barAt(end - 2 * INSTANT));
  return { ...place, kind, key: `${kind} ${at}`, at, start, end };
}

/** A chord that lasts into another key is named again there. */
function chordPassages(/** @type {Labels} */ { keys, chords }) {
  let following = null;
  const backwards = chords.toReversed().map((chord, i, all) => {
    if (i && all[i - 1].root !== chord.root) following = all[i - 1];
    const { root, quality, inversion } = chord;
    const own = keys.slice(indexAt(keys, chord.start), indexAt(keys, chord.end - 2 * INSTANT) + 1);
    return own.map(({ key: tonality, ...local }) => {
      const [start, end] = [Math.max(chord.start, local.start), Math.min(chord.end, local.end)];
      const names = chordNames(chord, tonality, following);
      return { ...passageBetween("chord", start, start, end), ...names, tonality, root, quality, inversion };
    });
  });
  return backwards.reverse().flat();
}

/** The passages of each kind. Each is marked `at` its start, but a cadence at its last chord. */
export function harmonyOf(/** @type {Labels} */ labels) {
  const key = labels.keys.map(({ key: tonality, start, end, sure = true }, index) => ({
    ...passageBetween("key", start, start, end),
    ...{ tonality, sure, index },
  }));
  const chord = chordPassages(labels);
  const cadence = labels.cadences.map(({ type, start: at, key: tonality = entryAt(key, at).tonality }) => {
    const [last, bar] = [indexAt(chord, at), piece.barAt(at)];
    const [earliest, latest] = [piece.edges[Math.max(bar - 1, 0)], piece.edges[bar + 1]];
    const approach = Math.max(chord[Math.max(last - APPROACH_CHORDS, 0)]?.start ?? earliest, earliest);
    const end = chord[last]?.end > at + INSTANT ? Math.min(chord[last].end, latest) : latest;
    return { ...passageBetween("cadence", at, Math.min(approach, at), end), type, tonality };
  });
  return { key, chord, cadence };
}

/** The key that holds longest in a passage, if the piece has keys. */
export function mainKeyOf({ start, end }, /** @type {Labels} */ { keys }) {
  const lengths = new Map();
  for (const each of keys) {
    const shared = Math.max(Math.min(end, each.end) - Math.max(start, each.start), 0);
    lengths.set(each.key, (lengths.get(each.key) ?? 0) + shared);
  }
  return [...lengths].sort((a, b) => b[1] - a[1])[0]?.[0];
}

/** Such as "beat 2.5". */
export function beatWords(time) {
  const [downbeat, length] = data.harmony.beats[piece.barAt(time)];
  return `beat ${Number((1 + (time - downbeat) / length).toFixed(2))}`;
}

export const cadenceWords = (type) => `${capitalised(data.harmony.cadences[type])} cadence`;

export function describeHarmony(/** @type {Passage} */ passage) {
  const { kind, at, tonality, sure, numeral, symbol, type } = passage;
  const again = piece.isReplay(piece.barAt(at)) && "repeated";
  if (kind === "key") return joined([tonality + (sure ? "" : ", in doubt"), piece.place(passage)]);
  const place = joined([`bar ${piece.numberAt(at)}`, beatWords(at), again], ", ");
  if (kind === "chord") return joined([`${numeral} in ${tonality}`, symbol, place]);
  return joined([`${cadenceWords(type)} in ${tonality}`, place]);
}
