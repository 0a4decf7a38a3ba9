// Draws a passage on staves, from the cells that notation.engrave gives, or failing that as a small piano roll.
// Lengths are in the engraving's units, in which a staff is 720 high.

import { byId, fill, svg } from "./elements.js";
import { ascending, bisect, clamp, interpolate, least, most, range, sum, unique } from "./lists.js";
import { data, notesOf } from "./music.js";
import { movedBars, rigidStretches, SIGN_BEFORE, spacingByRhythm } from "./spacing.js";
import { state } from "./state.js";

export const STAFF_HEIGHT = 720;
export const STAFF_SPACE = STAFF_HEIGHT / 4;
export const STAFF_GAP = 260; // between the ink of one staff and that of the next
export const NUMBERS_BAND = 480;
export const REM_PER_UNIT = 0.0027;
const NOTE_WIDTH = 420; // with a dot or a flag
const FIRST_NOTE_LEAD = 380;
const CROP_MARGIN = 70;
const ROLL_QUARTER = 1400;
const ACCIDENTAL_WIDTH = 230;
const [CLEF, ACCIDENTAL] = [/^E0[5-7]/, /^E26/]; // the glyphs' codes, which are SMuFL's

byId("glyphs").innerHTML = Object.values(data.glyphs).join("");

/** An entry of the engraving as it is played at some time. @returns {DrawnBar} */
export function engravedBar(music, [start, end, index]) {
  const bar = music.barAt(start);
  return { ...music.engraving.bars[index], start, end, index, bar, number: music.numberAt(start) };
}

/** A bar, or the stretch of it between two times, as a piano roll. @returns {DrawnBar} */
export function rollBar(music, bar, start = music.edges[bar], end = music.edges[bar + 1]) {
  const [index, number] = [music.firstHeardBars[bar], music.numbers[bar]];
  return { start, end, index, bar, number, width: (end - start) * ROLL_QUARTER };
}

/** The entries of the engraving that are played between two times, or null unless all are engraved. */
export function engravedBetween(music, start, end) {
  const played = music.engraving?.played ?? [];
  const from = bisect(played, ([, until]) => until > start + 1e-3);
  const to = bisect(played, ([at]) => at > end - 1e-3);
  const found = played.slice(from, to).map((entry) => engravedBar(music, entry));
  const isWhole = music.engraving?.whole || sum(found.map((bar) => bar.end - bar.start)) > end - start - 1e-2;
  return found.length && isWhole ? found : null;
}

export const engravedIn = ({ music, first, last }) =>
  engravedBetween(music, music.edges[first], music.edges[last + 1]);

/** The room that the clef and key need in a line that opens with any of some bars. */
export const headWidthOf = (music, bars) =>
  most(bars.map(({ cells }) => (cells ? music.engraving.heads[cells[0].head].width : 0)).concat(0));

/** Each note of a cell: its `row`, the `x` and `y` of its head, any `accidental`, and the `left` of all that. */
export function headsIn(cell) {
  cell.heads ??= [...cell.svg.matchAll(/data-n="([^"]*)"(.*?)<\/g>/g)].flatMap(([, rows, note]) => {
    const glyphs = glyphsIn(note);
    const [{ x, y }, left] = [glyphs[0], least(glyphs.map(({ x }) => x))];
    const accidental = glyphs.find(({ code }) => ACCIDENTAL.test(code))?.code;
    return rows.split(" ").map((row) => ({ row: Number(row), x, y, left, accidental }));
  });
  return cell.heads;
}

function glyphsIn(drawing) {
  const uses = [...drawing.matchAll(/<use href="#(\w+)" x="([^"]+)" y="([^"]+)"/g)];
  return uses.map(([, code, x, y]) => ({ code, x: Number(x), y: Number(y) }));
}

/** How far into an engraved bar the music is at a time, going by the notes that start in it. */
export function xInBar(music, bar, time) {
  const [firstStart] = music.engraving.played.find((entry) => entry[2] === bar.index);
  const places = new Map();
  for (const { row, x } of bar.cells.flatMap(headsIn)) {
    const at = Math.round((music.rows[row].onset - firstStart) * 12) / 12;
    if (at >= 0 && at < bar.end - bar.start && !places.has(at)) places.set(at, x);
  }
  const times = unique([0, ...places.keys()]).sort(ascending);
  const xs = times.map((at) => places.get(at) ?? 0);
  return interpolate(time - bar.start, [...times, bar.end - bar.start], [...xs, bar.width]);
}

/** Bars side by side from the x `left`, under a band of the height `top` for their numbers. */
class Line {
  constructor(/** @type {Music} */ music, /** @type {DrawnBar[]} */ bars, left, top) {
    this.music = music;
    this.bars = bars;
    this.top = top;
    this.width = left;
    for (const bar of bars) {
      bar.x = this.width + (bar.lead ?? 0);
      this.width = bar.x + bar.width;
    }
  }

  x(time) {
    const bar = this.bars.find(({ start, end }) => time >= start - 1e-3 && time < end);
    if (!bar) return null;
    return (
      bar.x +
      (bar.cells ? xInBar(this.music, bar, time) : interpolate(time, [bar.start, bar.end], [0, bar.width]))
    );
  }

  /** Each stands at its barline, and is left out where it has no room. */
  numbers(bars) {
    let clearFrom = 0;
    return bars.map(({ number, x, lead = 0, isApart }, i) => {
      const left = isApart ? x : i && Math.max(x - lead, 700);
      if (!this.top || number === bars[i - 1]?.number || left < clearFrom || x > this.width - 500)
        return null;
      clearFrom = left + 700;
      return svg("text.bar-number", { x: left, y: this.top - 90 }, number);
    });
  }
}

/** Clefs and keys, then bars on staves. `crop` keeps only their stretch `from` one x `to` another. */
export class StaffLine extends Line {
  constructor(
    music,
    bars,
    staves,
    { headWidth = 0, crop = { from: 0, to: Infinity }, top = NUMBERS_BAND } = {},
  ) {
    const heads = staves.map((staff) => music.engraving.heads[bars[0].cells[staff].head]);
    headWidth = Math.max(headWidth, ...heads.map((head) => head.width));
    super(music, bars, headWidth - crop.from, top);
    this.left = headWidth + (bars[0].lead ?? 0);
    this.right = Math.min(this.width, bars[0].x + crop.to);
    if (this.right < this.width) this.width = this.right + STAFF_SPACE;
    this.rows = staves.map((staff, i) => {
      const cells = bars.map((bar) => bar.cells[staff]);
      const y = top + Math.max(300, 70 - least(cells.map((cell) => cell.top)));
      const bottom = y + Math.max(STAFF_HEIGHT + 300, most(cells.map((cell) => cell.bottom)));
      const row = { staff, head: heads[i], part: music.engraving.staves[staff], top, y, bottom };
      top = bottom + STAFF_GAP;
      return row;
    });
    this.height = top - STAFF_GAP + 40;
  }

  /** `colourOf` gives a note's colour by its written row, or nothing. */
  draw(colourOf, numbered = this.bars) {
    const { bars, rows, left, right, width, height } = this;
    const path = (from, to) => range(0, 4).map((n) => `M${from} ${n * STAFF_SPACE}H${to}`);
    const lines = (from, to) => (to > from ? `<path stroke-width="13" d="${path(from, to).join("")}"/>` : "");
    const staves = rows.map(({ staff, head, y }) => {
      const cell = (/** @type {DrawnBar} */ { x, lead = 0, cells }) =>
        `${lines(x - lead, x)}<g transform="translate(${x})">${cells[staff].svg}</g>`;
      const box = `x="${left}" y="${-y}" width="${right - left}" height="${height}"`;
      return `<g transform="translate(0 ${y})">${head.svg}${lines(head.width, left)}${lines(right, width)}
        <svg ${box} viewBox="${left} ${-y} ${right - left} ${height}">${bars.map(cell).join("")}</svg></g>`;
    });
    // The engraving holds nothing that a user wrote.
    const group = Object.assign(svg("g.staves"), { innerHTML: staves.join("") });
    for (const note of group.querySelectorAll("[data-n]")) {
      const colour = note.dataset.n.split(" ").map(Number).map(colourOf).find(Boolean);
      if (!colour) continue;
      note.classList.add("marked");
      note.style.color = colour;
    }
    const bracket = { d: `M8 ${rows[0].y}V${rows.at(-1).y + STAFF_HEIGHT}`, "stroke-width": 24 };
    if (rows.length > 1) group.append(svg("path", bracket));
    return [group, this.numbers(numbered)];
  }
}

/** The same as a piano roll of some notes. */
export class RollLine extends Line {
  constructor(music, bars, /** @type {Note[]} */ notes, headWidth = 0) {
    super(music, bars, headWidth, NUMBERS_BAND);
    const pitches = notes.length ? notes.map((note) => note.pitch) : [60];
    this.notes = notes;
    this.highest = most(pitches) + 1;
    const rows = this.highest - least(pitches) + 2;
    this.row = clamp(3200 / rows, STAFF_SPACE / 4, STAFF_SPACE / 2);
    this.height = NUMBERS_BAND + rows * this.row;
  }

  draw(colourOf) {
    const { bars, top, height, row } = this;
    const notes = this.notes.map(({ onset, end, pitch, written, bar: own }) => {
      const bar = bars.find(({ bar }) => bar === own) ?? bars[0];
      const [x, right] = [onset, end].map((time) =>
        interpolate(time, [bar.start, bar.end], [bar.x, bar.x + bar.width]),
      );
      const [y, color] = [top + (this.highest - pitch) * row - 20, colourOf(written) ?? ""];
      const box = { x, y, width: Math.max(right - x - 30, 90), height: row + 40, rx: 40 };
      return svg(color ? "rect.note.marked" : "rect.note", { ...box, style: { color } });
    });
    return [
      bars.map(({ x, width }) => svg("rect.paper", { x, y: top, width, height: height - top })),
      svg("path.barlines", { d: bars.map(({ x }) => `M${x} ${top}V${height}`).join("") }),
      this.numbers(bars),
      notes,
    ];
  }
}

export function stavesOfPart({ engraving: { staves } }, part) {
  return [...staves.keys()].filter((staff) => part === null || staves[staff] === part);
}

/** The staves of a part, or of all, without those that rest throughout some bars. */
export function stavesOf(music, bars, part) {
  const own = stavesOfPart(music, part);
  const sounding = own.filter((staff) => bars.some((bar) => !bar.cells[staff].silent));
  return sounding.length ? sounding : own.slice(0, 1);
}

/** A passage's bars or, for a figure of notes, just the staves and the stretch that hold it. */
export function lineOf(/** @type {Passage} */ passage, options = {}) {
  const { music, first, last, start, end } = passage;
  const [notes, bars] = [passage.line ?? passage.notes, engravedIn(passage)];
  if (bars && !notes) return new StaffLine(music, bars, stavesOf(music, bars, passage.part));
  const found = bars ? headsOf(notes, bars) : [];
  if (!found.length) {
    const times = [start, ...music.edges.slice(first + 1, last + 1), end];
    const rolls = range(first, last).map((bar, i) => rollBar(music, bar, times[i], times[i + 1]));
    return new RollLine(music, rolls, notes ?? notesOf(passage));
  }
  const staves = unique(found.map(({ staff }) => staff)).sort(ascending);
  // What stands before the figure is cut off, but never a new clef or key, without which it would be misread.
  const change = least(staves.flatMap((staff) => changesIn(bars[0].cells[staff])));
  const hiddenTo = Math.min(change, found[0].left) - CROP_MARGIN;
  bars[0] = withAccidentalsFrom(music, bars[0], staves, hiddenTo);
  const heads = headsOf(notes, bars);
  const struck = heads.filter(({ note }, i) => heads.findIndex((head) => head.note === note) === i);
  const move = spacingByRhythm(struck, rigidStretches(bars, staves));
  const spaced = movedBars(bars, staves, move);
  // The crop leaves out the next note's accidental.
  const lastX = heads.at(-1).x;
  const next = headsOf(music.notesIn(first, last), bars).find(
    ({ staff, x }) => staves.includes(staff) && x > lastX + NOTE_WIDTH,
  );
  const crop = { from: hiddenTo, to: move(Math.min(lastX + NOTE_WIDTH, next?.left ?? Infinity)) };
  // The first head is equally far from the clef in every line, with or without an accidental.
  spaced[0].lead = Math.max(FIRST_NOTE_LEAD - (heads[0].x - crop.from), 0);
  return new StaffLine(music, spaced, staves, { ...options, crop });
}

/** The x of each sign in a cell that changes its clef or key. The notes come after all else. */
function changesIn({ svg }) {
  const signs = glyphsIn(svg.split("data-n")[0]);
  return signs.filter(({ code }) => CLEF.test(code) || ACCIDENTAL.test(code)).map(({ x }) => x);
}

/** A bar in which each accidental that holds from before `hiddenTo` is written again, at its next note. */
function withAccidentalsFrom(music, bar, staves, hiddenTo) {
  const needed = staves.flatMap((staff) => {
    const [heads, holding] = [headsIn(bar.cells[staff]).toSorted((a, b) => a.x - b.x), new Map()];
    return heads.flatMap(({ row, x, y, accidental }) => {
      const { pitch } = music.rows[row];
      const code = holding.get(pitch);
      holding.set(pitch, x < hiddenTo && (accidental ?? code));
      // The heads of a chord may stand on both sides of its stem.
      const chordX = heads.find((other) => other.x > x - ACCIDENTAL_WIDTH).x;
      return x >= hiddenTo && code && !accidental ? { staff, code, x, y, gap: chordX - SIGN_BEFORE } : [];
    });
  });
  needed.sort((a, b) => a.gap - b.gap);
  const move = (x) => x + ACCIDENTAL_WIDTH * needed.filter(({ gap }) => x >= gap).length;
  const [moved] = movedBars([bar], staves, move);
  for (const [i, { staff, code, x, y, gap }] of needed.entries()) {
    const added = `<use href="#${code}" x="${gap + ACCIDENTAL_WIDTH * i + SIGN_BEFORE}" y="${y}"/>`;
    moved.cells[staff].svg = moved.cells[staff].svg.replace(`x="${move(x)}" y="${y}"/>`, `$&${added}`);
  }
  return moved;
}

/** The heads of some notes, tied ones included, from left to right in bars that are laid end to end. */
function headsOf(notes, bars) {
  const noteOfRow = new Map(notes.map((note) => [note.written, note]));
  const [heads, offsets] = [[], [0]];
  for (const [i, { cells, width }] of bars.entries()) {
    for (const [staff, cell] of cells.entries()) {
      for (const { row, x, left } of headsIn(cell).filter(({ row }) => noteOfRow.has(row))) {
        heads.push({ note: noteOfRow.get(row), staff, x: offsets[i] + x, left: offsets[i] + left });
      }
    }
    offsets.push(offsets[i] + width);
  }
  return heads.sort((a, b) => a.x - b.x);
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) target.drawNow();
});

/** Puts off drawing into an element until it is seen, or until its `drawNow` is called. */
export function drawWhenSeen(element, draw) {
  element.drawNow = () => {
    watcher.unobserve(element);
    element.drawNow = () => {};
    draw();
  };
  if (state.printing) element.drawNow();
  else watcher.observe(element);
  return element;
}

/** Draws the first few drawings in a box at once, so that it does not open empty. */
export function drawFirst(box, count) {
  for (const element of [...box.querySelectorAll(".drawing, .system")].slice(0, count)) element.drawNow();
}

/**
 * A line as an element. It shrinks, down to a readable size, until a line of the width `fitted` would fit,
 * so that lines with the same `fitted` have the same scale.
 */
export function drawing(line, colourOf, fitted = line.width) {
  const [rem, share] = [line.width * REM_PER_UNIT, (100 * line.width) / fitted];
  const element = svg("svg.drawing", {
    viewBox: `0 0 ${line.width} ${line.height}`,
    role: "img",
    "aria-label": line instanceof StaffLine ? "Staff notation" : "Piano roll",
    style: { "--natural": `${rem}rem`, "--fitted": `${share}%` },
  });
  element.line = line;
  return drawWhenSeen(element, () => fill(element, line.draw(colourOf)));
}

/** Gives the notes of a figure a colour, and leaves the others plain. */
export function colouring(notes, colour) {
  const rows = new Set(notes.map((note) => note.written));
  return (row) => (rows.has(row) ? colour : null);
}

export const newCursor = () => svg("rect.drawing-cursor", { width: 44, height: "100%" });
const cursor = newCursor();

/** Moves the cursor to a time in one of some drawings, in sight. Returns that drawing if it has just come there. */
export function placeCursor(drawings, time = state.time) {
  const element = time !== null && [...(drawings ?? [])].find(({ line }) => line.x(time) !== null);
  if (!element) return cursor.remove();
  element.drawNow();
  cursor.setAttribute("x", element.line.x(time));
  const isNew = cursor.parentNode !== element;
  if (isNew) element.append(cursor);
  const [outer, inner] = [element.parentNode, cursor].map((each) => each.getBoundingClientRect());
  if (inner.left < outer.left || inner.right > outer.right)
    element.parentNode.scrollLeft += inner.left - outer.left - 30;
  return isNew && element;
}
