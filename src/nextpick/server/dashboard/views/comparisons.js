// An A/B test: each variant against the control, with its verdicts.

import { bars, difference } from "../charts.js";
import { el, panel } from "../dom.js";
import { capitalised, change, day, figure, listing, plural, uncapitalised } from "../format.js";

const OUTCOMES = { better: "Better", worse: "Worse", "too early": "Too early to tell" };
const HOW_TO_READ =
  "These charts cover the users in the test, each once, and no anonymous list. Every purchase counts, from a list or not, so that no side wins by listing what people would buy anyway. You may look as often as you like.";

/** The server's verdicts are the end of the test if it has one, any warnings, and one for each comparison. */
function partsOf({ comparisons, verdicts, tests }) {
  const [ended, first] = [tests.at(-1)?.ended, verdicts.length - comparisons.length];
  const rows = comparisons.map((row, place) => ({ ...row, verdict: verdicts[first + place] }));
  return { ended, warnings: verdicts.slice(ended ? 1 : 0, first), rows };
}

/** One sentence that names the winner of the newest test, or says why there is none. */
export function winner(found) {
  const { ended, warnings, rows } = partsOf(found);
  const sides = [...new Set(rows.map((row) => row.variant))].map((name) => {
    const measures = (outcome) => listing(rows.filter((row) => row.variant === name && row.outcome === outcome).map((row) => row.measure));
    return { name: `“${name}”`, ahead: measures("better"), behind: measures("worse") };
  });
  const [test, wins] = ended ? [`the A/B test that ended on ${day(ended)}`, "won"] : ["the A/B test", "wins"];
  const better = sides.filter((side) => side.ahead && !side.behind);
  const mixed = sides.find((side) => side.ahead && side.behind);
  if (warnings.length) return `No winner of ${test} can be named, since its figures cannot be trusted.`;
  if (better.length > 1) return `In ${test}, ${listing(better.map((side) => side.name))} each beat “control”.`;
  if (better.length) return `${better[0].name} ${wins} ${test}, with more ${better[0].ahead} than “control”.`;
  if (mixed) return `There is no clear winner of ${test}: ${mixed.name} has more ${mixed.ahead} than “control”, but less in ${mixed.behind}.`;
  if (sides.every((side) => side.behind)) return `“control” ${wins} ${test}, with ${listing(sides.map((side) => `more ${side.behind} than ${side.name}`))}.`;
  return ended ? `There was no winner of ${test}.` : `There is no winner of ${test} yet: it is too early to tell.`;
}

export function comparisonPanels(found, model, colourOf) {
  const { ended, warnings, rows } = partsOf(found);
  const panels = [...new Set(rows.map((row) => row.variant))].map((variant) => {
    const own = rows.filter((row) => row.variant === variant);
    const sides = [[variant, own[0].users], ["control", own[0].control_users]].map(([name, users]) => {
      const method = !ended && model.variant_methods[name];
      return `“${name}” has ${plural(users, "user")}${method ? ` (${uncapitalised(method)})` : ""}.`;
    });
    const charts = el("div.columns", own.map((row) => comparison(row, colourOf)));
    return panel(`A/B test: ${variant} against control`, sides.join(" "), charts, el("p.quiet", HOW_TO_READ));
  });
  return [warnings.map((text) => el("p.problem", text)), panels];
}

function comparison(row, colourOf) {
  const outcome = row.outcome.replace(" ", "-");
  const sides = [[row.variant, row.value], ["control", row.control_value]];
  const said = row.low === null ? capitalised(row.verdict.slice(row.verdict.indexOf("it is too early"))) : sentence(row);
  return el(
    "article.comparison",
    el("div.heading", el("h4", capitalised(row.measure)), el(`span.verdict.${outcome}`, OUTCOMES[row.outcome])),
    bars(sides.map(([label, value]) => ({ label, value, colour: colourOf(label) }))),
    row.low !== null && difference({ value: row.difference, low: row.low, high: row.high, outcome, description: row.verdict }),
    el("p.quiet", said),
  );
}

function sentence(row) {
  // The interval is symmetric, but nothing that is counted can fall by more than all of it.
  const relative = (amount) => (row.control_value > 0 ? change(Math.max(amount / row.control_value, row.value < 0 ? -Infinity : -1)) : figure(amount));
  const doubt = row.outcome === "too early" ? ", so it may be chance" : "";
  return `${relative(row.difference)} against control. The true difference is likely between ${relative(row.low)} and ${relative(row.high)}${doubt}.`;
}
