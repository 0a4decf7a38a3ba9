// Small helpers for lists, numbers and words.

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const range = (first, last) =>
  Array.from({ length: Math.max(last - first + 1, 0) }, (_, i) => first + i);
export const unique = (items) => [...new Set(items)];
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const most = (values) => values.reduce((best, value) => Math.max(best, value), -Infinity);
export const least = (values) => values.reduce((best, value) => Math.min(best, value), Infinity);
export const ascending = (a, b) => a - b;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const joined = (phrases, between = " · ") => phrases.filter(Boolean).join(between);
export const barWords = (ranges) => `${/[–,]/.test(ranges) ? "bars" : "bar"} ${ranges}`;
export const shiftWords = (shift) =>
  `${counted(Math.abs(shift), "semitone")} ${shift > 0 ? "higher" : "lower"}`;

/**
 * The items in runs, with a new run wherever `continues(previous, item)` fails.
 * @type {<T>(items: Iterable<T>, continues: (previous: T, item: T) => boolean) => T[][]}
 */
export function runsOf(items, continues) {
  const runs = [];
  for (const item of items) {
    if (runs.length && continues(runs.at(-1).at(-1), item)) runs.at(-1).push(item);
    else runs.push([item]);
  }
  return runs;
}

/** The items in lines. One that would end beyond `roomFor(item, line)` starts the next. */
export function wrapped(items, widthOf, roomFor) {
  const lines = [];
  for (const item of items) {
    const line = lines.at(-1);
    if (line && sum([...line, item].map(widthOf)) <= roomFor(item, line)) line.push(item);
    else lines.push([item]);
  }
  return lines;
}

/** The index of the first item that passes, in a list where all that pass come last. */
export function bisect(items, passes) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Which interval between the sorted `edges` holds the value; the nearest, if none does. */
export const intervalAt = (edges, value) =>
  clamp(bisect(edges, (edge) => edge > value) - 1, 0, edges.length - 2);

export function interpolate(x, xs, ys) {
  const i = intervalAt(xs, x);
  return ys[i] + ((x - xs[i]) * (ys[i + 1] - ys[i])) / (xs[i + 1] - xs[i] || 1);
}
