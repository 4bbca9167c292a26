// All that is being looked at lives in the address, so that reload, Back and a copied link work.
// It goes after the "#", which a browser never sends, and so stays out of a proxy's log.

const BLANK = {
  view: "list",
  user: "",
  item: "",
  q: "",
  placement: "",
  variety: "",
  more: "",
  measure: "",
  window: "",
  like: [],
  dislike: [],
  cart: [],
  where: [],
};

export function currentState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = (name, blank) =>
    Array.isArray(blank) ? [...new Set(given.getAll(name))].filter(Boolean) : given.get(name) || blank;
  return Object.fromEntries(Object.entries(BLANK).map(([name, blank]) => [name, read(name, blank)]));
}

/** The present address with some changes. */
export function addressWith(changes) {
  const pairs = Object.entries({ ...currentState(), ...changes })
    .filter(([name, value]) => value !== BLANK[name])
    .flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return `#${new URLSearchParams(pairs)}`;
}

export function go(changes) {
  const address = addressWith(changes);
  // Filling the cart is no step for Back to undo. Asking for the same again, as after a failure,
  // is none either, but should not go unanswered.
  if (!("cart" in changes) && address !== addressWith({})) return void (location.hash = address);
  history.replaceState(history.state, "", address);
  dispatchEvent(new Event("hashchange"));
}

export const without = (values, value) => values.filter((each) => each !== value);
