// Whose list it is: a user's facts and history, and the likes that are being tried out.

import { addressWith, without } from "./address.js";
import * as api from "./api.js";
import { chip, fieldList, itemRow } from "./cards.js";
import { el, isPhone } from "./dom.js";
import { count, day, isBlank, plural } from "./format.js";

const FIRST_ENTRIES = 8;
const MORE_ENTRIES = 25;
const DEEDS = {
  view: "Viewed",
  click: "Clicked",
  read: "Read",
  watch: "Watched",
  play: "Played",
  cart: "Put in the cart",
  save: "Saved",
  share: "Shared",
  like: "Liked",
  subscribe: "Followed",
  purchase: "Bought",
};

// On a phone an open history would push the list off the screen.
let isOpen = !isPhone();

export async function opinionChips(state) {
  const chips = async (name, word) =>
    (await api.items(state[name])).map((item, place) =>
      chip(`${word}: ${item.title}${item.absence ? " (not in the catalogue)" : ""}`, { [name]: without(state[name], state[name][place]) }, name),
    );
  return Promise.all([chips("like", "Like"), chips("dislike", "Dislike")]);
}

export async function person(state, model) {
  if (!state.user) return examples(model);
  const user = await api.user(state.user);
  const leave = el("a.small.leave", { href: addressWith({ user: "" }) }, "View as a new visitor");
  if (!user) return [el("p.mistake", `No user has the id “${state.user}”, so this is a new visitor's list.`), examples(model)];
  const facts = Object.entries(user.facts).filter(([, value]) => !isBlank(value));
  return [fieldList(facts), await history([...user.history].reverse(), model), leave];
}

function examples(model) {
  const link = (user) => el("a", { href: addressWith({ user }), "aria-label": `View as user ${user}` }, user);
  return model.example_users.length > 0 && el("p.examples.quiet", "Or try", model.example_users.map(link));
}

async function history(entries, model) {
  if (!entries.length) return el("p.quiet", "No history yet.");
  const list = el("ul.rows", { id: "history", "aria-label": "History" });
  const more = el("button.small", { type: "button" }, "Show earlier");
  async function extend(length) {
    const some = entries.slice(list.children.length, list.children.length + length);
    // Only the cover needs the item's fields, so a row can do without them.
    const items = await Promise.all(some.map((entry) => api.item(entry.item_id, entry.title).catch(() => entry)));
    list.append(...some.map((entry, place) => itemRow(items[place], model, [deed(entry), items[place].absence && el("span.mistake", "Removed")])));
    more.hidden = list.children.length === entries.length;
  }
  more.onclick = async () => {
    const known = list.children.length;
    more.disabled = true;
    await extend(MORE_ENTRIES);
    more.disabled = false;
    list.children[known].querySelector("a").focus();
  };
  await extend(FIRST_ENTRIES);
  const ontoggle = (event) => (isOpen = event.target.open);
  const summary = el("summary", "History ", el("span.quiet", plural(entries.length, "item")));
  return el("details", { open: isOpen ? "" : null, ontoggle }, summary, list, more);
}

function deed({ opinion, event, rating, time, count: times }) {
  const usual = { liked: "Picked", disliked: "Disliked", seen: "Seen" }[opinion];
  const what = rating === null ? (DEEDS[event] ?? usual) : `${opinion === "disliked" ? "Disliked, rated" : "Rated"} ${rating}`;
  return el("span.quiet", el(`span.${opinion}`, times > 1 && rating === null ? `${what} ${count(times)} times` : what), time && ` · ${day(time)}`);
}
