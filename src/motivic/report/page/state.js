// The page has one state. Controls change it through `update`, and every view draws from it.

import { allOf } from "./elements.js";

export const state = /** @type {State} */ ({});
const views = [];

/** Has `draw` called whenever one of the named fields of the state changes. */
export function view(fields, draw) {
  views.push({ fields: fields.split(" "), draw });
}

/** @param {Partial<State>} changes */
export function update(changes) {
  const changed = Object.keys(changes).filter((field) => state[field] !== changes[field]);
  const focused = document.activeElement?.getAttribute("data-focus");
  Object.assign(state, changes);
  for (const { fields, draw } of views) {
    if (fields.some((field) => changed.includes(field))) draw();
  }
  // A control that was drawn anew keeps the keyboard.
  if (focused && document.activeElement === document.body) {
    allOf(`[data-focus="${CSS.escape(focused)}"]`)[0]?.focus({ preventScroll: true });
  }
}
