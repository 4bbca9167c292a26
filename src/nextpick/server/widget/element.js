// <nextpick-shelves>: it turns its attributes into a question, and shows the answer.

const WORDS = {
  search: "Search",
  found: "Results: {count}",
  nothing: "Nothing found",
  failed: "Search is unavailable",
  previous: "Previous",
  next: "Next",
};
const TYPING = 250; // milliseconds without a key, after which a search is shown
const DONE_TYPING = 1500; // and after which it is logged

const sheet = new CSSStyleSheet(); // which a page's Content-Security-Policy permits, unlike <style>
sheet.replaceSync(STYLE);

let ready = new Promise((resolve) => {
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", resolve);
  else resolve();
});

class Shelves extends HTMLElement {
  static observedAttributes = "placement item item-param basket search q k where shelves key token consent link currency words".split(" ");
  static #isUpdating = false;

  #input = part("input", "search", { type: "search", enterKeyHint: "search", maxLength: 200 });
  #status = part("p", "status", { role: "status" });
  #form = part("form", "form", { role: "search" }, this.#input, this.#status);
  #body = part("div", "shelves");
  #shelves = null; // until the first answer
  #asked; // the newest question with its visitor, as text
  #unlogged; // the question of a search that is shown as a preview
  #logging;
  #timer;
  #stopWatching;

  constructor() {
    super();
    this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
    this.shadowRoot.append(this.#form, this.#body);
    this.#input.oninput = () => this.#after(TYPING, () => this.#load({ preview: true }));
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      this.#load().then(() => this.#logSearch());
    };
  }

  /** The visitor's session, for the page's backend to post a purchase with. */
  get session() {
    return currentVisitor().session;
  }

  /** Ask again, though no attribute has changed. */
  reload() {
    this.#asked = null;
    Shelves.#update();
  }

  /** Post an event such as "cart" or "like". */
  report(event, item) {
    return reportAfterClick(event, String(item));
  }

  connectedCallback() {
    elements.add(this);
    this.attributeChangedCallback();
  }

  disconnectedCallback() {
    elements.delete(this);
  }

  attributeChangedCallback(name, _, value) {
    if (name === "q") this.#input.value = value;
    if (!this.isConnected) return;
    this.#form.hidden = !this.hasAttribute("search");
    this.#input.placeholder = this.#input.ariaLabel = this.#words.search;
    this.#reserve();
    if (this.#shelves && ["link", "currency", "words"].includes(name)) this.#draw();
    Shelves.#update();
  }

  /** Load all elements, once for changes that are made together. */
  static #update() {
    if (Shelves.#isUpdating) return;
    Shelves.#isUpdating = true;
    ready = ready.then(async () => {
      Shelves.#isUpdating = false;
      currentVisitor();
      for (const each of elements) each.#reserve();
      await mergeIfSignedIn();
      // A view that came after the page's lists would count as a click on those that hold its item.
      await Promise.all([...elements].map((each) => each.#item && reportViewOnce(each.#item)));
      for (const each of elements) each.#load();
    });
  }

  #setting(name) {
    return this.getAttribute(name) ?? script.dataset[name];
  }

  get #words() {
    return { ...WORDS, ...parsed(this.#setting("words")) };
  }

  get #item() {
    const name = this.getAttribute("item-param");
    return this.getAttribute("item") ?? (name ? (new URLSearchParams(location.search).get(name) ?? "") : null);
  }

  /** What to ask the server, or null while the item, the basket or the search is empty. */
  get #question() {
    const [placement, ids, k, where] = ["placement", "basket", "k", "where"].map((name) => this.getAttribute(name));
    const basket = ids?.startsWith("[") ? (parsed(ids) ?? []) : ids?.split(",").map((id) => id.trim()).filter(Boolean);
    const q = this.matches("[search], [q]") ? this.#input.value.trim() : null;
    if ([this.#item, basket, q].some((each) => each?.length === 0)) return null;
    const question = { placement, item: this.#item, basket, q, k: Number(k), where: where && [where] };
    return Object.fromEntries(Object.entries(question).filter(([, value]) => value));
  }

  async #load({ preview = false } = {}) {
    const question = this.#question;
    const { session, user } = currentVisitor();
    const asked = JSON.stringify([question, session, user, pageValues("key")[0]]);
    if (asked === this.#asked) return this.#awaitStillness();
    this.#asked = asked;
    this.#unlogged = null;
    this.#body.ariaBusy = true;
    const answer = await Promise.resolve(question ? fetchShelves({ ...question, preview }) : []).catch((error) => error);
    if (asked !== this.#asked) return; // a newer question has overtaken it

    this.#body.ariaBusy = false;
    if (answer instanceof Error) return this.#fail(answer);
    this.#shelves = answer.slice(0, Number(this.getAttribute("shelves")) || undefined);
    this.#unlogged = preview ? question : null;
    this.#draw();
    this.#awaitStillness();
    const count = this.#shelves.flatMap((each) => each.items).length;
    this.#status.textContent = question && filled(count ? this.#words.found : this.#words.nothing, { count });
    this.#tell("load", { shelves: this.#shelves });
  }

  #fail(error) {
    this.#asked = null;
    this.#shelves = [];
    this.#draw();
    this.#status.textContent = this.#words.failed;
    warn(error);
    this.#tell("error", { message: error.message });
  }

  /** Hold the room that the answer will take, so that the page does not jump when it comes. */
  #reserve() {
    if (this.#shelves) return;
    const isKnown = visitor.user || visitor.clicks.some((each) => each.item_id !== this.#item);
    const usual = SHELF_COUNTS[this.getAttribute("placement")]?.[isKnown ? "known" : "newcomer"];
    const count = Number(this.getAttribute("shelves")) || usual || 1;
    const length = this.#question ? Math.min(count, 20) : 0;
    this.#body.replaceChildren(...Array.from({ length }, () => part("div", "shelf placeholder")));
  }

  #draw() {
    const look = { link: this.#setting("link"), currency: this.#setting("currency"), language: this.closest("[lang]")?.lang || undefined };
    const shown = new Map();
    const nodes = this.#shelves.map((shelf) => {
      const cards = shelf.items.map((item) => {
        const card = cardNode(item, shelf.card, look);
        card.onclick = card.onauxclick = (event) => this.#clicked(event, card, item, shelf);
        shown.set(card, { item, shelf });
        return card;
      });
      return shelfNode(shelf, cards, this.#words);
    });
    // The slot shows the element's own content, as a fallback.
    this.#body.replaceChildren(...(nodes.length ? nodes : [document.createElement("slot")]));
    this.#stopWatching?.();
    this.#stopWatching = watchCards(shown, () => !this.#unlogged);
  }

  async #clicked(event, card, item, shelf) {
    if (event.button > 1) return; // the context menu
    const leavesThePage = !(event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
    const isHeld = this.#unlogged && leavesThePage; // until the search has a list_id
    if (isHeld) event.preventDefault();
    if (this.#unlogged) await this.#logSearch();
    reportClick(item.item_id, shelf.list_id);
    const { list_id, placement, card: fields } = shelf;
    const detail = { item, fields, list_id, placement, session: this.session, opensTab: !leavesThePage };
    if (!this.#tell("click", detail)) event.preventDefault();
    else if (isHeld) location.assign(card.href);
  }

  #awaitStillness() {
    if (this.#unlogged?.q === this.#input.value.trim()) this.#after(DONE_TYPING, () => this.#logSearch());
  }

  /** Have the search that is shown logged. The searches on the way to it never are. */
  async #logSearch() {
    const [question, shown] = [this.#unlogged, this.#shelves];
    if (!question) return;
    if (this.#logging?.question !== question) this.#logging = { question, answer: fetchShelves(question).catch(warn) };
    const logged = await this.#logging.answer;
    shown.forEach((shelf, place) => (shelf.list_id = logged?.[place]?.list_id));
    if (this.#unlogged === question) this.#unlogged = null;
  }

  #after(delay, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, delay);
  }

  #tell(name, detail) {
    return this.dispatchEvent(new CustomEvent(`nextpick-${name}`, { detail, bubbles: true, composed: true, cancelable: true }));
  }
}

function parsed(json) {
  try {
    return JSON.parse(json ?? "null");
  } catch (error) {
    warn(error);
  }
}

if (!customElements.get("nextpick-shelves")) customElements.define("nextpick-shelves", Shelves);
