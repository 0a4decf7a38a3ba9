// The strip of controls that correct whatever is selected.

const LONGEST_NAME = 60;

const fieldGroup = (title, ...controls) =>
  html("div.group", { role: "group", "aria-label": title }, html("b", title), controls);
const editButton = (text, onclick, attributes) =>
  button("button", text, onclick, { "data-focus": attributes?.["aria-label"] ?? text, ...attributes });

// A field is left by a click or a Tab, whose target must still be there once its text has been taken up.
let isLeavingField = false;

/** A text field that is taken up on Enter or on leaving it. Only an optional one may be emptied. */
function textField(label, value, onChange, { size = 12, isOptional = false } = {}) {
  const input = html("input", { value, size, maxlength: LONGEST_NAME, autocomplete: "off" });
  input.onblur = () => {
    input.value = input.value.trim() || (isOptional ? "" : input.defaultValue);
    if (input.value === input.defaultValue) return;
    input.defaultValue = input.value;
    isLeavingField = true;
    onChange(input.value);
    isLeavingField = false;
  };
  input.onkeydown = ({ key, isComposing }) => {
    if (key !== "Enter" || isComposing) return;
    input.blur();
    drawEditor();
  };
  return html("label", label, input);
}

/** Controls that start a section or a phrase at a bar or, if one starts there, move or remove that boundary. */
function boundaryControls(kind, bar) {
  const { labels } = state;
  const around = (labels) => spanAt(kind, bar, labels);
  if (!bar) return null;
  if (!startingAt(labels, kind, bar)) {
    return editButton(`Start a ${kind} at bar ${piece.numbers[bar]}`, () =>
      correct(addBoundary(state.labels, kind, bar), around),
    );
  }
  const [earliest, latest] = roomOf(labels, bar);
  const move = (text, words, to) =>
    editButton(text, () => moveStart(kind, bar, to), {
      "aria-label": `Start the ${kind} a bar ${words}`,
      title: `Start a bar ${words}`,
      disabled: to < earliest || to > latest,
    });
  const isNeeded = kind === "phrase" && Boolean(startingAt(labels, "section", bar));
  return [
    html(
      "span.stepper",
      move("◂", "earlier", bar - 1),
      `starts at bar ${piece.numbersOf(around(labels))[0]}`,
      move("▸", "later", bar + 1),
    ),
    !isNeeded &&
      editButton(`Join to the ${kind} before`, () =>
        correct(removeBoundary(state.labels, kind, bar), around),
      ),
  ];
}

function spanControls(span) {
  const { kind, index } = span;
  const present = () => layers()[kind][index];
  const relabel = (changes) =>
    correct(relabelSpan(state.labels, present(), changes), (labels) => layers(labels)[kind][index]);
  const setLetter = (text) => {
    const [, typed, prime] = text.match(/^(.+?)(['′’]?)$/s);
    const label = layers()[kind].find((other) => other.bareLetter === typed)?.label ?? typed;
    relabel(prime ? { label, varied: true } : { label });
  };
  return fieldGroup(
    capitalised(kind),
    textField("Letter", span.bareLetter, setLetter, { size: 3 }),
    kind === "section" &&
      textField("Name", span.name ?? "", (name) => relabel({ name: name || null }), { isOptional: true }),
    button("button.switch", "Varied", () => relabel({ varied: !present().varied }), {
      "aria-pressed": span.varied,
      "data-focus": "Varied",
    }),
    boundaryControls(kind, span.first),
  );
}

function motifControls({ first, last, part }) {
  if (part === null) {
    const parts = [[null, "Choose a part…"], ...partOptions];
    return fieldGroup(
      "Motif",
      menu("Part to correct", parts, null, (part) => select(bars(first, last, part))),
    );
  }
  const { motifs, motifOfBar } = layers().parts[part];
  const sounding = new Set(data.parts[part].sounding);
  const own = range(first, last).filter((bar) => sounding.has(bar) || motifOfBar.has(bar));
  const [motif, ...others] = unique(own.map((bar) => motifOfBar.get(bar)));
  const options = [
    [undefined, last > first ? "Move these bars to…" : "Move this bar to…"],
    ...motifs.map(({ index, title }) => [() => state.labels.motifs[part][index].label, title]),
    [() => unusedLetter(state.labels.motifs[part]), "A new motif"],
    [() => null, "No motif"],
  ];
  const selected = () => bars(first, last, part);
  const move = (label) =>
    correct(moveBars(state.labels, part, own.length ? own : range(first, last), label()), selected);
  const rename = (label) => correct(renameMotif(state.labels, motif, label), selected);
  return fieldGroup(
    "Motif",
    motif && !others.length && textField("Name", motif.label, rename),
    menu("Move to motif", options, undefined, move),
  );
}

function statementControls(statement) {
  const { label, played } = layers().patterns[statement.pattern];
  const rename = (label) => correct(changePattern(state.labels, statement.pattern, { label }));
  const toggle = () => correct(toggleStatement(state.labels, statement));
  const text = played.includes(statement) ? "Strike out this statement" : "Restore this statement";
  return fieldGroup(
    "Pattern",
    textField("Name", label, rename),
    editButton(text, toggle, { "data-focus": "statement" }),
  );
}

function editorControls() {
  const { selection } = state;
  if (!selection)
    return html(
      "p",
      "Select a section, a phrase, some bars or a statement to correct it. Drag a grip to move a boundary.",
    );
  if (selection.kind === "statement") return statementControls(selection);
  if (selection.kind !== "bars") return spanControls(selection);
  const boundaries = ["section", "phrase"].map(
    (kind) => selection.first > 0 && fieldGroup(capitalised(kind), boundaryControls(kind, selection.first)),
  );
  return [data.hasMotifs && motifControls(selection), boundaries];
}

function drawEditor() {
  byId("correct").setAttribute("aria-pressed", state.correcting);
  byId("editor").hidden = !state.correcting;
  // While Hear all moves the selection on, a field that is being typed in stays.
  if (byId("editor").querySelector("input:focus")) return;
  fill(byId("editor-controls"), state.correcting && editorControls());
}

function startEditor() {
  const isUnsaved = () => state.labels !== state.saved;
  byId("correct").onclick = () => update({ correcting: !state.correcting });
  Object.entries({ undo, redo, save }).forEach(([id, action]) => (byId(id).onclick = action));
  view("correcting labels selection", () => isLeavingField || drawEditor());
  view("labels saved past future correcting", () => {
    byId("undo").disabled = !state.past.length;
    byId("redo").disabled = !state.future.length;
    byId("save").hidden = !state.correcting && !isUnsaved();
    byId("save").classList.toggle("unsaved", isUnsaved());
  });
  addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
}
