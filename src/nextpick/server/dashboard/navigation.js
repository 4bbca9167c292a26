// Moving between the views.

import { addressWith, currentState } from "./address.js";
import { el } from "./dom.js";

const USUAL_NAMES = { product: /product|detail|similar|pdp/i, cart: /cart|basket|checkout/i, search: /search/i };

/** The view that suits a placement: by its name, or else by a condition on the item at hand. */
export function viewFor(name, model) {
  const conditions = [model.placement_options[name], ...model.shelf_options[name]].flatMap((options) => options.where ?? []);
  const named = Object.keys(USUAL_NAMES).find((view) => USUAL_NAMES[view].test(name));
  return named ?? (conditions.some((text) => /\bthis\./i.test(text)) ? "product" : "list");
}

/** A placement belongs to one kind of page, so another view opens with the one that suits it. */
export function addressOfView(view, model, changes = {}) {
  const state = currentState();
  const isShelf = (name) => model.placements.some((each) => model.placement_options[each].shelves.includes(name));
  const usual = view !== "list" && model?.placements.find((name) => viewFor(name, model) === view && !isShelf(name));
  const placement = view === state.view ? state.placement : usual || "";
  return addressWith({ view, placement, more: "", ...changes });
}

export const productLink = (item, model) =>
  el("a.title", { href: addressOfView("product", model, { item: item.item_id }), title: item.title }, item.title);
