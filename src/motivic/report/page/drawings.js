// A passage as an element of the page, with the cursor in it.

import { changesIn, engravedIn, headsIn, headsOf, stavesOf, withJoined, withoutMarks } from "./cells.js";
import { allOf, fill, svg } from "./elements.js";
import { RollLine, rollBar, StaffLine } from "./lines.js";
import { ascending, least, range, unique } from "./lists.js";
import { notesOf } from "./music.js";
import { movedBars, rigidStretches, SIGN_BEFORE, spacingByRhythm } from "./spacing.js";
import { state } from "./state.js";

export const REM_PER_UNIT = 0.0027;
const NOTE_WIDTH = 420; // with a dot or a flag
const FIRST_NOTE_LEAD = 380;
const CROP_MARGIN = 70;
const ACCIDENTAL_WIDTH = 230;

/** A passage's bars or, for a figure of notes, just the staves and the stretch that hold it. */
export function lineOf(/** @type {Passage} */ passage, options = {}) {
  const { music, first, last, start, end } = passage;
  const [notes, bars] = [passage.line ?? passage.notes, engravedIn(passage)?.map(withoutMarks)];
  if (bars && !notes) return new StaffLine(music, bars, stavesOf(music, bars, passage.part));
  const found = bars ? headsOf(notes, bars) : [];
  if (!found.length) {
    const times = [start, ...music.edges.slice(first + 1, last + 1), end];
    const rolls = range(first, last).map((bar, i) => rollBar(music, bar, times[i], times[i + 1]));
    return new RollLine(music, rolls, notes ?? notesOf(passage));
  }
  const staves = withJoined(bars, unique(found.map(({ staff }) => staff)).sort(ascending));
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
  for (const element of allOf(".drawing, .system", box).slice(0, count)) element.drawNow();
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

/** Shows the cursor at a time in one of some drawings. Returns that drawing if it has just come there. */
export function placeCursor(drawings, time = state.time) {
  const element = time !== null && [...(drawings ?? [])].find(({ line }) => line.x(time) !== null);
  if (!element) return cursor.remove();
  element.drawNow();
  cursor.setAttribute("x", element.line.x(time));
  const isNew = cursor.parentNode !== element;
  if (isNew) element.append(cursor);
  const box = element.parentNode;
  const [outer, inner] = [box.getBoundingClientRect(), cursor.getBoundingClientRect()];
  if (inner.left < outer.left || inner.right > outer.right) box.scrollLeft += inner.left - outer.left - 30;
  return isNew && element;
}
