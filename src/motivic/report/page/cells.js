// Reads the engraving that notation.engrave gives: its bars, and in each a cell for every staff.

import { byId } from "./elements.js";
import { ascending, bisect, interpolate, least, most, sum, unique } from "./lists.js";
import { data } from "./music.js";

const [CLEF, ACCIDENTAL] = [/^E0[5-7]/, /^E26/]; // the glyphs' codes, which are SMuFL's

byId("glyphs").innerHTML = Object.values(data.glyphs).join("");

/** An entry of the engraving as it is played at some time. @returns {DrawnBar} */
export function engravedBar(music, [start, end, index]) {
  const bar = music.barAt(start);
  return { ...music.engraving.bars[index], start, end, index, bar, number: music.numberAt(start) };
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

export function stavesOfPart({ engraving: { staves } }, part) {
  return [...staves.keys()].filter((staff) => part === null || staves[staff] === part);
}

/** Some staves, and those to which notes or slurs cross from them in some bars. */
export function withJoined(bars, staves) {
  const isJoined = (upper) => bars.some(({ cells }) => cells[upper]?.joined);
  const more = staves.flatMap((staff) => [
    isJoined(staff - 1) ? staff - 1 : [],
    isJoined(staff) ? staff + 1 : [],
  ]);
  const all = unique([...staves, ...more.flat()]).sort(ascending);
  return all.length > staves.length ? withJoined(bars, all) : staves;
}

/** A bar without its slurs, dynamics and words. */
export function withoutMarks(bar) {
  return { ...bar, cells: bar.cells.map((cell) => ({ ...cell, ...cell.bare, marks: "", words: [] })) };
}

/** The staves of a part, or of all, without those that rest throughout some bars. */
export function stavesOf(music, bars, part) {
  const own = stavesOfPart(music, part);
  const sounding = own.filter((staff) => bars.some((bar) => !bar.cells[staff].silent));
  return sounding.length ? sounding : own.slice(0, 1);
}

/** The x of each sign in a cell that changes its clef or key. The notes come after all else. */
export function changesIn({ svg }) {
  const signs = glyphsIn(svg.split("data-n")[0]);
  return signs.filter(({ code }) => CLEF.test(code) || ACCIDENTAL.test(code)).map(({ x }) => x);
}

/** The heads of some notes, tied ones included, from left to right in bars that are laid end to end. */
export function headsOf(notes, bars) {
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
