// A card for each idea: its typical passage, its count and where it occurs.

const PLACES_AT_FIRST = 6;
const MOST_LARGE_CARDS = 5;

const cardList = byId("cards");
const cardOfIdea = new Map();

/** `onChoose` is given an idea, and `onHear` a list of passages. */
function showCards(part, onChoose, onHear) {
  cardOfIdea.clear();
  cardList.replaceChildren();
  cardList.classList.toggle("compact", part.ideas.length > MOST_LARGE_CARDS);
  if (!part.motifs.length && !part.patterns.length) {
    const notice = Object.assign(document.createElement("p"), { className: "sheet notice" });
    notice.textContent = part.isAnalysed ? "No motif was found in this part." : "No pattern was found here.";
    cardList.append(notice);
  }
  for (const idea of part.ideas) {
    const card = makeCard(part, idea, onHear);
    card.querySelector(".choose").addEventListener("click", () => onChoose(idea));
    cardOfIdea.set(idea, card);
    cardList.append(card);
  }
}

function makeCard(part, idea, onHear) {
  const card = byId("card").content.firstElementChild.cloneNode(true);
  card.classList.add(idea.kind);
  if (idea.colour) {
    card.style.setProperty("--colour", idea.colour);
    card.style.setProperty("--on-colour", inkOn(idea.colour));
  }
  card.querySelector(".badge").textContent = initialsOf(idea);
  card.querySelector(".name").textContent = initialsOf(idea) === idea.label ? idea.name : idea.label;
  card.querySelector(".count").textContent = countText(part, idea);
  card.querySelector(".choose").title =
    `Light up every occurrence, and hear ${barsName(idea.typical).toLowerCase()}`;

  const canvas = card.querySelector("canvas");
  keepPainted(canvas, cardOfIdea.size, () => {
    const pen = freshPen(canvas);
    const { start, end, notes } = idea.typical;
    const [view, axis] = [
      new View(timing, start, end, 0, pen.width),
      new PitchAxis(notes, 0, pen.height, 12),
    ];
    pen.fillStyle = idea.colour ?? theme.muted;
    drawNotes(pen, view, axis, notes);
  });
  listPlaces(card.querySelector(".places"), idea, onHear, PLACES_AT_FIRST);
  return card;
}

function countText(part, idea) {
  if (idea.kind === "pattern")
    return `${counted(idea.places.length, "time")} · ${counted(idea.typical.notes.length, "note")}`;
  let [bars, doubtful] = [0, 0];
  for (const { first, last } of idea.places) {
    for (let bar = first; bar <= last; bar++) {
      if (!isReplay(bar)) [bars, doubtful] = [bars + 1, doubtful + part.doubtful[bar]];
    }
  }
  const figure = idea.lengthBars > 1 && `${idea.lengthBars}\u2011bar\u00a0figure`;
  return [counted(bars, "bar"), figure, doubtful && `${doubtful}\u00a0doubtful`].filter(Boolean).join(" · ");
}

function listPlaces(list, idea, onHear, most) {
  const chip = (text, label, onClick) => {
    // The Tab key reaches only the chosen card's chips, or there would be hundreds of stops.
    const tabIndex = list.closest(".chosen") ? 0 : -1;
    const button = Object.assign(document.createElement("button"), {
      textContent: text,
      title: label,
      tabIndex,
    });
    button.addEventListener("click", onClick);
    list.append(button);
  };
  list.replaceChildren();
  const shown = idea.places.length > most + 1 ? idea.places.slice(0, most) : idea.places;
  for (const place of shown)
    chip(barRange(place), `Hear ${barsName(place).toLowerCase()}`, () => onHear([place]));
  if (shown.length < idea.places.length) {
    chip(`+${idea.places.length - shown.length}`, "List the other places", () => {
      listPlaces(list, idea, onHear, Infinity);
      list.children[most].focus();
    });
  }
  if (idea.places.length > 1) chip("Hear all", "Hear every place in turn", () => onHear(idea.places));
}

function markChosenCard(chosen) {
  for (const [idea, card] of cardOfIdea) {
    card.classList.toggle("chosen", idea === chosen);
    card.querySelector(".choose").setAttribute("aria-pressed", idea === chosen);
    for (const chip of card.querySelectorAll(".places button")) chip.tabIndex = idea === chosen ? 0 : -1;
  }
}

/** Scrolls the list of cards, but never the page, to bring an idea's card into sight. */
function revealCard(idea) {
  if (!cardOfIdea.has(idea)) return;
  const [card, list] = [cardOfIdea.get(idea), cardList].map((element) => element.getBoundingClientRect());
  const nearest = (toStart, toEnd) => Math.min(toStart, Math.max(toEnd, 0));
  const left = nearest(card.left - list.left, card.right - list.right);
  const top = nearest(card.top - list.top, card.bottom - Math.min(list.bottom, innerHeight));
  cardList.scrollBy({ left, top });
}

/** Rings the badge of the idea that is selected or sounds. */
function markCurrentCard(idea) {
  const [old, card] = [cardList.querySelector(".current"), cardOfIdea.get(idea) ?? null];
  if (old === card) return;
  old?.classList.remove("current");
  card?.classList.add("current");
}
