// Starts the report, and decides what each click and key does.

const ZOOM_STEP = 1.6;
const LANES = {
  roll: drawRoll,
  "pattern-rows": drawPatternLane,
  "heat-map": drawHeatMap,
  tendency: drawTendency,
};

const scene = { part: null, chosen: null, selection: null };
const timeline = new Timeline(redraw);
let anchorBar = 0; // the end of the selection that stays when Shift extends it
let heard = [];
let cursorQuarters = null;
let withOtherNotes = false;
let isRedrawDue = false;
let isScatterStale = true;

// Drawing

/** Draws the scene at the next frame, once however often it is asked. */
function redraw() {
  if (isRedrawDue) return;
  isRedrawDue = true;
  requestAnimationFrame(() => {
    isRedrawDue = false;
    if (!timeline.width) return;
    const { view } = timeline;
    for (const [id, draw] of Object.entries(LANES)) {
      if (byId(id).clientHeight) draw(freshPen(byId(id)), view, scene);
    }
    drawOverview(scene, view);
    if (isScatterStale && scene.part.isAnalysed) drawScatter(scene);
    isScatterStale = false;
  });
}

function redrawAll() {
  isScatterStale = true;
  redraw();
}

function selectedIdea() {
  const { part, selection } = scene;
  return selection && (selection.idea ?? part.ideaAt(selection.first));
}

function update(changes) {
  const { part, chosen, selection } = Object.assign(scene, changes);
  if ("chosen" in changes) markChosenCard(chosen);
  markCurrentCard(selectedIdea());
  if (!chosen) revealCard(selectedIdea());
  byId("status").textContent = selection ? part.describe(selection) : "Click a bar or a card to hear it";
  redrawAll();
}

function openPart(part) {
  player.stop();
  showCards(part, choose, hear);
  const [motifs, patterns] = [plottedMotifs(part), plottedPatterns(part)];
  byId("motif-lanes").hidden = !motifs.length;
  byId("pattern-lanes").hidden = !patterns.length;
  byId("heat-map").style.height = `${motifs.length * rowHeightFor(motifs.length)}px`;
  byId("pattern-rows").style.height = `${patterns.length * rowHeightFor(patterns.length)}px`;
  const limit = (shown, all, which) =>
    shown.length < all.length ? ` (the ${shown.length} ${which} of ${all.length})` : "";
  byId("heat-caption").textContent =
    `The stronger, the more a bar is like the motif${limit(motifs, part.motifs, "commonest")}`;
  byId("patterns-caption").textContent = `Where each occurs${limit(patterns, part.patterns, "first")}`;
  const form = part.blocks.slice(0, 100).map((block) => part.describe(block));
  overview.setAttribute("aria-label", form.join("; ") || "The whole piece");
  timeline.margin = [...motifs, ...patterns].some(({ label }) => label.length > 3) ? 84 : 36;
  timeline.layOut();
  update({
    part,
    chosen: null,
    selection: scene.selection && new BarPassage(part, scene.selection.first, scene.selection.last),
  });
}

// Selecting and hearing

function select(passage) {
  anchorBar = passage.first;
  update({ selection: passage });
}

function selectBar(bar, extend) {
  if (!extend || !scene.selection) anchorBar = bar;
  update({ selection: new BarPassage(scene.part, Math.min(anchorBar, bar), Math.max(anchorBar, bar)) });
}

function play(passages, from) {
  heard = passages;
  player.play(withOtherNotes ? passages.map(accompanied) : passages, timing, moveCursor, from);
}

function moveCursor(quarters) {
  const isPlaying = quarters !== null;
  // The page turns with the music, unless the listener has scrolled away from it.
  if (isPlaying && !timeline.shows(quarters) && (cursorQuarters === null || timeline.shows(cursorQuarters))) {
    timeline.show(quarters - timeline.span / 20);
  }
  cursorQuarters = quarters;
  showPlaying(byId("play"), isPlaying);
  placeCursor(byId("cursor"), timeline.view, quarters);
  placeCursor(byId("overview-cursor"), wholeView(), quarters);
  if (isPlaying)
    markCurrentCard(heard[player.position.index].idea ?? scene.part.ideaAt(timing.barAt(quarters)));
}

function hear(passages) {
  select(passages[0]);
  timeline.reveal(passages[0]);
  play(passages);
}

function choose(idea) {
  if (scene.chosen === idea) return clear();
  update({ chosen: idea });
  hear([idea.typical]);
}

function clear() {
  player.stop();
  update({ chosen: null, selection: null });
}

function playOrStop() {
  if (player.run) return player.stop();
  const { part, selection } = scene;
  play([
    player.loop && selection ? selection : new BarPassage(part, selection?.first ?? 0, timing.barCount - 1),
  ]);
}

/** Lets a new setting take hold in music that is playing. */
function carryOn() {
  if (player.run) play(heard, player.position);
}

function moveTo(bar, extend) {
  bar = clamp(bar, 0, timing.barCount - 1);
  selectBar(bar, extend);
  timeline.reveal(new BarPassage(scene.part, bar));
}

function moveBy(step, extend) {
  const { selection } = scene;
  if (!selection) return moveTo(timeline.view.firstBar, false);
  const atLast = extend ? anchorBar === selection.first : step > 0;
  moveTo((atLast ? selection.last : selection.first) + step, extend);
}

/** Hears the next or previous place of the chosen idea, or else of the selected bar's. */
function hearNeighbour(step) {
  const { chosen, selection } = scene;
  const places = (chosen ?? selectedIdea())?.places;
  if (!places) return;
  const start = selection?.start ?? -Infinity;
  const index = places.includes(selection)
    ? places.indexOf(selection) + step
    : bisect(places, (place) => place.start > start) - (step < 0);
  hear([places.at(index % places.length)]);
}

function zoom(factor) {
  const { start, end } = timeline.view;
  const anchor = scene.selection?.start;
  timeline.zoom(
    factor,
    anchor >= start && anchor < end ? anchor : start > timing.start ? (start + end) / 2 : start,
  );
}

// The pointer

/** The pattern's occurrence or the bar under the pointer, in one of the lanes. */
function lanePassageAt({ target, offsetX, offsetY }) {
  if (offsetX < timeline.margin) return null;
  const quarters = timeline.view.quarters(offsetX);
  const pattern = target.id === "pattern-rows" ? rowIdeaAt(target, offsetY) : scene.chosen;
  const occurrence =
    pattern?.kind === "pattern" &&
    pattern.played.findLast(({ start, end }) => start <= quarters && quarters < end);
  return occurrence || new BarPassage(scene.part, timing.barAt(quarters));
}

function rowIdeaAt(canvas, y) {
  const ideas = { "pattern-rows": plottedPatterns, "heat-map": plottedMotifs }[canvas.id]?.(scene.part) ?? [];
  return ideas[Math.floor(y / rowHeightFor(ideas.length))];
}

function clickLane(event) {
  const passage = lanePassageAt(event);
  if (!passage) {
    const idea = rowIdeaAt(event.target, event.offsetY);
    return idea && choose(idea);
  }
  if (passage.idea) update({ chosen: passage.idea });
  if (event.shiftKey) selectBar(passage.first, true);
  else select(passage);
  play([scene.selection]);
}

function clickOverview(quarters) {
  const bar = timing.barAt(quarters);
  hear([scene.part.blocksIn({ firstBar: bar, lastBar: bar })[0] ?? new BarPassage(scene.part, bar)]);
}

function explainOnHover(canvas, passageAt) {
  canvas.addEventListener("pointermove", (event) => {
    const passage = passageAt(event);
    canvas.title = passage ? scene.part.describe(passage) : "";
  });
}

for (const canvas of Object.keys(LANES).map(byId)) {
  canvas.addEventListener("click", clickLane);
  explainOnHover(canvas, lanePassageAt);
}
scatter.addEventListener("click", (event) => {
  const passage = scatterPassageAt(scene.part, event);
  if (passage) hear([passage]);
});
explainOnHover(scatter, (event) => scatterPassageAt(scene.part, event));
listenToOverview((quarters) => timeline.centre(quarters), clickOverview);

// Buttons and keys

const zoomToFit = () => timeline.show(timing.start, Infinity);

byId("play").addEventListener("click", playOrStop);
byId("zoom-in").addEventListener("click", () => zoom(ZOOM_STEP));
byId("zoom-out").addEventListener("click", () => zoom(1 / ZOOM_STEP));
byId("zoom-fit").addEventListener("click", zoomToFit);
byId("speed").addEventListener("change", (event) => {
  player.speed = Number(event.target.value);
  carryOn();
});
byId("together").hidden = parts.length === 1 && !data.patterns.length;
makeToggle(byId("together"), (isOn) => {
  withOtherNotes = isOn;
  carryOn();
});

listenToKeys({
  " ": playOrStop,
  Enter: () => scene.selection && play([scene.selection]),
  Escape: clear,
  ArrowLeft: (event) => moveBy(-1, event.shiftKey),
  ArrowRight: (event) => moveBy(1, event.shiftKey),
  Home: (event) => moveTo(0, event.shiftKey),
  End: (event) => moveTo(Infinity, event.shiftKey),
  n: () => hearNeighbour(1),
  p: () => hearNeighbour(-1),
  l: () => loopButton.click(),
  t: () => byId("together").click(),
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: zoomToFit,
});

darkMode.addEventListener("change", redrawAll);
new ResizeObserver(redrawAll).observe(scatter);
showTabs(wholePiece ? [wholePiece, ...parts] : parts, openPart);
