// Each placement in words, with links to its previews and the snippet to paste.

import { el, emptyPanel, panel } from "../dom.js";
import { addressOfView, viewFor } from "../navigation.js";
import { scriptTag, snippet, widgetTag } from "../snippets.js";
import { optionsInWords } from "./options.js";

const PREVIEWS = { list: "List", product: "Product page", cart: "Cart", search: "Search" };
const ROLES = { list: "On a page for the visitor", product: "Beside a product", cart: "Beside the cart", search: "In a search" };
const EXAMPLE = `[home]
k = 8
heading = "Picked for you"

[product]
k = 4
heading = "You may also like"`;

export const placements = {
  name: "Placements",
  async load(state, model) {
    const about = "A placement is one place where lists are shown, such as the home page or the cart, with its own rules.";
    if (!model.placements.length) return { heading: "Placements", about, content: noneYet() };
    const shelves = model.placements.flatMap((name) => model.placement_options[name].shelves);
    const panels = await Promise.all(model.placements.filter((name) => !shelves.includes(name)).map((name) => placementPanel(name, model)));
    return { heading: "Placements", about, content: [scriptPanel(model), panels] };
  },
};

const noneYet = () =>
  emptyPanel(
    "No placements yet",
    "This command writes useful ones for your data, for the home page, a product, the cart and the search:",
    snippet("nextpick placements MODEL", "the command"),
    ["Or start a file called ", el("code", "placements.toml"), " beside the model. The server takes it up by itself."],
    snippet(EXAMPLE, "the example"),
  );

function scriptPanel(model) {
  const isLocal = /^(localhost|127\.|\[::1\])/.test(location.hostname);
  const missing =
    "This server has no public key, without which it refuses the pages of other sites. Set NEXTPICK_API_KEY and NEXTPICK_PUBLIC_KEY, and start it again.";
  return panel(
    "Show them on your site",
    `Put this tag on each page once, and a placement's tag where its lists belong.${isLocal ? " Only this machine reaches this address." : ""}`,
    snippet(scriptTag(model), "the script's tag"),
    el("p.quiet", "Add ", el("code", "data-consent"), " to it once a visitor has agreed to storage. Until then, their lists do not follow them from page to page."),
    !model.public_key && el("p.mistake", missing),
  );
}

/** What holds for all of a placement's shelves is said once. */
async function shelvesInWords(name, view, model) {
  const names = model.placement_options[name].shelves;
  const points = await Promise.all(model.shelf_options[name].map((options) => optionsInWords(options, view, model)));
  const isCommon = (point) => points.length > 1 && points.every((own) => own.some((each) => each.isEqualNode(point)));
  const [common, own] = [points[0].filter(isCommon), points.map((each) => each.filter((point) => !isCommon(point)))];
  return [
    names.length > 1 && el("p", "No product is on two of these shelves, and one with under 3 items is left out.", common.length > 0 && " Each of them:"),
    common.length > 0 && el("ul.points", common),
    el("ol.columns", names.map((shelf, place) => el("li.shelf", el("h4", shelf), el("ul.points", own[place])))),
  ];
}

async function placementPanel(name, model) {
  const view = viewFor(name, model);
  const options = model.placement_options[name];
  const preview = ([target, label]) =>
    el(target === view ? "a.button.primary" : "a.button", { href: addressOfView(target, model, { placement: name }), "aria-label": `Preview ${name} as: ${label}` }, label);
  return el(
    "section.panel.placement",
    el("div", el("h3", name), el("p.quiet", ROLES[view])),
    options.shelves.length ? await shelvesInWords(name, view, model) : el("ul.points", await optionsInWords(options, view, model)),
    snippet(widgetTag(name, view), `the tag of ${name}`),
    el("div.actions", el("span.quiet", "Preview as"), Object.entries(PREVIEWS).map(preview)),
  );
}
