// Draws a passage on staves, from the cells that notation.engrave gives, or failing that as a small piano roll.
// Lengths are in the engraving's units, in which a staff is 720 high.

const STAFF_HEIGHT = 720;
const STAFF_SPACE = 180;
const STAFF_GAP = 260; // between the ink of one staff and that of the next
const NUMBERS_BAND = 480;
const REM_PER_UNIT = 0.0027;
const NOTE_WIDTH = 420; // with a dot or a flag
const FIRST_NOTE_LEAD = 380;
const CROP_MARGIN = 70;
const ROLL_QUARTER = 1400;
const ROLL_ROW = 90;
const ACCIDENTAL_WIDTH = 230;
const [CLEF, ACCIDENTAL] = [/^E0[5-7]/, /^E26/]; // the glyphs' codes, which are SMuFL's

document.getElementById("glyphs").innerHTML = Object.values(data.glyphs).join("");

/** An entry of the engraving as it is played at some time. `bar` is its index in the music. */
function engravedBar(music, start, end, index) {
  const bar = music.barAt(start);
  return { ...music.engraving.bars[index], start, end, index, bar, number: music.numberAt(start) };
}

/** The entries of the engraving that are played between two times, or null unless all are engraved. */
function engravedBetween(music, start, end) {
  const { engraving } = music;
  const played = engraving?.played ?? [];
  const from = bisect(played, ([, until]) => until > start + 1e-3);
  const found = played.slice(
    from,
    bisect(played, ([at]) => at > end - 1e-3),
  );
  const isWhole = engraving?.whole || sum(found.map(([at, until]) => until - at)) > end - start - 1e-2;
  if (!found.length || !isWhole) return null;
  return found.map(([start, end, index]) => engravedBar(music, start, end, index));
}

/** The room that the clef and key need in a line that opens with an engraved bar. */
const headWidthOf = (music, bar) => music.engraving.heads[bar.cells[0].head].width;

/** Each note of a cell: its `row`, the `x` and `y` of its head, any `accidental`, and the `left` of all that. */
function headsIn(cell) {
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
function xInBar(music, bar, time) {
  const { played } = music.engraving;
  const [firstStart] = played.find((entry) => entry[2] === bar.index);
  const places = new Map();
  for (const { row, x } of bar.cells.flatMap(headsIn)) {
    const at = Math.round((music.rows[row].onset - firstStart) * 12) / 12;
    if (at >= 0 && at < bar.end - bar.start && !places.has(at)) places.set(at, x);
  }
  const times = unique([0, ...places.keys()]).sort((a, b) => a - b);
  const xs = times.map((at) => places.get(at) ?? 0);
  return interpolate(time - bar.start, [...times, bar.end - bar.start], [...xs, bar.width]);
}

/**
 * One line of music: clefs and keys, then bars side by side. A bar's `lead` is empty staff before it.
 * `crop` keeps only the stretch of the bars `from` one x `to` another, and `top` is the room for their numbers.
 */
class StaffLine {
  constructor(music, bars, staves, { headWidth = 0, crop, top = NUMBERS_BAND } = {}) {
    Object.assign(this, { music, bars, top });
    this.heads = staves.map((staff) => music.engraving.heads[bars[0].cells[staff].head]);
    this.headWidth = Math.max(headWidth, ...this.heads.map((head) => head.width));
    this.left = this.headWidth + (bars[0].lead ?? 0);
    let x = this.headWidth - (crop?.from ?? 0);
    for (const bar of bars) {
      bar.x = x + (bar.lead ?? 0);
      x = bar.x + bar.width;
    }
    this.right = crop ? Math.min(x, bars[0].x + crop.to) : x;
    this.width = this.right + (this.right < x ? STAFF_SPACE : 0);
    let y = top;
    this.rows = staves.map((staff) => {
      const cells = bars.map((bar) => bar.cells[staff]);
      const above = Math.max(300, 70 - least(cells.map((cell) => cell.top)));
      const below = Math.max(STAFF_HEIGHT + 300, most(cells.map((cell) => cell.bottom)));
      const row = {
        staff,
        part: music.engraving.staves[staff],
        top: y,
        y: y + above,
        bottom: y + above + below,
      };
      y = row.bottom + STAFF_GAP;
      return row;
    });
    this.height = y - STAFF_GAP + 40;
  }

  x(time) {
    const bar = this.bars.find(({ start, end }) => time >= start - 1e-3 && time < end);
    return bar ? bar.x + xInBar(this.music, bar, time) : null;
  }

  /** `colourOf` gives a note's colour by its written row, or nothing. */
  draw(colourOf, numbered = this.bars) {
    const lines = (from, to) =>
      to > from
        ? `<path stroke-width="13" d="${range(0, 4)
            .map((n) => `M${from} ${n * STAFF_SPACE}H${to}`)
            .join("")}"/>`
        : "";
    const group = svg("g.staves");
    // The engraving holds nothing that a user wrote.
    group.innerHTML = this.rows
      .map(({ staff, y }, i) => {
        const cells = this.bars.map(
          ({ x, lead = 0, cells }) =>
            `${lines(x - lead, x)}<g transform="translate(${x})">${cells[staff].svg}</g>`,
        );
        const [head, { left, right, height }] = [this.heads[i], this];
        const box = `x="${left}" y="${-y}" width="${right - left}" height="${height}"`;
        return `<g transform="translate(0 ${y})">${head.svg}${lines(head.width, left)}${lines(right, this.width)}
          <svg ${box} viewBox="${left} ${-y} ${right - left} ${height}">${cells.join("")}</svg></g>`;
      })
      .join("");
    for (const note of group.querySelectorAll("[data-n]")) {
      const colour = note.dataset.n.split(" ").map(Number).map(colourOf).find(Boolean);
      if (!colour) continue;
      note.classList.add("marked");
      note.style.color = colour;
    }
    const [top, bottom] = [this.rows[0].y, this.rows.at(-1).y + STAFF_HEIGHT];
    if (this.rows.length > 1) group.append(svg("path", { d: `M8 ${top}V${bottom}`, "stroke-width": 24 }));
    const numbers = numbered
      .filter((bar, i) => this.top && bar.number !== numbered[i - 1]?.number && bar.x < this.width - 500)
      .map((bar, i) => barNumber(bar.number, i ? Math.max(bar.x - (bar.lead ?? 0), 700) : 0, this.top));
    return [group, numbers];
  }
}

const barNumber = (number, x, y) => svg("text.bar-number", { x, y: y - 90 }, number);

/** The same as a piano roll. `widths` are those of the bars. */
class RollLine {
  constructor(music, notes, { first, last, start, end }, widths) {
    const bars = range(first, last);
    Object.assign(this, {
      music,
      notes,
      bars,
      start,
      end,
      edges: music.edges.slice(first, last + 2),
      xs: [0],
    });
    for (const [i, bar] of bars.entries()) {
      this.xs.push(this.xs[i] + (widths?.[i] ?? (music.edges[bar + 1] - music.edges[bar]) * ROLL_QUARTER));
    }
    const pitches = notes.length ? notes.map((note) => note.pitch) : [60];
    this.highest = most(pitches) + 1;
    const rows = this.highest - least(pitches) + 2;
    this.row = clamp(3200 / rows, ROLL_ROW / 2, ROLL_ROW);
    this.height = NUMBERS_BAND + rows * this.row;
    this.width = this.#x(end) + 20;
  }

  #x(time) {
    return interpolate(time, this.edges, this.xs) - interpolate(this.start, this.edges, this.xs);
  }

  x(time) {
    return time >= this.start && time < this.end ? this.#x(time) : null;
  }

  draw(colourOf) {
    const barXs = this.bars.map((bar) => Math.max(this.#x(this.music.edges[bar]), 0));
    const notes = this.notes.map((note) => {
      const [x, colour] = [Math.max(this.#x(note.onset), 0), colourOf(note.written)];
      const [y, width] = [NUMBERS_BAND + (this.highest - note.pitch) * this.row, this.#x(note.end) - x - 30];
      const box = { x, y: y - 20, width: Math.max(width, 90), height: this.row + 40, rx: 40 };
      return svg(colour ? "rect.note.marked" : "rect.note", { ...box, style: { color: colour ?? "" } });
    });
    const crowded = (i) => barXs[i + 1] - barXs[i] < 700;
    return [
      svg("rect.paper", { y: NUMBERS_BAND, width: this.width, height: this.height - NUMBERS_BAND }),
      svg("path.barlines", { d: barXs.map((x) => `M${x} ${NUMBERS_BAND}V${this.height}`).join("") }),
      this.bars.map((bar, i) => !crowded(i) && barNumber(this.music.numbers[bar], barXs[i], NUMBERS_BAND)),
      notes,
    ];
  }
}

function stavesOfPart({ engraving: { staves } }, part) {
  return [...staves.keys()].filter((staff) => part === null || staves[staff] === part);
}

/** The staves of a part, or of all, without those that rest throughout some bars. */
function stavesOf(music, bars, part) {
  const own = stavesOfPart(music, part);
  const sounding = own.filter((staff) => bars.some((bar) => !bar.cells[staff].silent));
  return sounding.length ? sounding : own.slice(0, 1);
}

/** A passage's bars or, for a figure of notes, just the staves and the stretch that hold it. */
function lineOf(passage, options = {}) {
  const { music, first, last } = passage;
  const notes = passage.line ?? passage.notes;
  const bars = engravedBetween(music, music.edges[first], music.edges[last + 1]);
  if (bars && !notes) return new StaffLine(music, bars, stavesOf(music, bars, passage.part));
  const found = bars ? headsOf(notes, bars) : [];
  if (!found.length) return new RollLine(music, notes ?? notesOf(passage), passage);
  const staves = unique(found.map(({ staff }) => staff)).sort((a, b) => a - b);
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
  const heads = [];
  let offset = 0;
  for (const bar of bars) {
    for (const [staff, cell] of bar.cells.entries()) {
      const own = headsIn(cell).filter(({ row }) => noteOfRow.has(row));
      heads.push(
        ...own.map(({ row, x, left }) => ({
          note: noteOfRow.get(row),
          staff,
          x: offset + x,
          left: offset + left,
        })),
      );
    }
    offset += bar.width;
  }
  return heads.sort((a, b) => a.x - b.x);
}

/**
 * A line as an element. It shrinks, down to a readable size, until a line of the width `fitted` would fit,
 * so that lines with the same `fitted` have the same scale.
 */
function figure(line, colourOf, fitted = line.width) {
  const [rem, share] = [line.width * REM_PER_UNIT, (100 * line.width) / fitted];
  const element = svg("svg.figure", {
    viewBox: `0 0 ${line.width} ${line.height}`,
    role: "img",
    "aria-label": line instanceof StaffLine ? "Staff notation" : "Piano roll",
    style: { "--natural": `${rem}rem`, "--fitted": `${share}%` },
  });
  element.line = line;
  return drawWhenSeen(element, () => fill(element, line.draw(colourOf)));
}

/** Gives the notes of a figure a colour, and leaves the others plain. */
function colouring(notes, colour) {
  const rows = new Set(notes.map((note) => note.written));
  return (row) => (rows.has(row) ? colour : null);
}

const figureCursor = svg("rect.figure-cursor", { width: 44, height: "100%" });

/** Moves the cursor to the present time in one of some figures, and returns that figure. */
function placeFigureCursor(figures) {
  for (const element of state.time === null ? [] : figures) {
    const x = element.line.x(state.time);
    if (x === null) continue;
    element.drawNow();
    figureCursor.setAttribute("x", x);
    if (figureCursor.parentNode !== element) element.append(figureCursor);
    return element;
  }
  figureCursor.remove();
  return null;
}

/** Scrolls a box sideways so that the cursor stays in sight. */
function followFigureCursor(box) {
  const [outer, cursor] = [box.getBoundingClientRect(), figureCursor.getBoundingClientRect()];
  if (cursor.left < outer.left || cursor.right > outer.right) box.scrollLeft += cursor.left - outer.left - 30;
}
