// The kinds of control that corrections are made with.

import { correct } from "./actions.js";
import { button, html, menu } from "./elements.js";
import { state } from "./state.js";

const LONGEST_NAME = 120;

export const editGroup = (title, controls) =>
  html("div.group", { role: "group", "aria-label": title }, html("b", title), controls);

export const editButton = (text, onclick, attributes = {}) =>
  button("button", text, onclick, { "data-focus": attributes["aria-label"] ?? text, ...attributes });

/** Arrows that move the start of a `kind` of passage by a `step`. Each of the two `targets` is null at its limit. */
export function stepper(kind, step, place, targets, moveTo) {
  const arrow = (text, words, to) =>
    editButton(text, () => moveTo(to), {
      "aria-label": `Start the ${kind} a ${step} ${words}`,
      title: `Start a ${step} ${words}`,
      disabled: to === null,
    });
  const [earlier, later] = [arrow("◂", "earlier", targets[0]), arrow("▸", "later", targets[1])];
  return html("span.stepper", earlier, `starts at bar ${place}`, later);
}

/**
 * A field whose text is taken up key by key, so that Save never misses it. All that is typed in one visit is
 * one correction, `change(labels, text)`, which Escape takes back. Only an optional field may be emptied.
 */
export function textField(label, value, change, { size = 12, isOptional = false } = {}) {
  const input = html("input", { value, size, maxlength: LONGEST_NAME, autocomplete: "off" });
  let before = { ...state };
  const typed = () => input.value.trim() || (isOptional ? "" : value);
  input.addEventListener("focus", () => ([before, value] = [{ ...state }, input.value]));
  input.addEventListener("blur", () => (input.value = typed()));
  input.addEventListener("input", () => {
    correct(typed() === value ? before.labels : change(before.labels, typed()), { before });
  });
  input.addEventListener("keydown", ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) input.blur();
    if (key !== "Escape" || isComposing) return;
    input.value = value;
    correct(before.labels, { before });
  });
  return html("label", label, input);
}

/** A menu of things to do. Keys go through a closed menu one change at a time, so they need Enter as well. */
export function actionMenu(label, prompt, actions) {
  let isBrowsing = false;
  const act = () => {
    const action = actions[select.selectedIndex - 1]?.[0];
    select.selectedIndex = 0;
    action?.();
  };
  const select = menu(label, [[null, prompt], ...actions], null, () => isBrowsing || act());
  // The menu of motifs takes over the keyboard from that of parts.
  select.dataset.focus = "action";
  select.addEventListener("keydown", (event) => {
    isBrowsing = !event.altKey && !["Enter", "F4"].includes(event.key);
    if (event.key !== "Enter" || !select.selectedIndex) return;
    event.preventDefault();
    act();
  });
  for (const type of ["pointerdown", "blur"]) {
    select.addEventListener(type, () => ([isBrowsing, select.selectedIndex] = [false, 0]));
  }
  return select;
}
