// Two passages, one above the other, with each bar under its counterpart and the notes that differ coloured.

import { hear } from "./actions.js";
import { aligned, returnsOf } from "./alignment.js";
import { engravedIn, headWidthOf, stavesOf } from "./cells.js";
import { colouring, drawFirst, drawing, placeCursor, REM_PER_UNIT } from "./drawings.js";
import { button, byId, fill, html, menu, remPixels, reveal } from "./elements.js";
import { layers, spanAt } from "./layers.js";
import { RollLine, rollBar, StaffLine } from "./lines.js";
import { barWords, capitalised, joined, most, sum, wrapped } from "./lists.js";
import { data, notesOf } from "./music.js";
import { bars, listedParts, piece } from "./piece.js";
import { state, update, view } from "./state.js";
import { badge, describe, spanTitle } from "./words.js";

const COMPARED_SIZE = 0.75; // against the score
const MOST_COMPARED_BARS = 400; // of each side
const COMPARED_LEVELS = ["division", "section"];

export const canCompare = () => layers().section.length > 1 || Boolean(state.compared);

/** A span, and its next return that is not a mere repeat; or failing that, another of its level. */
function pairFor(span) {
  const others = layers()[span.kind].filter((other) => other !== span);
  const [written, later] = [others.filter(({ isReplay }) => !isReplay), ({ start }) => start > span.start];
  const returns = written.filter(({ label }) => label === span.label);
  return [span, returns.find(later) ?? returns[0] ?? written.find(later) ?? others[0] ?? span];
}

/** Spans are looked up anew, since they may have been corrected. */
function comparedPassages() {
  const sections = layers().section.filter(({ isReplay }) => !isReplay);
  const returns = (section) => sections.some((other) => other !== section && other.label === section.label);
  return (state.compared ?? pairFor(sections.find(returns) ?? layers().section[0])).map(
    ({ kind, first, last }) =>
      (kind !== "bars" && spanAt(kind, first)) || { ...bars(first, last), key: `${first} ${last}` },
  );
}

/** Opens the comparison on some bars and their first return, with a button for each of the others. */
export function showReturns(/** @type {Passage} */ { first, last, part }) {
  const passage = bars(first, Math.min(last, first + MOST_COMPARED_BARS - 1), part ?? state.part);
  const returns = returnsOf(passage).map((place) => ({
    ...bars(place.first, place.last),
    shared: place.shared,
  }));
  update({ tab: "compare", returns, compared: [passage, returns[0] ?? passage] });
  byId("stage").scrollIntoView({ block: "nearest" });
}

function returnButtons(/** @type {Passage[]} */ [passage, shown]) {
  const choices = state.returns.map((place) => {
    const choose = () => update({ compared: [passage, place] });
    const attributes = { "aria-current": place.first === shown.first, "data-focus": `return ${place.first}` };
    const text = `${piece.barRanges(place)} (${Math.round(100 * place.shared)}%)`;
    return button("button.place", text, choose, attributes);
  });
  const words = choices.length ? "returns in bars" : "does not return with most of its notes.";
  return html("div.places.returns", html("span", `The music of ${piece.place(passage)} ${words}`), choices);
}

/** The staves that sound in some engraved bars, without those that only double others. */
function listedStaves(entries) {
  const sounding = stavesOf(piece, entries, state.part);
  const listed = sounding.filter((staff) => listedParts().includes(piece.engraving.staves[staff]));
  return listed.length ? listed : sounding;
}

/** Pairs of lines, up to some width, in which the bars of each column end together. */
function alignedLines(columns, width) {
  const isEngraved = columns.flat().every((bar) => bar === null || engravedIn(bars(bar)));
  // A bar that a repeat sign cuts in two has two entries.
  const entriesOf = (bar) => (bar === null ? [] : isEngraved ? engravedIn(bars(bar)) : [rollBar(piece, bar)]);
  const cells = columns.map((column) => column.map(entriesOf));
  const widthOf = (entries) => sum(entries.map((entry) => entry.width));
  const columnWidth = (column) => most(column.map(widthOf));
  const headWidth = headWidthOf(piece, cells.flat(2));
  return wrapped(cells, columnWidth, () => width - headWidth).map((system) => {
    const staves = isEngraved && listedStaves(system.flat(2));
    return [0, 1].map((side) => {
      let skipped = 0;
      const own = system.flatMap((column) => {
        const [entries, lead] = [column[side], skipped + columnWidth(column) - widthOf(column[side])];
        if (entries.length) Object.assign(entries[0], { lead, isApart: skipped > 0 });
        skipped = entries.length ? 0 : lead;
        return entries;
      });
      if (!own.length) return null;
      if (isEngraved) return new StaffLine(piece, own, staves, { headWidth });
      return new RollLine(piece, own, notesOf(bars(own[0].bar, own.at(-1).bar)));
    });
  });
}

function verdict({ shared, moves, unpaired }, isCutShort) {
  const moved = moves.flatMap((move) => {
    const words = data.transpositions[move.semitones];
    return words ? `${moves.length > 1 ? piece.place(move) : "the second"} ${words}` : [];
  });
  const share = shared === 1 ? "have the same notes" : `share ${Math.floor(100 * shared)}% of their notes`;
  const subject = unpaired.flat().length ? "The bars that are paired" : "They";
  const alone = (side, words) => {
    const place = unpaired[side].length > 0 && barWords(piece.barRanges(...unpaired[side]));
    return (
      place &&
      html("em.unpaired", ` ${capitalised(place)} ${place.startsWith("bars") ? "are" : "is"} ${words}.`)
    );
  };
  return [
    isCutShort && `Only the first ${MOST_COMPARED_BARS} bars are compared. `,
    `${joined([`${subject} ${share}`, moved.join(" and ")], ", with ")}.`,
    alone(0, "cut"),
    alone(1, "added"),
    shared < 1 && html("em", " Notes in this colour differ."),
  ];
}

/** The menus that choose the passages, and their music for a width in rem. */
export function comparison(rems) {
  const chosen = comparedPassages();
  const passages = chosen.map(({ first, last }) =>
    bars(first, Math.min(last, first + MOST_COMPARED_BARS - 1)),
  );
  const found = aligned(passages);
  const colours = [0, 1].map((side) => {
    const alone = found.unpaired[side].flatMap(({ first, last }) => piece.notesIn(first, last));
    const both = [colouring(found.differing[side], "var(--differs)"), colouring(alone, "var(--focus)")];
    return (row) => both[0](row) ?? both[1](row);
  });
  const choices = chosen.map((passage, side) => {
    const offered = [
      passage.kind === "bars" ? passage : [],
      ...COMPARED_LEVELS.map((kind) => layers()[kind]),
    ].flat();
    const options = offered.map((each) => [
      each,
      joined([each.letter && spanTitle(each), piece.place(each), each.isReplay && "repeated"], ", "),
    ]);
    const choose = (other) =>
      update({ compared: chosen.with(side, other), returns: side ? state.returns : null });
    const attributes = { "data-focus": `hear ${side}`, "aria-description": describe(passage) };
    const choice = menu(side ? "Second passage" : "First passage", options, passage, choose);
    const listen = button("button", "Hear", () => hear(passage), attributes);
    return html("div.group", passage.letter && badge(passage), choice, listen);
  });
  const width = rems / (COMPARED_SIZE * REM_PER_UNIT);
  const pairs = alignedLines(found.columns, width).map((lines) => {
    const fitted = Math.max(width, ...lines.map((line) => line?.width ?? 0));
    const sides = lines.map((line, side) => {
      const mark = chosen[side].letter ? badge(chosen[side]) : html("b", String(side + 1));
      return line && html("div.side", mark, html("div", drawing(line, colours[side], fitted)));
    });
    return html("div.pair", sides);
  });
  const words = verdict(
    found,
    passages.some(({ last }, side) => last < chosen[side].last),
  );
  const heading = state.returns && returnButtons(chosen);
  if (state.returns?.length === 0 && chosen[0].key === chosen[1].key)
    return [heading, html("div.choices", choices)];
  return [heading, html("div.choices", choices, html("p.verdict", words)), html("div.pairs", pairs)];
}

export function startCompare() {
  const box = byId("compare");
  view("labels compared returns part tab width", () => {
    if (state.tab !== "compare") fill(box);
    else if (!canCompare()) fill(box, html("p.empty", "There is only one section."));
    else drawFirst(fill(box, comparison(box.clientWidth / remPixels() - 3)), 6);
  });
  // Selecting a third division or section compares that one.
  view("selection", () => {
    const { selection } = state;
    if (!COMPARED_LEVELS.includes(selection?.kind) || layers().section.length < 2) return;
    if (comparedPassages().some(({ key }) => key === selection.key)) return;
    update({ compared: pairFor(spanAt(selection.kind, selection.first)), returns: null });
  });
  view("time", () => {
    const reached = state.tab === "compare" && placeCursor(box.querySelectorAll(".drawing"));
    if (reached) reveal(box.querySelector(".pairs"), reached.closest(".pair"));
  });
}
