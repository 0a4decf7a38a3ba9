// A card for each pattern and each motif. That of the chosen pattern opens into a stack of its statements.

import { correct, hear, hearAll } from "./actions.js";
import { engravedIn, headWidthOf } from "./cells.js";
import { toggleStatement } from "./corrections.js";
import { colouring, drawFirst, drawing, lineOf, placeCursor } from "./drawings.js";
import { button, byId, fill, html, reveal, rove } from "./elements.js";
import { layers, relationOf } from "./layers.js";
import { ascending, capitalised, counted, joined, runsOf } from "./lists.js";
import { passageOfNotes } from "./music.js";
import { bars, hasParts, listedParts, partIndexes, partName, piece } from "./piece.js";
import { state, view } from "./state.js";
import { clear } from "./transport.js";
import { badge, partNames } from "./words.js";

const MOST_BARS_ON_CARD = 4;
const PLACES_ON_CARD = 12;
const PLACES_ON_PAPER = 24;

/** The opening of a long statement, since a card has room for no more. */
function opening(/** @type {Passage} */ passage) {
  if (!passage.notes || passage.last - passage.first < MOST_BARS_ON_CARD) return passage;
  const notes = passage.line.filter(({ bar }) => bar < passage.first + MOST_BARS_ON_CARD);
  return passageOfNotes(piece, notes);
}

function ideaDrawing({ typical, colour, layer }) {
  const colourOf = layer === "pattern" ? colouring(typical.notes, colour) : () => "var(--ink)";
  return drawing(lineOf(opening(typical)), colourOf);
}

function summaryOf(/** @type {Idea} */ { layer, places, typical, barCount, length, doubtful }) {
  if (layer === "pattern")
    return joined([counted(places.length, "statement"), counted(typical.line.length, "note")]);
  const count = [...doubtful].filter((bar) => !piece.isReplay(bar)).length;
  return joined([
    counted(barCount, "bar"),
    length > 1 && `${length}‑bar figure`,
    count && `${count} doubtful`,
  ]);
}

/** How many statements each part has. */
function partCounts({ places }) {
  const counts = partIndexes.map((part) => places.filter(({ parts }) => parts.includes(part)).length);
  const words = counts.map((count, part) => count > 0 && html("span", `${partName(part)} ×${count}`));
  return html("p.part-counts", words);
}

function placeButtons(idea, mostShown, part = null) {
  const text = (place) => (idea.layer === "pattern" ? piece.numbersOf(place)[0] : piece.barRanges(place));
  const places = runsOf(idea.places, (a, b) => text(a) === text(b)).map(([place]) => place);
  const buttons = places.slice(0, mostShown).map((place) => {
    const attributes = { "data-passage": place.key, "data-focus": place.key, tabindex: -1 };
    return button("button.place", text(place), () => hear(place), attributes);
  });
  const more = places.length > mostShown && html("span", `and ${places.length - mostShown} more`);
  const isOneBar = places.length === 1 && (idea.layer === "pattern" || idea.barCount === 1);
  const noun = isOneBar ? "bar" : "bars";
  return html(
    "div.places",
    html("span", part === null ? capitalised(noun) : `${partName(part)}, ${noun}`),
    buttons,
    more,
  );
}

/** On paper there is no pointer to ask who plays a statement. */
function placesByPart(/** @type {Idea} */ idea, mostShown) {
  return partIndexes.map((part) => {
    const places = idea.places.filter(({ parts }) => parts.includes(part));
    return places.length > 0 && placeButtons({ ...idea, places }, mostShown, part);
  });
}

/** Every statement in time order, with the first notes one above another. */
function stack(/** @type {Idea} */ pattern) {
  const showsStruck = state.correcting && !state.printing;
  const statements = showsStruck ? pattern.statements.filter(({ isReplay }) => !isReplay) : pattern.places;
  const firstBars = statements.flatMap(({ first }) => engravedIn(bars(first)) ?? []);
  const options = { headWidth: headWidthOf(piece, firstBars), top: 0 };
  const lines = statements.map((statement) => lineOf(statement, options));
  // A few that are drawn out may overhang, so that they do not make all the others small.
  const fitted = lines.map(({ width }) => width).sort(ascending)[Math.floor(0.9 * lines.length)];
  const rows = statements.map((statement, i) => statementRow(pattern, statement, lines[i], fitted));
  return html("ol.stack", rows);
}

function statementRow(/** @type {Idea} */ pattern, /** @type {Passage} */ statement, line, fitted) {
  const { key, parts, notes } = statement;
  const isStruck = !pattern.played.includes(statement);
  const action = (name, text, onclick) => button("button", text, onclick, { "data-focus": `${key} ${name}` });
  const toggle = () => correct(toggleStatement(state.labels, statement));
  const actions = [
    action("alone", "Alone", () => hear(statement, { isAlone: true })),
    action("context", "In context", () => hear(statement, { inContext: true })),
    state.correcting && action("strike", isStruck ? "Restore" : "Strike out", toggle),
  ];
  const drawn = drawing(line, colouring(notes, pattern.colour), fitted);
  const place = [html("b", `Bar ${piece.numbersOf(statement)[0]}`), hasParts && ` · ${partNames(parts)}`];
  return html(
    `li.statement-row${isStruck ? ".struck" : ""}`,
    { "data-passage": key },
    html("div.caption", html("p", place), html("div.actions", actions)),
    html("p.relation", relationOf(statement).words),
    html("div.sideways", { onclick: () => hear(statement) }, drawn),
  );
}

function card(/** @type {Idea} */ idea) {
  const { key, layer, title, typical } = idea;
  const [isChosen, isStacked] = [key === state.chosen, key === state.chosen && layer === "pattern"];
  const heading = [badge(idea), html("span.title", title), html("span.summary", summaryOf(idea))];
  const contents = [
    html("span.card-heading", heading),
    !isStacked && html("span.cropped", ideaDrawing(idea)),
  ];
  const attributes = { "aria-pressed": isChosen, "data-focus": key };
  const choose = button("button.choose", contents, () => hear(typical), attributes);
  const actions = [
    button("button", "Hear all", () => hearAll(idea), { "data-focus": `${key} all` }),
    isChosen && button("button", "✕", clear, { "aria-label": "Close", title: "Close (Esc)" }),
  ];
  const mostPlaces = isChosen ? Infinity : state.printing ? PLACES_ON_PAPER : PLACES_ON_CARD;
  const isInParts = hasParts && layer === "pattern";
  const isByPart = isInParts && state.printing && !isStacked;
  return html(
    `article.card${isChosen ? ".chosen" : ""}`,
    { style: { "--colour": idea.colour } },
    html(`div.card-top${isStacked ? ".pinned" : ""}`, choose, html("div.actions", actions)),
    isInParts && !isByPart && partCounts(idea),
    isStacked ? stack(idea) : isByPart ? placesByPart(idea, mostPlaces) : placeButtons(idea, mostPlaces),
  );
}

export function patternCards() {
  const patterns = layers().patterns.filter(({ places }) => places.length || state.correcting);
  if (patterns.length) return patterns.map(card);
  return html("p.empty", "No pattern was found: no figure of notes comes back often enough.");
}

/** Of the chosen part, or of each. `keep` may thin a part's motifs out. */
export function motifCards(keep = (motifs) => motifs) {
  return (state.part === null ? listedParts() : [state.part]).map((part) => {
    const cards = keep(layers().parts[part].motifs).map(card);
    const empty = !cards.length && html("p.empty", "No motif was found: no bar is like another.");
    return [hasParts && html("h3.part-heading", partName(part)), cards, empty];
  });
}

export function startCards() {
  const box = byId("cards");
  rove(box, ".card-top, .statement-row");
  let [chosenShown, shelfShown] = [null, null];
  view("labels chosen shelf part correcting", () => {
    const { scrollTop } = box;
    fill(box, state.shelf === "pattern" ? patternCards() : motifCards());
    drawFirst(box, 12);
    box.scrollTop = state.shelf === shelfShown ? scrollTop : 0;
    const chosen = box.querySelector(".chosen");
    if (chosen && state.chosen !== chosenShown) reveal(box, chosen);
    [chosenShown, shelfShown] = [state.chosen, state.shelf];
  });
  const selectedRow = () => {
    const { kind, pattern, written } = state.selection ?? {};
    if (kind !== "statement") return null;
    const statement = layers().patterns[pattern]?.statements.find((other) => other.written === written);
    return statement && box.querySelector(`.statement-row[data-passage="${statement.key}"]`);
  };
  const covered = () => box.querySelector(".pinned").clientHeight;
  view("selection", () => selectedRow() && reveal(box, selectedRow(), covered()));
  view("time", () => state.tab !== "compare" && placeCursor(selectedRow()?.querySelectorAll(".drawing")));
}
