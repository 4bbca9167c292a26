// What Back and Forward bring with them: the cart as it is now, and the place where one had been.

import { addressWith, currentState } from "./address.js";
import { $ } from "./dom.js";

const places = new Map(); // by the id of an entry in the browser's history
let entry = null;
let cart = [];

const links = () => [...$("main").querySelectorAll("a")];

/** Call it first whenever the address has changed. Gives the place to return to, if any. */
export function arrive() {
  const [left, known] = [entry, history.state?.id];
  entry = known ?? `${Date.now()} ${Math.random()}`;
  const hasReturned = known && left && known !== left;
  if (entry !== left) places.set(left, { top: scrollY, link: links().indexOf(document.activeElement) });
  history.replaceState({ id: entry }, "", hasReturned ? addressWith({ cart }) : location.href);
  cart = currentState().cart;
  return hasReturned ? places.get(entry) : undefined;
}

export function returnTo({ top, link }) {
  (links()[link] ?? $("heading")).focus(); // which also scrolls a shelf to it
  scrollTo(0, top);
}

// The browser would scroll before the view is drawn.
history.scrollRestoration = "manual";
