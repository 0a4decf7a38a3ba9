// Plays excerpts one after another. An excerpt has a `start`, an `end`, and `notes` in order of onset.

const LOOKAHEAD_SECONDS = 0.35;

class Player {
  loop = false;
  speed = 1;
  run = null;

  /** `onMove` is told the time at each frame, and null at the end. Playing may begin partway, at `from`. */
  play(excerpts, timing, onMove, from = { index: 0, quarters: excerpts[0].start }) {
    this.stop();
    // Browsers allow sound only after a click or a key, so the piano is not built sooner.
    this.piano ??= new Piano(new AudioContext());
    this.piano.audio.resume();
    // The first notes' strings are made before the clock is read, or those notes would be late.
    const { notes, start } = excerpts[from.index];
    const first = from.quarters > start ? bisect(notes, (note) => note.onset >= from.quarters) : 0;
    for (const note of notes.slice(first, first + 12)) this.piano.string(note.pitch);

    const run = { excerpts, timing, onMove, speed: this.speed, turns: [] };
    this.run = run;
    this.#addTurn(from.index, this.#now() + 0.06, from.quarters, first);
    // Frames stop in a hidden tab, where the music should go on.
    run.timer = setInterval(() => this.#schedule(), 50);
    const frame = () => {
      if (this.run !== run) return;
      onMove(this.position.quarters);
      requestAnimationFrame(frame);
    };
    frame();
    this.#schedule();
  }

  stop() {
    if (this.run) this.#finish();
    this.piano?.hush();
  }

  /** Which excerpt sounds now, and the time in it. */
  get position() {
    const { turns, excerpts, timing, speed } = this.run;
    const turn = turns.findLast(({ begins }) => begins <= this.#now()) ?? turns[0];
    const seconds = turn.fromSeconds + Math.max(0, this.#now() - turn.begins) * speed;
    return {
      index: turn.index,
      quarters: Math.min(timing.quarters(seconds), excerpts[turn.index].end - 2e-3),
    };
  }

  #now() {
    return this.piano.audio.currentTime;
  }

  /** A turn is one playing of an excerpt, placed on the audio clock. */
  #addTurn(index, begins, fromQuarters = this.run.excerpts[index].start, nextNote = 0) {
    const { excerpts, timing, speed, turns } = this.run;
    const fromSeconds = timing.seconds(fromQuarters);
    const clock = (quarters) => begins + Math.max(0, timing.seconds(quarters) - fromSeconds) / speed;
    const ends = Math.max(clock(excerpts[index].end), begins + 0.1);
    turns.push({ index, begins, ends, fromSeconds, clock, nextNote });
    if (turns.length > 8) turns.shift();
  }

  #schedule() {
    const { excerpts, turns } = this.run;
    const horizon = this.#now() + LOOKAHEAD_SECONDS;
    for (;;) {
      const turn = turns.at(-1);
      const { notes } = excerpts[turn.index];
      while (turn.nextNote < notes.length && turn.clock(notes[turn.nextNote].onset) < horizon) {
        const note = notes[turn.nextNote++];
        const from = turn.clock(note.onset);
        // After a stall, the notes that were missed must not all sound at once.
        if (from < this.#now() - LOOKAHEAD_SECONDS) continue;
        this.piano.strike(note, from, Math.max(from + 0.05, Math.min(turn.clock(note.end), turn.ends)));
      }
      if (turn.ends >= horizon) return;
      if (turn.index + 1 === excerpts.length && !this.loop) {
        if (this.#now() >= turn.ends) this.#finish();
        return;
      }
      this.#addTurn((turn.index + 1) % excerpts.length, Math.max(turn.ends, this.#now()));
    }
  }

  #finish() {
    const { timer, onMove } = this.run;
    clearInterval(timer);
    this.run = null;
    onMove(null);
  }
}

const player = new Player();

/** Makes a button switch something on and off. */
function makeToggle(button, onChange) {
  button.addEventListener("click", () => {
    const isOn = button.getAttribute("aria-pressed") !== "true";
    button.setAttribute("aria-pressed", isOn);
    onChange(isOn);
  });
}

function showPlaying(button, isPlaying) {
  if (button.classList.contains("playing") === isPlaying) return;
  button.classList.toggle("playing", isPlaying);
  button.textContent = isPlaying ? "Stop" : "Play";
}

const loopButton = document.getElementById("loop");
makeToggle(loopButton, (isOn) => (player.loop = isOn));
