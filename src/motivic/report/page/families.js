// The page of tune families. A group is a cluster, or a tune that is in none. Its first tune is the typical one,
// whose bars are the columns under which the bars of the others stand.

const SHARED = "var(--pattern-0)";
const SMALLEST_SCALE = 0.8; // to which a line may shrink so as to hold one more bar
const PICKUP_COLUMN = -1; // just before the typical tune's first bar

// What it costs to get one bar out of step with the typical tune, and to go elsewhere, in wholly shared bars.
const [SLIP_COST, JUMP_COST] = [0.3, 1.6];

const { tunes, groups } = data;
const searchable = (text) => text.normalize("NFKD").replace(/[^\p{L}\p{N}]/gu, "").toLowerCase();
for (const group of groups) {
  group.members = group.members.map((index, place) => Object.assign(tunes[index], { group, number: place + 1 }));
}
for (const tune of tunes) {
  tune.name = tune.title || tune.id;
  tune.words = searchable(`${tune.id} ${tune.title} ${tune.verdict}`);
}

/** The tunes of a group that have music. It is unpacked when it is first needed. */
function drawnTunes(group) {
  const drawn = group.members.filter((tune) => tune.music);
  for (const tune of drawn.filter(({ whole }) => !whole)) {
    const music = (tune.music = new Music(tune.music));
    if (!music.engraving?.whole) music.engraving = null;
    if (!group.members[0].music) tune.passages = [];
    tune.whole = { ...passageOfBars(music, 0, music.barCount - 1), tune };
    tune.played = playedBars(music);
    tune.bars = tune.played.filter((bar) => bar.start === bar.firstStart);
  }
  return drawn;
}

/** The bars in playing order. `index` is equal for those that are written once, and first heard at `firstStart`. */
function playedBars(music) {
  const { edges, firstHeardBars, engraving } = music;
  const bars = engraving
    ? engraving.played.map((entry) => engravedBar(music, ...entry))
    : firstHeardBars.map((index, bar) => {
        const [start, end] = [edges[bar], edges[bar + 1]];
        return { start, end, index, bar, width: (end - start) * ROLL_QUARTER };
      });
  const firstStarts = new Map(bars.toReversed().map(({ index, start }) => [index, start]));
  return bars.map((bar) => ({ ...bar, firstStart: firstStarts.get(bar.index) }));
}

const barIndexAt = (bars, time) => Math.min(bisect(bars, ({ end }) => end > time + 1e-3), bars.length - 1);

// Alignment

/** Each bar with its `column`, so that most shared notes stand under their equals and the tune seldom jumps. */
function placedBars(tune, typical) {
  const barOf = ({ bars, music }, row) => barIndexAt(bars, music.rows[row].onset);
  // For each shared note of each bar, how many bars later its equal is.
  const lags = tune.bars.map(() => []);
  for (const [theirs, own] of tune.passages) {
    own.forEach((row, i) => lags[barOf(tune, row)].push(barOf(typical, theirs[i]) - barOf(tune, row)));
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

/** The columns in lines of at most a `width`, each a map from its columns to their widths. */
function wrapColumns(strands, width) {
  const widths = new Map();
  for (const { bars } of strands) {
    for (const own of runsOf(bars, (a, b) => a.column === b.column)) {
      const { column } = own[0];
      widths.set(column, Math.max(widths.get(column) ?? 0, sum(own.map((bar) => bar.width))));
    }
  }
  const wrap = (columns) => {
    const systems = [];
    for (const [column, own] of columns) {
      if (!systems.length || sum([...systems.at(-1).values(), own]) > width) systems.push(new Map());
      systems.at(-1).set(column, own);
    }
    return systems;
  };
  // What a few tunes play before the typical one starts comes last, or the page would open on empty staves.
  const ordered = [...widths].sort((a, b) => a[0] - b[0]);
  const start = bisect(ordered, ([column]) => column >= PICKUP_COLUMN);
  return [...wrap(ordered.slice(start)), ...wrap(ordered.slice(0, start))];
}

/** A strand's bars in some columns, widened to fill them. A bar's `lead` spans the empty columns before it. */
function barsUnder(columns, strand) {
  let lead = 0;
  return [...columns].flatMap(([column, width]) => {
    const own = strand.bars.filter((bar) => bar.column === column);
    const factor = width / sum(own.map((bar) => bar.width));
    const bars = own.map((bar, i) => ({ ...widened(bar, factor), lead: i ? 0 : lead }));
    lead = own.length ? 0 : lead + width;
    return bars;
  });
}

/** The signs keep their shape, and the gaps between them grow. */
function widened(bar, factor) {
  if (!bar.cells) return { ...bar, width: bar.width * factor };
  const staves = [...bar.cells.keys()];
  const xs = [[-1, 100], ...rigidStretches([bar], staves)].reduce((merged, [from, to]) => {
    if (from <= merged.at(-1)) return [...merged.slice(0, -1), Math.max(to, merged.at(-1))];
    return [...merged, from, to];
  }, []);
  // The first stretch stays at the left barline, and the last goes with the right one.
  const shiftOf = (i) => (factor - 1) * (i >= xs.length - 2 ? bar.width : i < 2 ? 0 : xs[i - (i % 2)]);
  const moved = xs.map((x, i) => x + shiftOf(i));
  return movedBars([bar], staves, (x) => (x <= 0 ? x : interpolate(x, xs, moved)))[0];
}

/** A bar's number stands over its notes, and not over the empty columns before it. */
class StaffBars extends StaffLine {
  draw(colourOf) {
    const numbered = this.bars.filter(({ number }, i) => number !== this.bars[i - 1]?.number);
    return [super.draw(colourOf, []), numbered.map(({ number, x }) => barNumber(number, x, this.top))];
  }
}

/** Bars as piano rolls, in the places that they would have on a staff. */
class RollBars {
  constructor(music, bars, left) {
    Object.assign(this, { bars, width: left });
    for (const bar of bars) {
      bar.x = this.width + bar.lead;
      this.width = bar.x + bar.width;
    }
    // Every roll is given the notes of all, so that they share a range of pitch.
    const notes = bars.flatMap(({ bar }) => music.notesIn(bar, bar));
    this.rolls = bars.map(({ bar, width }) => {
      const roll = new RollLine(music, notes, passageOfBars(music, bar, bar), [width]);
      return Object.assign(roll, { notes: music.notesIn(bar, bar) });
    });
    this.height = this.rolls[0].height;
  }

  x(time) {
    const i = this.rolls.findIndex((roll) => roll.x(time) !== null);
    return i < 0 ? null : this.bars[i].x + this.rolls[i].x(time);
  }

  draw(colourOf) {
    return this.rolls.map((roll, i) => svg("g", { transform: `translate(${this.bars[i].x})` }, roll.draw(colourOf)));
  }
}

function lineElement(tune, bars, headWidth, fullWidth) {
  const { music } = tune;
  const line = music.engraving
    ? new StaffBars(music, bars, [...music.engraving.staves.keys()], { headWidth })
    : new RollBars(music, bars, headWidth);
  const shared = new Set(tune.passages.flatMap(([, own]) => own));
  const colourOf = (row) => (tune.number === 1 ? "var(--ink)" : shared.has(row) ? SHARED : null);
  const drawing = figure(line, colourOf, fullWidth);
  drawing.tune = tune;
  drawing.onclick = ({ clientX }) => {
    const { left, width } = drawing.getBoundingClientRect();
    const bar = bars.find(({ x, width: own }) => x + own > ((clientX - left) / width) * line.width);
    play([tune.whole], { from: (bar ?? bars.at(-1)).start });
  };
  return html("div.line", html("small", { title: tune.name }, `${tune.number}  ${tune.name}`), drawing);
}

function systemsOf(group, rems) {
  const drawn = drawnTunes(group);
  const strands = strandsOf(drawn);
  const headWidth = Math.max(0, most(drawn.flatMap(({ music }) => music.engraving?.heads ?? []).map((head) => head.width)));
  const systems = wrapColumns(strands, rems / (REM_PER_UNIT * SMALLEST_SCALE) - headWidth);
  const fullWidth = headWidth + most(systems.map((columns) => sum([...columns.values()])));
  return systems.map((columns) =>
    html(
      "section.stack",
      Math.min(...columns.keys()) < PICKUP_COLUMN && html("small", "Before tune 1 begins"),
      strands.map((strand) => {
        const bars = barsUnder(columns, strand);
        return bars.length > 0 && lineElement(strand.tune, bars, headWidth, fullWidth);
      }),
    ),
  );
}

// The words about a group

/** The bars from the first to the last of some of a tune's rows. */
function passageOfRows(tune, rows) {
  const { music } = tune;
  const passage = passageOfBars(music, music.rows[rows[0]].bar, music.rows[rows.at(-1)].bar);
  // The bars that a repeat sign plays in between are not named.
  return { ...passage, tune, place: unique([passage.first, passage.last].map((bar) => music.numbers[bar])).join("–") };
}

function memberItem(tune) {
  const [typical] = tune.group.members;
  const { id, title, verdict, semitones, isRuled, whole, passages } = tune;
  const details = [
    title && id,
    verdict,
    semitones && `shown ${counted(Math.abs(semitones), "semitone")} ${semitones > 0 ? "higher" : "lower"}`,
    isRuled && "its barlines are only a ruler",
  ];
  const buttons = (passages ?? []).map(([theirs, own]) => {
    const pair = [passageOfRows(tune, own), passageOfRows(typical, theirs)];
    const about = { title: `${own.length} equal notes. Hear these bars of ${tune.name}, then those of ${typical.name}` };
    return button("button", `${pair[0].place} = ${pair[1].place}`, () => play(pair), about);
  });
  const hear = button("button", "Hear", () => play([whole]), { "aria-description": tune.name, disabled: !whole });
  const lead = tune === typical ? tune.group.members.length > 1 && "The most typical" : buttons.length ? "Bars" : whole && "No long passage is shared";
  return html(
    "li",
    html("span.count", tune.number),
    html("span.actions", hear),
    html("span", tune.name, html("small", details.filter(Boolean).join(" · "))),
    html("span.actions.passages", lead && html("small", lead), buttons),
  );
}

function nearestOthers(group) {
  const outside = group.members.flatMap((tune) => tune.neighbours).filter(([index]) => tunes[index].group !== group);
  const scores = new Map(outside.sort((a, b) => a[1] - b[1]));
  const links = [...scores]
    .sort((a, b) => b[1] - a[1])
    .slice(0, 5)
    .map(([index, score]) => button("button.link", `${tunes[index].name} (${score.toFixed(2)})`, () => open(tunes[index].group)));
  return links.length > 0 && ["Nearest other tunes:", links];
}

// The list of groups

const foundGroups = () => groups.filter(({ members }) => members.some(({ words }) => words.includes(state.words)));

function groupButton(group) {
  const { name, families, members } = group;
  const found = state.words && !searchable(name).includes(state.words) && members.find(({ words }) => words.includes(state.words));
  const notes = [families.join(", "), found && found.name !== name && `with ${found.name}`].filter(Boolean);
  const text = html("span", name, notes.map((note) => html("small", note)));
  return (group.button = button("button.group", [text, members.length > 1 && html("span.count", members.length)], () => open(group)));
}

function open(group) {
  if (!group) return;
  stop();
  update({ group, selection: null, time: null });
  if (byId("name").getBoundingClientRect().top < 0) scrollTo(0, 0);
}

view("words", () => {
  const found = foundGroups();
  const lists = runsOf(found, (a, b) => a.members.length > 1 === b.members.length > 1).map((own) => [
    html("h3", own[0].members.length > 1 ? counted(own.length, "cluster") : `${counted(own.length, "tune")} in no cluster`),
    own.map(groupButton),
  ]);
  fill(byId("groups"), found.length ? lists : html("p", "No tune has such a name."));
});
view("group words", () => {
  byId("groups").querySelector("[aria-current]")?.removeAttribute("aria-current");
  state.group.button.setAttribute("aria-current", true);
  if (state.group.button.isConnected) reveal(byId("groups"), state.group.button);
});
view("group", () => {
  const { name, members } = state.group;
  const isDrawn = drawnTunes(state.group).length > 0;
  byId("name").textContent = name;
  byId("legend").textContent = [
    members.length === 1 && "This tune is in no cluster.",
    members.length > 1 && isDrawn && "Each tune is in the key of tune 1, under the bars that it matches, with its shared notes in blue.",
    members.some(({ passages }) => passages?.length) && "“5–8 = 1–4” plays a tune’s bars 5–8, then bars 1–4 of tune 1.",
    isDrawn && "Click a bar to hear from there.",
  ].filter(Boolean).join(" ");
  fill(byId("members"), members.map(memberItem)).scrollTop = 0;
  fill(byId("nearest"), nearestOthers(state.group));
});
view("group width", () => {
  // An empty line shows how much room the names leave.
  const box = fill(byId("systems"), html("div.line", html("small"), html("div")));
  const rems = box.firstChild.lastChild.clientWidth / parseFloat(getComputedStyle(document.documentElement).fontSize);
  drawFirst(fill(box, systemsOf(state.group, rems)), 16);
});
view("selection", () => {
  const { tune, place } = state.selection ?? {};
  byId("status").textContent = tune ? tune.name + (place ? `, ${place.includes("–") ? "bars" : "bar"} ${place}` : "") : "";
});
view("time width", () => {
  const { time, selection } = state;
  figureCursor.remove();
  if (time === null || !selection) return;
  // A repeat is followed where it is written.
  const bar = selection.tune.played[barIndexAt(selection.tune.played, time)];
  for (const drawing of byId("systems").querySelectorAll(".figure")) {
    const x = drawing.tune === selection.tune ? drawing.line.x(bar.firstStart + time - bar.start) : null;
    if (x === null) continue;
    drawing.drawNow();
    figureCursor.setAttribute("x", x);
    return drawing.append(figureCursor);
  }
});

byId("find").oninput = ({ target }) => update({ words: searchable(target.value) });
byId("find").addEventListener("keydown", ({ key, target, isComposing }) => {
  if (key === "Escape") update({ words: (target.value = "") });
  if (key !== "Enter" || isComposing || !foundGroups().length) return;
  target.blur();
  open(foundGroups()[0]);
});
const step = (by) => () => open(foundGroups()[foundGroups().indexOf(state.group) + by]);
startTransport({
  playOn() {
    const { selection, time, loop, group } = state;
    const wholes = drawnTunes(group).map((tune) => tune.whole);
    if (selection && (loop || !wholes.includes(selection))) play([selection], { from: time });
    else play(wholes, { index: Math.max(wholes.indexOf(selection), 0), from: time });
  },
  keys: { Escape: () => (stop(), update({ selection: null, time: null })), n: step(1), p: step(-1) },
});
addEventListener("resize", () => update({ width: innerWidth }));
addEventListener("beforeprint", () => drawFirst(document, Infinity));
update({ ...TRANSPORT_STATE, group: groups[0], words: "", width: innerWidth });
document.body.classList.add("ready");
