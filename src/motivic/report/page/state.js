// The page has one state. Controls change it through `update`, and every view draws from it.

const state = {};
const views = [];

/** Has `draw` called whenever one of the named fields of the state changes. */
function view(fields, draw) {
  views.push({ fields: fields.split(" "), draw });
}

function update(changes) {
  const changed = Object.keys(changes).filter((field) => state[field] !== changes[field]);
  const focused = document.activeElement?.dataset?.focus;
  Object.assign(state, changes);
  for (const { fields, draw } of views) {
    if (fields.some((field) => changed.includes(field))) draw();
  }
  // A control that was drawn anew keeps the keyboard.
  if (focused && document.activeElement === document.body) {
    document.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
}

// Views build their elements with `html` and `svg`, in which text is only ever text.

const byId = (id) => document.getElementById(id);
const html = (name, ...contents) => build("http://www.w3.org/1999/xhtml", name, contents);
const svg = (name, ...contents) => build("http://www.w3.org/2000/svg", name, contents);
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

function setStyle(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (isPresent(child)) element.append(child);
  return element;
}

function button(name, text, onclick, attributes = {}) {
  return html(name, { type: "button", onclick, ...attributes }, text);
}

/** `options` are pairs of a value and its text. */
function menu(label, options, chosen, onChoose) {
  return html(
    "select",
    {
      "aria-label": label,
      "data-focus": label,
      onchange: (e) => onChoose(options[e.target.selectedIndex][0]),
    },
    options.map(([value, text]) => html("option", { selected: value === chosen }, text)),
  );
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) target.drawNow();
});

/** Puts off drawing into an element until it is seen, or until its `drawNow` is called. */
function drawWhenSeen(element, draw) {
  element.drawNow = () => {
    watcher.unobserve(element);
    element.drawNow = () => {};
    draw();
  };
  if (state.printing) element.drawNow();
  else watcher.observe(element);
  return element;
}

/** Draws the first few drawings in a box at once, so that it does not open empty. */
function drawFirst(box, count) {
  for (const element of [...box.querySelectorAll(".figure, .system")].slice(0, count)) element.drawNow();
}

function drawBeforePrinting(draw) {
  addEventListener("beforeprint", () => {
    draw();
    // Firefox prints a new glyph only once the page has been laid out with it.
    document.body.getBoundingClientRect();
  });
}

/** Scrolls a box, and never the page, until an element in it shows. The box's top may be `covered`, in pixels. */
function reveal(box, element, covered = 0) {
  const [outer, inner] = [box.getBoundingClientRect(), element.getBoundingClientRect()];
  const top = outer.top + covered;
  // The box may run on below the window.
  const bottom = outer.top < innerHeight - 100 ? Math.min(outer.bottom, innerHeight) : outer.bottom;
  if (inner.top < top || inner.bottom > bottom) box.scrollTop += inner.top - top;
}
