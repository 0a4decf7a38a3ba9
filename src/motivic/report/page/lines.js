// A line of bars, on staves or as a small piano roll. Lengths are in the engraving's units.

import { withJoined, xInBar } from "./cells.js";
import { allOf, svg } from "./elements.js";
import { clamp, interpolate, least, most, range, sum } from "./lists.js";

export const STAFF_HEIGHT = 720;
export const STAFF_SPACE = STAFF_HEIGHT / 4;
export const STAFF_GAP = 260; // between the ink of one staff and that of the next
export const NUMBERS_BAND = 480;
const ROLL_QUARTER = 1400;
const UNCROPPED = { from: 0, to: Infinity };
const WORDS_FONT = '"Times New Roman", Times, "Liberation Serif", serif'; // for which the engraving leaves room
const wordsRuler = new OffscreenCanvas(1, 1).getContext("2d");

/** Lyrics or other words of a bar at the x `start`, kept within a line's width. They are the user's text. */
function drawnWords({ x, y, anchor, runs }, start, lineWidth) {
  const widths = runs.map(({ text, font, width }) => {
    if (text) wordsRuler.font = `${font} ${WORDS_FONT}`;
    return width ?? wordsRuler.measureText(text).width;
  });
  const left = Math.max(Math.min(start + x - anchor * sum(widths), lineWidth - sum(widths)), 0);
  return runs.map(({ text, font, glyph }, i) => {
    const place = { x: left + sum(widths.slice(0, i)), y };
    if (glyph) return svg("use", { ...place, href: `#${glyph}` });
    return svg(
      "text.words",
      { ...place, style: { font: `${font} ${WORDS_FONT}`, "white-space": "pre" } },
      text,
    );
  });
}

/** A bar, or the stretch of it between two times, as a piano roll. @returns {DrawnBar} */
export function rollBar(music, bar, start = music.edges[bar], end = music.edges[bar + 1]) {
  const [index, number] = [music.firstHeardBars[bar], music.numbers[bar]];
  return { start, end, index, bar, number, width: (end - start) * ROLL_QUARTER };
}

const xInRoll = (bar, time) => interpolate(time, [bar.start, bar.end], [bar.x, bar.x + bar.width]);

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
    if (bar?.cells) return bar.x + xInBar(this.music, bar, time);
    return bar ? xInRoll(bar, time) : null;
  }

  /** Each stands at its barline, and is left out where it has no room. */
  numbers(bars) {
    let clearFrom = 0;
    return bars.map(({ number, x, lead = 0, isApart }, i) => {
      const left = isApart ? x : i && Math.max(x - lead, 700);
      const hasRoom = this.top > 0 && left >= clearFrom && x < this.width - 500;
      if (!hasRoom || number === bars[i - 1]?.number) return null;
      clearFrom = left + 700;
      return svg("text.bar-number", { x: left, y: this.top - 90 }, number);
    });
  }
}

/** Clefs and keys, then bars on staves. `crop` keeps only their stretch `from` one x `to` another. */
export class StaffLine extends Line {
  constructor(music, bars, staves, { headWidth = 0, crop = UNCROPPED, top = NUMBERS_BAND } = {}) {
    staves = withJoined(bars, staves);
    const heads = staves.map((staff) => music.engraving.heads[bars[0].cells[staff].head]);
    headWidth = Math.max(headWidth, ...heads.map((head) => head.width));
    super(music, bars, headWidth - crop.from, top);
    this.left = headWidth + (bars[0].lead ?? 0);
    this.right = Math.min(this.width, bars[0].x + crop.to);
    if (this.right < this.width) this.width = this.right + STAFF_SPACE;
    let y = top;
    this.rows = staves.map((staff, i) => {
      const cells = bars.map((bar) => bar.cells[staff]);
      const joined = bars.map((bar) => bar.cells[staff - 1]?.joined).find(Boolean);
      y = joined ? y + joined : top + Math.max(300, 70 - least(cells.map((cell) => cell.top)));
      const bottom = y + Math.max(STAFF_HEIGHT + 300, most(cells.map((cell) => cell.bottom)));
      const row = { staff, head: heads[i], part: music.engraving.staves[staff], top, y, bottom };
      top = bottom + STAFF_GAP;
      return row;
    });
    this.height = top - STAFF_GAP + 40;
  }

  /** An octave sign that holds from before the line's start, without which its notes would be misread. */
  octaveReminder(staff) {
    const { x, cells } = this.bars[0];
    const [octave, start] = [cells[staff].octave, this.left - x];
    if (!octave || octave.from >= start || octave.to <= start) return [];
    return [svg("use", { href: `#${octave.glyph}`, x: this.left - octave.width - 40, y: octave.y })];
  }

  /** `colourOf` gives a note's colour by its written row, or nothing. */
  draw(colourOf, numbered = this.bars) {
    const { bars, rows, left, right, width, height } = this;
    const path = (from, to) => range(0, 4).map((n) => `M${from} ${n * STAFF_SPACE}H${to}`);
    const lines = (from, to) => (to > from ? `<path stroke-width="13" d="${path(from, to).join("")}"/>` : "");
    const staves = rows.map(({ staff, head, y }) => {
      const cell = (/** @type {DrawnBar} */ { x, lead = 0, cells }) =>
        `${lines(x - lead, x)}<g transform="translate(${x})">${cells[staff].svg}</g>`;
      const marks = bars.map(
        ({ x, cells }) => `<g transform="translate(${x})">${cells[staff].marks ?? ""}</g>`,
      );
      const box = `x="${left}" y="${-y}" width="${right - left}" height="${height}"`;
      return `<g transform="translate(0 ${y})">${head.svg}${lines(head.width, left)}${lines(right, width)}
        <svg ${box} viewBox="${left} ${-y} ${right - left} ${height}">${bars.map(cell).join("")}</svg>
        ${marks.join("")}</g>`;
    });
    // Only the engraving's `words` hold what a user wrote.
    const group = Object.assign(svg("g.staves"), { innerHTML: staves.join("") });
    for (const [i, { staff }] of rows.entries()) {
      const words = bars.map(
        ({ x, cells }) => cells[staff].words?.map((each) => drawnWords(each, x, width)) ?? [],
      );
      group.children[i].append(...words.flat(2), ...this.octaveReminder(staff));
    }
    for (const note of allOf("[data-n]", group)) {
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
      const [x, right] = [xInRoll(bar, onset), xInRoll(bar, end)];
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
