// Two sections, one above the other and bar against bar, with the notes in which they differ coloured.

const COMPARED_SIZE = 0.75; // against the score
const ROLL_BAR = 3200;

/** A section, and its next return that is not a mere repeat; or failing that, another section. */
function pairFor(section) {
  const others = layers().section.filter((other) => other !== section);
  const [written, later] = [others.filter(({ isReplay }) => !isReplay), ({ start }) => start > section.start];
  const returns = written.filter(({ label }) => label === section.label);
  return [section, returns.find(later) ?? returns[0] ?? written.find(later) ?? others[0]].map(
    ({ first }) => first,
  );
}

function comparedSections() {
  const sections = layers().section.filter(({ isReplay }) => !isReplay);
  const returning = sections.find((section) =>
    sections.some((other) => other !== section && other.label === section.label),
  );
  return (state.compared ?? pairFor(returning ?? layers().section[0])).map((bar) => spanAt("section", bar));
}

/** The staves that sound in some engraved bars, without those that only double others. */
function listedStaves(entries) {
  const sounding = stavesOf(piece, entries, state.part);
  const listed = sounding.filter((staff) => listedParts().includes(piece.engraving.staves[staff]));
  return listed.length ? listed : sounding;
}

/** Pairs of lines, up to some width, in which the first bars, the second bars and so on are equally wide. */
function alignedLines(passages, width) {
  const engraved = passages.map(({ first, last }) =>
    range(first, last).map((bar) => engravedBetween(piece, piece.edges[bar], piece.edges[bar + 1])),
  );
  const isEngraved = !engraved.flat().includes(null);
  // A bar that a repeat sign cuts in two has two entries.
  const widthOf = (entries = []) => (isEngraved ? sum(entries.map((entry) => entry.width)) : ROLL_BAR);
  const widths = range(0, most(engraved.map(({ length }) => length)) - 1).map((i) =>
    most(engraved.map((own) => widthOf(own[i]))),
  );
  const headWidth = isEngraved ? most(engraved.flat(2).map((bar) => headWidthOf(piece, bar))) : 0;
  let used = headWidth + widths[0];
  const systems = runsOf([...widths.keys()], (_, i) => {
    const fits = used + widths[i] <= width;
    used = (fits ? used : headWidth) + widths[i];
    return fits;
  });
  return systems.map((system) => {
    const [from, to] = [system[0], system.at(-1)];
    const entries = engraved.flatMap((own) => own.slice(from, to + 1).flat());
    const staves = isEngraved && listedStaves(entries);
    return passages.map(({ first, last }, side) => {
      if (first + from > last) return null;
      const passage = bars(first + from, Math.min(first + to, last));
      if (!isEngraved) return new RollLine(piece, notesOf(passage), passage, widths.slice(from));
      const own = engraved[side].slice(from, to + 1);
      own.forEach((entries, i) => (entries[0].lead = widths[from + i] - widthOf(entries)));
      return new StaffLine(piece, own.flat(), staves, { headWidth });
    });
  });
}

function verdict({ shift, shared }) {
  const moved = shift
    ? `, with the second ${counted(Math.abs(shift), "semitone")} ${shift > 0 ? "higher" : "lower"}`
    : "";
  if (shared === 1) return html("p.verdict", `They have the same notes${moved}.`);
  return html(
    "p.verdict",
    `They share ${Math.floor(100 * shared)}% of their notes${moved}. `,
    html("em", "Coloured notes differ."),
  );
}

/** The menus that choose the sections, and their music for a width in rem. */
function comparison(rems) {
  const sections = comparedSections();
  const passages = sections.map(({ first, last }) => bars(first, last));
  const found = differences(passages);
  const colours = found.differing.map((notes) => colouring(notes, "var(--differs)"));
  const options = layers().section.map((section) => [
    section.first,
    `${sectionTitle(section)}, ${piece.place(section)}${section.isReplay ? ", repeated" : ""}`,
  ]);
  const choices = sections.map((section, side) => {
    const choose = (first) => update({ compared: sections.map((each) => each.first).with(side, first) });
    const attributes = { "data-focus": `hear ${side}`, "aria-description": describe(section) };
    return html(
      "div.group",
      badge(section),
      menu(side ? "Second section" : "First section", options, section.first, choose),
      button("button", "Hear", () => hear(section), attributes),
    );
  });
  const width = rems / (COMPARED_SIZE * REM_PER_UNIT);
  const pairs = alignedLines(passages, width).map((lines) => {
    const fitted = Math.max(width, ...lines.map((line) => line?.width ?? 0));
    const sides = lines.map(
      (line, side) =>
        line && html("div.side", badge(sections[side]), html("div", figure(line, colours[side], fitted))),
    );
    return html("div.pair", sides);
  });
  return [html("div.choices", choices, verdict(found)), html("div.pairs", pairs)];
}

function startCompare() {
  const box = byId("compare");
  view("labels compared part tab width", () => {
    const alone = html("p.empty", "There is only one section.");
    fill(
      box,
      state.tab === "compare" &&
        (layers().section.length > 1 ? comparison(box.clientWidth / remPixels() - 3) : alone),
    );
    drawFirst(box, 6);
  });
  // Selecting a third section compares that one.
  view("selection", () => {
    const { selection } = state;
    if (selection?.kind !== "section" || layers().section.length < 2) return;
    if (!comparedSections().some(({ key }) => key === selection.key))
      update({ compared: pairFor(spanAt("section", selection.first)) });
  });
  view("time", () => {
    const before = figureCursor.parentNode;
    const sounding = state.tab === "compare" && placeFigureCursor(box.querySelectorAll(".figure"));
    if (sounding && sounding !== before) reveal(box.querySelector(".pairs"), sounding.closest(".pair"));
  });
}
