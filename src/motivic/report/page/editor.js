// The strip of controls that correct whatever is selected.

import { correct, moveStart, redo, select, undo } from "./actions.js";
import { actionMenu, editButton, editGroup, stepper, textField } from "./controls.js";
import {
  addBoundary,
  changePattern,
  kindAt,
  motifLabel,
  moveBars,
  relabelSpan,
  removeBoundary,
  renameMotif,
  roomOf,
  startingAt,
  toggleStatement,
  unusedLabel,
} from "./corrections.js";
import { byId, fill, html } from "./elements.js";
import { isHarmony } from "./harmony.js";
import { harmonyEditor, harmonyOfBars } from "./harmonyEditor.js";
import { formNaming, layers, spanAt } from "./layers.js";
import { capitalised, range, unique } from "./lists.js";
import { data } from "./music.js";
import { bars, partOptions, piece } from "./piece.js";
import { save } from "./saving.js";
import { state, update, view } from "./state.js";

const HINT =
  "Select some bars, or any mark on the timeline or under the staves, to correct it. Drag a grip to move a boundary.";

/** Controls that start a span at a bar or, if one starts there, move or remove that boundary. */
function boundaryControls(kind, bar) {
  const { labels } = state;
  const change = (correction) => () => correct(correction(labels, kind, bar), { kind, bar });
  if (!bar) return null;
  if (!startingAt(labels, kind, bar)) {
    return editButton(`Start a ${kind} at bar ${piece.numbers[bar]}`, change(addBoundary));
  }
  const [earliest, latest] = roomOf(labels, bar);
  const targets = [bar - 1, bar + 1].map((to) => (to < earliest || to > latest ? null : to));
  return [
    stepper(kind, "bar", piece.numbersOf(spanAt(kind, bar))[0], targets, (to) => moveStart(kind, bar, to)),
    kindAt(labels, bar) === kind && editButton(`Join to the ${kind} before`, change(removeBoundary)),
  ];
}

// Each kind of selection has its `fields` and its other `controls`.

function spanEditor(/** @type {Passage} */ { kind, index, bareLetter, name, varied, first }) {
  const relabel = (labels, changes) => relabelSpan(labels, layers(labels)[kind][index], changes);
  const setLetter = (labels, text) => {
    const [, typed, prime] = text.match(/^(.+?)(['′’]?)$/s);
    const label = layers(labels)[kind].find((other) => other.bareLetter === typed)?.label ?? typed;
    return relabel(labels, prime ? { label, varied: true } : { label });
  };
  const setName = (labels, text) => relabel(labels, { name: text || null });
  const toggle = () => correct(relabel(state.labels, { varied: !varied }));
  const letterField = textField("Letter", bareLetter, setLetter, { size: 3 });
  const nameField = kind !== "phrase" && textField("Name", name ?? "", setName, { isOptional: true });
  const variedSwitch = editButton("Varied", toggle, { class: "switch", "aria-pressed": varied });
  const opensDivision = kind === "section" && kindAt(state.labels, first) === kind;
  return {
    fields: [html("b", capitalised(kind)), letterField, nameField],
    controls: [
      variedSwitch,
      boundaryControls(kind, first),
      opensDivision && boundaryControls("division", first),
    ],
  };
}

function formField() {
  const rename = (labels, text) => ({ ...labels, formName: text || null });
  return textField("Name of the form", formNaming().form ?? "", rename, { isOptional: true });
}

function motifEditor(/** @type {Passage} */ { first, last, part }) {
  const title = html("b", "Motif");
  if (part === null) {
    const parts = partOptions.map(([part, name]) => [() => select(bars(first, last, part)), name]);
    return { fields: title, controls: actionMenu("Part to correct", "Choose a part…", parts) };
  }
  const { motifs, motifOfBar } = layers().parts[part];
  const sounding = new Set(data.parts[part].sounding);
  const own = range(first, last).filter((bar) => sounding.has(bar) || motifOfBar.has(bar));
  const [motif, ...others] = unique(own.map((bar) => motifOfBar.get(bar)));
  const moveTo = (label) => () => {
    correct(moveBars(state.labels, part, own.length ? own : range(first, last), label));
  };
  const rename = (labels, label) =>
    renameMotif(labels, layers(labels).parts[part].motifOfBar.get(own[0]), label);
  return {
    fields: [title, motif && !others.length && textField("Name", motif.label, rename)],
    controls: actionMenu("Move to motif", last > first ? "Move these bars to…" : "Move this bar to…", [
      ...motifs.map(({ label, title }) => [moveTo(label), title]),
      [moveTo(unusedLabel(state.labels.motifs[part], motifLabel)), "A new motif"],
      [moveTo(null), "No motif"],
    ]),
  };
}

function statementEditor(/** @type {Passage} */ statement) {
  const { index, label, played } = layers().patterns[statement.pattern];
  const rename = (labels, label) => changePattern(labels, index, { label });
  const toggle = () => correct(toggleStatement(state.labels, statement));
  const text = played.includes(statement) ? "Strike out this statement" : "Restore this statement";
  return {
    fields: [html("b", "Pattern"), textField("Name", label, rename)],
    controls: editButton(text, toggle, { "data-focus": "statement" }),
  };
}

function editorOf(/** @type {Passage} */ selection) {
  if (!selection) return { fields: layers().section.length > 0 && formField(), controls: html("p", HINT) };
  if (selection.kind === "statement") return statementEditor(selection);
  if (isHarmony(selection.kind)) return harmonyEditor(selection);
  if (selection.kind !== "bars") return spanEditor(selection);
  const { fields, controls } = data.hasMotifs ? motifEditor(selection) : {};
  const boundaries = ["section", "phrase"].map(
    (kind) => selection.first > 0 && editGroup(capitalised(kind), boundaryControls(kind, selection.first)),
  );
  return { fields, controls: [controls, boundaries, harmonyOfBars(selection)] };
}

function drawEditor() {
  byId("correct").ariaPressed = String(state.correcting);
  byId("editor").hidden = !state.correcting;
  const { fields, controls } = state.correcting ? editorOf(state.selection) : {};
  // A field stays while it is typed in. Meanwhile only Hear all moves the selection, within one idea.
  if (!byId("editor-fields").contains(document.activeElement)) fill(byId("editor-fields"), fields);
  fill(byId("editor-buttons"), controls);
}

export function startEditor() {
  const isUnsaved = () => state.labels !== state.saved;
  byId("correct").onclick = () => update({ correcting: !state.correcting });
  for (const [id, action] of Object.entries({ undo, redo, save })) byId(id).onclick = action;
  view("correcting labels selection", drawEditor);
  view("labels saved past future correcting", () => {
    byId("undo").disabled = !state.past.length;
    byId("redo").disabled = !state.future.length;
    byId("save").hidden = !state.correcting && !isUnsaved();
    byId("save").classList.toggle("unsaved", isUnsaved());
  });
  addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
}
