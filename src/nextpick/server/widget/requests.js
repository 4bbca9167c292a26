// What the widget asks the server, and what it tells it.

const PATIENCE = 5000; // milliseconds
const REMEMBERED_CLICKS = 20;
const NO_ANSWER = "No answer. A page on another origin needs a server with both API keys.";
const viewed = new Set();

async function post(route, body) {
  const sentToken = token;
  const bearer = token ?? pageValues("key").find(Boolean);
  const answer = await fetch(new URL(route, script.src), {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(bearer && { Authorization: `Bearer ${bearer}` }) },
    body: JSON.stringify(body),
    keepalive: route === "events", // or leaving the page would cancel a click
    signal: AbortSignal.timeout(PATIENCE),
  }).catch(() => Promise.reject(new Error(NO_ANSWER)));
  if (answer.ok) return answer.json();

  const isExpired = answer.status === 401 && Boolean(sentToken);
  if (isExpired && !refusedTokens.has(sentToken)) {
    refusedTokens.add(sentToken);
    document.dispatchEvent(new CustomEvent("nextpick-expired"));
  }
  const { detail = answer.statusText } = await answer.json().catch(() => ({}));
  throw Object.assign(new Error(detail), { isExpired });
}

/** Post a body that is made from the session. After an expired token, post it without one. */
async function postAsVisitor(route, bodyFor) {
  const { session, user } = currentVisitor();
  if (!user) remember({ needsMerging: true });
  try {
    return await post(route, bodyFor(session));
  } catch (error) {
    if (error.isExpired) return postAsVisitor(route, bodyFor);
    throw error;
  }
}

async function fetchShelves(question) {
  return (await postAsVisitor("shelves", (session) => ({ ...question, session }))).shelves;
}

function report(events) {
  return postAsVisitor("events", (session) => events.map((each) => ({ ...each, session }))).catch(warn);
}

function reportClick(item_id, list_id) {
  remember({ clicks: [{ item_id, list_id }, ...currentVisitor().clicks].slice(0, REMEMBERED_CLICKS) });
  report([{ event: "click", item_id, list_id }]);
}

/** Report an event with the list on which its item was clicked, where the two count as one click. */
function reportAfterClick(event, item_id) {
  return report([{ event, item_id, ...currentVisitor().clicks.find((each) => each.item_id === item_id) }]);
}

function reportViewOnce(item_id) {
  const view = `${currentVisitor().session} ${item_id}`;
  if (!viewed.has(view) && viewed.add(view)) return reportAfterClick("view", item_id);
}

/** Give a user who has just signed in what they did as a visitor. */
async function mergeIfSignedIn() {
  const { session, user, needsMerging } = currentVisitor();
  if (!user || !needsMerging) return;
  try {
    await post("users/merge", { from: session });
    remember({ needsMerging: false });
  } catch (error) {
    if (error.isExpired) remember({ user: null }); // nobody has signed in, so the session goes on
    else warn(error);
  }
}

function warn(error) {
  console.warn(`nextpick: ${error.message}`);
}
