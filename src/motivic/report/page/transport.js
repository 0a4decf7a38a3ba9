// Playing, and the controls and keys that every page has for it.

const ACCOMPANIMENT = 0.5; // its share of the written velocity
const SOFTEST_IN_FRONT = 80;
const BREATH_SECONDS = 0.4; // between the passages of a list
const SPEEDS = [0.5, 0.75, 1, 1.25];

const player = new Player();

const TRANSPORT_STATE = {
  selection: null, // a passage
  playing: null, // { passages, index, inContext, isAlone, isOnward }
  time: null, // where the music is, or where it was stopped
  loop: false,
  together: false,
  speed: 1,
};

/** What is heard for a passage: its own notes and, if asked, the rest of the music softly. */
function takeOf(passage, { inContext, isAlone, passages }) {
  const { music, first, last } = passage;
  const own = notesOf(passage);
  let { start, end } = passage;
  if (inContext) {
    start = music.edges[Math.max(first - 1, 0)];
    end = Math.max(end, music.edges[Math.min(last + 2, music.barCount)]);
  }
  const inFront = new Set(own);
  const behind =
    inContext || (state.together && !isAlone)
      ? music.sounding(start, end).filter((n) => !inFront.has(n))
      : [];
  // Where parts double a note, it is struck once.
  const struck = new Map();
  const strike = (note, velocity) =>
    struck.set(Math.round(note.onset * 96) * 128 + note.pitch, { ...note, velocity });
  for (const note of behind) strike(note, note.velocity * ACCOMPANIMENT);
  for (const note of own) strike(note, Math.max(note.velocity, behind.length ? SOFTEST_IN_FRONT : 0));
  const breathSeconds = passages.length > 1 ? BREATH_SECONDS : 0;
  return { music, start, end, breathSeconds, notes: [...struck.values()].sort(byOnset) };
}

/**
 * Plays passages in turn, and selects each as it sounds. Playing `isOnward` leaves the selection alone.
 * `inContext` adds the rest of the music, and a bar on either side. `isAlone` leaves it out in any case.
 */
function play(passages, { index = 0, from, inContext, isAlone, isOnward, keepsSelection } = {}) {
  if (!passages.length) return stop();
  const playing = { passages, index, inContext, isAlone, isOnward };
  const takes = passages.map((passage) => takeOf(passage, playing));
  update({ playing, ...(!isOnward && !keepsSelection && { selection: passages[index] }) });
  player.play(takes, {
    index,
    from: clamp(from ?? -Infinity, takes[index].start, takes[index].end),
    speed: state.speed,
    loops: () => state.loop,
    onMove(index, time) {
      if (index === state.playing.index) return update({ time });
      update({ time, playing: { ...playing, index }, ...(!isOnward && { selection: passages[index] }) });
    },
    onEnd: () => update({ playing: null, time: null }),
  });
}

/** Keeps the place, from which Play goes on. */
function stop() {
  player.stop();
  update({ playing: null });
}

/**
 * Sets the toolbar's controls and the keys going. `playOn` starts the music from the present place, and `keys`
 * maps further keys to what they do.
 */
function startTransport({ playOn, onLoop = () => {}, keys }) {
  const togglePlaying = () => (state.playing ? stop() : playOn());
  const changeSound = (changes) => {
    update(changes);
    if (state.playing?.isOnward) playOn();
    else if (state.playing)
      play(state.playing.passages, { ...state.playing, isAlone: false, from: state.time, keepsSelection: true });
  };
  const toggleTogether = () => changeSound({ together: !state.together });
  const toggleLoop = () => {
    update({ loop: !state.loop });
    if (state.loop && state.playing) onLoop();
  };
  byId("play").onclick = togglePlaying;
  byId("loop").onclick = toggleLoop;
  byId("together").onclick = toggleTogether;

  view("playing loop together", () => {
    byId("play").textContent = state.playing ? "Stop" : "Play";
    byId("play").classList.toggle("playing", Boolean(state.playing));
    byId("loop").setAttribute("aria-pressed", state.loop);
    byId("together").setAttribute("aria-pressed", state.together);
  });
  // Built here and not in the template, so that Back cannot restore a speed that the state does not have.
  view("speed", () => {
    const speeds = SPEEDS.map((speed) => [speed, `${100 * speed}%`]);
    fill(
      byId("speed"),
      menu("Speed", speeds, state.speed, (speed) => changeSound({ speed })),
    );
  });
  addEventListener("pagehide", stop);
  listenToKeys({ " ": togglePlaying, l: toggleLoop, t: toggleTogether, ...keys });
}

/** The keys do the same wherever the focus is, but a field keeps all except Ctrl+S, and a button Enter. */
function listenToKeys(keys) {
  const leaveField = ({ target }) => {
    target.blur();
    stop();
  };
  const actionOf = (event) => {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const name = event.ctrlKey || event.metaKey ? `Ctrl+${key}` : key;
    if (event.altKey || event.isComposing) return null;
    if (event.target.matches("input") && name !== "Ctrl+s") return key === "Escape" ? leaveField : null;
    if (key === "Enter" && event.target.matches("button, summary, select")) return null;
    return keys[name];
  };
  addEventListener("keydown", (event) => {
    const action = actionOf(event);
    if (!action) return;
    event.preventDefault();
    if (event.repeat && event.key === " ") return;
    // Once another key has moved the selection, Enter is for hearing it.
    if (/^(Arrow|Home|End|[np]$)/i.test(event.key)) document.activeElement.blur();
    action(event);
  });
  addEventListener("keyup", (event) => event.key === " " && actionOf(event) && event.preventDefault());
  // A finger takes the keyboard from a field only after it has selected something, and on some phones never.
  addEventListener("pointerdown", ({ target }) => {
    if (!target.closest("label, input") && document.activeElement.matches("input")) document.activeElement.blur();
  });
  // A button that was clicked does not keep Enter.
  addEventListener("click", (event) => event.detail && document.activeElement.closest("button")?.blur());
}
