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
import { endControls } from "./following.js";
import { isHarmony } from "./harmony.js";
import { harmonyEditor, harmonyOfBars } from "./harmonyEditor.js";
import { formNaming, layers, spanAt } from "./layers.js";
import { capitalised, least, range, unique } from "./lists.js";
import { data } from "./music.js";
import { bars, partOptions, piece } from "./piece.js";
import { save } from "./saving.js";
import { state, update, view } from "./state.js";
import { canUndoBars, changeBars, notify } from "./workbench.js";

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

function spanEditor(/** @type {Passage} */ { kind, index, label, bareLetter, name, varied, first }) {
  const relabel = (labels, changes, isForAll) =>
    relabelSpan(labels, layers(labels)[kind][index], changes, isForAll);
  const setLetter = (labels, text) => {
    const [, typed, prime] = text.match(/^(.+?)(['′’]?)$/s);
    const letter = layers(labels)[kind].find((other) => other.bareLetter === typed)?.label ?? typed;
    return relabel(labels, prime ? { label: letter, varied: true } : { label: letter });
  };
  // A name with a number, such as "Verse 2", can only be meant for this one.
  const setName = (labels, text) =>
    relabel(labels, { name: text || null }, !state.namesOne && !/\d$/.test(text));
  const hasReturns = layers()[kind].some(
    (span) => span.label === label && span.index !== index && !span.isReplay,
  );
  const toggleOne = () => update({ namesOne: !state.namesOne });
  const oneSwitch = editButton("Name only this one", toggleOne, {
    class: "switch",
    "aria-pressed": state.namesOne,
  });
  const toggle = () => correct(relabel(state.labels, { varied: !varied }));
  const letterField = textField("Letter", bareLetter, setLetter, { size: 3 });
  const nameField = kind !== "phrase" && textField("Name", name ?? "", setName, { isOptional: true });
  const variedSwitch = editButton("Varied", toggle, { class: "switch", "aria-pressed": varied });
  const opensDivision = kind === "section" && kindAt(state.labels, first) === kind;
  return {
    fields: [html("b", capitalised(kind)), letterField, nameField],
    controls: [
      nameField && hasReturns && oneSwitch,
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

function titleField() {
  const retitle = (labels, title) => ({ ...labels, title });
  return textField("Title", state.labels.title ?? data.file.title, retitle, { size: 18 });
}

/** How long a quarter note lasts in the file's time: 1, unless a player's tempo is not the file's. */
function quarterAt(bar) {
  const [length, [beats, unit]] = [piece.edges[bar + 1] - piece.edges[bar], data.file.metre.split("/")];
  return Math.abs(8 * length - Math.round(8 * length)) < 1e-3 ? 1 : (length * unit) / (4 * beats) || 1;
}

/** The metre and the first barline, on which the workbench analyses the piece anew. */
function barControls() {
  const firstNote = least(piece.rows.map(({ onset }) => onset));
  const firstBarline = piece.numbered.find(({ number }) => number >= 1)?.start ?? piece.start;
  const quarter = quarterAt(piece.barAt(firstBarline));
  const steps = quarter === 1 ? 100 : 2;
  const length = Math.round((steps * (firstBarline - firstNote)) / quarter) / steps;
  const shown = length < 0 ? "none" : String(length); // where bar 1 starts with a rest
  const metre = html("input", { value: data.file.metre, size: 4, autocomplete: "off" });
  const upbeat = html("input", {
    value: shown,
    size: 4,
    autocomplete: "off",
    title: "In quarter notes, before bar 1",
  });
  const apply = () => {
    const [above, below = 1] = upbeat.value.replace(",", ".").split("/").map(Number);
    const downbeat = upbeat.value === shown ? firstBarline : firstNote + (quarter * above) / below;
    if (!Number.isFinite(downbeat))
      return notify("The upbeat is a number of quarter notes, such as 1 or 0.5.");
    changeBars({ metre: metre.value.trim() || null, downbeat: upbeat.value.trim() ? downbeat : null });
  };
  for (const field of [metre, upbeat]) field.onkeydown = ({ key }) => void (key === "Enter" && apply());
  return editGroup("Bars", [
    html("label", "Metre", metre),
    html("label", "Upbeat", upbeat),
    editButton("Analyse anew", apply),
    data.file.grid === "given" && editButton("Use the bars that Motivic finds", () => changeBars({})),
    data.file.chosen_tracks.length > 0 &&
      editButton("Use every track", () => changeBars({ everyTrack: true })),
  ]);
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
  const pattern = layers().patterns[statement.pattern];
  const { index, label, played } = pattern;
  const remove = () =>
    correct(changePattern(state.labels, index, { struck: [...pattern.statements.keys()] }));
  const rename = (labels, label) => changePattern(labels, index, { label });
  const toggle = () => correct(toggleStatement(state.labels, statement));
  const text = played.includes(statement) ? "Strike out this statement" : "Restore this statement";
  return {
    fields: [html("b", "Pattern"), textField("Name", label, rename)],
    controls: [
      editButton(text, toggle, { "data-focus": "statement" }),
      played.length > 0 && [
        editButton("Strike out the pattern", remove),
        data.served && endControls(pattern),
      ],
    ],
  };
}

function editorOf(/** @type {Passage} */ selection) {
  if (!selection) {
    const fields = [titleField(), layers().section.length > 0 && formField(), data.served && barControls()];
    return { fields, controls: html("p", HINT) };
  }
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

export const undoAnything = () => (canUndoBars() ? changeBars({ undo: true }) : undo());

export function startEditor() {
  const isUnsaved = () => state.labels !== state.saved;
  byId("correct").onclick = () => update({ correcting: !state.correcting });
  for (const [id, action] of Object.entries({ undo: undoAnything, redo, save })) byId(id).onclick = action;
  view("correcting labels selection namesOne", drawEditor);
  view("labels", () => {
    const title = state.labels.title ?? data.file.title;
    [byId("title").textContent, document.title] = [title, `${title} · Motivic`];
  });
  view("labels saved past future correcting", () => {
    byId("undo").disabled = !state.past.length && !canUndoBars();
    byId("redo").disabled = !state.future.length;
    byId("save").hidden = Boolean(data.served) || (!state.correcting && !isUnsaved());
    byId("save").classList.toggle("unsaved", isUnsaved());
  });
  addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
}
