// Puts the report together: its toolbar, tabs, keys and handout, and the state in which it opens.

const PAPER_REMS = 56;
const MOST_PRINTED_LINES = 24; // a longer score is left out of the handout
const PRINTED_MOTIF_ROWS = 4; // of three cards each, shared among the parts

const hasPatternShelf = data.patterns.length > 0 || !data.hasMotifs;

/** A row of buttons, of which one is pressed. `offered()` gives pairs of a value of the field and its text. */
function startTabs(field, choose, offered) {
  view(`${field} labels`, () => {
    const tabs = offered()
      .filter(Boolean)
      .map(([value, text]) =>
        button("button", text, () => choose(value), {
          "aria-pressed": state[field] === value,
          "data-focus": `${field} ${value}`,
        }),
      );
    fill(byId(`${field}-tabs`), tabs);
  });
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
  view("selection labels", () => {
    byId("status").textContent = state.selection ? describe(state.selection) : "";
  });
  const field = byId("go-to");
  view("time selection", () => {
    const bar = state.time === null ? state.selection?.first : piece.barAt(state.time);
    const text = String(piece.numbers[bar] ?? "");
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
  field.addEventListener("keydown", ({ key }) => key === "Escape" && (field.value = ""));
  byId("print").onclick = () => print();
}

/** What is printed in place of the page. */
function handout() {
  const part = (title, ...contents) => html("section", html("h2", title), contents);
  const chosen = chosenIdea();
  const share =
    3 * Math.max(1, Math.floor(PRINTED_MOTIF_ROWS / (state.part === null ? listedParts().length : 1)));
  const commonest = (motifs) => {
    const kept = motifs.toSorted((a, b) => b.barCount - a.barCount).slice(0, share);
    return motifs.filter((motif) => kept.includes(motif) || motif === chosen);
  };
  const width = (PAPER_REMS - parseFloat(timelineStyle()["--names"])) * remPixels();
  const hasShortScore = hasScore && scoreLines(PAPER_REMS, state.part).length <= MOST_PRINTED_LINES;
  return [
    html("ol.form", formInWords(new Axis(piece, width))),
    html("div.timeline", { style: timelineStyle() }, wholePiece(width)),
    layers().patterns.length > 0 && part("Patterns", html("div.cards", patternCards())),
    data.hasMotifs && part("The commonest motifs", html("div.cards", motifCards(commonest))),
    state.tab === "compare" &&
      layers().section.length > 1 &&
      part("Two sections compared", comparison(PAPER_REMS - 3)),
    hasShortScore && part("Score", scoreSystems(PAPER_REMS)),
  ];
}

function startPrinting() {
  view("printing", () => fill(byId("handout"), state.printing && handout()));
  drawBeforePrinting(() => update({ printing: true }));
  addEventListener("afterprint", () => update({ printing: false }));
  matchMedia("print").addEventListener("change", ({ matches }) => matches && update({ printing: true }));
}

view("tab", () => {
  for (const panel of document.querySelectorAll("[data-tabs]"))
    panel.hidden = !panel.dataset.tabs.includes(state.tab);
});
startTabs("tab", chooseTab, () => [
  hasScore && ["score", "Score"],
  ["roll", "Piano roll"],
  layers().section.length > 1 && ["compare", "Compare sections"],
  data.hasMotifs && ["likeness", "Likeness"],
]);
startTabs(
  "shelf",
  (shelf) => update({ shelf }),
  () => [hasPatternShelf && ["pattern", "Patterns"], data.hasMotifs && ["motif", "Motifs"]],
);
startToolbar();
startWholePiece();
if (hasScore) startScore();
startRoll();
startCompare();
startCards();
if (data.file) startEditor();
startPrinting();
view("selection labels chosen shelf part correcting width", () => {
  for (const element of document.querySelectorAll("[data-passage]")) {
    element.setAttribute("aria-current", element.dataset.passage === state.selection?.key);
  }
});
startTransport({
  playOn,
  onLoop: loopHere,
  keys: {
    Enter: () => state.selection && hear(state.selection),
    Escape: clear,
    ArrowLeft: (event) => stepBar(-1, event.shiftKey),
    ArrowRight: (event) => stepBar(1, event.shiftKey),
    Home: () => select(bars(0)),
    End: () => select(bars(piece.barCount - 1)),
    n: () => stepPlace(1),
    p: () => stepPlace(-1),
    g: () => byId("go-to").focus(),
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    0: zoomToFit,
    ...(data.file && {
      "Ctrl+z": (event) => (event.shiftKey ? redo() : undo()),
      "Ctrl+y": redo,
      "Ctrl+s": save,
    }),
  },
});

const found = foundLabels();
update({
  ...TRANSPORT_STATE,
  labels: found,
  saved: found,
  past: [], // the labels and the selection before each correction
  future: [],
  correcting: false,
  chosen: null, // an idea's key
  part: null, // the only one that is shown and heard
  shelf: hasPatternShelf ? "pattern" : "motif", // the layer whose cards show
  tab: hasScore ? "score" : "roll",
  compared: null, // a bar of each of two sections
  window: openingWindow(),
  width: byId("stage").clientWidth,
  printing: false,
});
new ResizeObserver(() => {
  const width = byId("stage").clientWidth;
  if (width) requestAnimationFrame(() => update({ width }));
}).observe(byId("stage"));
document.body.classList.add("ready");
