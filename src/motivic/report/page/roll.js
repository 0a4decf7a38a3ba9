// The piano roll, and under the Likeness tab the thesis's heat map, tendency curves and scatter.

const BLACK_KEYS = [1, 3, 6, 8, 10];
const FEWEST_PITCHES = 24;
const BAR_REMS = 4; // the roll's scale at first
const MOST_LETTERED_DOTS = 160;

const rectangle = (x, y, width, height) =>
  `M${x.toFixed(1)} ${y.toFixed(1)}h${width.toFixed(1)}v${height.toFixed(1)}h${-width.toFixed(1)}z`;
const plot = (axis, height, ...contents) => svg("svg", { width: axis.width, height }, contents);

function openingWindow() {
  const barCount = byId("stage").clientWidth / (BAR_REMS * remPixels());
  const whole = piece.end - piece.start;
  return windowFrom(
    piece.edges[state.selection?.first ?? piece.notes[0].bar],
    barCount * 1.5 > piece.barCount ? whole : (barCount * whole) / piece.barCount,
  );
}

const pitchRanges = new Map();

function pitchRange(part) {
  if (!pitchRanges.has(part)) {
    const pitches = piece.notes.filter((note) => isInPart(note, part)).map((note) => note.pitch);
    const margin = Math.max(1, Math.ceil((FEWEST_PITCHES - most(pitches) + least(pitches)) / 2));
    pitchRanges.set(part, range(least(pitches) - margin, most(pitches) + margin).reverse());
  }
  return pitchRanges.get(part);
}

function rollRow(axis, height, part) {
  const pitches = pitchRange(part);
  const row = height / pitches.length;
  const y = (pitch) => (pitches[0] - pitch) * row;
  const colourOf = noteColours();
  const [paths, drawnTo] = [new Map([["var(--faint)", []]]), new Map()];
  for (const note of notesOf({ music: piece, start: axis.start, end: axis.end, part })) {
    const colour = colourOf(note.written) ?? "var(--faint)";
    const x = axis.x(note.onset);
    const width = Math.max(axis.x(note.end) - x - 0.75, 1.5);
    // Seen from afar, many notes fall on the same pixels.
    if (x + width < drawnTo.get(colour + note.pitch) + 1) continue;
    drawnTo.set(colour + note.pitch, x + width);
    if (!paths.has(colour)) paths.set(colour, []);
    paths.get(colour).push(rectangle(x, y(note.pitch), width, Math.max(row - (row > 6), 3)));
  }
  const blackKeys = pitches.filter((pitch) => BLACK_KEYS.includes(pitch % 12));
  const barlines =
    axis.barWidth < 8
      ? []
      : range(axis.first, axis.last).map((bar) => Math.round(axis.x(piece.edges[bar])) + 0.5);
  const octaves = pitches
    .filter((pitch) => pitch % 12 === 0)
    .map((pitch) => html("span.tick", { style: { top: `${y(pitch) + row / 2}px` } }, `C${pitch / 12 - 1}`));
  const drawing = plot(
    axis,
    height,
    svg("path.paper", { d: blackKeys.map((pitch) => rectangle(0, y(pitch), axis.width, row)).join("") }),
    svg("path.barlines", { d: barlines.map((x) => `M${x} 0V${height}`).join("") }),
    [...paths].map(([colour, notes]) => svg("path.notes", { d: notes.join(""), style: { fill: colour } })),
  );
  return timelineRow("plot.roll", html("div", octaves), drawing, part);
}

/** A motif's presence from left to right: bar by bar, or averaged so that no column is under `narrowest`. */
function presenceColumns(axis, motif, narrowest) {
  const { sounding } = data.parts[motif.part];
  const step = Math.ceil(narrowest / axis.barWidth);
  const columns = [];
  for (
    let bar = step * Math.max(0, Math.floor(axis.first / step) - 1);
    bar <= Math.min(axis.last + step, piece.barCount - 1);
    bar += step
  ) {
    const stop = Math.min(bar + step, piece.barCount);
    const [from, to] = [bar, stop].map((edge) => bisect(sounding, (other) => other >= edge));
    const presence = sum(motif.presence.slice(from, to)) / (stop - bar) / 100;
    columns.push({ left: axis.x(piece.edges[bar]), right: axis.x(piece.edges[stop]), presence });
  }
  return columns;
}

const opacityOf = (motif) => (chosenIdea()?.layer === "motif" && motif?.key !== state.chosen ? 0.25 : 1);

function heatMapRow(axis, motif) {
  const shades = range(0, 10).map(() => []);
  for (const { left, right, presence } of presenceColumns(axis, motif, 3)) {
    // Squared, so that a faint likeness to many motifs does not drown a strong one.
    shades[Math.round(10 * presence ** 2)].push(rectangle(left, 0, right - left - (axis.barWidth >= 8), 99));
  }
  const paths = shades.map(
    (cells, shade) =>
      shade * cells.length > 0 &&
      svg("path", { d: cells.join(""), opacity: (shade / 10) * opacityOf(motif), fill: motif.colour }),
  );
  return timelineRow("plot.heat", motif.label, plot(axis, "100%", paths), motif.part);
}

function tendencyRow(axis, motifs, part) {
  const height = 8 * remPixels();
  const y = (presence) => 18 + (1 - presence) * (height - 26);
  const named = [];
  const curves = motifs.map((motif) => {
    const points = presenceColumns(axis, motif, 10).map(({ left, right, presence }) => [
      (left + right) / 2,
      y(presence),
    ]);
    // Level at each bar and eased between bars, so that the curve never leaves 0 to 1.
    const steps = points.slice(1).map(([x, level], i) => {
      const middle = (points[i][0] + x) / 2;
      return `C${middle} ${points[i][1]} ${middle} ${level} ${x} ${level}`;
    });
    // Each curve is named at its highest point, so that colour is not the only clue.
    const isFree = ([x]) => x > 8 && x < axis.width - 8 && named.every((other) => Math.abs(other - x) > 16);
    const [x, top] = points
      .filter(isFree)
      .reduce((best, point) => (point[1] < best[1] ? point : best), [0, y(0.25)]);
    if (x) named.push(x);
    return svg(
      "g",
      { opacity: opacityOf(motif) },
      svg("path.curve", {
        d: `M-9 ${points[0][1]}L${points[0]}${steps.join("")}H${axis.width + 9}`,
        stroke: motif.colour,
      }),
      x > 0 && svg("text", { x, y: top - 5 }, motif.label.slice(0, 12)),
    );
  });
  const levels = [0, 0.5, 1];
  const ticks = levels.map((level) => html("span.tick", { style: { top: `${y(level)}px` } }, level));
  const rules = svg("path.barlines", { d: levels.map((level) => `M0 ${y(level)}H${axis.width}`).join("") });
  return timelineRow("plot.tendency", html("div", ticks), plot(axis, height, rules, curves), part);
}

function likenessRows(axis, part) {
  const { motifs } = layers().parts[part];
  const plotted = motifs.filter((motif) => motif.presence);
  const heading = (title, caption) => layerHeading(title, html("p", caption));
  const some =
    plotted.length < motifs.length ? `. These are the ${plotted.length} commonest of ${motifs.length}` : "";
  return [
    heading(
      "Heat map",
      `The stronger, the more a bar${hasParts ? ` of ${partName(part)}` : ""} is like the motif${some}`,
    ),
    plotted.map((motif) => heatMapRow(axis, motif)),
    heading("Tendency curves", "How each motif comes and goes"),
    tendencyRow(axis, plotted, part),
  ];
}

/** A dot for each bar that sounds. */
function scatter(part, width, height) {
  const { sounding, points } = data.parts[part];
  const { motifOfBar, isDoubtful } = layers().parts[part];
  const isCrowded = sounding.length > MOST_LETTERED_DOTS;
  const dots = sounding.map((bar, i) => ({
    bar,
    x: 24 + points[i][0] * (width - 48),
    y: 24 + (1 - points[i][1]) * (height - 48),
  }));
  if (!isCrowded) dots.forEach((dot, i) => stepAside(dot, dots.slice(0, i), width, height));
  // In a crowd, only the typical bars are lettered.
  const isLettered = ({ bar }) => !isCrowded || bar === motifOfBar.get(bar)?.typical.first;
  const elements = dots
    .sort((a, b) => isLettered(a) - isLettered(b))
    .map((dot) => {
      const motif = motifOfBar.get(dot.bar);
      const passage = bars(dot.bar, dot.bar, part);
      return svg(
        `g.dot${isDoubtful(dot.bar) ? ".hollow" : ""}`,
        {
          transform: `translate(${dot.x} ${dot.y})`,
          opacity: opacityOf(motif),
          style: { "--colour": motif?.colour ?? "var(--faint)" },
          onclick: () => hear(passage),
        },
        svg("title", capitalised(piece.place(passage))),
        svg("circle", { r: isLettered(dot) ? 9 : 3.5 }),
        isLettered(dot) && svg("text", { y: 4 }, motif?.label.slice(0, 2)),
      );
    });
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": "A scatter in which alike bars lie close" },
    elements,
  );
}

/** Moves a dot outward along a spiral until it covers no other's letter. */
function stepAside(dot, others, width, height) {
  const { x, y } = dot;
  const covers = (other) => Math.hypot(other.x - dot.x, other.y - dot.y) < 16;
  for (let turn = 1; turn < 400 && others.some(covers); turn++) {
    dot.x = clamp(x + 4 * Math.sqrt(turn) * Math.cos(2.4 * turn), 10, width - 10);
    dot.y = clamp(y + 4 * Math.sqrt(turn) * Math.sin(2.4 * turn), 10, height - 10);
  }
}

/** Scrolling, pinching and Ctrl with the wheel all change `state.window`, and the scrollbar follows that. */
function startZooming(scroller, overlay) {
  const pixelsPerQuarter = () => overlay.clientWidth / (state.window.end - state.window.start);
  const scrolledTo = () => (state.window.start - piece.start) * pixelsPerQuarter();
  view("window width tab", () => {
    const hidden = (piece.end - piece.start) * pixelsPerQuarter() - overlay.clientWidth;
    scroller.firstElementChild.style.width = `calc(100% + ${Math.floor(hidden)}px)`;
    if (Math.abs(scroller.scrollLeft - scrolledTo()) > 1.5) scroller.scrollLeft = scrolledTo();
  });
  scroller.addEventListener("scroll", () => {
    if (!overlay.clientWidth || Math.abs(scroller.scrollLeft - scrolledTo()) <= 1.5) return;
    update({
      window: windowFrom(
        piece.start + scroller.scrollLeft / pixelsPerQuarter(),
        state.window.end - state.window.start,
      ),
    });
  });
  const onWheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 100), timeUnder(event, overlay, state.window));
  };
  scroller.addEventListener("wheel", onWheel, { passive: false });

  const fingers = new Map();
  const spread = () => Math.max(most([...fingers.values()]) - least([...fingers.values()]), 30);
  scroller.addEventListener("pointerdown", (event) => {
    if (event.isPrimary) fingers.clear();
    if (event.pointerType === "touch") fingers.set(event.pointerId, event.clientX);
    // What is under the fingers is about to be drawn anew.
    if (fingers.size === 2) for (const finger of fingers.keys()) scroller.setPointerCapture(finger);
  });
  scroller.addEventListener("pointermove", (event) => {
    if (fingers.size !== 2 || !fingers.has(event.pointerId)) return;
    const before = spread();
    fingers.set(event.pointerId, event.clientX);
    zoom(spread() / before, timeUnder({ clientX: sum([...fingers.values()]) / 2 }, overlay, state.window));
  });
  for (const type of ["pointerup", "pointercancel"])
    scroller.addEventListener(type, (event) => fingers.delete(event.pointerId));
}

function startRoll() {
  const element = byId("roll");
  const isShown = () => state.tab === "roll" || state.tab === "likeness";
  let partDrawn = null;
  const draw = () => {
    partDrawn = motifPart();
    if (!isShown()) return;
    setStyle(element, { ...timelineStyle(), width: `${byId("scroller").clientWidth}px` });
    const axis = new Axis(state.window, trackWidth(element));
    const motifs =
      data.hasMotifs &&
      motifRow(partDrawn, axis, hasParts ? shortened(partName(partDrawn), nameLetters()) : "Motifs");
    const isLikeness = state.tab === "likeness";
    const height = (isLikeness ? 9 : clamp(innerHeight / 2.6 / remPixels(), 14, 26)) * remPixels();
    const plots = [
      rollRow(axis, height, isLikeness ? partDrawn : state.part),
      isLikeness && likenessRows(axis, partDrawn),
    ];
    fill(
      element.querySelector(".rows"),
      rulerRow(axis),
      spanRow("section", "Sections", axis),
      spanRow("phrase", "Phrases", axis),
      motifs,
      plots,
    );
    showChosen(element);
  };
  const drawScatter = () => {
    if (state.tab === "likeness")
      fill(byId("scatter"), scatter(motifPart(), byId("scatter").clientWidth, 24 * remPixels()));
  };
  view("labels chosen shelf part correcting window width tab", draw);
  view("labels chosen part width tab", drawScatter);
  view("selection", () => {
    if (motifPart() === partDrawn) return;
    draw();
    drawScatter();
  });
  startTimeline(element, () => state.window, "window");
  startZooming(byId("scroller"), element.querySelector(".overlay"));

  const turnTo = (time) => {
    const { start, end } = state.window;
    if (time < start || time >= end)
      update({ window: windowFrom(piece.edges[piece.barAt(time)], end - start) });
  };
  view(
    "selection",
    () =>
      state.selection && !new Axis(state.window, 1).shows(state.selection) && turnTo(state.selection.start),
  );
  // The roll follows the music from bar to bar, so that in between it can be scrolled by hand.
  let barFollowed = null;
  view("time", () => {
    const bar = state.time === null ? null : piece.barAt(state.time);
    if (bar !== null && bar !== barFollowed) turnTo(state.time);
    barFollowed = bar;
  });
  byId("zoom-in").onclick = zoomIn;
  byId("zoom-out").onclick = zoomOut;
  byId("zoom-fit").onclick = zoomToFit;
}
