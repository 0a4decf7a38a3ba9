// Puts notes on the audio clock. A take has its `music`, a `start`, an `end`, and `notes` in order of onset.

import { LEGATO_QUARTERS } from "./music.js";
import { Piano } from "./piano.js";

const LOOKAHEAD_SECONDS = 0.35;

export class Player {
  run = null;
  /** @type {Piano} */ piano = null;

  /**
   * Plays takes one after another, from the time `from` in the one at `index`, and round again while `loops()`.
   * `onMove` is told the take's index and the time at each frame.
   */
  play(takes, { index, from, speed, loops, onMove, onEnd }) {
    this.stop();
    // Browsers allow sound only after a click or a key, so the piano is not built sooner.
    this.piano ??= new Piano(new AudioContext());
    this.piano.audio.resume();
    // The first notes' strings are made before the clock is read, or those notes would be late.
    for (const note of this.#notesFrom(takes[index], from).slice(0, 12)) this.piano.string(note.pitch);

    // Frames stop in a hidden tab, where the music should go on.
    const run = { takes, speed, loops, onEnd, turns: [], timer: setInterval(() => this.#schedule(), 50) };
    this.run = run;
    this.#addTurn(index, this.#now() + 0.06, from);
    this.#schedule();
    const frame = () => {
      if (this.run !== run) return;
      onMove(...this.#position());
      requestAnimationFrame(frame);
    };
    frame();
  }

  stop() {
    clearInterval(this.run?.timer);
    this.run = null;
    this.piano?.hush();
  }

  #now() {
    return this.piano.audio.currentTime;
  }

  #position() {
    const { turns, takes, speed } = this.run;
    const turn = turns.findLast(({ begins }) => begins <= this.#now()) ?? turns[0];
    const { music, end } = takes[turn.index];
    const seconds = turn.fromSeconds + Math.max(0, this.#now() - turn.begins) * speed;
    return [turn.index, Math.min(music.quarters(seconds), end - 2e-3)];
  }

  #notesFrom({ notes, start }, from) {
    if (from <= start) return notes;
    return notes.filter((note) => note.onset >= from || note.end > from + LEGATO_QUARTERS);
  }

  /** A turn is one playing of a take, placed on the audio clock. */
  #addTurn(index, begins, from = this.run.takes[index].start) {
    const { takes, speed, turns } = this.run;
    const { music, end } = takes[index];
    const fromSeconds = music.seconds(from);
    const clock = (time) => begins + Math.max(0, music.seconds(time) - fromSeconds) / speed;
    const [ends, notes] = [Math.max(clock(end), begins + 0.1), this.#notesFrom(takes[index], from)];
    turns.push({ index, begins, ends, fromSeconds, clock, notes, next: 0 });
    if (turns.length > 8) turns.shift();
  }

  #schedule() {
    const { takes, turns, loops, onEnd, timer } = this.run;
    const horizon = this.#now() + LOOKAHEAD_SECONDS;
    for (;;) {
      const turn = turns.at(-1);
      while (turn.next < turn.notes.length && turn.clock(turn.notes[turn.next].onset) < horizon) {
        const note = turn.notes[turn.next++];
        const from = turn.clock(note.onset);
        // After a stall, the notes that were missed must not all sound at once.
        if (from < this.#now() - LOOKAHEAD_SECONDS) continue;
        this.piano.strike(note, from, Math.max(from + 0.05, Math.min(turn.clock(note.end), turn.ends)));
      }
      if (turn.ends >= horizon) return;
      if (turn.index + 1 === takes.length && !loops()) break;
      const breath = takes[turn.index].breathSeconds;
      this.#addTurn((turn.index + 1) % takes.length, Math.max(turn.ends + breath, this.#now()));
    }
    if (this.#now() < turns.at(-1).ends) return;
    // The last notes ring on.
    clearInterval(timer);
    this.run = null;
    onEnd();
  }
}
