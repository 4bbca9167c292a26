// Building elements. Text only ever becomes a text node or an attribute, never HTML.

const SVG = "http://www.w3.org/2000/svg";

export const $ = (id) => document.getElementById(id);

/** `el("p.quiet", {title: "..."}, "text", child)`. The attributes may be left out. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElementNS(SVG, tag), classes, rest);
}

/** Children may be nested in arrays, and blank where a condition failed. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const drawn = new WeakMap();

/** As `fill`, but it leaves alone what would come out the same, and keeps open what was opened. */
export function update(element, ...children) {
  const fresh = el("div", children);
  if (drawn.get(element)?.isEqualNode(fresh)) return;
  drawn.set(element, fresh.cloneNode(true));
  const wereOpen = [...element.querySelectorAll("details")].map((each) => each.open);
  fresh.querySelectorAll("details").forEach((each, place) => (each.open = wereOpen[place] ?? each.open));
  fill(element, [...fresh.childNodes]);
}

/** As `fill`, for an element that `update` is to follow. */
export function redraw(element, ...children) {
  drawn.delete(element);
  fill(element);
  update(element, children);
}

function filled(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element[name] = value;
    // The content security policy forbids the style attribute, but not its properties.
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else element.setAttribute(name, value);
  }
  return fill(element, rest);
}

export function onSubmit(id, action) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

export const emptyPanel = (title, ...parts) =>
  el("div.empty", el("h3", title), parts.map((part) => (part instanceof Node ? part : el("p.quiet", part))));

export const panel = (title, about, ...children) =>
  el("section.panel", el("h3", title), about && el("p.quiet", about), children);

export const isPhone = () => matchMedia("(max-width: 50rem)").matches;
