// Puts the report together: its toolbar, tabs, keys and handout, and the state in which it opens.

import { actionKeys, choosePart, goToBars, loopHere, playOn, redo, windowFrom } from "./actions.js";
import { motifCards, patternCards, startCards } from "./cards.js";
import { canCompare, comparison, showReturns, startCompare } from "./compare.js";
import { startEditor, undoAnything } from "./editor.js";
import { allOf, button, byId, fill, html, menu, remPixels, setStyle } from "./elements.js";
import { startFollowing, toggleFollowing } from "./following.js";
import { chosenIdea, foundLabels, layers } from "./layers.js";
import { least, most } from "./lists.js";
import { data } from "./music.js";
import { hasParts, listedParts, partOptions, piece } from "./piece.js";
import { openingWindow, startRoll } from "./roll.js";
import { save } from "./saving.js";
import { hasScore, scoreLines, scoreSystems, showsChords, startScore } from "./score.js";
import { state, update, view } from "./state.js";
import { formInWords, startSynopsis } from "./synopsis.js";
import { startWholePiece, timelineStyle, wholePiece } from "./timeline.js";
import { startPage } from "./transport.js";
import { describe } from "./words.js";
import { startWorkbench } from "./workbench.js";

const PAPER_REMS = 56;
const MOST_PRINTED_LINES = 24; // a longer score is left out of the handout, unless its chords are shown
const TOO_LONG =
  "The score is left out, as it is long. To print it too, choose one part, or put numerals under its staves.";
const NO_STAVES = "The score is left out, as this piece cannot be put on staves whole.";
const LEAST_STAGE_REMS = 16; // of the first screen
const PRINTED_MOTIF_ROWS = 4; // of three cards each, shared among the parts

const canFollow = Boolean(data.served && data.file.patterns);
const hasPatternShelf = () => state.labels.patterns.length > 0 || !data.hasMotifs;

/** A row of buttons, of which one is pressed. `offered()` gives pairs of a value of the field and its text. */
function startTabs(field, choose, offered) {
  const tab = ([value, text]) => {
    const attributes = { "aria-pressed": state[field] === value, "data-focus": `${field} ${value}` };
    return button("button", text, () => choose(value), attributes);
  };
  view(`${field} labels compared`, () => fill(byId(`${field}-tabs`), offered().filter(Boolean).map(tab)));
}

/** The likeness plots open on the whole piece, and the roll close enough to read. */
function chooseTab(tab) {
  if (tab === "likeness") update({ tab, shelf: "motif", window: windowFrom(piece.start, Infinity) });
  else update({ tab, window: state.tab === "likeness" ? openingWindow() : state.window });
}

const showReturnsOfSelection = () => state.selection && showReturns(state.selection);

function startToolbar() {
  view("part", () => {
    const parts = [[null, "All parts"], ...partOptions];
    fill(byId("part"), hasParts && menu("Part", parts, state.part, choosePart));
  });
  view("labels chordNames", () => {
    const names = [
      [null, "No chords"],
      ["numeral", "Roman numerals"],
      ["symbol", "Chord symbols"],
    ];
    const choose = (chordNames) => update({ chordNames });
    fill(
      byId("chord-names"),
      layers().key.length > 0 && menu("Under the staves", names, state.chordNames, choose),
    );
  });
  view("selection labels", () => {
    byId("status").textContent = state.selection ? describe(state.selection) : "";
  });
  const field = byId("go-to");
  view("time selection", () => {
    const { time, selection } = state;
    const text = String(
      (time === null ? selection && piece.numbersOf(selection)[0] : piece.numberAt(time)) ?? "",
    );
    if (field.placeholder !== text) field.placeholder = text;
  });
  field.oninput = () => field.setCustomValidity("");
  field.onchange = () => {
    if (!field.value) return;
    if (goToBars(field.value)) {
      field.value = "";
      byId("stage").scrollIntoView({ block: "nearest" });
      return field.blur();
    }
    const numbers = piece.numbered.map(({ number }) => number);
    field.setCustomValidity(`Type a bar from ${least(numbers)} to ${most(numbers)}, or a run such as 1-4.`);
    field.reportValidity();
  };
  field.onkeydown = ({ key }) => {
    if (key === "Escape") field.value = "";
  };
  byId("print").onclick = () => print();
  byId("returns").onclick = showReturnsOfSelection;
  view("selection", () => (byId("returns").hidden = !state.selection));
}

/** What is printed in place of the page. */
function handout() {
  const part = (title, ...contents) => html("section", html("h2", title), contents);
  const chosen = chosenIdea();
  const partCount = state.part === null ? listedParts().length : 1;
  const share = 3 * Math.max(1, Math.floor(PRINTED_MOTIF_ROWS / partCount));
  const commonest = (motifs) => {
    const kept = motifs.toSorted((a, b) => b.barCount - a.barCount).slice(0, share);
    return motifs.filter((motif) => kept.includes(motif) || motif === chosen);
  };
  const width = (PAPER_REMS - parseFloat(timelineStyle()["--names"])) * remPixels();
  const isCompared = state.tab === "compare" && canCompare();
  const printsScore =
    hasScore && (showsChords() || scoreLines(PAPER_REMS, state.part).length <= MOST_PRINTED_LINES);
  return [
    html("div.form", formInWords(width)),
    html("div.timeline", { style: timelineStyle() }, wholePiece(width)),
    layers().patterns.length > 0 && part("Patterns", html("div.cards", patternCards())),
    data.hasMotifs && part("The commonest motifs", html("div.cards", motifCards(commonest))),
    isCompared && part("Two passages compared", comparison(PAPER_REMS - 3)),
    printsScore
      ? part("Score", scoreSystems(PAPER_REMS))
      : html("p.left-out", hasScore ? TOO_LONG : NO_STAVES),
  ];
}

view("tab", () => {
  for (const panel of allOf("[data-tabs]")) panel.hidden = !panel.dataset.tabs.includes(state.tab);
});
startTabs("tab", chooseTab, () => [
  hasScore && ["score", "Score"],
  ["roll", "Piano roll"],
  canCompare() && ["compare", "Compare"],
  data.hasMotifs && ["likeness", "Likeness"],
]);
const shelves = () => [hasPatternShelf() && ["pattern", "Patterns"], data.hasMotifs && ["motif", "Motifs"]];
const chooseShelf = (shelf) => update({ shelf, openRows: { ...state.openRows, [shelf]: true } });
startTabs("shelf", chooseShelf, shelves);
startToolbar();
startWholePiece();
startSynopsis();
if (hasScore) startScore();
startRoll();
startCompare();
startCards();
if (data.file) startEditor();
if (data.served) startWorkbench();
if (canFollow) startFollowing();
view("printing", () => fill(byId("handout"), state.printing && handout()));
view("selection labels chosen shelf part correcting width", () => {
  for (const element of allOf("[data-passage]")) {
    element.ariaCurrent = String(element.dataset.passage === state.selection?.key);
  }
});

const keys = {
  ...actionKeys,
  g: () => byId("go-to").focus(),
  r: showReturnsOfSelection,
  f: canFollow && toggleFollowing,
  "Ctrl+z": (event) => (event.shiftKey ? redo() : undoAnything()),
  "Ctrl+y": redo,
  "Ctrl+s": data.served ? () => {} : data.file && save,
};
// After new barlines, the page is made anew in the midst of correcting.
const correcting = Boolean(history.state?.correcting);
const uncorrected = {
  labels: foundLabels,
  saved: foundLabels,
  past: [],
  future: [],
  correcting,
  namesOne: false,
};
const shelf = data.patterns.length || !data.hasMotifs ? "pattern" : "motif";
const shown = { shelf, openRows: { [shelf]: true }, tab: hasScore ? "score" : "roll", home: data.file?.key };
const stage = { window: openingWindow(), width: byId("stage").clientWidth, following: false, picked: [] };
startPage(
  { ...uncorrected, ...shown, ...stage, chosen: null, part: null, chordNames: null },
  { playOn, onLoop: loopHere, keys },
);
// The first screen shows music, even if those rows must wait, and the end of a long form must be scrolled to.
const lackingPixels = () => byId("stage").offsetTop + LEAST_STAGE_REMS * remPixels() - innerHeight;
if (lackingPixels() > 0) update({ openRows: {} });
if (lackingPixels() > 0)
  setStyle(byId("form"), { "--room": `${byId("form").clientHeight - lackingPixels()}px` });
new ResizeObserver(() => {
  const width = byId("stage").clientWidth;
  if (width) requestAnimationFrame(() => update({ width }));
}).observe(byId("stage"));
new ResizeObserver(([{ target }]) => {
  requestAnimationFrame(() => setStyle(document.body, { "--toolbar": `${target.clientHeight}px` }));
}).observe(allOf(".toolbar")[0]);
