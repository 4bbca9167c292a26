// Text to copy: examples, and the widget's tags.

import { el } from "./dom.js";

const SAID_MS = 1500;
const ATTRIBUTES = { list: "", product: ' item="ITEM_ID"', cart: ' basket="ID,ID"', search: " search" };

export const addressOf = (path) => new URL(path, location.href).href;
const escaped = (text) => text.replace(/[&"<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export const scriptTag = (model) =>
  `<script src="${escaped(addressOf("v1/widget.js"))}" data-key="${escaped(model.public_key ?? "PUBLIC_KEY")}" defer></script>`;

export const widgetTag = (placement, view) => `<nextpick-shelves placement="${escaped(placement)}"${ATTRIBUTES[view]}></nextpick-shelves>`;

export function snippet(text, name) {
  const code = el("pre", text);
  async function copy({ target }) {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // a page without https has no clipboard
      target.textContent = "Selected";
    }
    setTimeout(() => (target.textContent = "Copy"), SAID_MS);
  }
  return el("div.snippet", code, el("button", { type: "button", "aria-label": `Copy ${name}`, onclick: copy }, "Copy"));
}
