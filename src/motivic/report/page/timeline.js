// The whole piece as rows along one time axis: the form and the harmony, then the patterns and the motifs of each part.

import { choosePart, hear, moveKeyStart, moveStart, select, selectByPointer } from "./actions.js";
import { roomOf } from "./corrections.js";
import { button, byId, fill, html, remPixels, setStyle } from "./elements.js";
import { shortKey } from "./harmony.js";
import { barFrom, LEVELS, layers, spanAt } from "./layers.js";
import { capitalised, clamp, least, most, range, runsOf, unique } from "./lists.js";
import { data } from "./music.js";
import { bars, hasParts, listedParts, partIndexes, partName, piece } from "./piece.js";
import { state, update, view } from "./state.js";
import { badge, describe, ownName, shortened, spanClass } from "./words.js";

const LANES_IN_ALL = 14; // that the parts share for their patterns
const MOST_LANES = 6;
const CADENCE_LETTERS = 3.2; // the room for a cadence's name, in small letters

/** The stretch of the piece from `start` to `end`, laid over some pixels. */
export class Axis {
  constructor({ start, end }, width) {
    this.start = start;
    this.end = end;
    this.width = width;
    this.letterWidth = 0.56 * remPixels();
    this.first = piece.barAt(start);
    this.last = piece.barAt(end - 2e-3);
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

export function timelineRow(name, heading, marks, part = null) {
  const track = Object.assign(html("div.track", marks), { partIndex: part });
  return html(`div.row.${name}`, html("div.row-name", heading), track);
}

export const layerHeading = (title, aside) => html("div.layer-heading", html("h3", title), aside);

/** All that a narrow mark has room for, such as the 3 of "M3" or "variation 3". */
const numberIn = (label) => label.match(/\d+$/)?.[0] ?? label;
const initialsOf = (label) => label.replace(/(\S)\S*\s*/gu, "$1");

function mark(name, axis, passage, colour, text, style = {}) {
  const attributes = { style: { ...axis.box(passage), "--colour": colour, ...style } };
  return Object.assign(html(`div.mark.${name}`, attributes, text), { passage });
}

/** Fades all but the chosen idea. It is much quicker than drawing a long piece anew. */
export function showChosen(element) {
  for (const mark of element.querySelectorAll(".statement, .block")) {
    mark.classList.toggle("dimmed", state.chosen !== null && mark.passage.idea !== state.chosen);
  }
  for (const chip of element.querySelectorAll(".chip")) chip.ariaPressed = chip.value === state.chosen;
}

/** Bar numbers at the starts of the divisions and sections and, where there is room between them, at round numbers. */
function rulerRow(/** @type {Axis} */ axis) {
  const room = (bar) => (String(piece.numbers[bar]).length + 1) * axis.letterWidth;
  const steps = [1, 2, 4, 8, 16, 50, 100, 200, 500, 1000, 5000];
  const step = steps.find((count) => count * axis.barWidth > 1.3 * room(axis.last));
  const isRound = (bar) => (piece.numbers[bar] - Number(step < 50)) % step === 0;
  const [shown, starts] = [[], [...layers().division, ...layers().section].map(({ first }) => first)];
  for (const bar of [...starts, ...range(axis.first, axis.last).filter(isRound)]) {
    const x = axis.x(piece.edges[bar]);
    const isClear = (other) => Math.abs(other.x - x) > room(other.x < x ? other.bar : bar);
    const fits = x >= -1 && x + room(bar) < axis.width + axis.letterWidth;
    if (fits && shown.every(isClear)) shown.push({ bar, x });
  }
  const number = ({ bar }) => {
    const passage = starts.includes(bar) ? spanAt("section", bar) : bars(bar); // a section counts its upbeat
    return html("span", { style: { left: axis.box(passage).left } }, piece.numbersOf(passage)[0]);
  };
  return timelineRow("ruler", "Bar", shown.map(number), state.part);
}

/** Letters on just a few of many narrow phrases would read as a word, so they go into the form in words. */
export function arePhrasesCrowded(axis) {
  const shown = layers().phrase.filter((phrase) => axis.shows(phrase));
  return shown.filter((phrase) => !axis.fitting(phrase, [phrase.letter], 3)).length > shown.length / 8;
}

function spanRow(kind, /** @type {Axis} */ axis) {
  const spans = layers()[kind].filter((span) => axis.shows(span));
  const isCrowded = kind === "phrase" && arePhrasesCrowded(axis);
  const marks = spans.map((span) => {
    const { letter, colour } = span;
    const name = ownName(span);
    const names = name ? [name, name.replace(/^(\S{3})\S{6,}/, "$1."), numberIn(name)] : [];
    const fitting = axis.fitting(span, names, (letter.length + 1) * axis.letterWidth);
    const short = !isCrowded && axis.fitting(span, [letter, letter[0]], 1);
    return mark(spanClass(span), axis, span, colour, fitting ? [letter, html("small", fitting)] : short);
  });
  const grips = withGrips(spans, axis).map((span) =>
    grip(span, axis, roomOf(state.labels, span.first), (to) => moveStart(kind, span.first, to)),
  );
  return spans.length > 0 && timelineRow(`${kind}s`, `${capitalised(kind)}s`, [marks, grips], state.part);
}

/** Grips would cover narrow spans, whose boundaries are moved by the buttons or in the roll. */
function withGrips(spans, axis) {
  const hasGrips = state.correcting && !state.printing && axis.width > 3 * axis.letterWidth * spans.length;
  return spans.filter(({ index }) => hasGrips && index > 0);
}

/** The home key is shaded, so that its returns show even where names do not fit. */
function keyRow(/** @type {Axis} */ axis) {
  const all = layers().key;
  const keys = all.filter((key) => axis.shows(key));
  const marks = keys.map((key) => {
    const [{ tonality, sure }, short] = [key, shortKey(key.tonality)];
    const doubt = sure ? "" : "?";
    const text =
      axis.fitting(key, [tonality + doubt], axis.letterWidth) ||
      axis.fitting(key, [short + doubt, short, short.split(" ")[0]], 2);
    const name = `key${tonality === state.home ? ".home" : ""}${sure ? "" : ".unsure"}`;
    return mark(name, axis, key, "", text);
  });
  const grips = withGrips(keys, axis).map((key) => {
    const room = [all[key.index - 1].first + 1, key.last];
    const moveTo = (bar) => moveKeyStart(key.index, piece.edges[bar]);
    const coversNone = axis.x(key.start) - axis.x(all[key.index - 1].start) > 2 * axis.letterWidth;
    return coversNone && room[0] <= room[1] && grip(key, axis, room, moveTo);
  });
  return keys.length > 0 && timelineRow("tonalities", "Keys", [marks, grips], state.part);
}

/** Each is a stroke at its last chord. Names stand beneath, unless so few fit that they would only confuse. */
function cadenceRow(/** @type {Axis} */ axis) {
  const cadences = layers().cadence.filter(({ at }) => at >= axis.start && at < axis.end);
  const room = CADENCE_LETTERS * axis.letterWidth;
  const distance = (a, b) => (a && b ? Math.abs(axis.x(a.at) - axis.x(b.at)) : Infinity);
  const isPerfect = (cadence) => cadence.type === "PAC";
  const named = [];
  for (const cadence of [...cadences.filter(isPerfect), ...cadences]) {
    if (named.every((other) => distance(cadence, other) >= room)) named.push(cadence);
  }
  const hasNames = named.length > 0.6 * cadences.length;
  const marks = cadences.map((cadence, i) => {
    const width = Math.min(room, distance(cadence, cadences[i - 1]), distance(cadence, cadences[i + 1]));
    const style = { left: axis.box({ start: cadence.at, end: cadence.at }).left, width: `${width}px` };
    const inward = { translate: `${Math.min(axis.width - axis.x(cadence.at) - room / 2, 0)}px` };
    const text = hasNames && named.includes(cadence) && html("span", { style: inward }, cadence.type);
    return mark(isPerfect(cadence) ? "cadence.perfect" : "cadence", axis, cadence, "", text, style);
  });
  const name = hasNames ? "cadences.named" : "cadences";
  return layers().cadence.length > 0 && timelineRow(name, "Cadences", marks, state.part);
}

/** What the names of the piece's cadences stand for. */
function cadenceLegend() {
  const types = new Set(layers().cadence.map(({ type }) => type));
  const listed = Object.entries(data.harmony?.cadences ?? {}).filter(([type]) => types.has(type));
  const items = listed.map(([type, words]) =>
    html("li", html(type === "PAC" ? "b.perfect" : "b", type), ` ${words}`),
  );
  return items.length > 0 && html("ul.legend.of-cadences", items);
}

/** The rows with which every timeline starts. */
export const formRows = (axis) => [
  rulerRow(axis),
  LEVELS.map((kind) => spanRow(kind, axis)),
  keyRow(axis),
  cadenceRow(axis),
];

/** By which the start of a passage is dragged to another barline, from the `earliest` to the `latest`. */
function grip(passage, /** @type {Axis} */ axis, /** @type {number[]} */ [earliest, latest], moveTo) {
  const [{ kind, first }, { left }] = [passage, axis.box(passage)];
  const label = `Start of the ${kind} at bar ${piece.numbersOf(passage)[0]}`;
  const handle = html("button.boundary", { tabindex: -1, "aria-label": label, style: { left } });
  let to = first;
  handle.onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
  handle.onpointermove = (event) => {
    if (!handle.hasPointerCapture(event.pointerId)) return;
    to = clamp(barFrom(timeUnder(event, handle.parentNode, axis)), earliest, latest);
    handle.style.left = axis.box(bars(to)).left;
    handle.dataset.bar = piece.numbers[to];
  };
  handle.onpointercancel = () => setStyle(handle, { left });
  handle.onpointerup = () => (to === first ? select(passage) : moveTo(to));
  return handle;
}

/** Each pattern keeps to one lane of the part: the first where it covers no other, or else covers fewest. */
function patternRow(part, axis) {
  const lanes = [];
  const mostLanes = clamp(Math.floor(LANES_IN_ALL / listedParts().length), 1, MOST_LANES);
  const marks = layers().patterns.map((pattern) => {
    const statements = pattern.played.filter((statement) => statement.parts.includes(part));
    if (!statements.length) return [];
    const quartersOf = ({ start, end }) => range(Math.ceil(start), Math.ceil(end) - 1);
    const covered = unique(statements.flatMap(quartersOf));
    const clashes = lanes.map((lane) => covered.filter((quarter) => lane.has(quarter)).length);
    if (lanes.length < mostLanes && !clashes.includes(0)) clashes[lanes.push(new Set()) - 1] = 0;
    const lane = clashes.indexOf(least(clashes));
    for (const quarter of covered) lanes[lane].add(quarter);
    return statements.map((statement) => {
      const text = axis.fitting(statement, [
        pattern.label,
        numberIn(pattern.label),
        initialsOf(pattern.label),
      ]);
      return mark("statement", axis, statement, pattern.colour, text, { "--lane": lane });
    });
  });
  if (!lanes.length) return null;
  const row = timelineRow("statements", hasParts && partButton(part), marks.reverse(), part);
  row.style.setProperty("--lanes", String(lanes.length));
  return row;
}

export function motifRow(part, /** @type {Axis} */ axis, heading = hasParts && partButton(part)) {
  const shown = layers().parts[part].blocks.filter((block) => axis.shows(block));
  const hatching = (run) => html("div.doubtful", { style: axis.box(bars(run[0], run.at(-1))) });
  const marks = shown.map((block) => {
    const { motif, first, last, doubtful } = block;
    if (!motif) return mark("block.one-off", axis, block, "", "");
    const whole = last > first ? `${motif.label}×${last - first + 1}` : motif.label;
    const text = html("span", axis.fitting(block, [whole, motif.label, numberIn(motif.label)]));
    return [
      mark("block", axis, block, motif.colour, text),
      runsOf(doubtful, (a, b) => b === a + 1).map(hatching),
    ];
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
export function nameLetters() {
  const hasDoublings = listedParts().length < data.parts.length;
  const longest = most(data.parts.map(({ name }) => name.length)) + (hasDoublings ? 3 : 0);
  return clamp(longest, 9, state.printing ? 14 : clamp(Math.floor(state.width / remPixels() / 3.6), 9, 20));
}

/** The measures that a timeline's style needs. */
export const timelineStyle = () => ({
  "--names": `${0.56 * nameLetters() + 0.5}rem`,
  "--crowding": clamp((listedParts().length - 4) / 8, 0, 1),
});

/** A layer's heading, which on a screen opens and closes its rows. */
function layerRows(layer, title, aside, rows) {
  if (state.printing) return [layerHeading(title, aside), rows()];
  const isOpen = Boolean(state.openRows[layer]);
  const toggle = () => update({ openRows: { ...state.openRows, [layer]: !isOpen } });
  const attributes = {
    "aria-expanded": isOpen,
    "aria-label": `Rows of ${layer}s`,
    "data-focus": `rows ${layer}`,
  };
  const heading = layerHeading(
    button("button.opener", title, toggle, attributes),
    (isOpen || layer === "pattern") && aside,
  );
  return [heading, isOpen && rows()];
}

/** The picture of the whole piece, for a track of some width in pixels. */
export function wholePiece(width) {
  const axis = new Axis(piece, width);
  const rows = (rowOf) => () => listedParts().map((part) => rowOf(part, axis));
  const chips = layers()
    .patterns.filter(({ played }) => played.length)
    .map((pattern) => {
      const attributes = { "aria-label": pattern.title, value: pattern.key, tabindex: -1 };
      return button("button.chip", badge(pattern), () => hear(pattern.typical), attributes);
    });
  const key = (name, words) => html("li", html(`i.${name}`), words);
  const isAnyDoubtful = state.labels.motifs.flat().some(({ doubtful }) => doubtful.length);
  const keys = [isAnyDoubtful && key("doubtful", "doubtful"), key("one-off", "in no motif")];
  const legend = html("ul.legend", keys);
  return [
    formRows(axis),
    cadenceLegend(),
    chips.length > 0 && layerRows("pattern", "Patterns", html("div.chips", chips), rows(patternRow)),
    data.hasMotifs && layerRows("motif", "Motifs", legend, rows(motifRow)),
  ];
}

export function timeUnder({ clientX }, track, { start, end }) {
  const { left, width } = track.getBoundingClientRect();
  return start + clamp((clientX - left) / width, 0, 0.9999) * (end - start);
}

/** Makes rows answer the pointer, and shows the selection and the cursor over them. `shown()` is their stretch. */
export function startTimeline(element, shown, fields) {
  const overlay = element.querySelector(".overlay");
  const [frame, cursor] = overlay.children;
  selectByPointer(element, (event) => {
    const track = event.target.closest(".track");
    const isPicking = state.following && element.id === "roll";
    if (isPicking || (!track && event.type === "pointerdown")) return null;
    const bar = piece.barAt(timeUnder(event, overlay, shown()));
    return { bar, part: track?.partIndex ?? state.part, passage: event.target.closest(".mark")?.passage };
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

export const trackWidth = (element) => element.querySelector(".overlay").clientWidth;

export function startWholePiece() {
  const element = byId("whole-piece");
  const fields = "labels part correcting width openRows home";
  view(fields, () => {
    setStyle(element, timelineStyle());
    fill(element.querySelector(".rows"), wholePiece(trackWidth(element)));
  });
  view(`chosen ${fields}`, () => showChosen(element));
  startTimeline(element, () => piece, "labels");
}
