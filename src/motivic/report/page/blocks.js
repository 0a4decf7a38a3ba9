// Draws the form's coloured blocks, the patterns' boxes, and bar numbers.
//
// A scene is what is on show: a `part`, and perhaps a `chosen` idea and a `selection`, which is a passage.

const opacityOf = (scene, idea) => (scene.chosen && scene.chosen !== idea ? DIMMED : 1);

/** A box in an idea's colour. Returns its left and right edges as far as they are in sight. */
function drawBox(pen, view, { idea, start, end }, top, height) {
  const [left, right] = [view.x(start), view.x(end)];
  pen.fillStyle = colourOf(idea);
  if (right - left > 4) {
    roundedBox(pen, left + 0.5, top, right - left - 1, height, Math.min(4, height / 5));
    pen.fill();
  } else {
    pen.fillRect(left, top, Math.max(right - left, 1), height);
  }
  return [Math.max(left, view.left), Math.min(right, view.right)];
}

/** Writes as much of an idea's label and a suffix as fits in a box. */
function labelBox(pen, idea, suffix, [left, right], middle, size) {
  const room = right - left - 2;
  if (room < 5) return;
  const isDimmed = pen.globalAlpha < 1;
  pen.globalAlpha = 1;
  setText(pen, isDimmed ? theme.muted : inkOn(colourOf(idea)), { size: room < 13 ? 10 : size, weight: 600 });
  const texts = [idea.label + suffix, idea.label, initialsOf(idea) + suffix];
  const text = texts.find((text) => pen.measureText(text).width <= room) ?? initialsOf(idea);
  // An outline in the box's colour keeps the letters clear of any hatching.
  Object.assign(pen, { strokeStyle: colourOf(idea), lineWidth: 4, lineJoin: "round" });
  if (!isDimmed && room > 12) pen.strokeText(text, (left + right) / 2, middle + 0.5, room);
  pen.fillText(text, (left + right) / 2, middle + 0.5, room);
  if (isDimmed) pen.globalAlpha = DIMMED;
}

function hatch(pen, left, right, top, height) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, right - left, height);
  pen.clip();
  pen.beginPath();
  for (let x = 6 * Math.floor((left - height) / 6); x < right; x += 6) {
    pen.moveTo(x, top + height);
    pen.lineTo(x + height, top);
  }
  Object.assign(pen, { strokeStyle: theme.sheet, lineWidth: 1.6, globalAlpha: 0.8 });
  pen.stroke();
  pen.restore();
}

/** The form: a block for each run of one idea, or with `barByBar` for each bar. */
function drawBlocks(pen, view, scene, top, height, barByBar = false) {
  const { part } = scene;
  for (const run of part.blocksIn(view)) {
    const bars = [];
    for (let bar = Math.max(run.first, view.firstBar); bar <= Math.min(run.last, view.lastBar); bar++)
      bars.push(bar);
    const { idea } = run;
    const blocks = barByBar ? bars.map((bar) => Object.assign(new BarPassage(part, bar), { idea })) : [run];
    pen.globalAlpha = opacityOf(scene, idea);
    const boxes = blocks.map((block) => drawBox(pen, view, block, top, height));
    for (const bar of view.barWidth >= 2 ? bars : []) {
      if (part.doubtful[bar]) hatch(pen, view.barX(bar), view.barX(bar + 1), top, height);
    }
    blocks.forEach(({ first, last }, i) => {
      const suffix = last > first ? `×${last - first + 1}` : part.doubtful[first] ? "?" : "";
      labelBox(pen, idea, suffix, boxes[i], top + height / 2, height > 30 ? 14 : 12);
    });
  }
  pen.globalAlpha = 1;
}

const placesIn = (view, idea) => idea.played.filter(({ start, end }) => end > view.start && start < view.end);

/** A row for each pattern, with a box for each occurrence. */
function drawPatternRows(pen, view, scene, patterns, top, rowHeight) {
  patterns.forEach((idea, row) => {
    pen.globalAlpha = opacityOf(scene, idea);
    const [y, height] = [top + row * rowHeight, rowHeight - (rowHeight > 10 ? 2 : rowHeight > 3 ? 1 : 0)];
    for (const place of placesIn(view, idea)) {
      const box = drawBox(pen, view, place, y, height);
      if (height > 12) labelBox(pen, idea, "", box, y + height / 2, 11);
    }
  });
  pen.globalAlpha = 1;
}

/** Numbers the given bars, as far as there is room. */
function drawBarNumbers(pen, view, bars, y) {
  setText(pen, theme.muted, { align: "left" });
  let free = view.left - 1;
  for (const bar of bars) {
    const x = view.barX(bar) + 1;
    // A narrow pickup must not crowd out bar 1.
    if (x < free || (data.barNumbers[bar] === 0 && view.barX(bar + 1) - x < 16)) continue;
    const text = `${data.barNumbers[bar]}`;
    const { width } = pen.measureText(text);
    if (x + width > view.right) break;
    pen.fillText(text, x, y);
    free = x + width + 8;
  }
}

/** Every bar in sight, or where they are narrow every 2nd, 4th, 8th and so on from bar 1. */
function roundBars(view) {
  const room = 8 + 7 * `${data.barNumbers[view.lastBar]}`.length;
  const step =
    2 ** Math.max(0, Math.ceil(Math.log2((view.barWidth < room ? 2 * room : room) / view.barWidth)));
  const bars = [];
  for (let bar = view.firstBar; bar <= view.lastBar; bar++) {
    if ((data.barNumbers[bar] - 1) % step === 0) bars.push(bar);
  }
  return bars;
}

function outlineSelection(pen, view, { selection }, top, height) {
  if (!selection) return;
  const left = view.x(selection.start);
  roundedBox(pen, left + 0.5, top + 0.75, Math.max(view.x(selection.end) - left - 1, 2), height - 1.5, 4);
  Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 1.5, globalAlpha: 1 });
  pen.stroke();
}
