// The whole score, wrapped to the page, with its sections and patterns marked. It follows the playing.

import { selectByPointer } from "./actions.js";
import { bracketsOn, drawBracket, makeRoomForBrackets, statementsByNote } from "./brackets.js";
import {
  engravedBar,
  engravedBetween,
  engravedIn,
  headWidthOf,
  stavesOf,
  stavesOfPart,
  xInBar,
} from "./cells.js";
import { startingAt } from "./corrections.js";
import { drawFirst, drawWhenSeen, newCursor, REM_PER_UNIT } from "./drawings.js";
import { allOf, byId, fill, remPixels, reveal, svg } from "./elements.js";
import { layers, noteColours, spanAt } from "./layers.js";
import { NUMBERS_BAND, STAFF_GAP, STAFF_HEIGHT, STAFF_SPACE, StaffLine } from "./lines.js";
import { clamp, joined, most, runsOf, wrapped } from "./lists.js";
import { data } from "./music.js";
import { chordsHeight, chordsUnder, withRoomForChords } from "./numerals.js";
import { pickByPointer } from "./picking.js";
import { hasParts, partIndexes, partName, piece } from "./piece.js";
import { state, view } from "./state.js";
import { ownName, shortened } from "./words.js";

const MOST_STRETCH = 1.22; // a line is widened by this much at most, to end flush with the others
const NAME_LETTER = 235; // the room for a letter of a part's name
const MARK_LETTER = 180; // and of a section's

export const hasScore = Boolean(piece.engraving?.whole);
export const showsChords = () => state.chordNames !== null && layers().key.length > 0;

/** Each written bar with the times at which it is first played. */
function writtenBars() {
  const firsts = new Map(piece.engraving.played.toReversed().map((entry) => [entry[2], entry]));
  const entries = [...firsts.values()].sort((a, b) => a[2] - b[2]);
  return entries.map((entry, i) => ({
    ...engravedBar(piece, entry),
    endBefore: entries[i - 1]?.[1] ?? entry[0],
  }));
}

/** The score's lines for a width in rem. Many staves are drawn smaller, so that a line fits the screen. */
export function scoreLines(rems, part) {
  const staves = stavesOfPart(piece, part);
  const size = Math.min(clamp(1.12 - staves.length / 20, 0.62, 1), clamp(rems / 40, 0.75, 1));
  const letters = Math.min(most(data.parts.map(({ name }) => name.length)), rems < 40 ? 6 : 14);
  const margin = hasParts && part === null ? (letters + 1) * NAME_LETTER : 0;
  const width = rems / (REM_PER_UNIT * size) - margin;
  const written = writtenBars().map((bar) => (showsChords() ? withRoomForChords(piece, bar) : bar));
  // A bar may overhang a little, since the line is then narrowed to fit. The last is not left on its own.
  const overhang = (bar) => (bar === written.at(-1) ? 0.15 * width : Math.min(bar.width / 2, 0.12 * width));
  const roomFor = (bar, [first]) => width + overhang(bar) - headWidthOf(piece, [first]);
  return wrapped(written, (bar) => bar.width, roomFor).map((bars) => {
    const shown = staves.length > 4 ? stavesOf(piece, bars, part) : staves;
    const top = (bars.some(sectionStartingIn) ? 2 : 1) * NUMBERS_BAND;
    const line = new StaffLine(piece, bars, shown, { top });
    const stretch = width / line.width > MOST_STRETCH ? 1 : width / line.width;
    if (showsChords()) line.height += chordsHeight(bars);
    return Object.assign(line, { margin, full: width + margin, stretch });
  });
}

function sectionStartingIn({ start, bar }) {
  const section = spanAt("section", bar);
  // Of a bar that a repeat sign cuts in two, the first half.
  return section?.first === bar && (!bar || start - piece.edges[bar] < 0.2) ? section : null;
}

/** A section's, or that of the division which it opens. Near the `right` of a line, its name stands before it. */
function rehearsalMark(section, number, left, right) {
  const division = startingAt(state.labels, "division", section.first);
  const { letter, colour } = division ?? section;
  const name = joined([division?.name, ownName(section)], ": ");
  const width = 260 + 270 * letter.length;
  const fits = left + width + MARK_LETTER * (name.length + 5) < right;
  const place = name && !fits ? { x: -120, style: { "text-anchor": "end" } } : { x: width + 120 };
  return svg(
    `g.rehearsal-mark${division || !layers().division.length ? "" : ".pale"}`,
    { transform: `translate(${left} 20)`, style: { "--colour": colour } },
    svg("rect", { width, height: 520, rx: 50 }),
    svg("text", { x: width / 2, y: 400 }, letter),
    svg("text.name", { ...place, y: 400 }, name, svg("tspan.bar-number", ` ${name ? "· " : ""}${number}`)),
  );
}

function scoreSystem(line, colourOf, statements) {
  if (state.printing) makeRoomForBrackets(line, statements);
  const { margin, stretch, rows, bars } = line;
  const x = (inLine) => margin + inLine * stretch;
  const [layer, frames] = [svg("g", { transform: `translate(${margin}) scale(${stretch} 1)` }), svg("g")];
  const element = svg("svg.system", { viewBox: `0 0 ${line.full} ${line.height}` });
  return drawWhenSeen(Object.assign(element, { line, layer, frames }), () => {
    const names = runsOf(rows, (a, b) => a.part === b.part).map((own) => {
      const place = { x: margin - 130, y: (own[0].y + own.at(-1).y + STAFF_HEIGHT) / 2 + 100 };
      return svg("text.part-name", place, shortened(partName(own[0].part), margin / NAME_LETTER - 1));
    });
    const sections = bars.map(sectionStartingIn);
    const marks = bars.map(
      (bar, i) => sections[i] && rehearsalMark(sections[i], bar.number, x(i && bar.x), line.full),
    );
    const beads = rows.map(({ staff, y }) =>
      bracketsOn(bars, staff, statements).map((each) => drawBracket(each, x, y)),
    );
    layer.prepend(fill(svg("g"), frames, line.draw(colourOf, sections[0] ? [] : [bars[0]])));
    fill(element, layer, margin > 0 && names, marks, beads, showsChords() && chordsUnder(line, x));
  });
}

export function scoreSystems(rems) {
  const [colourOf, statements] = [noteColours(), state.following ? new Map() : statementsByNote()];
  return scoreLines(rems, state.part).map((line) => scoreSystem(line, colourOf, statements));
}

export function startScore() {
  const box = byId("score");
  const cursor = newCursor();
  const systemOf = (index) => [...box.children].find(({ line }) => line.bars.at(-1).index >= index);
  const fields = "labels chosen shelf part width tab chordNames following picked";
  const isShown = () => state.tab === "score";

  view(fields, () => {
    const { scrollTop } = box;
    fill(box, isShown() && scoreSystems(box.clientWidth / remPixels()));
    drawFirst(box, 3);
    box.scrollTop = scrollTop;
  });

  let revealed = null;
  view(`selection ${fields}`, () => {
    const selection = isShown() ? state.selection : null;
    const selected = (selection && engravedIn(selection)) ?? [];
    const indexes = new Set(selected.map(({ index }) => index));
    const parts = selection?.parts ?? (selection?.part === null ? partIndexes : [selection?.part]);
    for (const { line, frames } of box.children) {
      const rows = line.rows.filter(({ part }) => parts.includes(part));
      const blocks = runsOf(rows, (a, b) => b.top === a.bottom + STAFF_GAP);
      const framed = ({ x, width }) =>
        blocks.map((own) =>
          svg("rect.selected", { x, width, y: own[0].top, height: own.at(-1).bottom - own[0].top }),
        );
      fill(frames, line.bars.filter(({ index }) => indexes.has(index)).map(framed));
    }
    const system = selected.length && systemOf(selected[0].index);
    // A selection that is being dragged out is in sight already.
    if (system && selection !== revealed && !box.matches(":active")) {
      system.drawNow();
      reveal(box, system);
      if (system.frames.firstChild) reveal(box, system.frames);
    }
    revealed = selection;
  });

  view(`time ${fields}`, () => {
    const { time } = state;
    const bar = isShown() && time !== null && engravedBetween(piece, time, time + 4e-3)?.[0];
    if (!bar) return cursor.remove();
    const system = systemOf(bar.index);
    const { x, cells, width } = system.line.bars.find(({ index }) => index === bar.index);
    cursor.setAttribute("x", x + xInBar(piece, { ...bar, cells, width }, time));
    if (cursor.parentNode === system.layer) return;
    system.drawNow();
    system.layer.append(cursor);
    // Of a line that is taller than the box, the staves of the selection stay in sight.
    reveal(box, system.clientHeight > box.clientHeight && system.frames.firstChild ? system.frames : system);
  });

  pickByPointer(box, () =>
    allOf("[data-n]", box).flatMap((note) => {
      const { left, right, top, bottom } = (note.querySelector("use") ?? note).getBoundingClientRect();
      const row = Number(note.dataset.n.split(" ")[0]);
      return piece.rows[row] ? { row, left, right, top, bottom } : [];
    }),
  );
  selectByPointer(box, ({ clientX, clientY }) => {
    const target = document.elementFromPoint(clientX, clientY);
    const [system, passage] = [target?.closest(".system"), target?.closest(".under-staff")?.passage];
    if (!system || state.following) return null;
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(system.layer.getScreenCTM().inverse());
    const { bars, rows } = system.line;
    const reach = 1.5 * STAFF_SPACE; // with a note on the first ledger line
    const row = rows.find((row) => y > row.y - reach && y < row.y + STAFF_HEIGHT + reach);
    return {
      bar: (bars.findLast((bar) => bar.x <= x) ?? bars[0]).bar,
      part: row?.part ?? state.part,
      passage,
    };
  });
}
