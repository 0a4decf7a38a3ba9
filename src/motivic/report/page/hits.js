// The page of search hits. Each is a few bars of its own piece, in which the matching notes are marked.

import { aligned } from "./alignment.js";
import { colouring, drawFirst, drawing, lineOf, placeCursor } from "./drawings.js";
import { allOf, byId } from "./elements.js";
import { data, Music, notesOf, passageOfBars, passageOfNotes } from "./music.js";
import { state, view } from "./state.js";
import { play, startPage } from "./transport.js";

const articles = allOf(".hit");
const wholes = data.passages.map(({ music }) => passageOfBars(new Music(music), 0, music.edges.length - 2));
const matches = wholes.map((whole, index) => {
  const notes = data.passages[index].marked?.map((row) => whole.music.rows[row]);
  return notes ? passageOfNotes(whole.music, notes) : whole;
});
const selectedIndex = () => matches.indexOf(state.selection);
const presentIndex = () => Math.max(selectedIndex(), 0);
const hear = (index, how = {}) => play([matches.at(index % matches.length)], how);

function unshared(whole) {
  const { differing, unpaired } = aligned([wholes[0], whole]);
  return [...differing[1], ...unpaired[1].flatMap(({ first, last }) => whole.music.notesIn(first, last))];
}

articles.forEach((article, index) => {
  const [whole, match] = [wholes[index], matches[index]];
  // Of bars that are like the query's, the notes that match are those that it has too, in some key.
  const others = new Set(match === whole ? unshared(whole) : []);
  const shared = data.passages[index].shared?.map((row) => whole.music.rows[row]);
  const matching = shared ?? notesOf(match).filter((note) => !others.has(note));
  const element = drawing(lineOf(whole), colouring(matching, `var(--pattern-${index ? 0 : 1})`));
  element.onclick = () => hear(index);
  article.querySelector(".sideways").append(element);
  article.querySelector(".alone").addEventListener("click", () => hear(index, { isAlone: true }));
  article.querySelector(".in-context")?.addEventListener("click", () => hear(index, { inContext: true }));
});
drawFirst(document, 24);

view("selection", () => {
  for (const [index, article] of articles.entries()) article.ariaCurrent = String(index === selectedIndex());
  byId("status").textContent = articles[selectedIndex()]?.querySelector("h2").textContent ?? "";
  articles[selectedIndex()]?.scrollIntoView({ block: "nearest" });
});
view("time", () => placeCursor(articles[selectedIndex()]?.querySelectorAll(".drawing")));
view("printing", () => drawFirst(document, Infinity));

function playOn() {
  if (state.loop) play([matches[presentIndex()]], { from: state.time });
  else play(matches, { index: presentIndex(), from: state.time });
}

const onLoop = () => play([state.selection], { ...state.playing, index: 0, from: state.time });
const [n, p] = [() => hear(selectedIndex() + 1), () => hear(presentIndex() - 1)];
const keys = { Enter: () => hear(presentIndex()), ArrowRight: n, ArrowLeft: p, n, p };
startPage({}, { playOn, onLoop, keys });
