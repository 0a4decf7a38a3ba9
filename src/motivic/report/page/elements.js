// Views build their elements with `html` and `svg`, in which text is only ever text.

export const byId = (id) => /** @type {HTMLElement & HTMLInputElement} */ (document.getElementById(id));
/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
export const allOf = (selector, within = document) => Array.from(within.querySelectorAll(selector));
export const remPixels = () => parseFloat(getComputedStyle(document.documentElement).fontSize);
/** @type {<Name extends string>(name: Name, ...contents: any[]) => ElementOf<Name>} */
export const html = (name, ...contents) => build("http://www.w3.org/1999/xhtml", name, contents);
/** @returns {SVGElement} */
export const svg = (name, ...contents) => build("http://www.w3.org/2000/svg", name, contents);
const isPresent = (child) => child !== null && child !== undefined && child !== false && child !== "";

/** `name` is like "button.badge". The contents are children, after an optional object of attributes. */
function build(namespace, name, contents) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = contents[0]?.constructor === Object ? contents.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") setStyle(element, value);
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("aria-") || isPresent(value)) element.setAttribute(key, value);
  }
  return fill(element, contents);
}

export function setStyle(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (isPresent(child)) element.append(child);
  return element;
}

export function button(name, text, onclick, attributes = {}) {
  return html(name, { type: "button", onclick, ...attributes }, text);
}

/** `options` are pairs of a value and its text. */
export function menu(label, options, chosen, onChoose) {
  const onchange = ({ target }) => onChoose(options[target.selectedIndex][0]);
  const items = options.map(([value, text]) => html("option", { selected: value === chosen }, text));
  return html("select", { "aria-label": label, "data-focus": label, onchange }, items);
}

/** Scrolls a box, and never the page, until an element in it shows. The box's top may be `covered`, in pixels. */
export function reveal(box, element, covered = 0) {
  const [outer, inner] = [box.getBoundingClientRect(), element.getBoundingClientRect()];
  const top = outer.top + covered;
  // The box may run on below the window.
  const bottom = outer.top < innerHeight - 100 ? Math.min(outer.bottom, innerHeight) : outer.bottom;
  if (inner.top < top || inner.bottom > bottom) box.scrollTop += inner.top - top;
}

/** Makes a long list one stop for Tab. Only its present item takes the keyboard, and Up and Down go to the others. */
export function rove(list, itemSelector) {
  const buttonsOf = (item) => (item.matches("button") ? [item] : allOf("button", item));
  const refresh = () => {
    const items = allOf(itemSelector, list);
    const signs = [":focus-within", "[aria-current=true]", ".chosen > *", "*"];
    const present = signs.map((selector) => items.find((item) => item.matches(selector))).find(Boolean);
    for (const item of items) for (const each of buttonsOf(item)) each.tabIndex = item === present ? 0 : -1;
  };
  new MutationObserver(refresh).observe(list, {
    childList: true,
    subtree: true,
    attributeFilter: ["aria-current"],
  });
  list.addEventListener("focusin", refresh);
  list.addEventListener("keydown", (event) => {
    const [step, items] = [{ ArrowUp: -1, ArrowDown: 1 }[event.key], allOf(itemSelector, list)];
    const next = step && items[items.findIndex((item) => item.contains(event.target)) + step];
    if (!next) return;
    event.preventDefault();
    buttonsOf(next)[0].focus();
  });
}
