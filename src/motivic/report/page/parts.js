// The piece as the report shows it: parts, their passages, and the ideas that have a card.
//
// A passage is an excerpt with the bars that it touches, `first` to `last`.
// An idea is a motif, a pattern or the fills. It has a `typical` passage, and the `places` where it is written.
// It also lists each time that it is `played`, repeats included.

const timing = new Timing(data.timing);

const firstHeardBars = unpack(data.firstHeardBars, Int32Array);

/** Whether only a repeat sign or a jump plays this bar again. */
const isReplay = (bar) => firstHeardBars[bar] !== bar;

/** Such as "9–12", or "7–8, 1–2" across a repeat sign. No number comes twice. */
function barRange({ first, last }) {
  const runs = [];
  for (const number of new Set(data.barNumbers.slice(first, last + 1))) {
    if (runs.at(-1)?.[1] === number - 1) runs.at(-1)[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([from, to]) => (from === to ? `${from}` : `${from}–${to}`)).join(", ");
}

function barsName(passage) {
  const range = barRange(passage);
  return `${/[–,]/.test(range) ? "Bars" : "Bar"} ${range}`;
}

class BarPassage {
  constructor(part, first, last = first) {
    Object.assign(this, { part, first, last, start: timing.edges[first], end: timing.edges[last + 1] });
  }

  get notes() {
    return this.part.notesOfBars(this.first, this.last);
  }
}

/** One part, or for patterns several seen together. Notes are unpacked when first needed. */
class Part {
  #notes;

  constructor(packed, ownPatterns) {
    this.packed = packed;
    this.name = packed.name;
    this.barOffsets = unpack(packed.barOffsets, Int32Array);
    this.isAnalysed = Boolean(packed.analysis);
    this.motifs = [];
    this.blocks = [];
    this.fills = null;
    if (this.isAnalysed) this.#readAnalysis(packed.analysis);
    this.patterns = ownPatterns;
    this.ideas = [...this.motifs, ...(this.fills ? [this.fills] : []), ...this.patterns];
  }

  get notes() {
    return (this.#notes ??= unpackNotes(this.packed.notes));
  }

  notesOfBars(first, last) {
    return this.notes.slice(this.barOffsets[first], this.barOffsets[last + 1]);
  }

  soundsAt(bar) {
    return this.barOffsets[bar + 1] > this.barOffsets[bar];
  }

  /** The motif of a bar, the fills, or null where the bar is silent or nothing was analysed. */
  ideaAt(bar) {
    if (!this.isAnalysed) return null;
    return this.motifs[this.motifOfBar[bar]] ?? (this.soundsAt(bar) ? this.fills : null);
  }

  /** The blocks, which are runs of bars with one idea, that a view shows. */
  blocksIn({ firstBar, lastBar }) {
    const from = bisect(this.blocks, (block) => block.last >= firstBar);
    return this.blocks.slice(
      from,
      bisect(this.blocks, (block) => block.first > lastBar),
    );
  }

  describe(passage) {
    if (passage.idea?.kind === "pattern") return `${barsName(passage)} · ${passage.idea.name}`;
    if (!this.isAnalysed) return barsName(passage);
    const idea = this.ideaAt(passage.first);
    for (let bar = passage.first; bar <= passage.last; bar++) {
      if (this.ideaAt(bar) !== idea) return barsName(passage);
    }
    const doubt = passage.first === passage.last && this.doubtful[passage.first] ? ", doubtful" : "";
    const name = idea?.kind === "fills" ? "in no motif" : (idea?.name ?? "silent");
    return `${barsName(passage)} · ${name}${doubt}`;
  }

  #readAnalysis(analysis) {
    this.motifOfBar = unpack(analysis.motifOfBar, Int32Array);
    this.doubtful = unpack(analysis.doubtful, Uint8Array);
    this.points = unpack(analysis.points, Float32Array);
    this.motifs = analysis.motifs.map(({ label, colour, typicalBar, lengthBars, presence }) => ({
      kind: "motif",
      label,
      name: `Motif ${label}`,
      colour,
      lengthBars,
      places: [],
      played: [],
      typical: new BarPassage(this, typicalBar, Math.min(typicalBar + lengthBars, timing.barCount) - 1),
      presence: presence && unpack(presence, Uint8Array),
    }));
    this.fills = { kind: "fills", label: "·", name: "Fills, one-offs", places: [], played: [] };
    for (let first = 0, last = 0; first < timing.barCount; first = ++last) {
      const idea = this.ideaAt(first);
      while (last + 1 < timing.barCount && this.ideaAt(last + 1) === idea) last++;
      if (!idea) continue;
      const block = Object.assign(new BarPassage(this, first, last), { idea });
      this.blocks.push(block);
      idea.played.push(block);
      const isNew = firstHeardBars.subarray(first, last + 1).some((_, i) => !isReplay(first + i));
      if (isNew || !idea.places.length) idea.places.push(block);
    }
    if (this.fills.places.length) this.fills.typical = new BarPassage(this, this.fills.places[0].first);
    else this.fills = null;
  }
}

/** Two characters for where a label has no room: "verse 2" gives "v2", and "chorus" "ch". */
function initialsOf({ label }) {
  const words = label.match(/\p{N}|\p{L}[\p{L}\p{M}]*/gu) ?? [];
  const letters =
    label.length > 2 && words.length > 1 ? [words[0], words.at(-1)].map(([first]) => first) : [...label];
  return letters.slice(0, 2).join("");
}

const colourOf = (idea) => idea.colour ?? theme.fill;

/** The patterns with notes in the part of that index, cut down to those notes; with no index, all of them. */
function patternsOf(partIndex) {
  return data.patterns.flatMap(({ label, colour, sizes, replays, notes: packed, parts: packedParts }) => {
    const [allNotes, parts] = [unpackNotes(packed), unpack(packedParts, Int32Array)];
    const idea = { kind: "pattern", label, name: `Pattern ${label}`, colour, places: [], played: [] };
    let done = 0;
    for (const [index, size] of sizes.entries()) {
      const isShown = (_, i) => partIndex === undefined || parts[done + i] === partIndex;
      const notes = allNotes
        .slice(done, done + size)
        .filter(isShown)
        .sort(byOnset);
      done += size;
      if (!notes.length) continue;
      // A note played just ahead of a barline counts in the bar after it.
      const barOf = ({ onset, end }) => timing.barAt(onset + Math.min(data.early, (end - onset) / 2));
      const [first, last] = [barOf(notes[0]), barOf(notes.at(-1))].sort((a, b) => a - b);
      const end = notes.reduce((latest, note) => Math.max(latest, note.end), notes.at(-1).onset + 0.25);
      idea.played.push({ idea, notes, first, last, start: notes[0].onset, end });
      if (!replays[index]) idea.places.push(idea.played.at(-1));
    }
    idea.typical = idea.places[0];
    return idea.places.length ? [idea] : [];
  });
}

const parts = data.parts.map((packed, index) => new Part(packed, patternsOf(index)));
const wholePiece = data.allParts && new Part(data.allParts, patternsOf());

/** A passage with the piece's other notes sounding softly around it. */
function accompanied(passage) {
  const { start, end, first, last, notes } = passage;
  const key = (note) => `${note.onset} ${note.pitch}`;
  const own = new Set(notes.map(key));
  const inTime = (note) => passage instanceof BarPassage || (note.onset >= start && note.onset < end);
  const others = parts
    .flatMap((part) => part.notesOfBars(first, last))
    .filter((note) => inTime(note) && !own.has(key(note)))
    .map((note) => ({ ...note, velocity: 0.7 * note.velocity }));
  return { start, end, notes: notes.concat(others).sort(byOnset) };
}
