// Two sections, one above the other and bar against bar, with the notes in which they differ coloured.

import { hear } from "./actions.js";
import { engravedIn, headWidthOf, stavesOf } from "./cells.js";
import { colouring, drawFirst, drawing, placeCursor, REM_PER_UNIT } from "./drawings.js";
import { button, byId, fill, html, menu, remPixels, reveal } from "./elements.js";
import { layers, spanAt } from "./layers.js";
import { RollLine, rollBar, StaffLine } from "./lines.js";
import { most, range, shiftWords, sum, wrapped } from "./lists.js";
import { differences, notesOf } from "./music.js";
import { bars, listedParts, piece } from "./piece.js";
import { state, update, view } from "./state.js";
import { badge, describe, spanTitle } from "./words.js";

const COMPARED_SIZE = 0.75; // against the score
const CLEARLY_MORE = 0.2; // of their notes in common

/** A section, and its next return that is not a mere repeat; or failing that, another section. */
function pairFor(section) {
  const others = layers().section.filter((other) => other !== section);
  const [written, later] = [others.filter(({ isReplay }) => !isReplay), ({ start }) => start > section.start];
  const returns = written.filter(({ label }) => label === section.label);
  return [section.first, (returns.find(later) ?? returns[0] ?? written.find(later) ?? others[0]).first];
}

function comparedSections() {
  const sections = layers().section.filter(({ isReplay }) => !isReplay);
  const returns = (section) => sections.some((other) => other !== section && other.label === section.label);
  const firsts = state.compared ?? pairFor(sections.find(returns) ?? layers().section[0]);
  return firsts.map((bar) => spanAt("section", bar));
}

/** The staves that sound in some engraved bars, without those that only double others. */
function listedStaves(entries) {
  const sounding = stavesOf(piece, entries, state.part);
  const listed = sounding.filter((staff) => listedParts().includes(piece.engraving.staves[staff]));
  return listed.length ? listed : sounding;
}

/** Pairs of lines, up to some width, in which the first bars, the second bars and so on are equally wide. */
function alignedLines(passages, width) {
  const runs = passages.map(({ first, last }) => range(first, last));
  const isEngraved = runs.flat().every((bar) => engravedIn(bars(bar)));
  // A bar that a repeat sign cuts in two has two entries.
  const entriesOf = (bar) => (isEngraved ? engravedIn(bars(bar)) : [rollBar(piece, bar)]);
  const sides = runs.map((run) => run.map(entriesOf));
  const widthOf = (entries = []) => sum(entries.map((entry) => entry.width));
  const columnWidth = (column) => most(sides.map((side) => widthOf(side[column])));
  const headWidth = headWidthOf(piece, sides.flat(2));
  const columns = range(0, most(sides.map(({ length }) => length)) - 1);
  return wrapped(columns, columnWidth, () => width - headWidth).map((system) => {
    const lines = sides.map((side) => side.slice(system[0], system.at(-1) + 1));
    const staves = isEngraved && listedStaves(lines.flat(2));
    return lines.map((own) => {
      for (const [i, entries] of own.entries()) entries[0].lead = columnWidth(system[i]) - widthOf(entries);
      if (!own.length) return null;
      if (isEngraved) return new StaffLine(piece, own.flat(), staves, { headWidth });
      return new RollLine(piece, own.flat(), notesOf(bars(own[0][0].bar, own.at(-1)[0].bar)));
    });
  });
}

/** The bars to compare, and their differences. One section may start a bar or two early, as with a pickup. */
function inStep(sections) {
  const [asTheyAre, ...shifted] = [0, 1, -1, 2, -2].map((lead) => {
    const skipped = [Math.max(lead, 0), Math.max(-lead, 0)];
    const passages = sections.map(({ first, last }, side) =>
      bars(Math.min(first + skipped[side], last), last),
    );
    return { passages, ...differences(passages) };
  });
  const [best] = shifted.sort((a, b) => b.shared - a.shared);
  return best.shared > asTheyAre.shared + CLEARLY_MORE ? best : asTheyAre;
}

function verdict({ shift, shared }) {
  const moved = shift ? `, with the second ${shiftWords(shift)}` : "";
  if (shared === 1) return `They have the same notes${moved}.`;
  const words = `They share ${Math.floor(100 * shared)}% of their notes${moved}. `;
  return [words, html("em", "Coloured notes differ.")];
}

/** The menus that choose the sections, and their music for a width in rem. */
export function comparison(rems) {
  const sections = comparedSections();
  const { passages, ...found } = inStep(sections);
  const colours = found.differing.map((notes) => colouring(notes, "var(--differs)"));
  const options = layers().section.map((section) => [
    section.first,
    `${spanTitle(section)}, ${piece.place(section)}${section.isReplay ? ", repeated" : ""}`,
  ]);
  const choices = sections.map((section, side) => {
    const choose = (first) => update({ compared: sections.map((each) => each.first).with(side, first) });
    const attributes = { "data-focus": `hear ${side}`, "aria-description": describe(section) };
    const choice = menu(side ? "Second section" : "First section", options, section.first, choose);
    const listen = button("button", "Hear", () => hear(section), attributes);
    return html("div.group", badge(section), choice, listen);
  });
  const width = rems / (COMPARED_SIZE * REM_PER_UNIT);
  const pairs = alignedLines(passages, width).map((lines) => {
    const fitted = Math.max(width, ...lines.map((line) => line?.width ?? 0));
    const drawings = lines.map((line, side) => line && html("div", drawing(line, colours[side], fitted)));
    const sides = drawings.map((drawn, side) => drawn && html("div.side", badge(sections[side]), drawn));
    return html("div.pair", sides);
  });
  return [html("div.choices", choices, html("p.verdict", verdict(found))), html("div.pairs", pairs)];
}

export function startCompare() {
  const box = byId("compare");
  view("labels compared part tab width", () => {
    if (state.tab !== "compare") fill(box);
    else if (layers().section.length < 2) fill(box, html("p.empty", "There is only one section."));
    else drawFirst(fill(box, comparison(box.clientWidth / remPixels() - 3)), 6);
  });
  // Selecting a third section compares that one.
  view("selection", () => {
    const { selection } = state;
    if (selection?.kind !== "section" || layers().section.length < 2) return;
    if (!comparedSections().some(({ key }) => key === selection.key))
      update({ compared: pairFor(spanAt("section", selection.first)) });
  });
  view("time", () => {
    const reached = state.tab === "compare" && placeCursor(box.querySelectorAll(".drawing"));
    if (reached) reveal(box.querySelector(".pairs"), reached.closest(".pair"));
  });
}
