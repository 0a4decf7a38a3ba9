// The analysis file with the user's corrections. What still holds of the found one stays as it was. What a
// correction outdates is written anew where the page knows it, and is otherwise left out.

import { html } from "./elements.js";
import { formNaming, foundSpans, foundUnder, LEVELS, layers, relationOf } from "./layers.js";
import { data } from "./music.js";
import { piece } from "./piece.js";
import { state, update } from "./state.js";

function spanEntries(/** @type {Passage[]} */ spans) {
  return spans.map((span) => {
    const { kind, label, varied, name, start, end } = span;
    const opening = spans.find((other) => other.label === label);
    const [found, foundOpening] = [foundUnder(kind, span), foundUnder(kind, opening)];
    // Both were measured from the first appearance of the letter that they had.
    const isMeasured = found && found !== foundOpening && found.label === foundOpening?.label;
    const shift = isMeasured ? ((found.semitones - foundOpening.semitones + 17) % 12) - 5 : undefined;
    const place = found?.start === start && found.end === end ? found : { start, end };
    return { ...place, label, varied, name, semitones: span === opening ? 0 : shift };
  });
}

function patternEntry(/** @type {Idea} */ { index, label, played, typical }, labels) {
  const found = labels.patterns[index].found.entry;
  const kept = (list) => played.map((statement) => list[statement.index]);
  const statements = played.map((statement) => {
    const { relation, score, ...place } = found.statements[statement.index];
    const { isMeasured, ...changed } = relationOf(statement, labels);
    if (isMeasured) return { ...place, relation: { ...relation, ...changed }, score };
    return { ...place, relation: { ...("transposition" in changed && data.exactRelation), ...changed } };
  });
  const [occurrences, start_seconds] = [kept(found.occurrences), kept(found.start_seconds)];
  return { ...found, label, figure: played.indexOf(typical), occurrences, start_seconds, statements };
}

function motifEntry(/** @type {Idea} */ { label, typical, length, own }) {
  const occurrences = own.map((bar) => ({
    bar: piece.numbers[bar],
    start: piece.edges[bar],
    end: piece.edges[bar + 1],
  }));
  return { label, typical_bar: piece.numbers[typical.first], length_bars: length, occurrences };
}

/** A layer that was not sought stays absent. */
function analysisFile(labels) {
  const { division, section, phrase, patterns, parts } = layers(labels);
  const file = { ...data.file, method: "labels" };
  if (labels.title) Object.assign(file, { title: labels.title, title_given: true });
  if (data.hasMotifs) {
    file.parts = file.parts.map((entry, part) => ({ ...entry, motifs: parts[part].motifs.map(motifEntry) }));
  }
  if (file.patterns) {
    file.patterns = patterns.filter(({ played }) => played.length).map((each) => patternEntry(each, labels));
  }
  if (LEVELS.some((kind) => labels[kind] !== foundSpans[kind])) {
    const levels = [division.length ? division : section, section, phrase];
    [file.divisions, file.sections, file.phrases] = levels.map(spanEntries);
  }
  if (section.length) Object.assign(file, formNaming(labels));
  if (file.keys) [file.keys, file.chords, file.cadences] = [labels.keys, labels.chords, labels.cadences];
  return file;
}

export const analysisText = (labels) => `${JSON.stringify(analysisFile(labels), null, 1)}\n`;

export const download = (blob, name) =>
  html("a", { href: URL.createObjectURL(blob), download: name }).click();

export function save() {
  download(new Blob([analysisText(state.labels)], { type: "application/json" }), data.fileName);
  if (!data.served) update({ saved: state.labels });
}
