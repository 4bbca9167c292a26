// Text from the catalogue only ever goes into textContent and attributes, never into HTML.
// Likes and dislikes travel with each request; the page stores no feedback.

const OPERATORS = {
  number: ["<", ">", "=", "<=", ">=", "!="],
  date: [">=", "<", "="],
  category: ["=", "!="],
  list: ["has", "lacks"],
  text: ["has", "lacks"],
};

const $ = (id) => document.getElementById(id);
const state = { key: "", user: "", opinions: new Map(), filters: [], similarTo: null, fields: [] };
const latest = {};

/** The answer, or null if it failed or a newer request of the same kind has overtaken it. */
async function ask(kind, path, body) {
  const ticket = (latest[kind] = Symbol());
  const headers = { "Content-Type": "application/json" };
  if (state.key) headers.Authorization = `Bearer ${state.key}`;
  try {
    const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
    const answer = await response.json();
    if (latest[kind] !== ticket) return null;
    $("key-form").hidden = response.status !== 401;
    if (response.ok) return answer;
    $("notes").textContent = response.status === 401 ? "Enter the server's API key." : answer.detail;
  } catch {
    $("notes").textContent = "The server does not answer.";
  }
  return null;
}

function showRows(list, rows) {
  const focused = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...rows.map((row) => rowElement(row, rows)));
  // The button in use has just been replaced, so the keyboard goes on from the same place.
  if (focused >= 0) (list.querySelectorAll("button")[focused] ?? $("search")).focus();
}

function rowElement(row, rows) {
  const element = $("row").content.cloneNode(true);
  const part = (selector) => element.querySelector(selector);
  part(".title").textContent = row.title;
  part(".reason").textContent = row.reason ?? "";
  if (row.score === undefined) {
    part(".scoring").remove();
  } else {
    const comparable = rows.filter((other) => other.source === row.source);
    part("meter").max = Math.max(...comparable.map((other) => other.score), Number.MIN_VALUE);
    part("meter").value = row.score;
    part(".score").textContent = [Number(row.score.toPrecision(3)), row.source].filter((x) => x !== undefined).join(" · ");
  }
  for (const button of element.querySelectorAll("button")) {
    button.setAttribute("aria-label", `${button.textContent}: ${row.title}`);
    button.onclick = () => act(button.dataset.action, row);
  }
  return element;
}

function act(action, row) {
  state.similarTo = action === "similar" ? row : null;
  if (action !== "similar") state.opinions.set(row.item_id, { action, title: row.title });
  $("search").value = "";
  showRows($("found"), []);
  if (action === "similar") $("list-heading").focus();
  refresh();
}

function chip(text, remove) {
  const item = document.createElement("li");
  const button = item.appendChild(document.createElement("button"));
  button.textContent = `${text} ×`;
  button.setAttribute("aria-label", `Remove ${text}`);
  button.onclick = () => {
    remove();
    $("list-heading").focus();
    refresh();
  };
  return item;
}

async function refresh() {
  const { user, filters, similarTo } = state;
  const opinions = [...state.opinions];
  const having = (action) => opinions.filter(([, each]) => each.action === action).map(([id]) => id);
  $("opinions").replaceChildren(
    ...opinions.map(([id, { action, title }]) => chip(`${action === "liked" ? "Like" : "Dislike"}: ${title}`, () => state.opinions.delete(id))),
  );
  $("filters").replaceChildren(...filters.map((text, place) => chip(text, () => filters.splice(place, 1))));
  $("back").hidden = !similarTo;
  $("list-heading").textContent = similarTo ? `Similar to ${similarTo.title}` : user ? `For user ${user}` : "Recommended";
  const answer = await (similarTo
    ? ask("list", `v1/similar?${new URLSearchParams([["item", similarTo.item_id], ["preview", "true"], ...filters.map((text) => ["where", text])])}`)
    : ask("list", "v1/recommend", {
        preview: true,
        user: user || null,
        liked: having("liked"),
        disliked: having("disliked"),
        where: filters,
        diversity: Number($("diversity").value),
      }));
  if (!answer) return;
  $("notes").textContent = (answer.notes ?? []).join(" ");
  showRows($("list"), answer.items);
}

function offerValues() {
  const field = state.fields[$("field").selectedIndex];
  $("filter-form").hidden = !field;
  if (!field) return;
  $("operator").replaceChildren(...OPERATORS[field.kind].map((text) => new Option(text)));
  $("values").replaceChildren(...field.values.map((text) => new Option(text)));
}

async function start() {
  const about = await ask("model", "v1/model");
  if (!about) return;
  state.fields = about.fields.toSorted((one, other) => (one.kind === "text") - (other.kind === "text"));
  $("summary").textContent = `${about.model} · ${about.items.toLocaleString()} items · ${about.users.toLocaleString()} users`;
  $("report").textContent = [about.settings, ...about.report].join("\n");
  $("field").replaceChildren(...state.fields.map((field) => new Option(field.name)));
  offerValues();
  refresh();
}

function onSubmit(id, action) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

onSubmit("key-form", () => {
  state.key = $("key").value.trim();
  start();
});
onSubmit("user-form", () => {
  Object.assign(state, { user: $("user").value.trim(), similarTo: null });
  refresh();
});
onSubmit("filter-form", () => {
  state.filters.push(`${$("field").value} ${$("operator").value} ${$("value").value}`);
  $("value").value = "";
  refresh();
});
$("back").onclick = () => {
  state.similarTo = null;
  $("list-heading").focus();
  refresh();
};
$("search").oninput = async () => {
  const text = $("search").value.trim();
  const answer = text ? await ask("search", `v1/search?${new URLSearchParams({ q: text, k: 5 })}`) : { items: [] };
  if (answer && text === $("search").value.trim()) showRows($("found"), answer.items);
};
$("field").onchange = offerValues;
$("diversity").oninput = refresh;
start();
