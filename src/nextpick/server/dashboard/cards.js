// Items as cards and as rows, with what can be done to each.

import { currentState, go, without } from "./address.js";
import { el } from "./dom.js";
import { capitalised, fieldName, fieldValue, isBlank } from "./format.js";
import { productLink } from "./navigation.js";
import { cover } from "./pictures.js";

const BADGES = { pinned: "Pinned", explored: "New item" };
const MOST_LABELS = 3;

const ACTIONS = {
  Like: (id, state) => ({ like: [...without(state.like, id), id], dislike: without(state.dislike, id) }),
  Dislike: (id, state) => ({ dislike: [...without(state.dislike, id), id], like: without(state.like, id) }),
  "Add to cart": (id, state) => ({ cart: [...without(state.cart, id), id] }),
  "Remove from cart": (id, state) => ({ cart: without(state.cart, id) }),
};

export function actionButtons(item, names) {
  const button = (wanted) => {
    const name = wanted === "Add to cart" && currentState().cart.includes(item.item_id) ? "Remove from cart" : wanted;
    const onclick = () => go(ACTIONS[name](item.item_id, currentState()));
    return el("button", { type: "button", "aria-label": `${name}: ${item.title}`, onclick }, name);
  };
  return names.length > 0 && el("div.actions", names.map(button));
}

/** `row` is the list's, and `item` the catalogue's. */
export function card(row, item, { model, conditions, actions }) {
  const [names, { text }] = [cardFields(model, conditions), model.card];
  return el(
    "li.card",
    cover(item, model),
    el("span.rank", { "aria-hidden": true }, row.rank),
    BADGES[row.source] && el("span.badge", BADGES[row.source]),
    el(
      "div.body",
      el("h3", productLink(item, model)),
      fieldList(names.map((name) => [name, shortened(listedValue(row, item, name), conditions)])),
      !isBlank(item[text]) && el("p.blurb", String(item[text])),
      row.reason && el("p.reason", capitalised(row.reason)),
      actionButtons(item, actions),
    ),
  );
}

export const itemRow = (item, model, detail, actions = []) =>
  el("li", cover(item, model), el("div.about", productLink(item, model), detail), actionButtons(item, actions));

/** The main fields on one line. */
export function mainFields(item, model) {
  if (item.absence) return el("span.mistake", item.absence);
  const known = model.card.fields.filter((name) => !isBlank(item[name]));
  return el("span.quiet", known.map((name) => fieldValue(name, shortened(item[name], []))).join(" · "));
}

export function fieldList(pairs) {
  const entry = ([name, value]) => el("div", el("dt", { title: name }, fieldName(name).replace(/ name$/, "")), el("dd", fieldValue(name, value)));
  return pairs.length > 0 && el("dl.fields", pairs.map(entry));
}

/** A button that takes something back out of the address. */
export const chip = (text, changes, kind = "plain") =>
  el("li", el(`button.chip.${kind}`, { type: "button", "aria-label": `Remove ${text}`, onclick: () => go(changes) }, el("span", text), "×"));

/** Of an item in several markets, the value of the offer that was listed, or else every offer's. */
function listedValue(row, item, name) {
  const values = new Set((item.offers ?? []).map((offer) => fieldValue(name, offer[name])));
  return values.size < 2 ? item[name] : name in row ? row[name] : [...values];
}

/** The fields of a card. One that a condition names is always among them. */
export function cardFields(model, conditions) {
  const filtered = model.fields.map((each) => each.name).filter((name) => conditions.some((text) => mentions(text, name)));
  const { title, text, fields } = model.card;
  return [...new Set([...fields, ...filtered])].filter((name) => name !== title && name !== text);
}

function mentions(condition, name) {
  return condition.toLowerCase().split(/\sand\s/).some((part) => {
    const text = part.trim().replace(/^["'`](.*?)["'`]/, "$1");
    return text.startsWith(name.toLowerCase()) && /^\s*[<>=!]|^\s+(in|has|lacks|is)\s/.test(text.slice(name.length));
  });
}

/** Of a long list of labels a few, among them those that were filtered by. */
function shortened(value, conditions) {
  if (!Array.isArray(value) || value.length <= MOST_LABELS + 1) return value;
  const isAsked = (label) => conditions.some((text) => text.toLowerCase().includes(label.toLowerCase()));
  const labels = [...value].sort((one, other) => isAsked(other) - isAsked(one));
  return [...labels.slice(0, MOST_LABELS), `${value.length - MOST_LABELS} more`];
}
