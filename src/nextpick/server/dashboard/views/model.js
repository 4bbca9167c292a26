// How the model was chosen, for a reader who knows no model by its name.

import { bars, colour } from "../charts.js";
import { el, panel } from "../dom.js";
import { change, count, percent, uncapitalised } from "../format.js";

const TRIAL = "nextpick hid a part of what your users did, let each method learn from the rest, and checked whose lists had the hidden items nearest the top.";
const HOW = {
  tested: `${TRIAL} It kept the simplest method that was not measurably worse than the best, and then trained it on all of your data.`,
  "nothing better": `${TRIAL} No personal method was measurably better than listing what is popular. That may change with more data.`,
  untested: "Too few users like several items for methods to be compared, so nextpick took the one that suits such data. Train again when there is more.",
  named: "Whoever trained this model asked for this method, so nextpick made no choice. If no method is named, it tries several and keeps the best.",
};
const TASKS = { lists: "Personal lists", repeats: "Reorders", basket: "Cart suggestions", live: "Following live events" };
const GREY = "var(--faint)";

export const model = {
  name: "Model",
  async load(state, { choice, variants, variant_methods: methods }) {
    const content = [
      el("section.panel.chosen", el("p.quiet", "Your lists come from"), el("h3", choice.method), el("p", HOW[choice.how])),
      choice.gains.length > 0 && el("div.columns", choice.gains.map(gain)),
      tried(choice.tried),
      Object.keys(variants).length > 1 && underTest(variants, methods),
    ];
    return { heading: "How the model was chosen", content };
  },
};

function gain({ task, against, outcome, cases, gain, low, high }) {
  const headline = outcome === "no different" ? "No clear difference" : `${percent(Math.abs(gain))} ${outcome}`;
  return el(
    "section.panel",
    el("h3", TASKS[task]),
    el(`p.total.${outcome.replace(" ", "-")}`, headline),
    el("p", `${outcome === "no different" ? "from" : "than"} listing ${uncapitalised(against)}.`),
    el("p.quiet", `Measured on ${count(cases)} past cases. The true difference is likely between ${change(low)} and ${change(high)}.`),
  );
}

function tried(rows) {
  if (!(rows[0]?.score > 0)) return null;
  // A score means nothing by itself, so each is given as a multiple of one that anyone can picture.
  const baseline = rows.find((row) => row.baseline && row.score > 0) ?? rows[0];
  const bar = (row) => ({
    label: row.chosen ? [el("strong", row.method), " ", el("span.verdict.better", "Chosen")] : row.method,
    value: row.score,
    text: `${(row.score / baseline.score).toFixed(1)}×`,
    colour: row.chosen ? colour(0) : row.baseline ? GREY : "var(--soft)",
  });
  const about = `How well each found the hidden items, with “${uncapitalised(baseline.method)}” as 1×. This is a trial on the past, not a forecast of sales: see Results for what the lists achieve.`;
  return panel("What was tried", about, el("div.long-labels", bars(rows.map(bar))));
}

function underTest(variants, methods) {
  const line = ([name, share]) => el("li", el("strong", name), ` gets ${percent(share)} of the users: ${uncapitalised(methods[name])}.`);
  return panel("The A/B test", "The model above is the one called “control”.", el("ul.points", Object.entries(variants).map(line)));
}
