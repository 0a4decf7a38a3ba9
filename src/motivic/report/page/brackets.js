// Labels over the statements in the score. On paper each also has a bracket, since colour may not be printed.

import { headsIn } from "./cells.js";
import { svg } from "./elements.js";
import { chosenIdea, layers } from "./layers.js";
import { least, most } from "./lists.js";
import { piece } from "./piece.js";
import { state } from "./state.js";

const LANE_HEIGHT = 430;
const LANES_ON_PAPER = 3;
const LAST_HEAD = 260; // how far a bracket reaches beyond the left of its last note

const labelWidth = (label) => 170 + 165 * label.length;

/** For each written note, the statements that are shown and hold it, with those of better patterns first. */
export function statementsByNote() {
  const [chosen, statements] = [chosenIdea(), new Map()];
  if ((chosen?.layer ?? state.shelf) !== "pattern") return statements;
  for (const pattern of chosen ? [chosen] : layers().patterns) {
    for (const statement of pattern.places) {
      for (const { written } of statement.line) {
        statements.set(written, [...(statements.get(written) ?? []), { pattern, statement }]);
      }
    }
  }
  return statements;
}

/** The stretch of each statement on one staff of a line, and its lane. What finds no lane is left out. */
export function bracketsOn(bars, staff, statements) {
  const brackets = new Map();
  for (const bar of bars) {
    for (const { row, x } of headsIn(bar.cells[staff])) {
      for (const { pattern, statement } of statements.get(row) ?? []) {
        const bracket = brackets.get(statement) ?? { pattern, left: Infinity, right: -Infinity };
        const isStruckHere = piece.rows[row].onset > bar.start - 0.5;
        bracket.opens ||= row === statement.line[0].written && isStruckHere;
        bracket.closes ||= row === statement.line.at(-1).written;
        [bracket.left, bracket.right] = [
          Math.min(bracket.left, bar.x + x),
          Math.max(bracket.right, bar.x + x),
        ];
        bracket.top = Math.min(bracket.top ?? -120, bar.cells[staff].top);
        brackets.set(statement, bracket);
      }
    }
  }
  const placed = [];
  const reach = ({ pattern, left, right, opens }) =>
    Math.max(left + (opens ? labelWidth(pattern.label) : 0), state.printing ? right + LAST_HEAD : 0);
  for (const bracket of [...brackets.values()].sort((a, b) => a.pattern.index - b.pattern.index)) {
    const taken = placed.filter((other) => other.left < reach(bracket) && bracket.left < reach(other));
    bracket.lane = 0;
    while (taken.some(({ lane }) => lane === bracket.lane)) bracket.lane++;
    if (state.printing ? bracket.lane < LANES_ON_PAPER : bracket.opens && !bracket.lane) placed.push(bracket);
  }
  // Brackets run level, clear of all the notes.
  const top = least(placed.map((bracket) => bracket.top));
  return state.printing ? placed.map((bracket) => ({ ...bracket, top })) : placed;
}

/** Moves the staves of a line apart, as far as their brackets need. */
export function makeRoomForBrackets(line, statements) {
  let room = 0;
  for (const row of line.rows) {
    row.top += room;
    room +=
      LANE_HEIGHT * most([0, ...bracketsOn(line.bars, row.staff, statements).map(({ lane }) => lane + 1)]);
    row.y += room;
    row.bottom += room;
  }
  line.height += room;
}

/** `x` turns a place in the line into one on the page, and `y` is that of the staff. */
export function drawBracket({ pattern, left, right, top, lane, opens, closes }, x, y) {
  const [width, end] = [labelWidth(pattern.label), x(right) - x(left) + LAST_HEAD];
  const start = opens ? width - 150 : -150;
  const marks = [
    state.printing && end > start && svg("path", { d: `M${start} 0H${end}${closes ? "v190" : ""}` }),
    opens && [
      svg("rect", { x: -150, y: -190, width, height: 380, rx: 190 }),
      svg("text", { x: width / 2 - 150, y: 92 }, pattern.label),
    ],
  ];
  const transform = `translate(${x(left)} ${y + top - 240 - lane * LANE_HEIGHT})`;
  return svg("g.pattern-label", { transform, style: { "--colour": pattern.colour } }, marks);
}
