// Shelves and cards as DOM nodes. Whatever comes from the catalogue is set as text, never as HTML.

/** An element that a page can style as ::part(NAME). */
function part(tag, name, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.setAttribute("part", name);
  node.append(...children.filter(Boolean));
  return node;
}

function shelfNode({ heading }, cards, words) {
  const row = part("ul", "row", {}, ...cards.map((each) => part("li", "place", {}, each)));
  // The keyboard has the arrow keys, so these buttons are no stops for Tab.
  const [back, on] = [[words.previous, -1], [words.next, 1]].map(([ariaLabel, way]) => {
    const isLeftwards = () => way > 0 === row.matches(":dir(rtl)");
    const onclick = () => row.scrollBy({ left: (isLeftwards() ? -0.8 : 0.8) * row.clientWidth });
    return part("button", "arrow", { ariaLabel, onclick, tabIndex: -1 }, way > 0 ? "›" : "‹");
  });
  row.onscroll = () => {
    back.disabled = Math.abs(row.scrollLeft) < 2;
    on.disabled = Math.abs(row.scrollLeft) > row.scrollWidth - row.clientWidth - 2;
  };
  new ResizeObserver(row.onscroll).observe(row);
  row.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key] * (row.matches(":dir(rtl)") ? -1 : 1);
    const next = cards[cards.indexOf(event.target) + step];
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    next.focus();
  };
  const top = part("header", "top", {}, heading && part("h2", "heading", {}, heading), back, on);
  return part("section", "shelf", { ariaLabel: heading || null }, top, row);
}

function cardNode(item, fields, { link, currency, language }) {
  const href = webAddress(link ? filled(link, item) : first(item[fields.link]));
  const src = webAddress(first(item[fields.picture]));
  const title = part("span", "title", { dir: "auto" }, String(item.title ?? item.item_id));
  const onerror = ({ target }) => target.remove();
  const picture = src && part("img", "picture", { alt: "", loading: "lazy", referrerPolicy: "no-referrer", onerror, src });
  const cover = part("span", "cover", {}, picture || title);
  cover.style.setProperty("--hue", hueOf(title.textContent));
  const details = fields.details.flatMap((name) => item[name] ?? []).join(" · ");
  const price = first(item[fields.price]);
  return part(
    "a",
    "card",
    { href: href ?? `?item=${encodeURIComponent(item.item_id)}` },
    cover,
    picture && title,
    fields.details.length && part("span", "details", { dir: "auto" }, details),
    fields.price && part("span", "price", {}, money(price ?? "", currency, language)),
    item.reason && part("span", "reason", { title: item.reason }, item.reason),
  );
}

const first = (value) => (Array.isArray(value) ? value[0] : value);

/** A template with the item's fields in the place of {names}, or null if the item lacks one. */
function filled(template, item) {
  let isWhole = true;
  const text = template.replace(/\{(.+?)\}/g, (_, name) => {
    isWhole &&= first(item[name]) != null;
    return encodeURIComponent(first(item[name]));
  });
  return isWhole ? text : null;
}

/** The address in full if it is http or https, and otherwise null. */
function webAddress(text) {
  try {
    const { href, protocol } = new URL(text, document.baseURI);
    return text && /^https?:$/.test(protocol) ? href : null;
  } catch {
    return null;
  }
}

function money(amount, currency, language) {
  if (typeof amount !== "number") return String(amount);
  const style = currency ? { style: "currency", currency } : { minimumFractionDigits: amount % 1 ? 2 : 0 };
  try {
    return amount.toLocaleString(language, style);
  } catch {
    return `${amount} ${currency ?? ""}`; // a currency such as "points", or a mistyped language
  }
}

const hueOf = (text) => [...text].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0)) % 359, 0);
