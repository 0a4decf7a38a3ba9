// Playing, and the controls and keys that every page has for it.

import { allOf, byId, menu } from "./elements.js";
import { clamp } from "./lists.js";
import { byOnset, notesOf } from "./music.js";
import { Player } from "./player.js";
import { state, update, view } from "./state.js";

const ACCOMPANIMENT = 0.5; // its share of the written velocity
const SOFTEST_IN_FRONT = 80;
const BREATH_SECONDS = 0.4; // between the passages of a list
const SPEEDS = [0.5, 0.75, 1, 1.25];

const player = new Player();

/** What is heard for a passage: its own notes and, if asked, the rest of the music softly. */
function takeOf(passage, /** @type {Playing} */ { inContext, isAlone, passages }) {
  const { music, first, last } = passage;
  const own = new Set(notesOf(passage));
  let { start, end } = passage;
  if (inContext) {
    start = music.edges[Math.max(first - 1, 0)];
    end = Math.max(end, music.edges[Math.min(last + 2, music.barCount)]);
  }
  const isAccompanied = inContext || (state.together && !isAlone);
  const behind = isAccompanied ? music.sounding(start, end).filter((note) => !own.has(note)) : [];
  // Where parts double a note, it is struck once.
  const struck = new Map();
  const strike = (note, velocity) =>
    struck.set(`${Math.round(note.onset * 96)} ${note.pitch}`, { ...note, velocity });
  for (const note of behind) strike(note, note.velocity * ACCOMPANIMENT);
  for (const note of own) strike(note, Math.max(note.velocity, behind.length ? SOFTEST_IN_FRONT : 0));
  const breathSeconds = passages.length > 1 ? BREATH_SECONDS : 0;
  return { music, start, end, breathSeconds, notes: [...struck.values()].sort(byOnset) };
}

/**
 * Plays passages in turn, and selects each as it sounds.
 * @type {(passages: Passage[], how?: HowToPlay) => void}
 */
export function play(passages, { index = 0, from, inContext, isAlone, isOnward, keepsSelection } = {}) {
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

/** Keeps the place, from which Play goes on, unless further `changes` say otherwise. */
export function stop(/** @type {Partial<State>} */ changes = {}) {
  player.stop();
  update({ playing: null, ...changes });
}

export const clear = () => stop({ selection: null, chosen: null, time: null, picked: [] });

/**
 * Sets the toolbar's controls and the keys going, and draws the page in its `opening` state. `playOn` starts
 * the music from the present place, and `keys` maps further keys to what they do.
 */
export function startPage(/** @type {Partial<State>} */ opening, { playOn, onLoop = () => {}, keys }) {
  const togglePlaying = () => (state.playing ? stop() : playOn());
  const changeSound = (changes) => {
    update(changes);
    const { playing, time } = state;
    if (playing?.isOnward) playOn();
    else if (playing)
      play(playing.passages, { ...playing, isAlone: false, from: time, keepsSelection: true });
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
    byId("loop").ariaPressed = String(state.loop);
    byId("together").ariaPressed = String(state.together);
  });
  // Built here and not in the template, so that Back cannot restore a speed that the state does not have.
  const speeds = SPEEDS.map((speed) => [speed, `${100 * speed}%`]);
  byId("speed").append(menu("Speed", speeds, 1, (speed) => changeSound({ speed })));
  addEventListener("pagehide", () => stop());
  addEventListener("beforeprint", () => {
    update({ printing: true });
    // Firefox prints a new glyph only once the page has been laid out with it.
    document.body.getBoundingClientRect();
  });
  addEventListener("afterprint", () => update({ printing: false }));
  matchMedia("print").addEventListener("change", ({ matches }) => matches && update({ printing: true }));
  listenToKeys({ " ": togglePlaying, l: toggleLoop, t: toggleTogether, Escape: clear, ...keys });
  update({ selection: null, playing: null, time: null, loop: false, together: false, speed: 1, ...opening });
  document.body.classList.add("ready");
}

/** The keys do the same wherever the focus is, but a field keeps all except Ctrl+S, and a button Enter and Space. */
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
    if (key === "Enter" && event.target.matches("a, button, select")) return null;
    if (key === " " && event.target.matches("button")) return null;
    return keys[name];
  };
  addEventListener("keydown", (event) => {
    const action = actionOf(event);
    if (!action) return;
    event.preventDefault();
    if (event.repeat && event.key === " ") return;
    // Once another key has moved the selection, Enter is for hearing it.
    if (/^(Arrow[LR]|Home|End|[np]$)/i.test(event.key)) allOf(":focus")[0]?.blur();
    action(event);
  });
  addEventListener("keyup", (event) => event.key === " " && actionOf(event) && event.preventDefault());
  // A finger takes the keyboard from a field only after it has selected something, and on some phones never.
  addEventListener("pointerdown", ({ target }) => {
    if (target instanceof Element && !target.closest("label, input")) allOf("input:focus")[0]?.blur();
  });
  // A button that was clicked does not keep them.
  addEventListener("click", (event) => event.detail && document.activeElement.closest("button")?.blur());
}
