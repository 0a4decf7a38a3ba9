// The t-SNE scatter: a dot for each bar that sounds.

const MOST_LETTERED_DOTS = 160;

const scatter = byId("scatter");
let scatterDots = [];

function placeDots(part) {
  const [width, height, dots] = [scatter.clientWidth - 48, scatter.clientHeight - 48, []];
  for (let bar = 0; bar < timing.barCount; bar++) {
    if (!part.soundsAt(bar)) continue;
    const [x, y] = [24 + part.points[2 * bar] * width, 24 + (1 - part.points[2 * bar + 1]) * height];
    dots.push({ bar, idea: part.ideaAt(bar), x, y });
  }
  if (dots.length <= MOST_LETTERED_DOTS) dots.forEach((dot, i) => stepAside(dot, dots.slice(0, i)));
  return dots;
}

/** Moves a dot outward along a spiral until it covers no other's letter. */
function stepAside(dot, others) {
  const { x, y } = dot;
  const covers = (other) => (other.x - dot.x) ** 2 + (other.y - dot.y) ** 2 < 15 ** 2;
  for (let turn = 1; turn < 400 && others.some(covers); turn++) {
    dot.x = clamp(x + 4 * Math.sqrt(turn) * Math.cos(2.4 * turn), 10, scatter.width / devicePixelRatio - 10);
    dot.y = clamp(y + 4 * Math.sqrt(turn) * Math.sin(2.4 * turn), 10, scatter.height / devicePixelRatio - 10);
  }
}

function drawScatter(scene) {
  const { part, selection } = scene;
  const pen = freshPen(scatter);
  const dots = (scatterDots = placeDots(part));
  const isCrowded = dots.length > MOST_LETTERED_DOTS;
  const isSelected = ({ bar }) => selection && bar >= selection.first && bar <= selection.last;
  // In a crowd, only the typical bars are lettered.
  const isLettered = ({ bar, idea }) => !isCrowded || (idea.presence && bar === idea.typical.first);
  const depth = (dot) => 4 * isSelected(dot) + 2 * (dot.idea === scene.chosen) + Boolean(isLettered(dot));
  for (const dot of dots.sort((a, b) => depth(a) - depth(b))) {
    const { bar, idea, x, y } = dot;
    const colour = colourOf(idea);
    const isHollow = part.doubtful[bar];
    pen.globalAlpha = isSelected(dot) ? 1 : opacityOf(scene, idea);
    pen.beginPath();
    pen.arc(x, y, isLettered(dot) ? 9 : 3, 0, 2 * Math.PI);
    pen.fillStyle = isHollow ? theme.sheet : colour;
    pen.fill();
    if (isSelected(dot) || isHollow || isLettered(dot)) {
      pen.strokeStyle = isSelected(dot) ? theme.ink : isHollow ? colour : theme.sheet;
      pen.lineWidth = isSelected(dot) || isHollow ? 1.75 : 1;
      pen.stroke();
    }
    if (isLettered(dot)) {
      setText(pen, isHollow ? theme.ink : inkOn(colour), { size: 10, weight: 600 });
      pen.fillText(initialsOf(idea), x, y + 0.5, 15);
    }
  }
}

/** The bar whose dot is under the pointer, if any. */
function scatterPassageAt(part, { offsetX, offsetY }) {
  let [nearest, reach] = [null, 14];
  for (const { bar, x, y } of scatterDots) {
    const distance = Math.hypot(x - offsetX, y - offsetY);
    if (distance <= reach) [nearest, reach] = [new BarPassage(part, bar), distance];
  }
  return nearest;
}
