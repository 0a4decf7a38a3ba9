// The piano roll, and under the Likeness tab the thesis's heat map, tendency curves and scatter.

import { hear, windowFrom, zoom, zoomIn, zoomOut, zoomToFit } from "./actions.js";
import { byId, fill, html, remPixels, setStyle, svg } from "./elements.js";
import { chosenIdea, layers, motifPart, noteColours } from "./layers.js";
import { bisect, capitalised, clamp, joined, least, most, range, sum } from "./lists.js";
import { data, isInPart, notesOf } from "./music.js";
import { pickByPointer } from "./picking.js";
import { bars, hasParts, partName, piece } from "./piece.js";
import { state, update, view } from "./state.js";
import {
  Axis,
  formRows,
  layerHeading,
  motifRow,
  nameLetters,
  showChosen,
  startTimeline,
  timelineRow,
  timelineStyle,
  timeUnder,
  trackWidth,
} from "./timeline.js";
import { shortened } from "./words.js";

const BLACK_KEYS = [1, 3, 6, 8, 10];
const FEWEST_PITCHES = 24;
const BAR_REMS = 4; // the roll's scale at first
const MOST_LABELLED_DOTS = 160;

const rectangle = (x, y, width, height) =>
  `M${x.toFixed(1)} ${y.toFixed(1)}h${width.toFixed(1)}v${height.toFixed(1)}h${-width.toFixed(1)}z`;
const tick = (y, text) => html("span.tick", { style: { top: `${y}px` } }, text);
const plot = (axis, height, ...contents) => svg("svg", { width: axis.width, height }, contents);

export function openingWindow() {
  const share = byId("stage").clientWidth / (BAR_REMS * remPixels()) / piece.barCount;
  const start = piece.edges[state.selection?.first ?? piece.notes[0].bar];
  return windowFrom(start, share * 1.5 > 1 ? Infinity : share * (piece.end - piece.start));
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
    paths.get(colour).push(rectangle(x, y(note.pitch), width, Math.max(row - Number(row > 6), 3)));
  }
  const blackKeys = pitches.filter((pitch) => BLACK_KEYS.includes(pitch % 12));
  const ruled = axis.barWidth < 8 ? [] : piece.edges.slice(axis.first, axis.last + 1);
  const barlines = ruled.map((time) => `M${Math.round(axis.x(time)) + 0.5} 0V${height}`);
  const octaves = pitches.map((pitch) => pitch % 12 === 0 && tick(y(pitch) + row / 2, `C${pitch / 12 - 1}`));
  const contents = [
    svg("path.paper", { d: blackKeys.map((pitch) => rectangle(0, y(pitch), axis.width, row)).join("") }),
    svg("path.barlines", { d: barlines.join("") }),
    [...paths].map(([colour, notes]) => svg("path.notes", { d: notes.join(""), style: { fill: colour } })),
  ];
  const element = plot(axis, height, contents);
  element.shownNotes = () => {
    const { left, top } = element.getBoundingClientRect();
    return notesOf({ music: piece, start: axis.start, end: axis.end, part }).map((note) => ({
      row: note.row,
      left: left + axis.x(note.onset),
      right: left + axis.x(note.end),
      top: top + y(note.pitch),
      bottom: top + y(note.pitch) + row,
    }));
  };
  return timelineRow("plot.roll", html("div", octaves), element, part);
}

/** A motif's presence from left to right: bar by bar, or averaged so that no column is under `narrowest`. */
function presenceColumns(/** @type {Axis} */ axis, /** @type {Idea} */ motif, narrowest) {
  const step = Math.ceil(narrowest / axis.barWidth);
  const last = Math.min(axis.last + step, piece.barCount - 1);
  return range(Math.max(0, Math.floor(axis.first / step) - 1), Math.floor(last / step)).map((column) => {
    const edges = [column * step, Math.min((column + 1) * step, piece.barCount)];
    const [from, to] = edges.map((edge) => bisect(data.parts[motif.part].sounding, (bar) => bar >= edge));
    const [left, right] = edges.map((edge) => axis.x(piece.edges[edge]));
    return { left, right, presence: sum(motif.presence.slice(from, to)) / (edges[1] - edges[0]) / 100 };
  });
}

const opacityOf = (motif) => (chosenIdea()?.layer === "motif" && motif?.key !== state.chosen ? 0.25 : 1);

function heatMapRow(axis, motif) {
  const [shades, gap] = [range(0, 10).map(() => []), axis.barWidth < 8 ? 0 : 1];
  for (const { left, right, presence } of presenceColumns(axis, motif, 3)) {
    // Squared, so that a faint likeness to many motifs does not drown a strong one.
    shades[Math.round(10 * presence ** 2)].push(rectangle(left, 0, right - left - gap, 99));
  }
  const paths = shades.map((cells, shade) => svg("path", { d: cells.join(""), opacity: shade / 10 }));
  const row = svg("g", { fill: motif.colour, opacity: opacityOf(motif) }, paths.slice(1));
  return timelineRow("plot.heat", motif.label, plot(axis, "100%", row), motif.part);
}

function tendencyRow(/** @type {Axis} */ axis, motifs, part) {
  const [height, levels, named] = [8 * remPixels(), [0, 0.5, 1], []];
  const y = (presence) => 18 + (1 - presence) * (height - 26);
  const curves = motifs.map((motif) => {
    const columns = presenceColumns(axis, motif, 10);
    const points = columns.map(({ left, right, presence }) => [(left + right) / 2, y(presence)]);
    // Level at each bar and eased between bars, so that the curve never leaves 0 to 1.
    const steps = points.slice(1).map(([x, level], i) => {
      const middle = (points[i][0] + x) / 2;
      return `C${middle} ${points[i][1]} ${middle} ${level} ${x} ${level}`;
    });
    const d = `M-9 ${points[0][1]}L${points[0]}${steps.join("")}H${axis.width + 9}`;
    // Each curve is named at its highest point, so that colour is not the only clue.
    const isFree = ([x]) => x > 12 && x < axis.width - 12 && named.every((other) => Math.abs(other - x) > 24);
    const [x, top] = [[0, y(0.25)], ...points.filter(isFree)].sort((a, b) => a[1] - b[1])[0];
    if (x) named.push(x);
    const name = x > 0 && svg("text", { x, y: top - 5 }, motif.label.slice(0, 12));
    return svg("g", { opacity: opacityOf(motif) }, svg("path.curve", { d, stroke: motif.colour }), name);
  });
  const ticks = levels.map((level) => tick(y(level), level));
  const rules = svg("path.barlines", { d: levels.map((level) => `M0 ${y(level)}H${axis.width}`).join("") });
  return timelineRow("plot.tendency", html("div", ticks), plot(axis, height, rules, curves), part);
}

function likenessRows(axis, part) {
  const { motifs } = layers().parts[part];
  const plotted = motifs.filter((motif) => motif.presence);
  const caption = `The stronger, the more a bar${hasParts ? ` of ${partName(part)}` : ""} is like the motif`;
  const some =
    plotted.length < motifs.length && `These are the ${plotted.length} commonest of ${motifs.length}`;
  return [
    layerHeading("Heat map", html("p", joined([caption, some], ". "))),
    plotted.map((motif) => heatMapRow(axis, motif)),
    layerHeading("Tendency curves", html("p", "How each motif comes and goes")),
    tendencyRow(axis, plotted, part),
  ];
}

/** A dot for each bar that sounds. */
function scatter(part, width, height) {
  const [{ sounding, points }, { motifOfBar, isDoubtful }] = [data.parts[part], layers().parts[part]];
  const [isCrowded, placed] = [sounding.length > MOST_LABELLED_DOTS, []];
  const dots = sounding.map((bar, i) => {
    const [motif, passage] = [motifOfBar.get(bar), bars(bar, bar, part)];
    const dot = { x: 24 + points[i][0] * (width - 48), y: 24 + (1 - points[i][1]) * (height - 48) };
    if (!isCrowded) stepAside(dot, placed, width, height);
    placed.push(dot);
    // In a crowd, only the typical bars are labelled.
    const isLabelled = !isCrowded || bar === motif?.typical.first;
    const style = { "--colour": motif?.colour ?? "var(--faint)", opacity: opacityOf(motif) };
    return svg(
      `g.dot${isDoubtful(bar) ? ".hollow" : ""}`,
      { transform: `translate(${dot.x} ${dot.y})`, style, onclick: () => hear(passage) },
      svg("title", capitalised(piece.place(passage))),
      svg("circle", { r: isLabelled ? 11 : 3.5 }),
      isLabelled && svg("text", { y: 3.5 }, motif?.label.slice(0, 3)),
    );
  });
  const labelsOnTop = dots.sort((a, b) => a.childElementCount - b.childElementCount);
  return svg("svg", { width, height }, labelsOnTop);
}

/** Moves a dot outward along a spiral until it covers no other's label. */
function stepAside(dot, others, width, height) {
  const { x, y } = dot;
  const covers = (other) => Math.hypot(other.x - dot.x, other.y - dot.y) < 20;
  for (let turn = 1; turn < 400 && others.some(covers); turn++) {
    dot.x = clamp(x + 5 * Math.sqrt(turn) * Math.cos(2.4 * turn), 12, width - 12);
    dot.y = clamp(y + 5 * Math.sqrt(turn) * Math.sin(2.4 * turn), 12, height - 12);
  }
}

const scrollWindowTo = (start) =>
  update({ window: windowFrom(start, state.window.end - state.window.start) });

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
    scrollWindowTo(piece.start + scroller.scrollLeft / pixelsPerQuarter());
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

export function startRoll() {
  const element = byId("roll");
  let partDrawn = null;
  const draw = () => {
    partDrawn = motifPart();
    if (state.tab !== "roll" && state.tab !== "likeness") return;
    setStyle(element, { ...timelineStyle(), width: `${byId("scroller").clientWidth}px` });
    const axis = new Axis(state.window, trackWidth(element));
    const name = hasParts ? shortened(partName(partDrawn), nameLetters()) : "Motifs";
    const height = clamp(innerHeight / 2.6, 14 * remPixels(), 26 * remPixels());
    const plots =
      state.tab === "likeness"
        ? [rollRow(axis, 9 * remPixels(), partDrawn), likenessRows(axis, partDrawn)]
        : rollRow(axis, height, state.part);
    const motifs = data.hasMotifs && motifRow(partDrawn, axis, name);
    fill(element.querySelector(".rows"), formRows(axis), motifs, plots);
    showChosen(element);
  };
  const drawScatter = () => {
    const box = byId("scatter");
    if (state.tab === "likeness") fill(box, scatter(motifPart(), box.clientWidth, 24 * remPixels()));
  };
  view("labels chosen shelf part correcting window width tab following picked home", draw);
  pickByPointer(element, () => element.querySelector(".roll svg").shownNotes());
  view("labels chosen part width tab", drawScatter);
  view("selection", () => {
    if (motifPart() === partDrawn) return;
    draw();
    drawScatter();
  });
  startTimeline(element, () => state.window, "window");
  startZooming(byId("scroller"), element.querySelector(".overlay"));

  const turnTo = (start, end = start) => {
    if (end < state.window.start || start >= state.window.end)
      scrollWindowTo(piece.edges[piece.barAt(start)]);
  };
  view("selection", () => state.selection && turnTo(state.selection.start, state.selection.end - 2e-3));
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
