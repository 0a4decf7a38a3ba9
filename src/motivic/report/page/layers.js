// The piece, and its three layers as the views need them. `state.labels` holds the layers as plain data, with
// the user's corrections; `layers()` works out everything that follows from those.

const SECTION_COLOURS = 8;
const PATTERN_COLOURS = 12;

const piece = new Music(data.music);
const partIndexes = [...data.parts.keys()];
const hasParts = data.parts.length > 1;
const partName = (part) => data.parts[part].name;
const partOptions = partIndexes.map((part) => [part, partName(part)]);
/** The parts that the timeline and the cards list. One that doubles another shows only when it is chosen. */
const listedParts = () =>
  partIndexes.filter((part) => data.parts[part].doubles === part || part === state.part);
const bars = (first, last = first, part = state.part) =>
  passageOfBars(piece, first, last, hasParts ? part : 0);

const foundSpans = { section: data.file?.sections ?? [], phrase: data.file?.phrases ?? [] };
const isSpan = (kind) => kind in foundSpans;

function foundLabels() {
  return {
    section: foundSpans.section,
    phrase: foundSpans.phrase,
    patterns: data.patterns.map(({ label }) => ({ label, struck: [] })),
    // Each part's motifs. A motif's index stays the same through corrections, even once it has no bars.
    motifs: data.parts.map(({ motifs }) =>
      motifs.map(({ label, bars, doubtful }) => ({ label, bars, doubtful })),
    ),
  };
}

const worked = new WeakMap();

/** Patterns and motifs are "ideas": each has a `key`, a `title`, a `colour`, and `places` in the written music. */
function layers(labels = state.labels) {
  if (!worked.has(labels)) {
    const patterns = labels.patterns.map(patternOf);
    const parts = labels.motifs.map(motifsOf);
    const ideas = new Map(
      [...patterns, ...parts.flatMap((part) => part.motifs)].map((idea) => [idea.key, idea]),
    );
    const [section, phrase] = ["section", "phrase"].map((kind) => spansOf(kind, labels[kind]));
    worked.set(labels, { section, phrase, patterns, parts, ideas });
  }
  return worked.get(labels);
}

const chosenIdea = () => layers().ideas.get(state.chosen) ?? null;

// Form

/** The first bar of a span that starts at a time. As in `passages_between`, a bar goes with its first half. */
function barFrom(time) {
  const bar = piece.barAt(time);
  return bar + (time - piece.edges[bar] > 0.499 * (piece.edges[bar + 1] - piece.edges[bar]));
}

/** The span that was found where most of this one is. What was measured of it is taken to hold still. */
function foundUnder(kind, { start, end }) {
  const all = foundSpans[kind];
  const found = all[bisect(all, (other) => 2 * other.end > start + end)];
  return found && 2 * (Math.min(end, found.end) - Math.max(start, found.start)) > end - start ? found : null;
}

/** Sections or phrases as passages. */
function spansOf(kind, spans) {
  const letters = unique([...foundSpans.section, ...spans].map((span) => span.label));
  return spans.map((span, index) => {
    const first = Math.min(barFrom(span.start), piece.barCount - 1);
    const last = Math.max(barFrom(span.end) - 1, first);
    // Phrases take small letters, as in the textbooks. What a user has typed stays as it is.
    const letter =
      kind === "phrase" && /^[A-Z]{1,2}$/.test(span.label) ? span.label.toLowerCase() : span.label;
    return {
      ...span,
      kind,
      index,
      first,
      last,
      music: piece,
      part: null,
      tonality: foundUnder(kind, span)?.key,
      key: `${kind} ${span.start}`,
      bareLetter: letter,
      letter: letter + (span.varied ? "′" : ""),
      colour: `var(--section-${letters.indexOf(span.label) % SECTION_COLOURS})`,
      // A second ending is all that may be new in a repeat.
      isReplay: range(first, last).filter((bar) => piece.isReplay(bar)).length > 0.7 * (last - first + 1),
    };
  });
}

const spanAt = (kind, bar, labels) => layers(labels)[kind].findLast((span) => span.first <= bar) ?? null;

// Patterns

const foundStatements = data.patterns.map(({ statements }, pattern) =>
  statements.map(({ rows, line, ...statement }, index) => {
    const passage = passageOfNotes(
      piece,
      rows.map((row) => piece.rows[row]),
    );
    const written = passage.notes.map((note) => note.written).join();
    // Its `line` is its notes without their doublings.
    return {
      ...passage,
      ...statement,
      line: line.map((row) => piece.rows[row]),
      pattern,
      index,
      written,
      idea: `pattern ${pattern}`,
      key: `statement ${pattern} ${index}`,
    };
  }),
);

function patternOf({ label, struck }, index) {
  const statements = foundStatements[index];
  const played = statements.filter((statement) => !struck.includes(statement.index));
  const places = played.filter((statement) => !statement.isReplay);
  const found = statements[data.patterns[index].typical];
  // Once the figure is struck out, the statement that is most like it takes its place.
  const copies = places.filter(({ variation }) => !variation);
  const exact = copies.find(({ transposition }) => !transposition);
  const typical = played.includes(found) ? found : (exact ?? copies[0] ?? places[0] ?? found);
  return {
    layer: "pattern",
    key: `pattern ${index}`,
    title: `Pattern ${label}`,
    colour: `var(--pattern-${index % PATTERN_COLOURS})`,
    typical,
    index,
    label,
    statements,
    played,
    places,
  };
}

/**
 * A statement's `transposition` from its pattern's figure, and all that differs in `words`. Against a new figure
 * that is a variant of the found one, nothing `isMeasured`: all but its mere transpositions are just varied.
 */
function relationOf(statement, labels) {
  const { typical, statements } = layers(labels).patterns[statement.pattern];
  const found = statements[data.patterns[statement.pattern].typical];
  const isMeasured = typical === found || !typical.variation;
  if (!isMeasured && statement.shape !== typical.shape) return { words: "varied" };
  const transposition = isMeasured
    ? statement.transposition - (typical === found ? 0 : typical.transposition)
    : statement.line[0].pitch - typical.line[0].pitch;
  const variation = isMeasured && statement.variation;
  const words = [data.transpositions[transposition], variation].filter(Boolean).join(", ");
  return { transposition, words: words || "exact", isMeasured };
}

// Motifs

/** A part's motifs, and its `blocks`: the runs of bars with one motif, or with notes and no motif. */
function motifsOf(listed, part) {
  const motifOfBar = new Map();
  const motifs = listed.flatMap(({ label, bars: own, doubtful }, index) => {
    if (!own.length) return [];
    const found = data.parts[part].motifs[index] ?? {};
    const key = `motif ${part} ${index}`;
    const written = own.filter((bar) => !piece.isReplay(bar));
    const passage = (first, last) => ({
      ...bars(first, last, part),
      idea: key,
      key: `${key} ${first} ${last}`,
    });
    const isIntact = range(found.typical, found.typical + found.length - 1).every((bar) => own.includes(bar));
    const length = (isIntact && found.length) || 1;
    const typical = isIntact && found.length ? found.typical : own[0];
    const motif = {
      layer: "motif",
      title: `Motif ${label}`,
      colour: found.colour ?? data.colours[index % data.colours.length],
      presence: found.presence,
      typical: passage(typical, typical + length - 1),
      places: runsOf(written.length ? written : own, isNextInScore).map((run) => passage(run[0], run.at(-1))),
      barCount: written.length || own.length,
      doubtful: new Set(doubtful),
      own,
      key,
      label,
      part,
      index,
      length,
    };
    for (const bar of own) motifOfBar.set(bar, motif);
    return [motif];
  });
  const sounding = unique([...data.parts[part].sounding, ...motifOfBar.keys()]).sort((a, b) => a - b);
  const isDoubtful = (bar) => motifOfBar.get(bar)?.doubtful.has(bar) ?? false;
  const blocks = runsOf(sounding, (a, b) => b === a + 1 && motifOfBar.get(a) === motifOfBar.get(b)).map(
    (run) => {
      const motif = motifOfBar.get(run[0]);
      return { ...bars(run[0], run.at(-1), part), motif, idea: motif?.key, doubtful: run.filter(isDoubtful) };
    },
  );
  return { motifs, motifOfBar, blocks, isDoubtful };
}

const isNextInScore = (before, bar) => bar === before + 1 && piece.numbers[bar] >= piece.numbers[before];

/** The part whose motifs the roll and the likeness plots show. */
const motifPart = () => state.part ?? chosenIdea()?.part ?? state.selection?.part ?? 0;

/** Gives a note's colour by its written row: that of the chosen idea, or with none chosen, of any on the shelf. */
function noteColours() {
  const chosen = chosenIdea();
  if ((chosen?.layer ?? state.shelf) === "motif") {
    return (row) => {
      const motif = layers().parts[piece.rows[row].part]?.motifOfBar.get(piece.rows[row].bar);
      return motif && (!chosen || motif === chosen) ? inked(motif.colour) : null;
    };
  }
  const colours = new Map();
  // Where patterns share a note, the first in the list shows.
  for (const { played, colour } of chosen ? [chosen] : layers().patterns.toReversed()) {
    for (const { notes } of played) for (const note of notes) colours.set(note.written, colour);
  }
  return (row) => colours.get(row);
}

/** The motifs' colours are made for tiles, and some are too pale for a note. */
const inked = (colour) => `color-mix(in srgb, ${colour} 78%, var(--ink))`;

// Words

const partNames = (parts) =>
  parts.length > 2 && parts.length >= listedParts().length ? "all parts" : parts.map(partName).join(", ");

/** Keeps the end of a long name, which may be all that tells two parts apart. */
const shortened = (name, room) =>
  name.length > room ? `${name.slice(0, room - 3).trimEnd()}…${name.slice(-2)}` : name;

const sectionTitle = ({ letter, name }) => (name ? `${letter} ${name}` : letter);

function describe(passage) {
  const place =
    piece.place(passage) + ((passage.isReplay ?? piece.isReplay(passage.first)) ? ", repeated" : "");
  let words;
  if (passage.kind === "section") words = [`Section ${sectionTitle(passage)}`, place, passage.tonality];
  else if (passage.kind === "phrase") words = [`Phrase ${passage.letter}`, place];
  else if (passage.kind === "bars") words = [capitalised(place), ...describeBars(passage)];
  else {
    const { title, places } = layers().patterns[passage.pattern];
    const number = places.findIndex(({ written }) => written === passage.written) + 1;
    const parts = hasParts && partNames(passage.parts);
    words = [title, number ? `${number} of ${places.length}` : "struck out", parts, place, relationOf(passage).words];
  }
  return words.filter(Boolean).join(" · ");
}

function describeBars(passage) {
  const { first, last, part } = passage;
  const name = hasParts && part !== null && partName(part);
  if (!notesOf(passage).length) return [name, "silent"];
  if (part === null || !data.hasMotifs) return [name];
  const { motifOfBar, isDoubtful } = layers().parts[part];
  const [motif, ...others] = unique(range(first, last).map((bar) => motifOfBar.get(bar)));
  if (others.length) return [name];
  if (motif) return [name, motif.title + (range(first, last).every(isDoubtful) ? ", doubtful" : "")];
  return [name, piece.notesIn(first, last).some((note) => note.part === part) ? "in no motif" : "held over"];
}

/** The mark by which an idea or a section is known everywhere: round, square, or a dark plate. */
function badge({ layer, kind, label, letter, colour }) {
  return html(`span.badge.${layer ?? kind}`, { style: { "--colour": colour } }, letter ?? label);
}
