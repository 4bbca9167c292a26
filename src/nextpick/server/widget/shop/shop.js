// The storefront's three views. The widget makes every list, and does all the tracking.

const [search, consent, cartLink, main] = ["#search", "#consent", "#cart", "main"].map((each) => document.querySelector(each));
const cart = new Map(); // titles by id

function node(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function shelves(attributes) {
  const made = node("nextpick-shelves", {}, node("p", { className: "quiet" }, "There is nothing to suggest here."));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** A browser cannot look an item up, so what is known of it comes from the card that was clicked. */
function productView(id, { item = { title: `Item ${id}` }, fields = { details: [] } }) {
  const facts = [...fields.details, fields.price].flatMap((name) => item[name] ?? []).join(" · ");
  const button = node("button", {}, cart.has(id) ? "In your cart" : "Add to cart");
  button.onclick = () => {
    if (!cart.has(id)) search.report("cart", id);
    cart.set(id, item.title ?? id);
    go("?cart");
  };
  const about = node("div", {}, node("h1", {}, item.title ?? id), node("p", { className: "quiet" }, facts));
  return [node("article", {}, about, button), shelves({ placement: "product", item: id })];
}

function cartView() {
  const lines = [...cart].map(([id, title]) => {
    const onclick = () => {
      search.report("remove_from_cart", id);
      cart.delete(id);
      show();
    };
    return node("li", {}, title, node("button", { className: "plain", onclick }, "Remove"));
  });
  const heading = node("h1", {}, cart.size ? "Your cart" : "Your cart is empty");
  const basket = JSON.stringify([...cart.keys()]);
  return [node("article", {}, node("div", {}, heading, node("ul", {}, ...lines))), shelves({ placement: "cart", basket })];
}

function show() {
  const asked = new URLSearchParams(location.search);
  cartLink.textContent = `Cart (${cart.size})`;
  search.setAttribute("q", "");
  if (asked.get("item")) main.replaceChildren(...productView(asked.get("item"), history.state ?? {}));
  else if (asked.has("cart")) main.replaceChildren(...cartView());
  else main.replaceChildren(shelves({ placement: "home" }));
}

// The page is never left, so the session and the cart last without anything being stored.
function go(query, clicked) {
  history.pushState(clicked, "", `/shop${query}`);
  show();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("popstate", show);
addEventListener("nextpick-click", (event) => {
  const { item, fields, opensTab } = event.detail;
  if (opensTab) return;
  event.preventDefault();
  go(`?item=${encodeURIComponent(item.item_id)}`, { item, fields });
});
for (const link of [cartLink, document.querySelector("#home")]) {
  link.onclick = (event) => {
    event.preventDefault();
    go(link.search);
  };
}
show();

consent.onchange = () => search.toggleAttribute("consent", consent.checked);
consent.checked = "nextpick" in localStorage; // which the widget writes only with consent
consent.onchange();
