// In the score, a figure is spaced to suit the other staves. Cut out, it is spaced anew by its own rhythm, so
// that its statements line up note against note. Signs keep their shape, and the gaps between them give.

import { clamp, interpolate, sum } from "./lists.js";

export const SIGN_BEFORE = 50; // a sign's reach from its x, with ledger lines and a stem
const SIGN_AFTER = 270;
const BARLINE_REACH = 110;
const LEAST_GAP = 40;

const roomForNote = (quarters) => clamp(950 * Math.sqrt(quarters), 520, 1700);

/** The stretches of some bars, laid end to end, that hold a sign or a barline on any staff, or are `given`. */
export function rigidStretches(bars, staves, given = []) {
  let offset = 0;
  const reaches = bars.flatMap(({ cells, width }) => {
    const signs = staves.flatMap((staff) => [...cells[staff].svg.matchAll(/ (c?)x="(-?[\d.]+)"/g)]);
    const own = signs.map(([, isDot, x]) => [
      offset + Number(x) - SIGN_BEFORE,
      offset + Number(x) + (isDot ? SIGN_BEFORE : SIGN_AFTER),
    ]);
    offset += width;
    return [...own, [offset - BARLINE_REACH, offset + 80]];
  });
  const merged = [];
  for (const [from, to] of [...given, ...reaches].sort((a, b) => a[0] - b[0])) {
    if (from <= merged.at(-1)?.[1]) merged.at(-1)[1] = Math.max(to, merged.at(-1)[1]);
    else merged.push([from, to]);
  }
  return merged;
}

/** A function that moves each x so that the `heads`, each with an `x` and a `note`, stand as their rhythm asks. */
export function spacingByRhythm(heads, rigid) {
  const gaps = rigid.slice(1).map(([to], i) => [rigid[i][1], to]);
  const olds = [heads[0].x - 1, heads[0].x];
  const news = [...olds];
  const moveOn = (x, by = x - olds.at(-1)) => {
    olds.push(x);
    news.push(news.at(-1) + by);
  };
  let [before, due] = [heads[0], heads[0].x];
  for (const head of heads) {
    if (head.x <= before.x) continue;
    const between = gaps.filter(([from]) => from >= before.x && from < head.x);
    // A flag or a dot may reach up to the next note, and leave no gap to widen.
    const edge = head.left - SIGN_BEFORE;
    if (!between.length && edge > before.x + SIGN_AFTER) between.push([edge - 1, edge]);
    const [slack, start] = [sum(between.map(([from, to]) => to - from)), news.at(-1)];
    const fixed = head.x - before.x - slack;
    // Played notes are a little off their values.
    due += roomForNote(Math.round(12 * (head.note.onset - before.note.onset)) / 12);
    const spare = Math.max(due - start - fixed - LEAST_GAP * between.length, 0);
    for (const [from, to] of between) {
      moveOn(from);
      moveOn(to, LEAST_GAP + (spare * (to - from)) / slack);
    }
    moveOn(head.x);
    before = head;
  }
  // Before the first head and after the last, the spacing stays as it was.
  moveOn(olds.at(-1) + 1);
  return (x) => interpolate(x, olds, news);
}

/** An engraved path with each of its points moved sideways. */
function movedPath(path, move) {
  let x = 0;
  return path.replace(/([MLQChq])([^A-Za-z]+)/g, (_, command, text) => {
    const [numbers, isRelative] = [text.match(/-?[\d.]+/g).map(Number), "hq".includes(command)];
    const [origin, moved] = isRelative ? [x, move(x)] : [0, 0];
    x = origin + numbers.at(command === "h" ? -1 : -2);
    const points = numbers.map((value, i) => (i % 2 ? value : Math.round(move(origin + value) - moved)));
    return command + points.join(" ");
  });
}

/** Bars, laid end to end, with every x moved. Only some staves are kept. */
export function movedBars(bars, staves, move) {
  let offset = 0;
  return bars.map((bar) => {
    const start = offset;
    const inBar = (x) => move(start + x) - move(start);
    const movedSvg = (svg = "") =>
      svg
        .replace(/( c?x=")([^"]+)/g, (_, name, x) => name + Math.round(inBar(Number(x))))
        .replace(/( d=")([^"]+)/g, (_, name, path) => name + movedPath(path, inBar));
    offset += bar.width;
    const cells = bar.cells.map((cell, staff) => ({
      ...cell,
      heads: null,
      svg: staves.includes(staff) ? movedSvg(cell.svg) : "",
      marks: movedSvg(cell.marks),
      words: cell.words?.map((words) => ({ ...words, x: inBar(words.x) })),
    }));
    return { ...bar, cells, width: inBar(bar.width) };
  });
}

/** A bar in which the signs keep their shape, and the gaps between them grow. */
export function widened(bar, factor) {
  if (!bar.cells) return { ...bar, width: bar.width * factor };
  const staves = [...bar.cells.keys()];
  const xs = rigidStretches([bar], staves, [[-1, 100]]).flat();
  // The first stretch stays at the left barline, and the last goes with the right one.
  const shiftOf = (i) => (factor - 1) * (i >= xs.length - 2 ? bar.width : i < 2 ? 0 : xs[i - (i % 2)]);
  const moved = xs.map((x, i) => x + shiftOf(i));
  return movedBars([bar], staves, (x) => (x <= 0 ? x : interpolate(x, xs, moved)))[0];
}

/** A bar with more room between its last sign and its barline. */
export function lengthened(bar, extra) {
  const staves = [...bar.cells.keys()];
  const rigid = rigidStretches([bar], staves);
  const barline = bar.width - BARLINE_REACH;
  // The dots of a repeat sign stand in the gap before the barline, if there is one.
  const from = (rigid.at(-1)[0] === barline && rigid.at(-2)?.[1]) || barline;
  return movedBars([bar], staves, (x) => (x >= from ? x + extra : x))[0];
}
