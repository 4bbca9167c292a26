// The controls above a list: its placement, filters and variety.

import { currentState, go, without } from "./address.js";
import * as api from "./api.js";
import { chip } from "./cards.js";
import { $, fill, isPhone, onSubmit, update } from "./dom.js";
import { fieldName } from "./format.js";

const PRESENCE = { "is known": "is known", "is blank": "is blank" };
const WORDS = { has: "has", lacks: "lacks", ...PRESENCE };
const TESTS = {
  number: { "<": "is below", ">": "is above", "<=": "is at most", ">=": "is at least", "=": "is", "!=": "is not", ...PRESENCE },
  date: { ">=": "is from", "<": "is before", "=": "is in", ...PRESENCE },
  category: { "=": "is", "!=": "is not", ...PRESENCE },
  list: WORDS,
  text: WORDS,
};
const EXAMPLES = { number: "4.5", date: "2024-01-31" };

let fields = [];

export function startControls() {
  $("controls").open = !isPhone();
  $("placement").onchange = () => go({ placement: $("placement").value, more: "" });
  $("variety").onchange = () => go({ variety: Number($("variety").value) ? $("variety").value : "" });
  $("field").onchange = offerTests;
  $("operator").onchange = offerValue;
  onSubmit("filter-form", addFilter);
}

export function showControls(state, model, { hasVariety }) {
  // One that the server lacks is listed too, so that it can be changed.
  const placements = new Set([...model.placements, state.placement].filter(Boolean));
  update($("placement"), new Option("None", ""), [...placements].map((name) => new Option(name, name)));
  $("placement").value = state.placement;
  $("placement-choice").hidden = !placements.size;
  if (!$("variety").matches(":active")) $("variety").value = state.variety || 0;
  $("variety-choice").hidden = !hasVariety;
  update($("filters"), state.where.map((text) => chip(text, { where: without(state.where, text) })));
  offerFields(model);
}

function offerFields(model) {
  const names = new Set([...model.card.fields, ...model.fields.map((field) => field.name)]);
  const offered = [...names].map((name) => model.fields.find((field) => field.name === name));
  $("filter-form").hidden = !offered.length;
  if (JSON.stringify(offered) === JSON.stringify(fields)) return; // keep what is half typed
  fields = offered;
  fill($("field"), fields.map(({ name }) => new Option(fieldName(name), name)));
  if (fields.length) offerTests();
}

function offerTests() {
  const { kind, values } = fields[$("field").selectedIndex];
  fill($("operator"), Object.entries(TESTS[kind]).map(([test, words]) => new Option(words, test)));
  fill($("values"), values.map((text) => new Option(text)));
  const example = values[0] ?? EXAMPLES[kind];
  $("value").placeholder = example ? `e.g. ${example}` : "";
  offerValue();
}

function offerValue() {
  $("value").disabled = $("operator").value in PRESENCE;
}

/** The server reads it first, so that a mistake never becomes a part of the address. */
async function addFilter() {
  const parts = [$("field").value, $("operator").value, $("value").disabled ? "" : $("value").value];
  const text = parts.join(" ").trim();
  const where = () => [...without(currentState().where, text), text];
  fill($("filter-problem"));
  try {
    await api.recommend({ k: 1, where: where() });
  } catch (error) {
    if (error.status === 422) {
      fill($("filter-problem"), `The filter was not added. ${error.message}`);
      return $("filter-problem").scrollIntoView({ block: "nearest" });
    }
    // Any other failure is not the filter's, and the list will report it.
  }
  $("value").value = "";
  go({ where: where() });
}
