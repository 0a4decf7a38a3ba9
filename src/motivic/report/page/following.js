// Following an idea of one's own. The workbench finds its statements, and they become a pattern like any other.

import { correct, select } from "./actions.js";
import { showReturns } from "./compare.js";
import { actionMenu, editButton, editGroup } from "./controls.js";
import { changePattern, unusedLabel } from "./corrections.js";
import { byId, fill, html } from "./elements.js";
import { layers } from "./layers.js";
import { counted } from "./lists.js";
import { notesOf } from "./music.js";
import { pickedNotes } from "./picking.js";
import { piece } from "./piece.js";
import { hasScore } from "./score.js";
import { state, update, view } from "./state.js";
import { askForPattern, whenSaved } from "./workbench.js";

const patternLabel = (n) => `P${n + 1}`;
const rowsOf = (notes) => notes.map(({ row }) => row);
const statementRows = (/** @type {Passage} */ { line, notes }) => [rowsOf(line), rowsOf([...line, ...notes])];

/** What the workbench needs to know of a pattern in order to change it. */
const patternRows = (/** @type {Idea} */ { index, typical, played, statements }) => ({
  figure: [statementRows(typical)],
  kept: played.map(statementRows),
  struck: [
    ...(state.labels.patterns[index].struckEarlier ?? []),
    ...statements.filter((each) => !played.includes(each)).map(statementRows),
  ],
});

/** Asks for a new pattern, or for the one of an `index` anew. `asked` is called once earlier requests are done. */
function findPattern(asked, index = null) {
  return whenSaved(async () => {
    const question = asked();
    const found = await askForPattern(question);
    const { labels } = state;
    const label = unusedLabel(labels.patterns, patternLabel);
    const added = { ...labels, patterns: [...labels.patterns, { label, struck: [], found }] };
    const anew = { struck: [], struckEarlier: question.struck, found };
    const changed = index === null ? added : changePattern(labels, index, anew);
    const { typical, played } = layers(changed).patterns.at(index ?? -1);
    const shown = played.find(({ line }) => line.some(({ row }) => state.picked.includes(row)));
    correct(changed, { kind: "statement", selected: shown ?? typical });
    update({ picked: [], following: false });
    select(state.selection);
  });
}

let moving = Promise.resolve();

/** Buttons that move either end of a pattern's figure by a note. */
export function endControls(/** @type {Idea} */ { index }) {
  const arrow = (text, end, step) => {
    const steps = [0, 0].with(end, step);
    const label = `${end ? "End" : "Start"} the figure a note ${step > 0 ? "later" : "earlier"}`;
    // Quick presses each start from the figure that the last one gave.
    const move = () => {
      moving = moving.then(() =>
        findPattern(() => ({ ...patternRows(layers().patterns[index]), steps }), index),
      );
    };
    return editButton(text, move, { "aria-label": label, title: label });
  };
  const arrows = (words, end) => html("span.stepper", arrow("◂", end, -1), words, arrow("▸", end, 1));
  return editGroup("Figure", [arrows("first note", 0), arrows("last note", 1)]);
}

/** The notes that were picked, or else those of the selection. */
function chosenNotes() {
  const { selection, part } = state;
  if (state.picked.length || !selection) return pickedNotes();
  const notes = selection.line ?? notesOf({ ...selection, part: selection.part ?? part });
  return { ...selection, notes: notes.filter(({ bar }) => bar >= selection.first) };
}

function drawChoices() {
  const chosen = state.following ? chosenNotes() : null;
  if (!chosen?.notes.length) {
    return fill(byId("follow-choices"), html("p", "Tap a figure's first and last note, or drag across it."));
  }
  const notes = rowsOf(chosen.notes);
  const additions = layers()
    .patterns.filter(({ played }) => played.length)
    .map((pattern) => [
      () => findPattern(() => ({ ...patternRows(pattern), notes }), pattern.index),
      pattern.title,
    ]);
  const words = state.picked.length ? counted(notes.length, "note") : `The tune of ${piece.place(chosen)}`;
  fill(byId("follow-choices"), [
    html("b", words),
    editButton("Follow this", () => findPattern(() => ({ notes }))),
    additions.length > 0 && actionMenu("Add as a statement", "Add as a statement of…", additions),
    editButton("Where do these bars return?", () => showReturns(chosen)),
    state.picked.length > 0 && editButton("Clear", () => update({ picked: [] })),
  ]);
}

/** Notes are picked on the staves or the roll, so one of those comes into sight. */
export function toggleFollowing() {
  const following = !state.following;
  const hasNotes = !following || ["score", "roll"].includes(state.tab);
  update({ following, picked: [], ...(!hasNotes && { tab: hasScore ? "score" : "roll" }) });
  // By then the strip has made the toolbar taller.
  if (following) requestAnimationFrame(() => byId("stage").scrollIntoView({ block: "nearest" }));
}

export function startFollowing() {
  byId("follow").onclick = toggleFollowing;
  byId("typed").onkeydown = ({ key, isComposing }) => {
    const text = byId("typed").value.trim();
    if (key !== "Enter" || isComposing || !text) return;
    findPattern(() => ({ text })).then(() => {
      if (!state.following) byId("typed").value = "";
    });
  };
  view("following", () => {
    byId("follow").ariaPressed = String(state.following);
    if (!state.following) byId("follower").querySelector("input").blur();
    byId("follower").hidden = !state.following;
  });
  view("following picked selection labels part", drawChoices);
}
