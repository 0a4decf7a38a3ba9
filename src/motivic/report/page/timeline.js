// The whole piece as rows along one time axis: the form, then the patterns and the motifs of each part.

const LANES_IN_ALL = 14; // that the parts share for their patterns
const MOST_LANES = 6;
const MOST_NAMED_LINES = 6; // such as the exposition's, each of which starts a line of the form in words

const remPixels = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

/** The stretch of the piece from `start` to `end`, laid over some pixels. */
class Axis {
  constructor({ start, end }, width) {
    Object.assign(this, { start, end, width, letterWidth: 0.56 * remPixels() });
    [this.first, this.last] = [piece.barAt(start), piece.barAt(end - 2e-3)];
    this.barWidth = width / (this.last - this.first + 1);
  }

  x(time) {
    return ((time - this.start) / (this.end - this.start)) * this.width;
  }

  shows({ start, end }) {
    return end > this.start && start < this.end;
  }

  /** Percentages, so that a row also fits the paper when it is printed. */
  box({ start, end }) {
    const [left, right] = [start, end].map((time) => clamp((100 * this.x(time)) / this.width, 0, 100));
    return { left: `${left}%`, width: `${right - left}%` };
  }

  /** The first of some texts that fits on a passage. */
  fitting({ start, end }, texts, padding = 0) {
    const room = Math.min(this.x(end), this.width) - Math.max(this.x(start), 0) - padding;
    return texts.find((text) => text.length * this.letterWidth <= room) ?? "";
  }
}

function timelineRow(name, heading, marks, part = null) {
  const track = Object.assign(html("div.track", marks), { partIndex: part });
  return html(`div.row.${name}`, html("div.row-name", heading), track);
}

const layerHeading = (title, aside) => html("div.layer-heading", html("h3", title), aside);

function mark(name, axis, passage, colour, text, style = {}) {
  const attributes = { style: { ...axis.box(passage), "--colour": colour, ...style } };
  return Object.assign(html(`div.mark.${name}`, attributes, text), { passage });
}

/** Fades all but the chosen idea. It is much quicker than drawing a long piece anew. */
function showChosen(element) {
  for (const mark of element.querySelectorAll(".statement, .block")) {
    mark.classList.toggle("dimmed", state.chosen !== null && mark.passage.idea !== state.chosen);
  }
  for (const chip of element.querySelectorAll(".chip"))
    chip.setAttribute("aria-pressed", chip.value === state.chosen);
}

/** Bar numbers at the starts of the sections and, where there is room between them, at round numbers. */
function rulerRow(axis) {
  const room = (bar) => (String(piece.numbers[bar]).length + 1) * axis.letterWidth;
  const step = [1, 2, 4, 8, 16, 50, 100, 200, 500, 1000, 5000].find(
    (n) => n * axis.barWidth > 1.3 * room(axis.last),
  );
  const isRound = (bar) => (piece.numbers[bar] - (step < 50)) % step === 0;
  const shown = [];
  const starts = layers().section.map(({ first }) => first);
  for (const bar of [...starts, ...range(axis.first, axis.last).filter(isRound)]) {
    const x = axis.x(piece.edges[bar]);
    const isClear = (other) => Math.abs(other.x - x) > room(other.x < x ? other.bar : bar);
    if (x >= -1 && x + room(bar) < axis.width + axis.letterWidth && shown.every(isClear))
      shown.push({ bar, x });
  }
  const numbers = shown.map(({ bar }) =>
    html("span", { style: { left: axis.box(bars(bar)).left } }, piece.numbers[bar]),
  );
  return timelineRow("ruler", "Bar", numbers, state.part);
}

/** Whether names such as "exposition" stand for several different sections in a row. */
function namesSpanSections() {
  return layers().section.some(
    ({ name, label }, i, all) => name && name === all[i - 1]?.name && label !== all[i - 1].label,
  );
}

/** The sections in runs that share a name. A repeat starts a new run. */
const namedRuns = () => runsOf(layers().section, (a, b) => a.name === b.name && a.isReplay === b.isReplay);

function namesRow(axis) {
  const marks = namedRuns()
    .filter(([{ name }]) => name)
    .map((run) => {
      const passage = { ...bars(run[0].first, run.at(-1).last), start: run[0].start, end: run.at(-1).end };
      const { name, isReplay } = run[0];
      const texts = [isReplay ? `${name}, repeated` : name, name, `${name.slice(0, 3)}.`];
      return mark("name", axis, passage, "", axis.fitting(passage, texts));
    });
  return timelineRow("names", "", marks, state.part);
}

/** Letters on just a few of many narrow phrases would read as a word, so they go into the form in words. */
function arePhrasesCrowded(axis) {
  const shown = layers().phrase.filter((phrase) => axis.shows(phrase));
  return shown.filter((phrase) => !axis.fitting(phrase, [phrase.letter], 3)).length > shown.length / 8;
}

function spanRow(kind, heading, axis) {
  const spans = layers()[kind].filter((span) => axis.shows(span));
  const isNamed = !namesSpanSections();
  const isCrowded = kind === "phrase" && arePhrasesCrowded(axis);
  const marks = spans.map((span) => {
    const { letter, name } = span;
    const hasRoom = name && isNamed && axis.fitting(span, [sectionTitle(span)], axis.letterWidth);
    const words = hasRoom
      ? [letter, html("small", name)]
      : !isCrowded && axis.fitting(span, [letter, letter[0]], 1);
    return mark(kind, axis, span, span.colour, words);
  });
  // Grips would cover narrow spans, whose boundaries are moved by the buttons or in the roll.
  const hasGrip = (span) => state.correcting && !state.printing && span.index > 0;
  const handles = axis.width > 3 * axis.letterWidth * spans.length ? spans.filter(hasGrip) : [];
  return (
    spans.length > 0 &&
    timelineRow(`${kind}s`, heading, [marks, handles.map((span) => boundaryHandle(span, axis))], state.part)
  );
}

/** A grip by which the start of a section or a phrase is dragged to another barline. */
function boundaryHandle({ kind, first, start }, axis) {
  const room = roomOf(state.labels, first);
  const handle = html("button.boundary", {
    tabindex: -1,
    "aria-label": `Start of the ${kind} at bar ${piece.numbers[first]}`,
  });
  let to = first;
  handle.style.left = axis.box({ start, end: start }).left;
  handle.onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
  handle.onpointermove = (event) => {
    if (!handle.hasPointerCapture(event.pointerId)) return;
    const time = timeUnder(event, handle.parentNode, axis);
    const bar = piece.barAt(time);
    to = clamp(bar + (2 * time > piece.edges[bar] + piece.edges[bar + 1]), ...room);
    handle.style.left = axis.box(bars(to)).left;
    handle.dataset.bar = piece.numbers[to];
  };
  handle.onpointercancel = () => (handle.style.left = axis.box({ start, end: start }).left);
  handle.onpointerup = () => (to === first ? select(spanAt(kind, first)) : moveStart(kind, first, to));
  return handle;
}

function moveStart(kind, bar, to) {
  correct(moveBoundary(state.labels, bar, to), { kind, bar: to });
}

/** Each pattern keeps to one lane of the part: the first where it covers no other, or else covers fewest. */
function patternRow(part, axis) {
  const lanes = [];
  const mostLanes = clamp(Math.floor(LANES_IN_ALL / listedParts().length), 1, MOST_LANES);
  const marks = layers().patterns.map((pattern) => {
    const statements = pattern.played.filter((statement) => statement.parts.includes(part));
    if (!statements.length) return [];
    const covered = unique(
      statements.flatMap(({ start, end }) => range(Math.ceil(start), Math.ceil(end) - 1)),
    );
    const clashes = lanes.map((lane) => covered.filter((quarter) => lane.has(quarter)).length);
    if (lanes.length < mostLanes && !clashes.includes(0)) clashes[lanes.push(new Set()) - 1] = 0;
    const lane = clashes.indexOf(least(clashes));
    for (const quarter of covered) lanes[lane].add(quarter);
    return statements.map((statement) => {
      const text = axis.fitting(statement, [pattern.label]);
      return mark("statement", axis, statement, pattern.colour, text, { "--lane": lane });
    });
  });
  if (!lanes.length) return null;
  const row = timelineRow("statements", hasParts && partButton(part), marks.reverse(), part);
  row.style.setProperty("--lanes", lanes.length);
  return row;
}

function motifRow(part, axis, heading = hasParts && partButton(part)) {
  const marks = layers()
    .parts[part].blocks.filter((block) => axis.shows(block))
    .map((block) => {
      const { motif, first, last, doubtful } = block;
      if (!motif) return mark("block.one-off", axis, block, "", "");
      const text = axis.fitting(
        block,
        [last > first && `${motif.label}×${last - first + 1}`, motif.label].filter(Boolean),
      );
      const hatching = runsOf(doubtful, (a, b) => b === a + 1).map((run) =>
        html("div.doubtful", { style: axis.box(bars(run[0], run.at(-1))) }),
      );
      return [mark("block", axis, block, motif.colour, html("span", text)), hatching];
    });
  return timelineRow("blocks", heading, marks, part);
}

function partButton(part) {
  const toggle = () => choosePart(state.part === part ? null : part);
  const doubles = partIndexes.filter((other) => other !== part && data.parts[other].doubles === part);
  const title = partName(part) + (doubles.length ? `, doubled by ${doubles.map(partName).join(", ")}` : "");
  const more = doubles.length ? ` +${doubles.length}` : "";
  const text = shortened(partName(part), nameLetters() - more.length) + more;
  return button("button.part", text, toggle, { "aria-pressed": state.part === part, tabindex: -1, title });
}

/** How many letters the column of names holds. */
function nameLetters() {
  const longest = most(
    data.parts.map(({ name }) => name.length + 3 * (listedParts().length < data.parts.length)),
  );
  return clamp(longest, 9, state.printing ? 14 : clamp(Math.floor(state.width / remPixels() / 3.6), 9, 20));
}

/** The measures that a timeline's style needs. */
const timelineStyle = () => ({
  "--names": `${0.56 * nameLetters() + 0.5}rem`,
  "--crowding": clamp((listedParts().length - 4) / 8, 0, 1),
});

function choosePart(part) {
  const { selection, playing } = state;
  const isPlain = selection?.kind === "bars";
  update({
    part,
    selection: isPlain ? bars(selection.first, selection.last, part) : selection,
    chosen: part === null || (chosenIdea()?.part ?? part) === part ? state.chosen : null,
  });
  if (playing?.isOnward) playOn();
}

/** The picture of the whole piece, for a track of some width in pixels. */
function wholePiece(width) {
  const axis = new Axis(piece, width);
  const patternRows = listedParts()
    .map((part) => patternRow(part, axis))
    .filter(Boolean);
  const chips = layers().patterns.map((pattern) =>
    button("button.chip", badge(pattern), () => hear(pattern.typical), {
      "aria-label": pattern.title,
      value: pattern.key,
      tabindex: -1,
    }),
  );
  const legend = html(
    "ul.legend",
    state.labels.motifs.flat().some(({ doubtful }) => doubtful.length) &&
      html("li", html("i.doubtful"), "doubtful"),
    html("li", html("i.one-off"), "in no motif"),
  );
  return [
    rulerRow(axis),
    namesSpanSections() && namesRow(axis),
    spanRow("section", "Sections", axis),
    spanRow("phrase", "Phrases", axis),
    patternRows.length > 0 && [layerHeading("Patterns", html("div.chips", chips)), patternRows],
    data.hasMotifs && [layerHeading("Motifs", legend), listedParts().map((part) => motifRow(part, axis))],
  ];
}

/** The form in words, which can be read however narrow the timeline is. */
function formInWords(axis) {
  const [runs, isCrowded] = [namedRuns(), arePhrasesCrowded(axis)];
  const item = (section, name) => {
    const { key, first, last, isReplay } = section;
    const place = html("span.bars", isReplay ? "repeated" : piece.barRanges(section));
    const attributes = { "data-passage": key, "data-focus": key, "aria-label": describe(section) };
    const phrases =
      isCrowded && !isReplay
        ? layers().phrase.filter((phrase) => phrase.first >= first && phrase.first <= last)
        : [];
    return html(
      "li",
      button(
        "button",
        [badge(section), name && html("span.name", name), place],
        () => hear(section),
        attributes,
      ),
      phrases.length > 0 && html("span.phrase-letters", phrases.map(({ letter }) => letter).join(" ")),
    );
  };
  if (!namesSpanSections() || runs.length > MOST_NAMED_LINES) {
    return layers().section.map((section) => item(section, !section.isReplay && section.name));
  }
  return runs.map((run, i) => {
    const { name, isReplay } = run[0];
    if (isReplay && runs[i - 1]?.[0].name === name) return html("li.bars", "repeated");
    return [
      i > 0 && html("li.line-break"),
      name && html("li.name.leading", name),
      run.map((section) => item(section)),
    ];
  });
}

function timeUnder({ clientX }, track, { start, end }) {
  const { left, width } = track.getBoundingClientRect();
  return start + clamp((clientX - left) / width, 0, 0.9999) * (end - start);
}

/** Makes rows answer the pointer, and shows the selection and the cursor over them. `shown()` is their stretch. */
function startTimeline(element, shown, fields) {
  const [overlay, frame, cursor] = [".overlay", ".selected", ".cursor"].map((name) =>
    element.querySelector(name),
  );
  selectByPointer(element, (event) => {
    const track = event.target.closest(".track");
    if (!track && event.type === "pointerdown") return null;
    const { passage } = event.target.closest(".mark") ?? {};
    return {
      bar: piece.barAt(timeUnder(event, overlay, shown())),
      part: track?.partIndex ?? state.part,
      passage,
    };
  });
  element.addEventListener("pointerover", ({ target }) => {
    const marked = target.closest(".mark");
    if (marked) marked.title = describe(marked.passage);
  });
  view(`selection ${fields}`, () => {
    const axis = new Axis(shown(), 100);
    frame.hidden = !state.selection || !axis.shows(state.selection);
    if (!frame.hidden) Object.assign(frame.style, axis.box(state.selection));
  });
  view(`time ${fields}`, () => {
    const { start, end } = shown();
    cursor.hidden = state.time === null || state.time < start || state.time > end;
    if (!cursor.hidden) cursor.style.left = `${(100 * (state.time - start)) / (end - start)}%`;
  });
}

const trackWidth = (element) => element.querySelector(".overlay").clientWidth;

function startWholePiece() {
  const element = byId("whole-piece");
  const fields = "labels part correcting width";
  view(fields, () => {
    setStyle(element, timelineStyle());
    const width = trackWidth(element);
    fill(byId("form"), formInWords(new Axis(piece, width)));
    fill(element.querySelector(".rows"), wholePiece(width));
  });
  view(`chosen ${fields}`, () => showChosen(element));
  startTimeline(element, () => piece, "labels");
}
