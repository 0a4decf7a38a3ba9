// The drawings that share the timeline: the roll, the patterns' rows, the heat map and the tendency curves.

const NUMBERS_HEIGHT = 18;
const LETTERS_HEIGHT = 22;

const plottedMotifs = (part) => part.motifs.filter((motif) => motif.presence);
const plottedPatterns = (part) => part.patterns.slice(0, data.mostPlotted);
const rowHeightFor = (count) => (count > 12 ? 15 : 19);

function drawRoll(pen, view, scene) {
  const { part, chosen } = scene;
  const top = NUMBERS_HEIGHT + (part.isAnalysed ? LETTERS_HEIGHT + 4 : 0);
  const axis = new PitchAxis(part.notes, top, pen.height, 30);
  drawRollPaper(pen, view, axis);
  view.clip(pen);
  drawBarNumbers(pen, view, roundBars(view), NUMBERS_HEIGHT / 2);
  drawBlocks(pen, view, scene, NUMBERS_HEIGHT, LETTERS_HEIGHT, view.barWidth >= 14);

  if (chosen && chosen.kind !== "pattern") {
    Object.assign(pen, { fillStyle: colourOf(chosen), globalAlpha: 0.12 });
    for (const { start, end } of placesIn(view, chosen)) {
      pen.fillRect(view.x(start), top, (end - start) * view.scale, pen.height);
    }
  }
  if (part.isAnalysed) {
    // Bars before the view count too, as their notes may still sound in it.
    for (const block of part.blocksIn({ firstBar: view.firstBar - 16, lastBar: view.lastBar })) {
      Object.assign(pen, {
        fillStyle: block.idea.colour ?? theme.muted,
        globalAlpha: opacityOf(scene, block.idea),
      });
      drawNotes(pen, view, axis, block.notes);
    }
  } else {
    Object.assign(pen, { fillStyle: theme.muted, globalAlpha: chosen ? 0.25 : 0.45 });
    drawNotes(pen, view, axis, part.notes);
  }
  pen.globalAlpha = 1;
  if (chosen?.kind === "pattern") {
    for (const place of placesIn(view, chosen)) drawOccurrence(pen, view, axis, place);
  } else if (!part.isAnalysed) {
    // Where patterns share a note, the first in the list shows.
    for (const pattern of plottedPatterns(part).reverse()) {
      pen.fillStyle = pattern.colour;
      for (const place of placesIn(view, pattern)) drawNotes(pen, view, axis, place.notes);
    }
  }
  outlineSelection(pen, view, scene, NUMBERS_HEIGHT, pen.height - NUMBERS_HEIGHT);
}

function drawOccurrence(pen, view, axis, { idea, notes, start, end }) {
  const { low, high } = new PitchAxis(notes, 0, 0, 0);
  roundedBox(
    pen,
    view.x(start) - 2,
    axis.y(high),
    (end - start) * view.scale + 3,
    (high - low + 1) * axis.row,
    4,
  );
  Object.assign(pen, { fillStyle: idea.colour, strokeStyle: idea.colour, lineWidth: 1, globalAlpha: 0.12 });
  pen.fill();
  pen.globalAlpha = 1;
  pen.stroke();
  drawNotes(pen, view, axis, notes);
}

/** Names each idea's row in the margin, and shades the row. Returns the rows' height. */
function drawRowNames(pen, view, scene, ideas) {
  const height = rowHeightFor(ideas.length);
  ideas.forEach((idea, row) => {
    setText(pen, opacityOf(scene, idea) < 1 ? theme.muted : theme.ink, { weight: 600, align: "right" });
    pen.fillText(shortened(pen, idea.label, view.left - 10), view.left - 7, (row + 0.5) * height);
    pen.fillStyle = theme.stripe;
    pen.fillRect(view.left, row * height, view.right - view.left, height - 2);
  });
  return height;
}

function drawPatternLane(pen, view, scene) {
  const patterns = plottedPatterns(scene.part);
  const height = drawRowNames(pen, view, scene, patterns);
  view.clip(pen);
  drawPatternRows(pen, view, scene, patterns, 0, height);
  const row = patterns.indexOf(scene.selection?.idea);
  if (row >= 0) outlineSelection(pen, view, scene, row * height, height - 2);
}

/** A motif's presence from left to right: bar by bar, or averaged so that no column is under `narrowest`. */
function presenceColumns(view, motif, narrowest) {
  const step = Math.ceil(narrowest / view.barWidth);
  const columns = [];
  const end = Math.min(view.lastBar + step + 1, timing.barCount);
  for (let bar = Math.max(0, step * (Math.floor(view.firstBar / step) - 1)); bar < end; bar += step) {
    const values = motif.presence.subarray(bar, bar + step);
    const presence = values.reduce((sum, value) => sum + value, 0) / values.length / 255;
    columns.push({ left: view.barX(bar), right: view.barX(bar + values.length), presence });
  }
  return columns;
}

function drawHeatMap(pen, view, scene) {
  const motifs = plottedMotifs(scene.part);
  const height = drawRowNames(pen, view, scene, motifs);
  const gap = view.barWidth >= 8 ? 1 : 0;
  view.clip(pen);
  motifs.forEach((motif, row) => {
    pen.fillStyle = motif.colour;
    for (const { left, right, presence } of presenceColumns(view, motif, 3)) {
      // Squared, so that a faint likeness to many motifs does not drown a strong one.
      pen.globalAlpha = presence ** 2 * Math.max(opacityOf(scene, motif), 0.3);
      pen.fillRect(
        Math.round(left) + gap,
        row * height,
        Math.round(right) - Math.round(left) - gap,
        height - 2,
      );
    }
  });
  outlineSelection(pen, view, scene, 0, pen.height - 1);
}

function drawTendency(pen, view, scene) {
  const y = (presence) => 18 + (1 - presence) * (pen.height - 26);
  for (const presence of [0, 0.5, 1]) {
    setText(pen, theme.muted, { size: 10, align: "right" });
    pen.fillText(presence, view.left - 7, y(presence));
    pen.fillStyle = theme.line;
    pen.fillRect(view.left, Math.round(y(presence)), view.right - view.left, 1);
  }
  view.clip(pen);
  const peaks = [];
  for (const motif of plottedMotifs(scene.part)) {
    const points = presenceColumns(view, motif, 10).map((column) => [
      (column.left + column.right) / 2,
      y(column.presence),
    ]);
    // Level at each bar and eased between bars, so that the curve never leaves 0 to 1.
    pen.beginPath();
    let [lastX, lastY] = [view.left - 1e4, points[0][1]];
    pen.moveTo(lastX, lastY);
    for (const [x, height] of [...points, [view.right + 1e4, points.at(-1)[1]]]) {
      pen.bezierCurveTo((lastX + x) / 2, lastY, (lastX + x) / 2, height, x, height);
      [lastX, lastY] = [x, height];
    }
    const opacity = opacityOf(scene, motif);
    Object.assign(pen, {
      strokeStyle: motif.colour,
      lineWidth: scene.chosen === motif ? 2.5 : 1.75,
      globalAlpha: opacity,
    });
    pen.stroke();
    const inSight = points.filter(([x]) => x > view.left + 4 && x < view.right - 4);
    const peak = inSight.reduce((best, point) => (point[1] < best[1] ? point : best), [0, y(0.25)]);
    if (peak[0] && opacity === 1) peaks.push([motif.label, ...peak]);
  }
  // Each curve is named at its highest point, so that colour is not the only clue.
  pen.globalAlpha = 1;
  setText(pen, theme.ink, { weight: 600 });
  const written = [];
  for (const [label, peakX, top] of peaks.sort((a, b) => a[2] - b[2])) {
    const text = shortened(pen, label, 70);
    const half = pen.measureText(text).width / 2;
    const x = clamp(peakX, view.left + half, view.right - half);
    if (written.some((other) => Math.abs(other.x - x) < other.half + half && top - other.top < 11)) continue;
    pen.fillText(text, x, top - 9);
    written.push({ x, half, top });
  }
}
