// Notes and time, as packing.py sends them. Times are quarter notes unless a name says seconds.

const data = JSON.parse(document.getElementById("data").textContent);

function unpack(text, Type) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Type(bytes.buffer);
}

function unpackNotes(packed) {
  const durations = unpack(packed.durations, Float32Array);
  const pitches = unpack(packed.pitches, Uint8Array);
  const velocities = unpack(packed.velocities, Uint8Array);
  return Array.from(unpack(packed.onsets, Float32Array), (onset, i) => ({
    onset,
    end: onset + durations[i],
    pitch: pitches[i],
    velocity: velocities[i],
  }));
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const byOnset = (a, b) => a.onset - b.onset;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The index of the first item that passes, in a list where all that pass come last. */
function bisect(items, passes) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Which interval between the sorted `edges` holds the value; the nearest, if none does. */
const intervalAt = (edges, value) => clamp(bisect(edges, (edge) => edge > value) - 1, 0, edges.length - 2);

function interpolate(x, xs, ys) {
  const i = intervalAt(xs, x);
  return ys[i] + ((x - xs[i]) * (ys[i + 1] - ys[i])) / (xs[i + 1] - xs[i]);
}

/** A piece's barlines and tempo. A bar is known by its index, not by its number in the score. */
class Timing {
  constructor(packed) {
    this.edges = unpack(packed.edges, Float32Array);
    this.knotQuarters = unpack(packed.quarters, Float64Array);
    this.knotSeconds = unpack(packed.seconds, Float64Array);
    this.barCount = this.edges.length - 1;
    this.start = this.edges[0];
    this.end = this.edges.at(-1);
    this.meanBar = (this.end - this.start) / this.barCount;
  }

  barAt(quarters) {
    return intervalAt(this.edges, quarters);
  }

  seconds(quarters) {
    return interpolate(quarters, this.knotQuarters, this.knotSeconds);
  }

  quarters(seconds) {
    return interpolate(seconds, this.knotSeconds, this.knotQuarters);
  }
}
