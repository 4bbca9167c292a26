// A list is replaced under the pointer and the keyboard. These keep that from doing harm.

import { $ } from "./dom.js";

const DOUBLE_CLICK_MS = 400;
const SAME_SPOT_PX = 12;
const CONTROLS = "a, button, select, summary";

/** The second half of a double click, or a held key, would hit whatever has moved into place. */
export function ignoreRepeatedPresses() {
  let last = null;
  function onClick(event) {
    if (event.detail === 0) return; // by keyboard
    // Not every phone counts taps in `detail`.
    const isQuick = last && event.timeStamp - last.timeStamp < DOUBLE_CLICK_MS;
    const isNear = last && Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < SAME_SPOT_PX;
    if (isNear && (event.detail > 1 || isQuick)) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      last = event.target.closest("a, button") ? event : null;
    }
  }
  function onKey(event) {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  }
  document.addEventListener("click", onClick, true);
  document.addEventListener("keydown", onKey, true);
}

/** If `draw` removes the control in use, the keyboard goes on from the same place. */
export function keepingFocus(draw) {
  const used = document.activeElement;
  const area = used.closest("#tabs, #found, #opinions, #person, #lead, #filters, #view, #problem");
  const place = area && [...area.querySelectorAll(CONTROLS)].indexOf(used);
  draw();
  if (used.isConnected || !area) return;
  const successor = { found: $("search"), person: $("user") }[area.id] ?? area.querySelectorAll(CONTROLS)[place];
  // Focusing a text box by touch would bring up the keyboard over the new list.
  const isUnwanted = successor?.matches("input") && matchMedia("(pointer: coarse)").matches;
  (successor && !isUnwanted ? successor : $("heading")).focus({ preventScroll: true });
}
