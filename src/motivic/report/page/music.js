// Notes, bars and time, as pages.py sends them. Times are quarter notes unless a name says seconds.

import { barWords, bisect, interpolate, intervalAt, most, runsOf, unique } from "./lists.js";

export const data = await unpack(document.getElementById("data").textContent);

// A note that reaches no further than this into a passage is only the end of a legato.
export const LEGATO_QUARTERS = 0.15;

export const byOnset = (a, b) => a.onset - b.onset;

function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

/** A piece, or a few bars of one. A bar is known by its index in playing order, not by its number. */
export class Music {
  constructor({
    notes,
    edges,
    numbers,
    innerNumbers = [],
    strayUpbeats = [],
    firstHeardBars,
    tempo,
    engraving,
  }) {
    this.edges = edges;
    this.numbers = numbers;
    this.strayUpbeats = strayUpbeats; // bars that are only the upbeat of a strain
    this.firstHeardBars = firstHeardBars;
    this.tempo = tempo;
    this.engraving = engraving;
    // Each start of a number. A score may count both halves of a bar that a repeat sign cuts.
    this.numbered = [
      ...numbers.map((number, bar) => ({ start: edges[bar], number, bar })),
      ...innerNumbers.map(([start, number]) => ({ start, number, bar: this.barAt(start), isInner: true })),
    ].sort((a, b) => a.start - b.start);
    this.start = edges[0];
    this.end = edges.at(-1);
    this.barCount = edges.length - 1;
    /** @type {Note[]} */
    this.rows = notes.onsets.map((onset, row) => ({
      onset,
      end: onset + notes.durations[row],
      pitch: notes.pitches[row],
      velocity: notes.velocities[row],
      part: notes.parts[row],
      bar: notes.bars[row],
      row,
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

  /** Such as "9–12", or "7–8, 1–2" across a repeat sign, as `bar_ranges` writes them. A passage may come with its repeats. */
  barRanges(...passages) {
    const numbers = unique(passages.flatMap((passage) => this.numbersOf(passage)));
    if (passages.length > 1) numbers.sort((a, b) => a - b);
    return runsOf(numbers, (before, number) => number === before + 1)
      .map((run) => (run.length > 1 ? `${run[0]}–${run.at(-1)}` : run[0]))
      .join(", ");
  }

  place(passage) {
    return barWords(this.barRanges(passage));
  }
}

/** @returns {Passage} */
export function passageOfBars(music, first, last, part = null) {
  return { kind: "bars", music, first, last, part, start: music.edges[first], end: music.edges[last + 1] };
}

/** @returns {Passage} */
export function passageOfNotes(music, unordered) {
  const notes = unordered.toSorted(byOnset);
  const [start, end] = [notes[0].onset, most(notes.map((note) => note.end))];
  return { kind: "statement", music, notes, start, end, first: notes[0].bar, last: notes.at(-1).bar };
}

/** Tracks that were left out of the analysis have the part -1. They only accompany. */
export const isInPart = (note, part) => (part === null ? note.part >= 0 : note.part === part);

/** @param {Partial<Passage>} passage */
export function notesOf({ music, notes, start, end, part }) {
  return notes ?? music.sounding(start, end).filter((note) => isInPart(note, part));
}
