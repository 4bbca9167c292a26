// Following the server: what is wrong with it, and whether a view has grown stale.

import * as api from "./api.js";
import { $, el, update } from "./dom.js";

const LEAST_PAUSE_MS = 2000;
const REST = 20; // times as long as a turn took, so that an open tab is no burden to the server

let revision = null;

/** Shows the server's troubles, and tells whether anything has changed since the last call. */
export async function look() {
  const status = await api.status().catch((error) => ({
    revision: null,
    troubles: error.status === 0 ? [{ summary: "There is no connection to the server.", reason: "This page will go on once it is back." }] : [],
  }));
  update($("troubles"), status.troubles.map(({ summary, reason }) => el("div.problem", el("strong", summary), el("p", reason))));
  const hasChanged = status.revision !== revision;
  revision = status.revision;
  return hasChanged;
}

/** Calls `turn` again and again, while someone can see the page. */
export async function keepCalling(turn) {
  for (let pause = LEAST_PAUSE_MS; ; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const start = performance.now();
    if (!document.hidden && !$("main").hidden) await turn().catch(reportError);
    pause = Math.min(Math.max(LEAST_PAUSE_MS, REST * (performance.now() - start)), 30 * LEAST_PAUSE_MS);
  }
}
