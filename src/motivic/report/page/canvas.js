// What every drawing needs: the theme's colours, a sharp canvas, text, and a time axis.

const DIMMED = 0.22;
const PAINTED_AT_ONCE = 40;
const theme = {};

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  for (const name of ["sheet", "ink", "muted", "line", "stripe", "fill", "font"]) {
    theme[name] = style.getPropertyValue(`--${name}`).trim();
  }
}

const darkMode = matchMedia("(prefers-color-scheme: dark)");
darkMode.addEventListener("change", readTheme);
readTheme();

/** Clears a canvas and returns its context, which counts CSS pixels and knows its `width` and `height`. */
function freshPen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = Object.assign(canvas.getContext("2d"), { width, height, textBaseline: "middle" });
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/** Keeps a canvas painted as its size or the theme changes. Far down a list, it waits until it is seen. */
function keepPainted(canvas, placeInList, paint) {
  const start = () => {
    new ResizeObserver(paint).observe(canvas);
    darkMode.addEventListener("change", () => canvas.isConnected && paint());
  };
  if (placeInList < PAINTED_AT_ONCE) return start();
  new IntersectionObserver((entries, observer) => {
    if (!entries.at(-1).isIntersecting) return;
    observer.disconnect();
    start();
  }).observe(canvas);
}

/** Black or white, whichever reads better on a colour written as #rrggbb. */
function inkOn(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => (parseInt(colour.slice(at, at + 2), 16) / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.19 ? "#111111" : "#ffffff";
}

function setText(pen, colour, { size = 11, weight = 400, align = "center" } = {}) {
  Object.assign(pen, { fillStyle: colour, font: `${weight} ${size}px ${theme.font}`, textAlign: align });
}

/** As much of the text as fits the width, in the pen's font. */
function shortened(pen, text, width) {
  const fits = (candidate) => pen.measureText(candidate).width <= width;
  if (fits(text)) return text;
  const letters = [...text].slice(0, 40);
  while (letters.length && !fits(`${letters.join("")}…`)) letters.pop();
  return letters.length ? `${letters.join("")}…` : "";
}

function roundedBox(pen, x, y, width, height, radius) {
  pen.beginPath();
  pen.roundRect(x, y, width, height, radius);
}

/** The stretch of a piece from `start` to `end`, laid between the pixels `left` and `right`. */
class View {
  constructor(timing, start, end, left, right) {
    Object.assign(this, { timing, start, end, left, right });
    this.scale = Math.max(right - left, 1) / (end - start);
    this.barWidth = this.scale * timing.meanBar;
    this.firstBar = timing.barAt(start);
    this.lastBar = timing.barAt(end - 1e-3);
  }

  x(quarters) {
    return this.left + (quarters - this.start) * this.scale;
  }

  barX(bar) {
    return this.x(this.timing.edges[bar]);
  }

  quarters(x) {
    return this.start + (x - this.left) / this.scale;
  }

  /** Keeps what is drawn from now on out of the margin. */
  clip(pen) {
    pen.beginPath();
    pen.rect(this.left, 0, this.right - this.left, pen.height);
    pen.clip();
  }
}

/** Puts a cursor element at a time in a view, or hides it when the time is null or out of sight. */
function placeCursor(cursor, view, quarters) {
  cursor.hidden = quarters === null || quarters < view.start || quarters >= view.end;
  if (!cursor.hidden) cursor.style.transform = `translateX(${view.x(quarters)}px)`;
}
