// Notes, bars and time, as pages.py sends them. Times are quarter notes unless a name says seconds.

const data = await unpack(document.getElementById("data").textContent);

// A note that reaches no further than this into a passage is only the end of a legato.
const LEGATO_QUARTERS = 0.15;
const STEPS_IN_BAR = 48; // to which onsets are rounded when passages are compared

function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const range = (first, last) => Array.from({ length: Math.max(last - first + 1, 0) }, (_, i) => first + i);
const unique = (items) => [...new Set(items)];
const sum = (values) => values.reduce((total, value) => total + value, 0);
const most = (values) => values.reduce((best, value) => Math.max(best, value), -Infinity);
const least = (values) => values.reduce((best, value) => Math.min(best, value), Infinity);
const byOnset = (a, b) => a.onset - b.onset;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

/** The items in runs, with a new run wherever `continues(previous, item)` fails. */
function runsOf(items, continues) {
  const runs = [];
  for (const item of items) {
    if (runs.length && continues(runs.at(-1).at(-1), item)) runs.at(-1).push(item);
    else runs.push([item]);
  }
  return runs;
}

/** The index of the first item that passes, in a list where all that pass come last. */
function bisect(items, passes) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Which interval between the sorted `edges` holds the value; the nearest, if none does. */
const intervalAt = (edges, value) => clamp(bisect(edges, (edge) => edge > value) - 1, 0, edges.length - 2);

function interpolate(x, xs, ys) {
  const i = intervalAt(xs, x);
  return ys[i] + ((x - xs[i]) * (ys[i + 1] - ys[i])) / (xs[i + 1] - xs[i] || 1);
}

/**
 * A piece, or a few bars of one. A bar is known by its index in playing order, not by its number in the score.
 * A note's `written` is the row at which it is first heard, by which the engraving knows it.
 */
class Music {
  constructor({ notes, edges, numbers, innerNumbers = [], firstHeardBars, tempo, engraving }) {
    Object.assign(this, { edges, numbers, firstHeardBars, tempo, engraving });
    // Each start of a number. A score may count both halves of a bar that a repeat sign cuts.
    this.numbered = [
      ...numbers.map((number, bar) => ({ start: edges[bar], number, bar })),
      ...innerNumbers.map(([start, number]) => ({ start, number, bar: this.barAt(start), isInner: true })),
    ].sort((a, b) => a.start - b.start);
    [this.start, this.end, this.barCount] = [edges[0], edges.at(-1), edges.length - 1];
    this.rows = notes.onsets.map((onset, row) => ({
      onset,
      end: onset + notes.durations[row],
      pitch: notes.pitches[row],
      velocity: notes.velocities[row],
      part: notes.parts[row],
      bar: notes.bars[row],
      written: row - notes.rowsSinceFirstHeard[row],
    }));
    this.notes = this.rows.toSorted((a, b) => a.bar - b.bar || byOnset(a, b));
    this.longestNote = most(notes.durations);
  }

  barAt(time) {
    return intervalAt(this.edges, time + 1e-3);
  }

  numberAt(time) {
    return this.numbered[Math.max(bisect(this.numbered, ({ start }) => start > time + 1e-3) - 1, 0)]?.number;
  }

  /** The score's numbers for a passage, as `passage_numbers` gives them. */
  numbersOf({ first, last, start = this.edges[first], end = Infinity }) {
    const from = (time) => bisect(this.numbered, (each) => each.start > time - 1e-3);
    const [low, high] = [Math.min(start, this.edges[first]), this.edges[last + 1]];
    const own = this.numbered
      .slice(from(low), from(high))
      .filter((each) => (each.isInner ? each.start < end - 1e-3 : each.bar >= first));
    const passed = own.filter((each) => each.isInner && each.bar >= first && each.start < start + 1e-3);
    return own.slice(passed.length).map(({ number }) => number);
  }

  isReplay(bar) {
    return this.firstHeardBars[bar] !== bar;
  }

  seconds(time) {
    return interpolate(time, this.tempo.quarters, this.tempo.seconds);
  }

  quarters(seconds) {
    return interpolate(seconds, this.tempo.seconds, this.tempo.quarters);
  }

  /** The notes that start in some bars. */
  notesIn(first, last) {
    const from = (bar) => bisect(this.notes, (note) => note.bar >= bar);
    return this.notes.slice(from(first), from(last + 1));
  }

  /** The notes that sound between two times, those held or tied from before included. */
  sounding(start, end) {
    const [first, last] = [this.barAt(start), this.barAt(end - 2e-3)];
    const startsOnBarline = start - this.edges[first] < 1e-3;
    return this.notesIn(this.barAt(start - this.longestNote), last).filter((note) => {
      const isStruck = startsOnBarline ? note.bar >= first : note.onset > start - 1e-3;
      return note.onset < end - 1e-3 && (isStruck || note.end > start + LEGATO_QUARTERS);
    });
  }

  /** Such as "9–12", or "7–8, 1–2" across a repeat sign, as `bar_ranges` writes them. */
  barRanges(passage) {
    return runsOf(unique(this.numbersOf(passage)), (before, number) => number === before + 1)
      .map((run) => (run.length > 1 ? `${run[0]}–${run.at(-1)}` : run[0]))
      .join(", ");
  }

  /** Such as "bar 9" or "bars 9–12". */
  place(passage) {
    const ranges = this.barRanges(passage);
    return `${/[–,]/.test(ranges) ? "bars" : "bar"} ${ranges}`;
  }
}

// A passage is whatever can be selected, drawn and played. It has its `music`, a `start` and an `end`, its
// `first` and `last` bar, and either the `notes` of a figure or a `part`, which is null for all parts.

function passageOfBars(music, first, last, part = null) {
  return { kind: "bars", music, first, last, part, start: music.edges[first], end: music.edges[last + 1] };
}

function passageOfNotes(music, unordered) {
  const notes = unordered.toSorted(byOnset);
  const [start, end] = [notes[0].onset, most(notes.map((note) => note.end))];
  return { kind: "statement", music, notes, start, end, first: notes[0].bar, last: notes.at(-1).bar };
}

/** Tracks that were left out of the analysis have the part -1. They only accompany. */
const isInPart = (note, part) => (part === null ? note.part >= 0 : note.part === part);

function notesOf({ music, notes, start, end, part }) {
  return notes ?? music.sounding(start, end).filter((note) => isInPart(note, part));
}

/** The transposition at which two runs of bars share most notes, and the notes of each that the other lacks. */
function differences(passages) {
  const [firsts, seconds] = passages.map(({ music, first, last, part }) => {
    const notes = music.notesIn(first, last).filter((note) => isInPart(note, part));
    return notes.map((note) => {
      const [start, end] = music.edges.slice(note.bar, note.bar + 2);
      const step = Math.round((STEPS_IN_BAR * (note.onset - start)) / (end - start));
      return { note, at: `${note.part} ${note.bar - first} ${step}` };
    });
  });
  const lacking = (own, others) => {
    const present = new Set(others.map(({ at, note }) => `${at} ${note.pitch}`));
    return (shift) =>
      own.filter(({ at, note }) => !present.has(`${at} ${note.pitch + shift}`)).map(({ note }) => note);
  };
  const [onlyInFirst, onlyInSecond] = [lacking(firsts, seconds), lacking(seconds, firsts)];
  const shifts = range(-36, 36).sort((a, b) => Math.abs(a) - Math.abs(b));
  const counts = shifts.map((shift) => onlyInFirst(shift).length);
  // Unrelated passages share a few notes at some transposition or other.
  const shift = least(counts) < 0.7 * firsts.length ? shifts[counts.indexOf(least(counts))] : 0;
  const differing = [onlyInFirst(shift), onlyInSecond(-shift)];
  return { shift, differing, shared: 1 - differing.flat().length / (firsts.length + seconds.length || 1) };
}
