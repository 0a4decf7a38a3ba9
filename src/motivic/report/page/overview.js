// The strip that shows the whole piece, and which stretch of it the timeline shows.

const overview = byId("overview");

const wholeView = () => new View(timing, timing.start, timing.end, 0, overview.clientWidth);

function drawOverview(scene, shown) {
  const [pen, view, { part }] = [freshPen(overview), wholeView(), scene];
  const height = pen.height - NUMBERS_HEIGHT - 9;
  pen.fillStyle = theme.stripe;
  pen.fillRect(0, NUMBERS_HEIGHT, pen.width, height);
  const numberBlocks = part.blocks.length > 1 && view.barWidth >= 5;
  drawBarNumbers(
    pen,
    view,
    numberBlocks ? part.blocks.map(({ first }) => first) : roundBars(view),
    NUMBERS_HEIGHT / 2,
  );
  if (part.isAnalysed) {
    drawBlocks(pen, view, scene, NUMBERS_HEIGHT, height);
  } else {
    const patterns = plottedPatterns(part);
    drawPatternRows(pen, view, scene, patterns, NUMBERS_HEIGHT, height / patterns.length);
  }
  outlineSelection(pen, view, scene, NUMBERS_HEIGHT, height);
  if (shown.end - shown.start < timing.end - timing.start - 0.01) {
    pen.fillStyle = theme.line;
    pen.fillRect(0, pen.height - 3, pen.width, 1);
    pen.fillStyle = theme.muted;
    roundedBox(
      pen,
      view.x(shown.start),
      pen.height - 5,
      Math.max((shown.end - shown.start) * view.scale, 5),
      5,
      2.5,
    );
    pen.fill();
  }
}

/** A drag along the strip calls `onDrag` with the time under the pointer; a click calls `onClick`. */
function listenToOverview(onDrag, onClick) {
  let pressedX = null;
  let hasDragged = false;
  overview.addEventListener("pointerdown", (event) => {
    [pressedX, hasDragged] = [event.offsetX, false];
    overview.setPointerCapture(event.pointerId);
  });
  overview.addEventListener("pointermove", (event) => {
    if (!overview.hasPointerCapture(event.pointerId)) return;
    hasDragged ||= Math.abs(event.offsetX - pressedX) > 4;
    if (hasDragged) onDrag(wholeView().quarters(event.offsetX));
  });
  overview.addEventListener("click", (event) => hasDragged || onClick(wholeView().quarters(event.offsetX)));
}
