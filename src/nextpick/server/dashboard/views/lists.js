// The previews: someone's own list, a product's page, the cart, and a search.

import { go } from "../address.js";
import * as api from "../api.js";
import { actionButtons, card, cardFields, fieldList, itemRow, mainFields } from "../cards.js";
import { el, emptyPanel } from "../dom.js";
import { isBlank, listing, plural } from "../format.js";
import { cover } from "../pictures.js";

const PAGE = 12;
const MOST_PAGES = 8;
const LONGEST_DESCRIPTION = 300;

export const list = {
  name: "List",
  actions: ["Like", "Dislike"],
  takesOpinions: true,
  async load(state, model) {
    const answer = await shelves(api.recommend, personalOptions(state, model));
    const isBlankSlate = !state.user && !state.like.length && !state.dislike.length;
    const heading = state.user ? `For user ${state.user}` : isBlankSlate ? "For a new visitor" : "For someone with these tastes";
    const about = isBlankSlate ? "Like a few items, or view as a user, and the list turns personal." : "";
    return { heading, ...(await cards(answer, state, model, this.actions, about)) };
  },
};

export const product = {
  name: "Product page",
  actions: ["Add to cart"],
  async load(state, model) {
    if (!state.item) return starters("Choose a product", "Open one of these, or search for a title, to see what its page would suggest.", state, model, []);
    const [item, answer] = await Promise.all([api.item(state.item), shelves(api.similar, { ...sharedOptions(state, model), item: state.item })]);
    if (item.absence) return { heading: "This item is gone", content: emptyPanel(item.absence, "It is in no list until it is posted again, or a newer catalogue has it.") };
    const heading = state.user ? `Similar items for user ${state.user}` : "Similar items";
    return { heading, lead: productPanel(item, model), ...(await cards(answer, state, model, this.actions)) };
  },
};

export const cart = {
  name: "Cart",
  actions: ["Add to cart"],
  takesOpinions: true,
  async load(state, model) {
    if (!state.cart.length) return starters("The cart is empty", "Add one of these, or search for a title, to see what goes with it.", state, model, this.actions);
    const [items, answer] = await Promise.all([api.items(state.cart), shelves(api.recommend, { ...personalOptions(state, model), basket: state.cart })]);
    const rows = items.map((item) => itemRow(item, model, mainFields(item, model), ["Remove from cart"]));
    const lead = el("section.panel", el("h2", { tabindex: -1 }, "In the cart"), el("ul.rows", { id: "cart", "aria-label": "In the cart" }, rows));
    const heading = state.user ? `Goes with this cart, for user ${state.user}` : "Goes with this cart";
    return { heading, lead, ...(await cards(answer, state, model, this.actions)) };
  },
};

export const search = {
  name: "Search",
  actions: ["Add to cart"],
  async load(state, model) {
    if (!state.q) return { heading: "Search", content: emptyPanel("Type a few words", "Of items that match alike, those that suit the chosen user come first.") };
    // Whoever asks for a title should find it, even if they dislike it.
    const answer = await shelves(api.search, { ...sharedOptions(state, model), exclude: undefined, q: state.q });
    const heading = `Matches for “${state.q}”${state.user ? `, for user ${state.user}` : ""}`;
    return { heading, ...(await cards(answer, state, model, this.actions, "", "No item matches these words.")) };
  },
};

/** A placement's shelves. Without a placement, the list that `ask` gives is the only one. */
async function shelves(ask, options) {
  if (options.placement) return api.shelves(options);
  const answer = await ask(options);
  return { ...answer, shelves: [answer] };
}

const pages = (state) => Math.min(1 + Math.max(parseInt(state.more) || 0, 0), MOST_PAGES);

function sharedOptions({ user, placement, where, ...state }, model) {
  const own = placement ? { placement } : { k: PAGE * pages(state), show: cardFields(model, where) };
  return { user: user || undefined, where, exclude: state.dislike, ...own };
}

function personalOptions(state, model) {
  return { ...sharedOptions(state, model), liked: state.like, disliked: state.dislike, diversity: Number(state.variety) || 0 };
}

/** Something to click on, where the view has nothing to be about yet. */
async function starters(heading, about, state, model, actions) {
  const unplaced = { ...state, placement: "" };
  if (state.placement) about += ` The placement “${state.placement}” applies once you have chosen one.`;
  return { heading, ...(await cards(await shelves(api.recommend, sharedOptions(unplaced, model)), unplaced, model, actions, about)) };
}

async function cards(answer, state, model, actions, about = "", ifNone = "No item is left to suggest.") {
  const rows = answer.shelves.flatMap((each) => each.items);
  const conditionsOf = (...placements) => [...state.where, ...placements.flatMap((name) => model.placement_options[name]?.where ?? [])];
  const named = model.placement_options[state.placement]?.shelves ?? [];
  const leftOut = named.filter((name) => !answer.shelves.some((each) => each.placement === name));
  async function shelf({ placement, heading, items: rows }) {
    const items = await Promise.all(rows.map((row) => api.item(row.item_id, row.title)));
    const conditions = conditionsOf(state.placement, placement);
    const own = model.placement_options[placement] ?? {};
    // The usual heading of a lone list would only repeat the view's.
    const title = (named.length > 0 || own.heading || own.per || own.source) && el("h3", heading, " ", named.length > 0 && el("span.quiet", placement));
    return [title, el(answer.shelves.length > 1 ? "ol.cards.in-a-row" : "ol.cards", rows.map((row, place) => card(row, items[place], { model, conditions, actions })))];
  }
  const hasMore = !state.placement && rows.length === PAGE * pages(state) && pages(state) < MOST_PAGES;
  const isTested = state.user && Object.keys(model.variants).length > 1;
  const sentences = [
    about,
    state.placement && `As the placement “${state.placement}” shows it.`,
    leftOut.length > 0 && `Left out, with too little to show here: ${listing(leftOut)}.`,
    isTested && `In the A/B test, this user gets the variant “${answer.variant}”.`,
  ];
  const content = [
    rows.length
      ? el("div", { id: "list" }, await Promise.all(answer.shelves.map(shelf)))
      : emptyPanel("Nothing to list", state.where.length ? "No item is left under these filters." : ifNone),
    hasMore && el("p.centred", el("button", { type: "button", onclick: () => go({ more: pages(state) }) }, "Show more")),
  ];
  return { content, about: sentences.filter(Boolean).join(" "), notes: answer.notes };
}

function productPanel(item, model) {
  const { title, text, fields } = model.card;
  const known = (names) => names.filter((name) => !isBlank(item[name])).map((name) => [name, item[name]]);
  const description = String(item[text] ?? "");
  const isLong = description.length > LONGEST_DESCRIPTION;
  const inView = [title, ...fields, !isLong && text];
  const others = known(model.fields.map((each) => each.name).filter((name) => !inView.includes(name)));
  return el(
    "section.panel.product",
    cover(item, model),
    el(
      "div",
      el("h2", { tabindex: -1 }, item.title),
      item.hidden && el("p.mistake", "This item is hidden, so it is in no list."),
      (item.offers ?? [item]).every((offer) => offer.on_sale === false) && el("p.mistake", "This item is not on sale, so it is in no list."),
      description && el("p", isLong ? `${description.slice(0, LONGEST_DESCRIPTION)}…` : description),
      fieldList([...known(fields), ["Id", item.item_id]]),
      others.length > 0 && el("details", el("summary", plural(others.length, "more field")), fieldList(others)),
      actionButtons(item, ["Add to cart"]),
    ),
  );
}
