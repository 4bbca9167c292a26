// What a placement's options really do, in sentences.

import * as api from "../api.js";
import { el } from "../dom.js";
import { fieldValue, listing, percent, plural } from "../format.js";

const NAMED_ITEMS = 3;
const USUAL = { k: 10, explore: 0.02, give_way_after: 10 };
const USES = { product: ["similar", "beside a product"], search: ["search", "in a search"] };
const FOR_ANY_USE = ["k", "heading", "source", "per", "public_reasons"];
const REFERENCE = /\b(this|user)\./i;
const PERSONAL = {
  list: "Lists what suits the user.",
  product: "Lists what is like the product. Nothing gives way, and no new item is drawn.",
  cart: "Lists what goes with the cart.",
  search: "Lists what matches the words. Nothing gives way, and no new item is drawn.",
};
const SOURCES = {
  popular: "Lists what is popular.",
  trending: "Lists what is rising above its usual level.",
  newest: "Lists the newest items.",
  again: "Lists what the user may want again.",
  viewed: "Lists what the user has viewed lately.",
  because: "Lists what is like one of the user's strongest recent items.",
};

const code = (text) => el("code", text);
const facts = (given) => listing(Object.entries(given).map(([name, value]) => `${name} is ${fieldValue(name, value)}`));

async function titles(ids) {
  const named = (await api.items(ids.slice(0, NAMED_ITEMS).map(String))).map((item) => item.title);
  return listing(ids.length > NAMED_ITEMS ? [...named, plural(ids.length - NAMED_ITEMS, "other")] : named) || "nothing";
}

function boost(text) {
  const at = text.lastIndexOf("*");
  const factor = Number(text.slice(at + 1));
  return [factor < 1 ? "Moves down" : "Moves up", " items where ", code(text.slice(0, at).trim()), `, by a factor of ${factor}.`];
}

async function pin([id, rank], options) {
  const item = await api.item(id);
  const obstacle = await obstacleTo(item, id, rank, options);
  if (obstacle) return el("span.mistake", `The pin of ${item.title} has no effect: `, obstacle, ".");
  const depends = options.exclude_from || options.where?.some((text) => REFERENCE.test(text));
  return `Pins ${item.title} at place ${rank}${depends ? ", unless it is ruled out for that list" : ""}.`;
}

/** The server is asked for lists with the pin, so that no rule has to be repeated here. */
async function obstacleTo(item, id, rank, { k, where = [], exclude, allow }) {
  const fails = async (options) => (await api.recommend({ k: 1, pin: { [id]: 1 }, ...options })).items[0]?.source !== "pinned";
  if (rank > k) return `the list ends before place ${rank}`;
  if (item.absence) return "it is not in the catalogue any more";
  if (await fails({})) return item.hidden ? "it is hidden" : item.on_sale === false ? "it is not on sale" : "the model's rules keep it from a new visitor";
  if ((exclude || allow) && (await fails({ exclude, allow }))) return "the placement leaves it out";
  const fixed = where.filter((text) => !REFERENCE.test(text));
  if (!fixed.length || !(await fails({ where: fixed }))) return null;
  for (const text of fixed) if (await fails({ where: [text] })) return ["it does not meet ", code(text)];
  return "none of its offers meets all the conditions";
}

function exploring(share, { k }) {
  const rate = share * k;
  return `Ends ${rate >= 1 ? "every full list" : `${percent(rate)} of its full lists`} with one new item, if there is one that fits.`;
}

/** For each option, its sentences. */
const SENTENCES = {
  source: (source, { view }) => [SOURCES[source] ?? PERSONAL[view]],
  per: (field) => [["Has a shelf for each of up to 3 values of ", code(field), " that the user likes most."]],
  heading: (text) => [text ? `Has the heading “${text}”.` : "Has no heading."],
  k: (k) => [`Lists ${plural(k, "item")} at most.`],
  where: (conditions) => conditions.map((text) => ["Lists only items where ", code(text), "."]),
  allow: async (ids) => [`Lists only ${await titles(ids)}.`],
  exclude: async (ids) => [`Never lists ${await titles(ids)}.`],
  exclude_from: () => ["Leaves out what its table of exclusions names."],
  pin: (pins, options) => Promise.all(Object.entries(pins).map((each) => pin(each, options))),
  boost: (boosts) => boosts.map(boost),
  prefer: (wishes) => wishes.map((text) => ["Leans toward ", code(text), "."]),
  max_per: (limits) => Object.entries(limits).map(([field, most]) => [`Lists at most ${plural(most, "item")} of the same `, code(field), "."]),
  diversity: (share) => [share > 0 && `Gives variety a weight of ${percent(share)}.`],
  repeat: (on) => [on && "May list what the user has had before."],
  sequels: (on) => [on && "May list the sequels of a series that the user has not started."],
  liked: async (ids) => [`Assumes that everyone likes ${await titles(ids)}.`],
  disliked: async (ids) => [`Assumes that everyone dislikes ${await titles(ids)}.`],
  recent: async (ids) => [`Assumes that everyone has just viewed ${await titles(ids)}.`],
  basket: async (ids) => [`Assumes a cart with ${await titles(ids)}.`],
  text: (text) => [`Looks for “${text}”.`],
  profile: (given) => [`Assumes a user whose ${facts(given)}.`],
  context: (given) => [`Assumes that ${facts(given)}.`],
  at: (time) => [`Lists as of ${time}.`],
  explore: (share, options) => [share > 0 && options.source === "personal" && exploring(share, options)],
  give_way_after: (times, _, model) => [
    times > 0 && (model.log_days ? `Lets an item give way once a user has ignored it ${plural(times, "time")} in a week.` : "Lets nothing give way, since no lists are logged."),
  ],
  show: (fields) => [fields.length > 0 && `Sends ${listing(fields)} with each item.`],
  wording: () => ["Gives reasons in your own words."],
  public_reasons: (on) => [on && "Gives its reasons to pages with the public key too."],
};

/** The points to say of one list in one of the views. What that kind of list passes over is named. */
export async function optionsInWords(given, view, model) {
  const options = { ...given, k: given.k ?? USUAL.k, source: given.source ?? "personal", view };
  const [use, place] = (options.source === "personal" && USES[view]) || [];
  const applies = (name) => !use || FOR_ANY_USE.includes(name) || model.options_for[use].includes(name);
  const names = Object.keys(SENTENCES).filter((name) => (options[name] ?? null) !== null);
  const sentences = await Promise.all(names.filter(applies).map((name) => SENTENCES[name](options[name], options, model)));
  const idle = names.filter((name) => !applies(name) && options[name] && options[name] !== USUAL[name]);
  const warnings = idle.map((name) => el("span.mistake", code(name), ` has no effect ${place}.`));
  return [...sentences.flat(), ...warnings].filter(Boolean).map((sentence) => el("li", sentence));
}
