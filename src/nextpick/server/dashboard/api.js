// Asking the server. Nothing here writes, and every list is a preview, which is not logged.

const REMEMBERED_MS = 20_000;
const LONGEST_WAIT_MS = 60_000;

let key = "";
const remembered = new Map();

/** With the status 0 where there was no answer. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function useKey(text) {
  key = text;
  forget();
}

export const hasKey = () => key !== "";
export const forget = () => remembered.clear();

async function ask(path, body) {
  // fetch() throws on such a header, which would look like a stopped server.
  if (/[^\x20-\xff]/.test(key)) throw new Refusal("Not a key.", 401);
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(LONGEST_WAIT_MS),
  }).catch(() => {
    throw new Refusal("The server does not answer. Check that it is running.", 0);
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw new Refusal(answer?.detail ?? `The server's answer cannot be read (status ${response.status}).`, response.status);
}

/** For what each click would otherwise ask again. */
function askOnce(path) {
  if (!remembered.has(path)) {
    const answer = ask(path);
    const drop = () => remembered.get(path) === answer && remembered.delete(path);
    answer.then(() => setTimeout(drop, REMEMBERED_MS), drop);
    remembered.set(path, answer);
  }
  return remembered.get(path);
}

function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs);
}

function orIfUnknown(standIn) {
  return (error) => {
    if (error.status !== 422) throw error;
    return standIn(error.message);
  };
}

export const status = () => ask("status");
export const model = () => askOnce("model");
export const results = (hours) => ask(`results?${query({ window: hours })}`);
export const search = (options) => ask(`search?${query({ ...options, preview: true })}`);
export const recommend = (options) => ask("recommend", { ...options, preview: true });
export const shelves = (options) => ask("shelves", { ...options, preview: true });
export const similar = (options) => ask(`similar?${query({ ...options, preview: true })}`);
export const user = (id) => askOnce(`users?${query({ user: id })}`).catch(orIfUnknown(() => null));

/** An item's fields, which a list's placement may not show. If there are none, `absence` says why. */
export const item = (id, title = id) =>
  askOnce(`items?${query({ item: id })}`).catch(orIfUnknown((absence) => ({ item_id: id, title, absence })));

export const items = (ids) => Promise.all(ids.map((id) => item(id)));
