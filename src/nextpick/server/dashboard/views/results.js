// What the lists that were really shown have achieved.

import { go } from "../address.js";
import * as api from "../api.js";
import { bars, colour, legend, lines } from "../charts.js";
import { el, emptyPanel, panel } from "../dom.js";
import { amount, count, day, figure, plural } from "../format.js";
import { addressOf, snippet } from "../snippets.js";
import { comparisonPanels, winner } from "./comparisons.js";

const MEASURES = {
  clicks: { name: "Clicks", rate: "click_rate" },
  purchases: { name: "Purchases", rate: "purchase_rate" },
  revenue: { name: "Revenue", rate: "revenue_per_list" },
};
const WINDOWS = { 0: "only with its list id", 1: "for an hour", 24: "for a day", 168: "for a week" };

const sum = (rows, column) => rows.reduce((total, row) => total + row[column], 0);
const distinct = (rows, column) => [...new Set(rows.map((row) => row[column]))];
const placeName = (placement) => placement ?? "No placement";

export const results = {
  name: "Results",
  followsLog: true,
  async load(state, model) {
    const hours = Object.hasOwn(WINDOWS, state.window) ? state.window : "24";
    const measure = Object.hasOwn(MEASURES, state.measure) ? state.measure : "clicks";
    const found = await api.results(hours);
    const heading = "What the lists have achieved";
    if (!found.items.length) return { heading, content: noneYet(model) };
    const placements = summed(found.items, ["placement"]).sort((one, other) => other[measure] - one[measure]);
    const variants = distinct(found.items, "variant").sort((one, other) => (other === "control") - (one === "control"));
    const colourOf = (variant) => colour(variants.includes(variant) ? variants.indexOf(variant) : variants.length);
    const days = distinct(found.days, "day");
    const period = days.length > 1 ? `From ${day(days[0])} to ${day(days.at(-1))}` : `On ${day(days[0])}`;
    const measures = Object.entries(MEASURES).map(([key, { name }]) => [key, name]);
    const content = [
      el("p.panel.headline", found.comparisons.length ? winner(found) : leader(placements, measure)),
      totals(found.items),
      panel("By placement", variants.length > 1 && "All variants together.", table(placements, "Placement", (row) => placeName(row.placement))),
      comparisonPanels(found, model, colourOf),
      el("div.toolbar", choice("Measure", "measure", measures, measure), choice("A list gets the credit", "window", Object.entries(WINDOWS), hours)),
      el("div.columns.two", byPlacement(placements.flatMap(({ placement }) => found.items.filter((row) => row.placement === placement)), measure, variants, colourOf), byDay(found.days, measure, variants, colourOf)),
      el("details.panel", el("summary", "All figures"), table(found.items, "Placement", (row) => placeName(row.placement)), table(summed(found.days, ["day", "variant"]), "Day", (row) => day(row.day))),
    ];
    return { heading, about: `${period}. A click or a purchase counts if it followed from a list.`, content };
  },
};

function noneYet(model) {
  if (!model.log_days) return emptyPanel("This server keeps no log of lists", "It was started with --log-days 0, so there can be no results.");
  const curl = api.hasKey() ? 'curl -H "Authorization: Bearer $NEXTPICK_API_KEY"' : "curl";
  const click = JSON.stringify([{ user_id: "test", item_id: "ITEM_ID", event: "click", list_id: "LIST_ID" }]);
  return emptyPanel(
    "No list has been logged yet",
    "Results appear once your site asks for lists and sends back the clicks and purchases that follow. Previews on this page do not count.",
    "The tags under Placements ask for lists and send the clicks for you. To try it by hand, ask for a list, and send a click with the two ids from its answer:",
    snippet(`${curl} '${addressOf("v1/recommend?user=test")}'`, "the request for a list"),
    snippet(`${curl} '${addressOf("v1/events")}' --json '${click}'`, "the click"),
  );
}

/** Without a test, the placement that has brought the most. */
function leader([first, second], measure) {
  const name = (row) => (row.placement ? `“${row.placement}”` : "lists without a placement");
  if (!(first[measure] > 0)) return `No list has brought any ${measure} yet.`;
  if (!second) return `The ${measure} so far, ${amount(first[measure])} in all, came from ${name(first)}.`;
  if (second[measure] === first[measure]) return `The most ${measure} came from ${name(first)} and ${name(second)}: ${amount(first[measure])} each.`;
  return `The most ${measure} came from ${name(first)}: ${amount(first[measure])}, from ${plural(first.lists, "list")}.`;
}

function totals(rows) {
  const tile = (name, total, detail) => el("div.panel", el("dt", name), el("dd.total", count(total)), el("dd.quiet", detail));
  const lists = sum(rows, "lists");
  const tiles = Object.entries(MEASURES).map(([key, { name }]) => tile(name, sum(rows, key), `${figure(sum(rows, key) / lists)} per list`));
  return el("dl.totals", tile("Lists shown", lists, "previews aside"), tiles);
}

function choice(label, key, options, chosen) {
  const select = el("select", { onchange: () => go({ [key]: select.value }) }, options.map(([value, text]) => new Option(text, value, value === chosen, value === chosen)));
  return el("label", label, select);
}

function byPlacement(rows, measure, variants, colourOf) {
  const { name, rate } = MEASURES[measure];
  const most = Math.max(...rows.map((row) => row[`${rate}_high`] ?? row[rate]));
  const bar = (row, label) => ({ label, value: row[rate], low: row[`${rate}_low`], high: row[`${rate}_high`], colour: colourOf(row.variant) });
  function group(placement) {
    const own = variants.flatMap((variant) => rows.filter((row) => row.placement === placement && row.variant === variant));
    return [el("h4", placeName(placement)), bars(own.map((row) => bar(row, row.variant)), most)];
  }
  const chart = variants.length > 1 ? distinct(rows, "placement").map(group) : bars(rows.map((row) => bar(row, placeName(row.placement))), most);
  return panel(`${name} per list, by placement`, `${coverage(rows, variants)} The thin line shows where the true figure likely lies.`, chart);
}

function coverage(rows, variants) {
  const outside = variants.length > 1 ? " Those outside a test count as “control”." : "";
  return `Covers all ${plural(sum(rows, "lists"), "logged list")}, also anonymous ones.${outside}`;
}

/** A row for each combination of the values in these columns. */
function summed(rows, columns) {
  const totals = new Map();
  for (const row of rows) {
    const shared = Object.fromEntries(columns.map((column) => [column, row[column]]));
    const key = JSON.stringify(shared);
    const total = totals.get(key) ?? shared;
    for (const column of ["lists", ...Object.keys(MEASURES)]) total[column] = (total[column] ?? 0) + row[column];
    totals.set(key, total);
  }
  return [...totals.values()];
}

function byDay(rows, measure, variants, colourOf) {
  const days = summed(rows, ["day", "variant"]);
  const series = variants.map((name) => ({
    name,
    colour: colourOf(name),
    points: days.filter((row) => row.variant === name).map((row) => ({ day: row.day, value: row[measure] / row.lists })),
  }));
  const title = `${MEASURES[measure].name} per list, by day`;
  const about = distinct(days, "day").length > 1 ? "Days are in UTC." : "There is only one day so far.";
  return panel(title, `Covers the same lists, of all placements together. ${about}`, legend(series), lines(series, `${title}. The numbers are under All figures.`));
}

function table(rows, heading, nameOf) {
  const columns = ["lists", ...Object.keys(MEASURES)];
  const headings = [heading, "Lists", ...Object.values(MEASURES).map((each) => each.name)];
  const line = (row) => el("tr", el("th", { scope: "row" }, nameOf(row), " ", el("span.quiet", row.variant)), columns.map((column) => el("td", amount(row[column]))));
  return el("table", el("thead", el("tr", headings.map((text) => el("th", { scope: "col" }, text)))), el("tbody", rows.map(line)));
}
