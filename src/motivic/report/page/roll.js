// Draws a piano roll.

const BLACK_KEYS = new Set([1, 3, 6, 8, 10]);

/** Rows for the pitches of `notes`, at least `fewestRows` of them, between the pixels `top` and `bottom`. */
class PitchAxis {
  constructor(notes, top, bottom, fewestRows) {
    let [low, high] = notes.length ? [127, 0] : [60, 60];
    for (const { pitch } of notes) {
      low = Math.min(low, pitch);
      high = Math.max(high, pitch);
    }
    const margin = Math.max(1, Math.ceil((fewestRows - (high - low + 1)) / 2));
    Object.assign(this, { top, bottom, low: low - margin, high: high + margin });
    this.row = (bottom - top) / (this.high - this.low + 1);
  }

  /** The top of a pitch's row. */
  y(pitch) {
    return this.top + (this.high - pitch) * this.row;
  }
}

/** Shades the black keys' rows, names each C in the margin, and rules the barlines. */
function drawRollPaper(pen, view, axis) {
  for (let pitch = axis.low; pitch <= axis.high; pitch++) {
    if (BLACK_KEYS.has(pitch % 12)) {
      pen.fillStyle = theme.stripe;
      pen.fillRect(view.left, axis.y(pitch), view.right - view.left, axis.row);
    } else if (pitch % 12 === 0) {
      setText(pen, theme.muted, { size: 10, align: "right" });
      const y = clamp(axis.y(pitch) + axis.row / 2, axis.top + 5, axis.bottom - 5);
      pen.fillText(`C${pitch / 12 - 1}`, view.left - 7, y);
    }
  }
  if (view.barWidth >= 8) drawBarlines(pen, view, axis.top, axis.bottom);
}

function drawBarlines(pen, view, top, bottom) {
  pen.fillStyle = theme.line;
  for (let bar = view.firstBar; bar <= view.lastBar + 1; bar++) {
    const x = Math.round(view.barX(bar));
    if (x >= view.left && x <= view.right) pen.fillRect(Math.min(x, view.right - 1), top, 1, bottom - top);
  }
}

/** Draws notes, which are in order of onset, in the pen's fill. */
function drawNotes(pen, view, axis, notes) {
  const height = Math.max(axis.row - (axis.row > 6 ? 1 : 0), 3);
  const narrowest = clamp(view.barWidth / 10, 1.5, 3);
  // Seen from afar, many notes fall on the same pixels.
  const drawnTo = new Map();
  for (const note of notes) {
    if (note.onset > view.end) break;
    if (note.end < view.start) continue;
    const x = view.x(note.onset);
    const width = Math.max((note.end - note.onset) * view.scale - 0.75, narrowest);
    if (x + width < drawnTo.get(note.pitch) + 1) continue;
    drawnTo.set(note.pitch, x + width);
    if (width > 5 && height >= 3) {
      roundedBox(pen, x, axis.y(note.pitch), width, height, 1.5);
      pen.fill();
    } else {
      pen.fillRect(x, axis.y(note.pitch), width, height);
    }
  }
}
