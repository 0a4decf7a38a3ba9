// Picking single notes on the staves or the roll, while the strip for following an idea is open.

import { html, setStyle } from "./elements.js";
import { least, unique } from "./lists.js";
import { passageOfNotes } from "./music.js";
import { piece } from "./piece.js";
import { state, update } from "./state.js";
import { play } from "./transport.js";

const REACH = 22; // in pixels, from a tap to its note
const LEAST_DRAG = 8;

/** The picked notes as a passage, or null. */
export const pickedNotes = () =>
  state.picked.length
    ? passageOfNotes(
        piece,
        state.picked.map((row) => piece.rows[row]),
      )
    : null;

/** How far a box lies from a point. */
const distanceTo = ({ left, right, top, bottom }, { clientX: x, clientY: y }) =>
  Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));

function toggleNearest(shown, event) {
  const distances = shown.map((note) => distanceTo(note, event));
  const nearest = least(distances) <= REACH && shown[distances.indexOf(least(distances))];
  if (!nearest) return;
  const others = state.picked.filter((row) => piece.rows[row].written !== piece.rows[nearest.row].written);
  if (others.length < state.picked.length) return update({ picked: others });
  update({ picked: [...others, nearest.row] });
  play([passageOfNotes(piece, [piece.rows[nearest.row]])], { isAlone: true, keepsSelection: true });
}

/**
 * A tap picks a note or lets it go, and a drag adds those in its rectangle. `shownNotes()` gives each note's
 * `row` and its box in the window.
 */
export function pickByPointer(surface, shownNotes) {
  const band = html("div.band");
  let press = null;
  const boxTo = ({ clientX, clientY }) => {
    const [[left, right], [top, bottom]] = [
      [press.clientX, clientX],
      [press.clientY, clientY],
    ].map((pair) => pair.sort((a, b) => a - b));
    // A finger can only drag sideways, so the rectangle is never flatter than a staff.
    return { left, right, top: top - REACH, bottom: bottom + REACH };
  };
  const end = () => {
    press = null;
    band.remove();
  };
  surface.addEventListener("pointerdown", (event) => {
    press = state.following && event.isPrimary && !event.button ? event : null;
  });
  surface.addEventListener("pointermove", (event) => {
    if (
      !press ||
      !event.buttons ||
      (!band.isConnected && Math.abs(event.clientX - press.clientX) < LEAST_DRAG)
    )
      return;
    const { left, right, top, bottom } = boxTo(event);
    surface.setPointerCapture(event.pointerId);
    setStyle(band, {
      left: `${left}px`,
      top: `${top}px`,
      width: `${right - left}px`,
      height: `${bottom - top}px`,
    });
    document.body.append(band);
  });
  surface.addEventListener("pointercancel", end);
  surface.addEventListener("pointerup", (event) => {
    if (press && band.isConnected) {
      const box = boxTo(event);
      const isInside = ({ left, right, top, bottom }) =>
        !distanceTo(box, { clientX: Math.min(left + 6, right), clientY: (top + bottom) / 2 });
      update({
        picked: unique([
          ...state.picked,
          ...shownNotes()
            .filter(isInside)
            .map(({ row }) => row),
        ]),
      });
    } else if (press) toggleNearest(shownNotes(), event);
    end();
  });
}
