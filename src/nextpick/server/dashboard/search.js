// Finding a title, to like it, open it or put it in the cart.

import * as api from "./api.js";
import { itemRow, mainFields } from "./cards.js";
import { $, fill } from "./dom.js";
import { plural } from "./format.js";

const TYPING_PAUSE_MS = 120;

let newest = 0;

/** `actions` gives the buttons that a title has in the present view. */
export function startSearch(actions) {
  $("search").oninput = () => {
    const [ticket, text] = [++newest, $("search").value.trim()];
    if (!text) return show("", []);
    setTimeout(async () => {
      if (ticket !== newest) return;
      const answer = await find(text, actions()).catch((error) => [error.message, []]);
      if (ticket === newest) show(...answer);
    }, TYPING_PAUSE_MS);
  };
}

export function clearSearch() {
  newest++;
  $("search").value = "";
  show("", []);
}

async function find(text, actions) {
  const [model, found] = await Promise.all([api.model(), api.search({ q: text, k: 6 })]);
  const items = await api.items(found.items.map((row) => row.item_id));
  const status = items.length ? plural(items.length, "title") : `No title matches “${text}”.`;
  return [status, items.map((item) => itemRow(item, model, mainFields(item, model), actions))];
}

function show(status, rows) {
  fill($("search-status"), status);
  fill($("found"), rows);
}
