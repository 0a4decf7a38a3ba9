// How the report names parts, passages and ideas.

import { html } from "./elements.js";
import { describeHarmony, isHarmony } from "./harmony.js";
import { isSpan, keyOfSpan, layers, relationOf, spanAt } from "./layers.js";
import { capitalised, joined, range, unique } from "./lists.js";
import { data, notesOf } from "./music.js";
import { hasParts, listedParts, partName, piece } from "./piece.js";

export const partNames = (parts) =>
  parts.length > 2 && parts.length >= listedParts().length ? "all parts" : parts.map(partName).join(", ");

/** Keeps the end of a long name, which may be all that tells two parts apart. */
export const shortened = (name, room) =>
  name.length > room ? `${name.slice(0, room - 3).trimEnd()}…${name.slice(-2)}` : name;

export const spanTitle = (/** @type {Passage} */ { letter, name }) => (name ? `${letter} ${name}` : letter);

/** A section need not repeat the name of its division. */
export const ownName = (/** @type {Passage} */ { kind, name, first }) =>
  kind === "section" && name === spanAt("division", first)?.name ? null : name;

export function describe(/** @type {Passage} */ passage) {
  const { kind, isReplay = piece.isReplay(passage.first) } = passage;
  if (isHarmony(kind)) return describeHarmony(passage);
  const place = piece.place(passage) + (isReplay ? ", repeated" : "");
  if (isSpan(kind)) return joined([`${capitalised(kind)} ${spanTitle(passage)}`, place, keyOfSpan(passage)]);
  if (kind === "bars") return joined([capitalised(place), ...describeBars(passage)]);
  const { title, places } = layers().patterns[passage.pattern];
  const number = places.findIndex(({ written }) => written === passage.written) + 1;
  const count = number ? `${number} of ${places.length}` : "struck out";
  return joined([title, count, hasParts && partNames(passage.parts), place, relationOf(passage).words]);
}

function describeBars(passage) {
  const { first, last, part } = passage;
  const name = hasParts && part !== null && partName(part);
  if (!notesOf(passage).length) return [name, "silent"];
  if (part === null || !data.hasMotifs) return [name];
  const { motifOfBar, isDoubtful } = layers().parts[part];
  const [motif, ...others] = unique(range(first, last).map((bar) => motifOfBar.get(bar)));
  if (others.length) return [name];
  if (motif) return [name, motif.title + (range(first, last).every(isDoubtful) ? ", doubtful" : "")];
  return [name, piece.notesIn(first, last).some((note) => note.part === part) ? "in no motif" : "held over"];
}

/** The sections of divisions are drawn paler. */
export const spanClass = (/** @type {Partial<Passage>} */ { kind }) =>
  kind === "section" && layers().division.length ? "section.pale" : kind;

/** The mark by which an idea or a span is known everywhere: round, square, or a plate. */
export function badge(/** @type {Partial<Idea & Passage>} */ { layer, kind, label, letter, colour }) {
  return html(
    `span.badge.${layer ?? spanClass({ kind })}`,
    { style: { "--colour": colour } },
    letter ?? label,
  );
}
