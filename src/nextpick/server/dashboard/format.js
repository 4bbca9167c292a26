// Numbers and names as people write them.

const written = (value, options) => value.toLocaleString("en", options);

export const count = (value) => written(value, { maximumFractionDigits: 0 });
/** With cents, unless it is too large for them to matter. */
export const amount = (value) => (Number.isInteger(value) || Math.abs(value) >= 10_000 ? count(value) : written(value, { minimumFractionDigits: 2, maximumFractionDigits: 2 }));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Three digits, but never fewer than the whole part has. */
export function figure(value) {
  if (value === null) return "–";
  return Math.abs(value) >= 100 ? count(value) : written(value, { maximumSignificantDigits: 3 });
}

export const percent = (share) => `${figure(100 * share)}%`;

export function change(share) {
  const digits = Math.abs(share) < 0.1 ? 1 : 0;
  return written(share, { style: "percent", signDisplay: "exceptZero", maximumFractionDigits: digits }).replace("-", "−");
}

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const uncapitalised = (text) => text.charAt(0).toLowerCase() + text.slice(1);
export const fieldName = (name) => capitalised(name.replaceAll("_", " "));
export const listing = (words) => new Intl.ListFormat("en-GB").format(words);

export function day(text, withYear = true) {
  const options = { day: "numeric", month: "short", year: withYear ? "numeric" : undefined, timeZone: "UTC" };
  return new Date(text).toLocaleDateString("en-GB", options);
}

export const isBlank = (value) => value === null || value === undefined || value.length === 0;

export function fieldValue(name, value) {
  if (isBlank(value)) return "–";
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value !== "number") return String(value);
  if (value !== 0 && Math.abs(value) < 0.01) return figure(value);
  // Without separators, since the number may be a year or a barcode.
  const least = /price|cost/i.test(name) ? 2 : 0;
  return written(value, { useGrouping: false, minimumFractionDigits: least, maximumFractionDigits: 3 });
}
