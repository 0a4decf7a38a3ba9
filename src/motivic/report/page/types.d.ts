// The shapes that the scripts share. Only the type checker reads this file.

type Music = import("./music.js").Music;

/** `written` is the row at which a note is first heard, by which the engraving knows it. */
type Note = Record<"row" | "onset" | "end" | "pitch" | "velocity" | "part" | "bar" | "written", number>;

/** Whatever can be selected, drawn and played: the `notes` of a figure, or a `part`, which is null for all. */
interface Passage extends Partial<Span>, Partial<Statement>, Partial<Chord> {
  kind: string; // "bars", "statement", "division", "section", "phrase", "key", "chord" or "cadence"
  music: Music;
  start: number;
  end: number;
  first: number; // its first and last bar
  last: number;
  notes?: Note[];
  part?: number | null;
  key?: string;
  idea?: string; // the key of its pattern or motif
  index?: number;
  isReplay?: boolean;
  anchor?: number; // the bar at which a run of bars was begun
  letter?: string; // of a division, a section or a phrase, with any prime
  bareLetter?: string;
  tonality?: string;
  sure?: boolean; // of a key
  type?: string; // of a cadence
  at?: number; // where a key, a chord or a cadence is marked
  colour?: string;
  tune?: any; // on the page of families
  place?: string;
}

type Span = { label: string; varied: boolean; name: string | null; start: number; end: number };

type Chord = Record<"root" | "inversion", number> & Record<"quality" | "symbol" | "numeral", string>;

interface Statement {
  pattern: number;
  line: Note[]; // its notes without their doublings
  parts: number[];
  written: string; // equal for the playings of one written statement
  transposition: number;
  variation: string;
  shape: number;
}

/** A pattern or a motif. */
interface Idea extends Record<"layer" | "key" | "title" | "label" | "colour", string> {
  index: number;
  typical: Passage;
  places: Passage[]; // in the written music
  statements?: Passage[];
  played?: Passage[]; // those that are not struck out
  part?: number;
  own?: number[]; // a motif's bars
  doubtful?: Set<number>;
  presence?: number[];
  length?: number;
  barCount?: number;
}

/** The layers as plain data, with the user's corrections. */
interface Labels extends Record<"division" | "section" | "phrase", Span[]> {
  title?: string;
  formName?: string | null; // the user's own
  keys: { key: string; start: number; end: number; sure?: boolean }[];
  chords: (Chord & { start: number; end: number })[];
  cadences: { type: string; start: number; key?: string }[];
  // `found` is as song_page.py gives it, with its `entry`. `struckEarlier` has rows, from before it was sought again.
  patterns: { label: string; struck: number[]; struckEarlier?: number[][][]; found: any }[];
  motifs: { label: string; bars: number[]; doubtful: number[] }[][];
}

interface Layers extends Record<"division" | "section" | "phrase" | "key" | "chord" | "cadence", Passage[]> {
  patterns: Idea[];
  parts: { motifs: Idea[]; motifOfBar: Map<number, Idea>; blocks: any[]; isDoubtful(bar: number): boolean }[];
  ideas: Map<string, Idea>;
}

/** One bar of one staff, as `engrave` in notation/engraving.py describes it. */
interface Cell extends Record<"head" | "top" | "bottom", number> {
  svg: string;
  silent: boolean;
  bare: Record<"top" | "bottom", number>;
  marks?: string;
  words?: (Record<"x" | "y" | "anchor", number> & { runs: any[] })[];
  octave?: Record<"from" | "to" | "width" | "y", number> & { glyph: string };
  joined?: number;
}

/** A bar in a line. One that is engraved has a cell for each staff. */
interface DrawnBar extends Record<"start" | "end" | "index" | "bar" | "number" | "width", number> {
  cells?: Cell[];
  x?: number;
  endBefore?: number; // when the bar that is written before it ends
  lead?: number; // empty staff before it
  isApart?: boolean; // that staff is no part of the bar
}

interface HowToPlay {
  index?: number;
  from?: number;
  inContext?: boolean; // adds the rest of the music, and a bar on either side
  isAlone?: boolean; // leaves the rest out in any case
  isOnward?: boolean; // leaves the selection alone throughout
  keepsSelection?: boolean; // leaves it alone until the next passage
}

type Playing = HowToPlay & { passages: Passage[] };

interface State
  extends Record<"loop" | "together" | "correcting" | "printing" | "following" | "namesOne", boolean> {
  selection: Passage | null;
  playing: Playing | null;
  time: number | null; // where the music is, or where it was stopped
  speed: number;
  width: number;
  labels: Labels;
  saved: Labels;
  past: Pick<State, "labels" | "selection">[]; // before each correction
  future: State["past"];
  chosen: string | null; // an idea's key
  part: number | null; // the only one that is shown and heard
  shelf: string; // the layer whose cards show
  tab: string;
  chordNames: "numeral" | "symbol" | null; // what stands under the staves
  compared?: Passage[];
  returns?: (Passage & { shared: number })[] | null; // of the first of those
  openRows: Record<string, boolean>; // the layers whose rows the whole piece shows
  picked: number[]; // rows of notes, while following
  home: string; // the key
  facts?: string[]; // beside the title, once the workbench has worked them out anew
  notice?: string | null;
  unsaved?: (Error & { status?: number }) | null; // why the latest labels are not stored
  window: { start: number; end: number }; // what the roll shows
  group: any; // on the page of families
  words: string;
}

type ElementOf<Name> = Name extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Name] : HTMLElement;

/** What the scripts hang on their elements. */
interface Element {
  line?: any;
  tune?: any;
  passage?: Passage;
  layer?: SVGGElement;
  frames?: SVGGElement;
  drawNow?(): void;
  shownNotes?(): any[];
}
