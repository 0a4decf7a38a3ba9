// The user's corrections. Each takes labels and returns new ones, so that Undo need only keep the old.
// What is done to a bar is done wherever a repeat sign plays it again.

const playings = new Map();
piece.firstHeardBars.forEach((written, bar) =>
  playings.set(written, [...(playings.get(written) ?? []), bar]),
);
const eachPlaying = (bar) => playings.get(piece.firstHeardBars[bar]);

/** The bars that start at the same written barline, reached from the same written bar. */
function sameBarlines(bar) {
  return eachPlaying(bar).filter(
    (other) => piece.firstHeardBars[other - 1] === piece.firstHeardBars[bar - 1],
  );
}

/** The first of A to Z, then AA, AB and so on, that is not taken. */
function unusedLetter(labelled) {
  const letter = (n) => (n >= 26 ? letter(Math.floor(n / 26) - 1) : "") + String.fromCharCode(65 + (n % 26));
  const taken = new Set(labelled.map(({ label }) => label.toUpperCase()));
  return letter(range(0, taken.size).find((n) => !taken.has(letter(n))));
}

// Form. `kind` is "section" or "phrase". Every boundary of a section is also one of a phrase.

const startingAt = (labels, kind, bar) => layers(labels)[kind].find((span) => span.first === bar);

const kindAt = (labels, bar) => (startingAt(labels, "section", bar) ? "section" : "phrase");

/** Spans of which each ends where the next starts. */
const tiled = (spans, end) => spans.map((span, i) => ({ ...span, end: spans[i + 1]?.start ?? end }));

function splitAt(spans, start, label) {
  if (spans.some((span) => span.start === start)) return spans;
  const added = { label, varied: false, name: null, start };
  return tiled(
    [...spans, added].sort((a, b) => a.start - b.start),
    spans.at(-1).end,
  );
}

function addBoundary(labels, kind, bar) {
  const letterOf = (kind) => unusedLetter([{ label: "A" }, ...labels[kind]]);
  const whole = [{ label: "A", varied: false, name: null, start: piece.start, end: piece.end }];
  let [section, phrase] = [labels.section, labels.phrase].map((spans) => (spans.length ? spans : whole));
  for (const each of sameBarlines(bar)) {
    const start = startingAt(labels, "phrase", each)?.start ?? piece.edges[each];
    if (kind === "section") section = splitAt(section, start, letterOf(kind));
    phrase = splitAt(phrase, start, letterOf("phrase"));
  }
  return { ...labels, section, phrase };
}

function removeBoundary(labels, kind, bar) {
  const gone = sameBarlines(bar)
    .filter((each) => kind === "section" || !startingAt(labels, "section", each))
    .map((each) => startingAt(labels, kind, each)?.index);
  const spans = labels[kind].filter((_, index) => !gone.includes(index));
  return { ...labels, [kind]: tiled(spans, labels[kind].at(-1).end) };
}

/** The bars to which the start of a section or a phrase can go, so that both it and the one before remain. */
function roomOf(labels, bar) {
  const kind = kindAt(labels, bar);
  const { index, last } = startingAt(labels, kind, bar);
  return [layers(labels)[kind][index - 1].first + 1, last];
}

/** Spans whose boundary at one time is at another. Any that it passes stay where they are. */
function withStartMoved(spans, from, to) {
  const end = spans.at(-1)?.end;
  const isReached = ({ start }) => start !== from && (start - from) * (start - to) <= 0;
  if (!spans.some(isReached))
    return tiled(
      spans.map((span) => (span.start === from ? { ...span, start: to } : span)),
      end,
    );
  const others = tiled(
    spans.filter(({ start }) => start !== from),
    end,
  );
  return splitAt(others, to, spans.findLast(({ start }) => start <= to).label);
}

/** When a span would start at another bar: with its upbeat, unless that would make it start a bar sooner. */
function startAtBar({ first, start }, bar) {
  const withUpbeat = piece.edges[bar] - (piece.edges[first] - start);
  return barFrom(withUpbeat) === bar ? withUpbeat : piece.edges[bar];
}

function moveBoundary(labels, bar, to) {
  const kind = kindAt(labels, bar);
  for (const each of sameBarlines(bar)) {
    const [span, target] = [startingAt(labels, kind, each), each + to - bar];
    if (!span || kindAt(labels, each) !== kind || clamp(target, ...roomOf(labels, each)) !== target) continue;
    const start = startingAt(labels, "phrase", target)?.start ?? startAtBar(span, target);
    const moved = (kind) => withStartMoved(labels[kind], span.start, start);
    labels = { ...labels, phrase: moved("phrase"), [kind]: moved(kind) };
  }
  return labels;
}

/** Changes the `label`, `varied` or `name` of a span. A name goes to all that share its letter and its old name. */
function relabelSpan(labels, { kind, first, label, name }, changes) {
  const again = eachPlaying(first).map((bar) => startingAt(labels, kind, bar)?.index);
  const isMeant = (span, index) =>
    span.label === label && ("name" in changes ? span.name === name : again.includes(index));
  return {
    ...labels,
    [kind]: labels[kind].map((span, i) => (isMeant(span, i) ? { ...span, ...changes } : span)),
  };
}

// Motifs

/** Moves bars to the motif with a label, which may be a new one, or to no motif if it is null. */
function moveBars(labels, part, chosenBars, label) {
  const moved = new Set(chosenBars.flatMap(eachPlaying));
  const stays = (bar) => !moved.has(bar);
  let motifs = labels.motifs[part].map((motif) => ({
    ...motif,
    bars: motif.bars.filter(stays),
    doubtful: motif.doubtful.filter(stays),
  }));
  if (label !== null) {
    if (!motifs.some((motif) => motif.label === label))
      motifs = [...motifs, { label, bars: [], doubtful: [] }];
    const target = motifs.find((motif) => motif.label === label);
    target.bars = [...target.bars, ...moved].sort((a, b) => a - b);
  }
  return { ...labels, motifs: labels.motifs.with(part, motifs) };
}

/** Giving a motif the name of another merges the two. */
function renameMotif(labels, { part, index }, label) {
  const motifs = labels.motifs[part];
  if (motifs.some((motif) => motif.label === label)) return moveBars(labels, part, motifs[index].bars, label);
  const renamed = motifs.with(index, { ...motifs[index], label, doubtful: [] });
  return { ...labels, motifs: labels.motifs.with(part, renamed) };
}

// Patterns

function changePattern(labels, index, changes) {
  return { ...labels, patterns: labels.patterns.with(index, { ...labels.patterns[index], ...changes }) };
}

/** Strikes a statement out, or restores one that was struck out. */
function toggleStatement(labels, { pattern, index, written }) {
  const again = foundStatements[pattern]
    .filter((other) => other.written === written)
    .map((other) => other.index);
  const { struck } = labels.patterns[pattern];
  return changePattern(labels, pattern, {
    struck: struck.includes(index) ? struck.filter((each) => !again.includes(each)) : [...struck, ...again],
  });
}
