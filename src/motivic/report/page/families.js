// The page of tune families. A group is a cluster, or a tune that is in none. Its first tune is the typical
// one, whose bars are the columns under which the bars of the others stand.

import { engravedBar, headWidthOf } from "./cells.js";
import { drawFirst, drawing, placeCursor, REM_PER_UNIT } from "./drawings.js";
import { allOf, button, byId, fill, html, remPixels, reveal } from "./elements.js";
import { RollLine, rollBar, StaffLine } from "./lines.js";
import {
  barWords,
  bisect,
  counted,
  joined,
  most,
  range,
  runsOf,
  shiftWords,
  sum,
  unique,
  wrapped,
} from "./lists.js";
import { data, Music, passageOfBars, passageOfNotes } from "./music.js";
import { widened } from "./spacing.js";
import { state, update, view } from "./state.js";
import { play, startPage, stop } from "./transport.js";

const SMALLEST_SCALE = 0.8; // to which a line may shrink so as to hold one more bar
const PICKUP_COLUMN = -1; // just before the typical tune's first bar

// What it costs to get one bar out of step with the typical tune, and to go elsewhere, in wholly shared bars.
const [SLIP_COST, JUMP_COST] = [0.3, 1.6];

const { tunes, groups } = data;
const searchable = (text) =>
  text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/[^\p{L}\p{N}]/gu, "");
for (const group of groups) {
  group.members = group.members.map((index, place) => {
    const { id, title, verdict } = tunes[index];
    const words = searchable(`${id} ${title} ${verdict}`);
    return Object.assign(tunes[index], { group, number: place + 1, name: title || id, words });
  });
}

/** The tunes of a group that have music. It is unpacked when it is first needed. */
function drawnTunes(group) {
  const drawn = group.members.filter((tune) => tune.music);
  for (const tune of drawn.filter(({ whole }) => !whole)) {
    const music = new Music(tune.music);
    tune.music = music;
    tune.whole = { ...passageOfBars(music, 0, music.barCount - 1), tune };
    tune.played = playedBars(music);
    tune.bars = tune.played.filter((bar) => bar.start === bar.firstStart);
  }
  return drawn;
}

/** The bars in playing order. `index` is equal for those that are written once, and first heard at `firstStart`. */
function playedBars(music) {
  const engraved = music.engraving?.played.map((entry) => engravedBar(music, entry));
  const bars = engraved ?? range(0, music.barCount - 1).map((bar) => rollBar(music, bar));
  const firstStarts = new Map(bars.toReversed().map(({ index, start }) => [index, start]));
  return bars.map((bar) => ({ ...bar, firstStart: firstStarts.get(bar.index) }));
}

const barIndexAt = (bars, time) => bisect(bars.slice(0, -1), ({ end }) => end > time + 1e-3);

// Alignment

/** Each bar with its `column`, so that most shared notes stand under their equals and the tune seldom jumps. */
function placedBars(tune, typical) {
  const barOf = ({ bars, music }, row) => barIndexAt(bars, music.rows[row].onset);
  // For each shared note of each bar, how many bars later its equal is.
  const lags = tune.bars.map(() => []);
  for (const [theirs, own] of tune.passages) {
    const ownBars = own.map((row) => barOf(tune, row));
    for (const [i, bar] of ownBars.entries()) lags[bar].push(barOf(typical, theirs[i]) - bar);
  }
  const fullBar = Math.max(most(lags.map((own) => own.length)), 1);
  const bestOf = (paths) => paths.reduce((best, path) => (path.total > best.total ? path : best));
  // Viterbi's algorithm, with the best path so far for each lag.
  let paths = new Map(unique([0, ...lags.flat()]).map((lag) => [lag, { lag, total: 0 }]));
  for (const own of lags) {
    const leader = bestOf([...paths.values()]);
    const extended = (lag) => {
      const ways = [paths.get(lag), paths.get(lag - 1), paths.get(lag + 1), leader].filter(Boolean);
      const gain = own.filter((other) => other === lag).length / fullBar;
      const cost = (before) => [0, SLIP_COST][Math.abs(lag - before.lag)] ?? JUMP_COST;
      return bestOf(ways.map((before) => ({ lag, before, total: before.total + gain - cost(before) })));
    };
    paths = new Map([...paths.keys()].map((lag) => [lag, extended(lag)]));
  }
  const placed = [];
  for (let path = bestOf([...paths.values()]), i = lags.length - 1; i >= 0; path = path.before, i--) {
    placed[i] = { ...tune.bars[i], column: i + path.lag };
  }
  return placed;
}

/** A tune has one strand, and a further one wherever it goes back, as for strains in another order. */
function strandsOf(drawn) {
  return drawn.flatMap((tune) => {
    const runs = runsOf(placedBars(tune, drawn[0]), (before, bar) => bar.column >= before.column);
    // A run may go on in a strand that has ended before its first column.
    const strands = [];
    for (const run of runs.sort((a, b) => a[0].column - b[0].column)) {
      const ended = strands.find(({ bars }) => bars.at(-1).column < run[0].column);
      if (ended) ended.bars.push(...run);
      else strands.push({ tune, bars: run });
    }
    return strands;
  });
}

/** The columns in lines of at most a `width`, each column with its own width. */
function wrapColumns(strands, width) {
  const widthOf = ([, own]) => own;
  const widths = new Map();
  for (const { bars } of strands) {
    for (const own of runsOf(bars, (a, b) => a.column === b.column)) {
      const { column } = own[0];
      widths.set(column, Math.max(widths.get(column) ?? 0, sum(own.map((bar) => bar.width))));
    }
  }
  const wrap = (columns) => wrapped(columns, widthOf, () => width);
  // What a few tunes play before the typical one starts comes last, or the page would open on empty staves.
  const ordered = [...widths].sort((a, b) => a[0] - b[0]);
  const start = bisect(ordered, ([column]) => column >= PICKUP_COLUMN);
  return [...wrap(ordered.slice(start)), ...wrap(ordered.slice(0, start))];
}

/** A strand's bars in some columns, widened to fill them. A bar's `lead` spans the empty columns before it. */
function barsUnder(columns, strand) {
  let lead = 0;
  return columns.flatMap(([column, width]) => {
    const own = strand.bars.filter((bar) => bar.column === column);
    const factor = width / sum(own.map((bar) => bar.width));
    const bars = own.map((bar, i) => ({ ...widened(bar, factor), lead: i ? 0 : lead, isApart: true }));
    lead = own.length ? 0 : lead + width;
    return bars;
  });
}

function lineElement(tune, bars, headWidth, fullWidth) {
  const { music, number, name } = tune;
  const notes = bars.flatMap(({ bar }) => music.notesIn(bar, bar));
  const line = music.engraving
    ? new StaffLine(music, bars, [...music.engraving.staves.keys()], { headWidth })
    : new RollLine(music, bars, notes, headWidth);
  const shared = new Set(tune.passages.flatMap(([, own]) => own));
  const colourOf = (row) => (number === 1 ? "var(--ink)" : shared.has(row) ? "var(--pattern-0)" : null);
  const element = Object.assign(drawing(line, colourOf, fullWidth), { tune });
  element.onclick = ({ clientX }) => {
    const { left, width } = element.getBoundingClientRect();
    const bar = bars.find(({ x, width: own }) => x + own > ((clientX - left) / width) * line.width);
    play([tune.whole], { from: (bar ?? bars.at(-1)).start });
  };
  return html("div.line", html("small", { title: name }, `${number}  ${name}`), element);
}

function systemsOf(group, rems) {
  const drawn = drawnTunes(group);
  const strands = strandsOf(drawn);
  const headWidth = most([0, ...drawn.map(({ music, bars }) => headWidthOf(music, bars))]);
  const systems = wrapColumns(strands, rems / (REM_PER_UNIT * SMALLEST_SCALE) - headWidth);
  const fullWidth = headWidth + most(systems.map((columns) => sum(columns.map(([, width]) => width))));
  return systems.map((columns) => {
    const lines = strands.map((strand) => {
      const bars = barsUnder(columns, strand);
      return bars.length > 0 && lineElement(strand.tune, bars, headWidth, fullWidth);
    });
    const isBefore = columns[0][0] < PICKUP_COLUMN;
    return html("section.stack", isBefore && html("small", "Before tune 1 begins"), lines);
  });
}

// The words about a group

/** The bars from the first to the last of some of a tune's rows. */
function passageOfRows(tune, rows) {
  const passage = passageOfNotes(tune.music, [tune.music.rows[rows[0]], tune.music.rows[rows.at(-1)]]);
  const numbers = tune.music.numbersOf(passage);
  // The bars that a repeat sign plays in between are not named.
  const place = unique([numbers[0], numbers.at(-1)]).join("–");
  return { ...passageOfBars(tune.music, passage.first, passage.last), tune, place };
}

function memberItem(tune) {
  const [typical, ...others] = tune.group.members;
  const { id, title, name, verdict, semitones, isRuled, whole, passages = [] } = tune;
  const shown = [semitones && `shown ${shiftWords(semitones)}`, isRuled && "its barlines are only a ruler"];
  const buttons = passages.map(([theirs, own]) => {
    const pair = [passageOfRows(tune, own), passageOfRows(typical, theirs)];
    const title = `${own.length} equal notes. Hear these bars of ${name}, then those of ${typical.name}`;
    return button("button", `${pair[0].place} = ${pair[1].place}`, () => play(pair), { title });
  });
  const hear = button("button", "Hear", () => play([whole]), { "aria-description": name, disabled: !whole });
  const shared = buttons.length ? "Bars" : whole && "No long passage is shared";
  const lead = tune === typical ? others.length > 0 && "The most typical" : shared;
  return html(
    "li",
    html("span.count", tune.number),
    html("span.actions", hear),
    html("span", name, html("small", joined([title && id, verdict, ...shown]))),
    html("span.actions.passages", lead && html("small", lead), buttons),
  );
}

function nearestLink([index, score]) {
  return button("button.link", `${tunes[index].name} (${score.toFixed(2)})`, () => open(tunes[index].group));
}

// The list of groups

const isFound = ({ words }) => words.includes(state.words);
const foundGroups = () => groups.filter(({ members }) => members.some(isFound));

function groupButton(group) {
  const { name, families, members } = group;
  const found = state.words && !searchable(name).includes(state.words) && members.find(isFound);
  const remarks = [families.join(", "), found && found.name !== name && `with ${found.name}`];
  const lines = remarks.map((remark) => remark && html("small", remark));
  const count = members.length > 1 && html("span.count", members.length);
  group.button = button("button.group", [html("span", name, lines), count], () => open(group));
  return group.button;
}

function open(group) {
  if (!group) return;
  stop({ group, selection: null, time: null });
  if (byId("name").getBoundingClientRect().top < 0) scrollTo(0, 0);
}

view("words", () => {
  const isCluster = ({ members }) => members.length > 1;
  const lists = runsOf(foundGroups(), (a, b) => isCluster(a) === isCluster(b)).map((own) => {
    const title = isCluster(own[0])
      ? counted(own.length, "cluster")
      : `${counted(own.length, "tune")} in no cluster`;
    return [html("h3", title), own.map(groupButton)];
  });
  fill(byId("groups"), lists.length ? lists : html("p", "No tune has such a name."));
});
view("group words", () => {
  byId("groups").querySelector("[aria-current]")?.removeAttribute("aria-current");
  state.group.button.setAttribute("aria-current", true);
  if (state.group.button.isConnected) reveal(byId("groups"), state.group.button);
});
view("group", () => {
  const { name, members, nearest } = state.group;
  const isDrawn = drawnTunes(state.group).length > 0;
  byId("name").textContent = name;
  byId("is-alone").hidden = members.length > 1;
  byId("is-aligned").hidden = members.length === 1 || !isDrawn;
  byId("has-passages").hidden = !members.some(({ passages }) => passages?.length);
  byId("is-drawn").hidden = !isDrawn;
  fill(byId("members"), members.map(memberItem)).scrollTop = 0;
  fill(byId("nearest"), nearest.length > 0 && "Nearest other tunes:", nearest.map(nearestLink));
});
view("group width", () => {
  // An empty line shows how much room the names leave.
  const box = fill(byId("systems"), html("div.line", html("small"), html("div")));
  drawFirst(fill(box, systemsOf(state.group, box.firstChild.lastChild.clientWidth / remPixels())), 16);
});
view("selection", () => {
  const { tune, place } = state.selection ?? {};
  byId("status").textContent = joined([tune?.name, place && barWords(place)], ", ");
});
view("time width", () => {
  const { time, selection } = state;
  if (time === null || !selection) return placeCursor([]);
  // A repeat is followed where it is written.
  const bar = selection.tune.played[barIndexAt(selection.tune.played, time)];
  const own = allOf(".drawing").filter(({ tune }) => tune === selection.tune);
  placeCursor(own, bar.firstStart + time - bar.start);
});
view("printing", () => drawFirst(document, Infinity));

const box = byId("find");
box.oninput = () => update({ words: searchable(box.value) });
box.onkeydown = ({ key, isComposing }) => {
  if (key === "Escape") box.value = "";
  update({ words: searchable(box.value) });
  if (key !== "Enter" || isComposing || !foundGroups().length) return;
  box.blur();
  open(foundGroups()[0]);
};

function playOn() {
  const { selection, time, loop, group } = state;
  const wholes = drawnTunes(group).map((tune) => tune.whole);
  if (selection && (loop || !wholes.includes(selection))) play([selection], { from: time });
  else play(wholes, { index: Math.max(wholes.indexOf(selection), 0), from: time });
}

const step = (by) => () => open(foundGroups()[foundGroups().indexOf(state.group) + by]);
addEventListener("resize", () => update({ width: innerWidth }));
startPage({ group: groups[0], words: "", width: innerWidth }, { playOn, keys: { n: step(1), p: step(-1) } });
