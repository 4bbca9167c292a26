// Draws the view that the address names, and draws again whenever the address or the server changes.
//
// A view has a `name`, and `load(state, model)`, which resolves to its `heading` and `content` and
// any of `about`, `lead` and `notes`. A view of a list also has the `actions` of its items.
// One that `followsLog` changes with each list that the server shows.

import { currentState, go } from "./address.js";
import * as api from "./api.js";
import { showControls, startControls } from "./controls.js";
import { $, el, fill, onSubmit, redraw, update } from "./dom.js";
import { keepCalling, look } from "./following.js";
import { plural } from "./format.js";
import { addressOfView } from "./navigation.js";
import { opinionChips, person } from "./person.js";
import { picturesAreOn, turnPictures } from "./pictures.js";
import { clearSearch, startSearch } from "./search.js";
import { ignoreRepeatedPresses, keepingFocus } from "./steady.js";
import { cart, list, product, search } from "./views/lists.js";
import { model } from "./views/model.js";
import { placements } from "./views/placements.js";
import { results } from "./views/results.js";
import { arrive, returnTo } from "./visits.js";

const VIEWS = new Map(Object.entries({ list, product, cart, search, placements, results, model }));
const viewOf = (state) => VIEWS.get(state.view) ?? list;

let newest = 0;
let drawn = null; // the state on the screen
let isStale = false; // the server has changed since it was drawn
let description = null; // of the model, kept so that a failure leaves the controls in place

/** `place` is where to return to, after Back or Forward. */
async function refresh(place) {
  const [ticket, state] = [++newest, currentState()];
  $("main").setAttribute("aria-busy", true);
  if (!drawn) await look();
  const screen = await load(state);
  if (ticket !== newest) return;
  $("main").removeAttribute("aria-busy");
  const status = screen.error?.status;
  if (status === 401 || (status === 403 && api.hasKey())) return askForKey(screen.error);
  const hasMoved = drawn && (drawn.view !== state.view || drawn.item !== state.item || $("main").hidden);
  keepingFocus(() => draw(state, screen, redraw));
  drawn = state;
  fill($("filter-problem"));
  if (place) {
    returnTo(place);
  } else if (hasMoved) {
    scrollTo(0, 0);
    const start = $("lead").querySelector("h2") ?? $("heading");
    start.focus();
  }
  if (screen.error) $("problem").scrollIntoView({ block: "nearest" });
}

/** Draws what has changed on the server, and leaves alone whatever the viewer is doing. */
async function follow() {
  const isChoosing = () => CSS.supports("selector(:open)") && document.querySelector("select:open");
  if ($("main").hasAttribute("aria-busy") || isChoosing()) return;
  if (await look()) isStale = true;
  if (!isStale && !viewOf(drawn).followsLog) return;
  if (isStale) api.forget();
  const [ticket, state] = [newest, drawn];
  const screen = await load(state);
  if (ticket !== newest || $("main").hasAttribute("aria-busy") || isChoosing()) return;
  isStale = screen.error?.status === 0 || screen.error?.status === 503;
  keepingFocus(() => draw(state, screen, update));
}

/** Everything is fetched before anything is drawn, so a heading never stands over another's rows. */
async function load(state) {
  const view = viewOf(state);
  try {
    description = await api.model();
  } catch (error) {
    return { error };
  }
  const parts = await Promise.allSettled([
    view.load(state, description),
    view.actions && person(state, description),
    view.takesOpinions && opinionChips(state),
  ]);
  const [screen, who, opinions] = parts.map((part) => part.value);
  const error = parts.find((part) => part.reason)?.reason;
  return { ...(error ? { error } : screen), who, opinions };
}

function draw(state, { heading, about, lead, content, notes = [], who, opinions, error }, put) {
  const view = viewOf(state);
  const showsList = Boolean(view.actions && description);
  document.title = `${heading ?? view.name} · nextpick`;
  $("key-form").hidden = true;
  $("main").hidden = false;
  drawHeader(view, state, put);
  $("side").hidden = $("controls").hidden = $("filters").hidden = !showsList;
  $("pictures-switch").hidden = !(showsList && description.card.picture);
  $("title-search").hidden = view === search;
  $("query-form").hidden = view !== search;
  if (showsList) showControls(state, description, { hasVariety: view.takesOpinions });
  if (drawn?.q !== state.q) $("query").value = state.q;
  if (drawn?.user !== state.user) $("user").value = state.user;
  put($("person"), who);
  put($("opinions"), opinions);
  put($("lead"), lead);
  put($("heading"), heading ?? view.name);
  put($("about"), about);
  put($("view"), content);
  put($("problem"), error && problem(error));
  put($("notes"), closable(notes));
}

function drawHeader(current, state, put) {
  function tab([name, view]) {
    const count = view === cart && state.cart.length > 0 && ` (${state.cart.length})`;
    return el("a", { href: addressOfView(name, description), "aria-current": view === current ? "page" : null }, view.name, count);
  }
  put($("tabs"), [...VIEWS].map(tab), description?.storefront && el("a", { href: "shop", target: "_blank" }, "Shop ↗"));
  put($("summary"), description && `${plural(description.items, description.counts)} · ${plural(description.users, "user")}`);
}

function closable(notes) {
  const close = el("button.small", { type: "button", onclick: () => fill($("notes")) }, "Close");
  return notes.length > 0 && [el("div", notes.map((text) => el("p", text))), close];
}

function problem(error) {
  if (!(error instanceof api.Refusal)) reportError(error); // a fault of the page's own
  const retry = () => {
    api.forget();
    refresh();
  };
  // A mistake in the address would only fail again.
  const cure = error.status === 422 ? el("a.button", { href: "#" }, "Start over") : el("button", { type: "button", onclick: retry }, "Try again");
  return el("div.problem", el("h3", "This cannot be shown"), el("p", error.message), cure);
}

function askForKey(error) {
  const why = error.status === 403 ? "That is the public key. This page needs the full one." : "That key is wrong. Check it and try again.";
  $("main").hidden = true;
  $("key-form").hidden = false;
  fill($("notes"));
  fill($("key-problem"), api.hasKey() && why);
  $("key").focus();
  $("key").select();
}

onSubmit("key-form", () => {
  api.useKey($("key").value.trim());
  refresh();
});
onSubmit("user-form", () => go({ user: $("user").value.trim(), more: "" }));
onSubmit("query-form", () => go({ q: $("query").value.trim(), more: "" }));
$("skip").onclick = () => $("heading").focus();
$("pictures").checked = picturesAreOn();
$("pictures").onchange = () => {
  turnPictures($("pictures").checked);
  refresh();
};
addEventListener("hashchange", () => {
  const place = arrive();
  keepingFocus(clearSearch);
  refresh(place);
});
ignoreRepeatedPresses();
startControls();
startSearch(() => viewOf(currentState()).actions);
arrive();
refresh();
keepCalling(follow);
