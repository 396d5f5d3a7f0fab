// Numbers, times and ids as people read them.

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  const scaled = count / 1000 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} millis */
export function span(millis) {
  if (millis < 10) return `${+millis.toFixed(1)} ms`;
  if (millis < 1e3) return `${Math.round(millis)} ms`;
  if (millis < 120e3) return `${Math.round(millis / 1e3)} s`;
  if (millis < 7200e3) return `${Math.round(millis / 60e3)} min`;
  return millis < 172800e3 ? `${Math.round(millis / 3600e3)} h` : `${Math.round(millis / 86400e3)} days`;
}

/** @param {string} time */
export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/**
 * @param {string} text
 * @param {number} length
 */
export const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** @param {unknown} value */
export const pretty = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/**
 * What to call a peer: the operator's alias for it, or in quotes the name that it gives itself.
 * @param {string} id
 * @param {Record<string, string>} aliases
 * @param {string} [ownName]
 */
export function peerName(id, aliases, ownName) {
  const alias = Object.keys(aliases).find((name) => aliases[name] === id);
  return alias ?? (ownName ? `“${ownName}”` : clip(id, 9));
}
