// A card for each pattern and each motif. That of the chosen pattern opens into a stack of its statements.

const MOST_BARS_ON_CARD = 4;
const PLACES_ON_CARD = 12;
const PLACES_ON_PAPER = 24;

/** The opening of a long statement, since a card has room for no more. */
function opening(passage) {
  if (!passage.notes || passage.last - passage.first < MOST_BARS_ON_CARD) return passage;
  return passageOfNotes(
    piece,
    passage.line.filter(({ bar }) => bar < passage.first + MOST_BARS_ON_CARD),
  );
}

function ideaFigure({ typical, colour, layer }) {
  const colourOf = layer === "pattern" ? colouring(typical.notes, colour) : () => "var(--ink)";
  return figure(lineOf(opening(typical)), colourOf);
}

function summaryOf(idea) {
  if (idea.layer === "pattern") {
    const noteCount = idea.typical.line.length;
    return `${counted(idea.places.length, "statement")} · ${counted(noteCount, "note")}`;
  }
  const doubtful = [...idea.doubtful].filter((bar) => !piece.isReplay(bar)).length;
  const words = [
    counted(idea.barCount, "bar"),
    idea.length > 1 && `${idea.length}‑bar figure`,
    doubtful && `${doubtful} doubtful`,
  ];
  return words.filter(Boolean).join(" · ");
}

/** How many statements each part has. */
function partCounts({ places }) {
  const counts = partIndexes.map((part) => [part, places.filter(({ parts }) => parts.includes(part)).length]);
  const words = counts
    .filter(([, count]) => count)
    .map(([part, count]) => html("span", `${partName(part)} ×${count}`));
  return html("p.part-counts", words);
}

function placeButtons(idea, mostShown) {
  const text = (place) =>
    idea.layer === "pattern" ? String(piece.numbersOf(place)[0]) : piece.barRanges(place);
  const places = runsOf(idea.places, (a, b) => text(a) === text(b)).map(([place]) => place);
  const buttons = places.slice(0, mostShown).map((place) =>
    button("button.place", text(place), () => hear(place), {
      "data-passage": place.key,
      "data-focus": place.key,
    }),
  );
  const more = places.length > mostShown && html("span", `and ${places.length - mostShown} more`);
  const isOneBar = places.length === 1 && (idea.layer === "pattern" || idea.barCount === 1);
  return html("div.places", html("span", isOneBar ? "Bar" : "Bars"), buttons, more);
}

/** The room that the clefs and keys of some passages need. */
function widestHead(passages) {
  const bars = passages.flatMap(
    ({ first }) => engravedBetween(piece, piece.edges[first], piece.edges[first + 1]) ?? [],
  );
  return most([0, ...bars.map((bar) => headWidthOf(piece, bar))]);
}

/** Every statement in time order, with the first notes one above another. */
function stack(pattern) {
  const statements =
    state.correcting && !state.printing
      ? pattern.statements.filter(({ isReplay }) => !isReplay)
      : pattern.places;
  const headWidth = widestHead(statements);
  const lines = statements.map((statement) => lineOf(statement, { headWidth, top: 0 }));
  // A few that are drawn out may overhang, so that they do not make all the others small.
  const fitted = lines.map(({ width }) => width).sort((a, b) => a - b)[Math.floor(0.9 * lines.length)];
  return html(
    "ol.stack",
    statements.map((statement, i) =>
      statementRow(pattern, statement, figure(lines[i], colouring(statement.notes, pattern.colour), fitted)),
    ),
  );
}

function statementRow(pattern, statement, drawing) {
  const { key } = statement;
  const isStruck = !pattern.played.includes(statement);
  const action = (name, text, onclick) => button("button", text, onclick, { "data-focus": `${key} ${name}` });
  const actions = [
    action("alone", "Alone", () => hear(statement, { isAlone: true })),
    action("context", "In context", () => hear(statement, { inContext: true })),
    state.correcting &&
      action("strike", isStruck ? "Restore" : "Strike out", () =>
        correct(toggleStatement(state.labels, statement)),
      ),
  ];
  const [number] = piece.numbersOf(statement);
  const place = [html("b", `Bar ${number}`), hasParts && ` · ${partNames(statement.parts)}`];
  return html(
    `li.statement-row${isStruck ? ".struck" : ""}`,
    { "data-passage": key },
    html("div.caption", html("p", place), html("div.actions", actions)),
    html("p.relation", relationOf(statement).words),
    html("div.sideways", { onclick: () => hear(statement) }, drawing),
  );
}

function card(idea) {
  const isChosen = idea.key === state.chosen;
  const isStacked = isChosen && idea.layer === "pattern";
  const heading = html(
    "span.card-heading",
    badge(idea),
    html("span.title", idea.title),
    html("span.summary", summaryOf(idea)),
  );
  const contents = [heading, !isStacked && html("span.cropped", ideaFigure(idea))];
  const choose = button("button.choose", contents, () => hear(idea.typical), {
    "aria-pressed": isChosen,
    "data-focus": idea.key,
  });
  const actions = html(
    "div.actions",
    button("button", "Hear all", () => hearAll(idea), { "data-focus": `${idea.key} all` }),
    isChosen && button("button", "✕", clear, { "aria-label": "Close", title: "Close (Esc)" }),
  );
  return html(
    `article.card${isChosen ? ".chosen" : ""}`,
    { style: { "--colour": idea.colour } },
    html(`div.card-top${isStacked ? ".pinned" : ""}`, choose, actions),
    hasParts && idea.layer === "pattern" && partCounts(idea),
    isStacked
      ? stack(idea)
      : placeButtons(idea, isChosen ? Infinity : state.printing ? PLACES_ON_PAPER : PLACES_ON_CARD),
  );
}

function patternCards() {
  const patterns = layers().patterns.filter(({ places }) => places.length || state.correcting);
  return patterns.length
    ? patterns.map(card)
    : html("p.empty", "No pattern was found: no figure of notes comes back often enough.");
}

/** Of the chosen part, or of each. `keep` may thin a part's motifs out. */
function motifCards(keep = (motifs) => motifs) {
  return (state.part === null ? listedParts() : [state.part]).map((part) => {
    const { motifs } = layers().parts[part];
    const cards = motifs.length
      ? keep(motifs).map(card)
      : html("p.empty", "No motif was found: no bar is like another.");
    return [hasParts && html("h3.part-heading", partName(part)), cards];
  });
}

function startCards() {
  const box = byId("cards");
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
    const statement = foundStatements[pattern].find((other) => other.written === written);
    return box.querySelector(`.statement-row[data-passage="${statement.key}"]`);
  };
  view(
    "selection",
    () => selectedRow() && reveal(box, selectedRow(), box.querySelector(".pinned").offsetHeight),
  );
  view("time", () => {
    const sounding =
      state.tab !== "compare" && placeFigureCursor(selectedRow()?.querySelectorAll(".figure") ?? []);
    if (sounding) followFigureCursor(sounding.parentNode);
  });
}
