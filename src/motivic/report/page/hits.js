// The page of search hits. Each is a few bars of its own piece, in which the matching notes are marked.

const passages = data.passages.map(({ music: packed, marked }) => {
  const music = new Music(packed);
  const whole = passageOfBars(music, 0, music.barCount - 1);
  return {
    whole,
    match: marked
      ? passageOfNotes(
          music,
          marked.map((row) => music.rows[row]),
        )
      : whole,
  };
});
const articles = [...document.querySelectorAll(".hit")];
const matches = passages.map(({ match }) => match);
const selectedIndex = () => matches.indexOf(state.selection);

function hear(index, options) {
  update({ time: null });
  play([matches.at(index % matches.length)], options);
}

passages.forEach(({ whole, match }, index) => {
  const colour = index ? "var(--pattern-0)" : "var(--pattern-1)";
  // Of bars that are like the query's, the notes that match are those that it has too, in some key.
  const others = new Set(match === whole ? differences([passages[0].whole, whole]).differing[1] : []);
  const matching = notesOf(match).filter((note) => !others.has(note));
  const drawing = figure(lineOf(whole), colouring(matching, colour));
  drawing.onclick = () => hear(index);
  articles[index].querySelector(".sideways").append(drawing);
  articles[index].querySelector(".alone").onclick = () => hear(index, { isAlone: true });
  articles[index]
    .querySelector(".in-context")
    ?.addEventListener("click", () => hear(index, { inContext: true }));
});

drawFirst(document, 24);

view("selection", () => {
  articles.forEach((article, index) => article.setAttribute("aria-current", index === selectedIndex()));
  byId("status").textContent = articles[selectedIndex()]?.querySelector("h2").textContent ?? "";
  articles[selectedIndex()]?.scrollIntoView({ block: "nearest" });
});
view("time", () => {
  const drawing = placeFigureCursor(articles[selectedIndex()]?.querySelectorAll(".figure") ?? []);
  if (drawing) followFigureCursor(drawing.parentNode);
});

const [next, previous] = [() => hear(selectedIndex() + 1), () => hear(Math.max(selectedIndex(), 0) - 1)];
startTransport({
  playOn() {
    const index = Math.max(selectedIndex(), 0);
    if (state.loop) play([matches[index]], { from: state.time });
    else play(matches, { index, from: state.time });
  },
  onLoop: () => play([state.selection], { ...state.playing, index: 0, from: state.time }),
  keys: {
    Enter: () => hear(Math.max(selectedIndex(), 0)),
    Escape() {
      stop();
      update({ selection: null, time: null });
    },
    ArrowRight: next,
    ArrowLeft: previous,
    n: next,
    p: previous,
  },
});
drawBeforePrinting(() => drawFirst(document, Infinity));
update(TRANSPORT_STATE);
document.body.classList.add("ready");
