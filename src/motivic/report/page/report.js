// Puts the report together: its toolbar, tabs, keys and handout, and the state in which it opens.

import { actionKeys, choosePart, goToBars, loopHere, playOn, windowFrom } from "./actions.js";
import { motifCards, patternCards, startCards } from "./cards.js";
import { comparison, startCompare } from "./compare.js";
import { startEditor } from "./editor.js";
import { allOf, button, byId, fill, html, menu, remPixels } from "./elements.js";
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

const PAPER_REMS = 56;
const MOST_PRINTED_LINES = 24; // a longer score is left out of the handout, unless its chords are shown
const PRINTED_MOTIF_ROWS = 4; // of three cards each, shared among the parts

const hasPatternShelf = data.patterns.length > 0 || !data.hasMotifs;

/** A row of buttons, of which one is pressed. `offered()` gives pairs of a value of the field and its text. */
function startTabs(field, choose, offered) {
  const tab = ([value, text]) => {
    const attributes = { "aria-pressed": state[field] === value, "data-focus": `${field} ${value}` };
    return button("button", text, () => choose(value), attributes);
  };
  view(`${field} labels`, () => fill(byId(`${field}-tabs`), offered().filter(Boolean).map(tab)));
}

/** The likeness plots open on the whole piece, and the roll close enough to read. */
function chooseTab(tab) {
  if (tab === "likeness") update({ tab, shelf: "motif", window: windowFrom(piece.start, Infinity) });
  else update({ tab, window: state.tab === "likeness" ? openingWindow() : state.window });
}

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
  const isCompared = state.tab === "compare" && layers().section.length > 1;
  const printsScore =
    hasScore && (showsChords() || scoreLines(PAPER_REMS, state.part).length <= MOST_PRINTED_LINES);
  return [
    html("div.form", formInWords(width)),
    html("div.timeline", { style: timelineStyle() }, wholePiece(width)),
    layers().patterns.length > 0 && part("Patterns", html("div.cards", patternCards())),
    data.hasMotifs && part("The commonest motifs", html("div.cards", motifCards(commonest))),
    isCompared && part("Two sections compared", comparison(PAPER_REMS - 3)),
    printsScore && part("Score", scoreSystems(PAPER_REMS)),
  ];
}

view("tab", () => {
  for (const panel of allOf("[data-tabs]")) panel.hidden = !panel.dataset.tabs.includes(state.tab);
});
startTabs("tab", chooseTab, () => [
  hasScore && ["score", "Score"],
  ["roll", "Piano roll"],
  layers().section.length > 1 && ["compare", "Compare sections"],
  data.hasMotifs && ["likeness", "Likeness"],
]);
const shelves = [hasPatternShelf && ["pattern", "Patterns"], data.hasMotifs && ["motif", "Motifs"]];
const chooseShelf = (shelf) => update({ shelf });
startTabs("shelf", chooseShelf, () => shelves);
startToolbar();
startWholePiece();
startSynopsis();
if (hasScore) startScore();
startRoll();
startCompare();
startCards();
if (data.file) startEditor();
view("printing", () => fill(byId("handout"), state.printing && handout()));
view("selection labels chosen shelf part correcting width", () => {
  for (const element of allOf("[data-passage]")) {
    element.ariaCurrent = String(element.dataset.passage === state.selection?.key);
  }
});

const keys = { ...actionKeys, g: () => byId("go-to").focus(), "Ctrl+s": data.file && save };
const uncorrected = { labels: foundLabels, saved: foundLabels, past: [], future: [], correcting: false };
const shown = { shelf: hasPatternShelf ? "pattern" : "motif", tab: hasScore ? "score" : "roll" };
const stage = { window: openingWindow(), width: byId("stage").clientWidth };
startPage(
  { ...uncorrected, ...shown, ...stage, chosen: null, part: null, chordNames: null },
  { playOn, onLoop: loopHere, keys },
);
new ResizeObserver(() => {
  const width = byId("stage").clientWidth;
  if (width) requestAnimationFrame(() => update({ width }));
}).observe(byId("stage"));
