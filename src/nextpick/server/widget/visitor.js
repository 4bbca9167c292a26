// Who is looking at the page. All of its elements share one session, key, token and consent.

// A module has no currentScript.
const script = document.currentScript ?? document.querySelector('script[src*="/v1/widget.js"]');
const elements = new Set();
const refusedTokens = new Set();
const STORED_AS = "nextpick";

let visitor = newVisitor();
let mayStore = false;
let token;

function newVisitor() {
  // crypto.randomUUID() is missing from pages that are served over plain http.
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const session = Array.from(bytes, (each) => each.toString(16).padStart(2, "0")).join("");
  return { session, user: null, needsMerging: false, clicks: [] };
}

/** The values that the elements and the script tag give to an attribute. */
function pageValues(name) {
  const values = [...elements].map((each) => each.getAttribute(name));
  return [...values, script.dataset[name]].filter((each) => typeof each === "string");
}

/** The visitor, brought in line with what the page now says of consent and of a token. */
function currentVisitor() {
  if (!elements.size) return visitor; // an app that is between two views has said nothing

  // Silence erases nothing, since a page may learn of the consent only after it has loaded.
  const consents = pageValues("consent");
  const isWithdrawn = mayStore && (!consents.length || consents.includes("false"));
  if (isWithdrawn) visitor = newVisitor();
  if (isWithdrawn || consents.includes("false")) withStorage((all) => all.removeItem(STORED_AS));
  mayStore = consents.length > 0 && !consents.includes("false");
  const stored = mayStore && withStorage((all) => JSON.parse(all.getItem(STORED_AS)));
  if (stored?.session && Array.isArray(stored.clicks)) visitor = stored;

  token = pageValues("token").find((each) => !refusedTokens.has(each) && userOf(each));
  const user = token ? userOf(token) : null;
  if (visitor.user && visitor.user !== user) visitor = newVisitor();
  return remember({ user });
}

function remember(changes) {
  Object.assign(visitor, changes);
  if (mayStore) withStorage((all) => all.setItem(STORED_AS, JSON.stringify(visitor)));
  return visitor;
}

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // blocked or full, so the session lasts as long as the page
  }
}

/** Whom a token claims to act for, so that a renewed one is not taken for another user's. */
function userOf(jwt) {
  try {
    return String(JSON.parse(atob(jwt.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))).sub);
  } catch {
    return null;
  }
}
