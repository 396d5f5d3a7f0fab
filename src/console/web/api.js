// Calls to the node, under the operator's key. The key lasts as long as the tab.

const KEY = "sapwood-key";

/** @returns {string | null} */
export const storedKey = () => sessionStorage.getItem(KEY);

/** @param {string | null} key */
export function storeKey(key) {
  if (key === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, key);
  dispatchEvent(new Event("hashchange"));
}

/**
 * A path in which each value is one segment.
 * @param {TemplateStringsArray} pieces
 * @param {string[]} values
 */
export const path = (pieces, ...values) => String.raw(pieces, ...values.map(segment));

/**
 * A browser would resolve dots, even encoded ones, and so take the key to another route.
 * @param {string} value
 */
function segment(value) {
  if (value === "." || value === "..") throw new Error(`"${value}" is not a name.`);
  return encodeURIComponent(value);
}

/** @typedef {{ body?: unknown, signal?: AbortSignal, key?: string }} Options */

/**
 * Gives only a successful response.
 * @param {string} method
 * @param {string} target
 * @param {Options} options
 */
async function send(method, target, { body, signal, key }) {
  const headers = { "X-API-Key": key ?? storedKey() ?? "", "Content-Type": "application/json" };
  const request = { method, headers, signal, body: body === undefined ? null : JSON.stringify(body) };
  const response = await fetch(target, request).catch(() => {
    throw new Error("The node does not answer. Is it running?");
  });
  if (response.ok) return response;
  // On a relayed call, a 401 is the far server's.
  if (response.status === 401 && !target.startsWith("/mcp/")) storeKey(null);
  throw new Error(reason(await response.text()) || `The node answered ${response.status}.`);
}

/**
 * Each API has the reason for an error in a member of its own.
 * @param {string} text
 * @returns {string}
 */
function reason(text) {
  try {
    const { message, detail, error } = JSON.parse(text);
    return String(message ?? detail?.message ?? detail ?? error?.message ?? error ?? text);
  } catch {
    return text.trim();
  }
}

/**
 * @param {string} method
 * @param {string} target
 * @param {Options} options
 * @returns {Promise<any>}
 */
export async function call(method, target, options = {}) {
  const text = await (await send(method, target, options)).text();
  return text ? JSON.parse(text) : null;
}

/**
 * @param {string} target
 * @param {unknown} body
 */
export const post = (target, body = {}) => call("POST", target, { body });

/**
 * The events of one of the platform's streams.
 * @param {string} method
 * @param {string} target
 * @param {Options} options
 * @returns {AsyncGenerator<any>}
 */
export async function* events(method, target, options) {
  const { body } = await send(method, target, options);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk; (chunk = (await reader?.read())?.value) !== undefined; ) {
    const lines = (unread + chunk).split("\n");
    unread = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

/**
 * A browser cannot put a header on a WebSocket, so the key goes as a second protocol.
 * @param {string} target
 */
export function socket(target) {
  const url = new URL(target, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const opened = new WebSocket(url, ["sapwood", storedKey() ?? "none"]);
  opened.binaryType = "arraybuffer";
  return opened;
}
