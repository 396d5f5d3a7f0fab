// The terminals, one of them live.

import { useEffect, useRef, useState } from "preact/hooks";
import { call, path, post, socket } from "../api.js";
import { useResource } from "../hooks.js";
import { Action, Alert, Card, Choices, Empty, Form, Page, go, html, link } from "../ui.js";

/**
 * @typedef {{ session_id: string, title: string, cwd: string, running: boolean, processing: boolean,
 *   needs_attention: boolean, dormant: boolean }} Session
 */

/** Below the size of a message that the node takes. */
const MAX_INPUT = 64 << 10;

/** @param {Session} session */
function stateOf({ running, processing, needs_attention, dormant }) {
  if (!running) return dormant ? "dormant" : "exited";
  return needs_attention ? "needs_attention" : processing ? "working" : "idle";
}

/**
 * Gives the function that disconnects it.
 * @param {HTMLElement} place
 * @param {string} id
 * @param {(reason: string) => void} ended
 */
async function attach(place, id, ended) {
  const [{ Terminal }, { FitAddon }] = await Promise.all([import("@xterm/xterm"), import("@xterm/addon-fit")]);
  const { fontFamily, color, backgroundColor } = getComputedStyle(place);
  const terminal = new Terminal({ fontFamily, fontSize: 13, theme: { foreground: color, background: backgroundColor } });
  const fitting = new FitAddon();
  terminal.loadAddon(fitting);
  terminal.open(place);
  fitting.fit();
  // Tab belongs to the shell, so the keyboard needs another way out.
  terminal.attachCustomKeyEventHandler((event) => {
    const isLeaving = event.key === "Escape" && event.shiftKey;
    if (isLeaving) document.querySelector("h1")?.focus();
    return !isLeaving;
  });

  const wire = socket(path`/api/sessions/${id}/attach` + `?cols=${terminal.cols}&rows=${terminal.rows}`);
  const send = (/** @type {string | Uint8Array<ArrayBuffer>} */ data) => wire.readyState === WebSocket.OPEN && wire.send(data);
  let reason = "The connection has ended.";
  wire.onmessage = ({ data }) => {
    if (typeof data === "string") reason = `It has exited with ${JSON.parse(data).code}.`;
    else terminal.write(new Uint8Array(data));
  };
  wire.onclose = () => ended(reason);
  terminal.onData((text) => {
    const typed = new TextEncoder().encode(text);
    for (let at = 0; at < typed.length; at += MAX_INPUT) send(typed.subarray(at, at + MAX_INPUT));
  });
  terminal.onResize(({ cols, rows }) => send(JSON.stringify({ type: "resize", cols, rows })));
  const watching = new ResizeObserver(() => fitting.fit());
  watching.observe(place);
  return () => {
    wire.onclose = null;
    watching.disconnect();
    wire.close();
    terminal.dispose();
  };
}

/** @param {{ session: Session, closed: () => void }} props */
function Screen({ session: { session_id: id, title, cwd }, closed }) {
  const place = useRef(/** @type {HTMLElement | null} */ (null));
  const [ending, setEnding] = useState("");
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    setEnding("");
    const attached = place.current && attach(place.current, id, setEnding);
    return () => void attached?.then((detach) => detach());
  }, [attempt]);
  const close = async () => {
    if (!confirm(`End "${title}" and all that runs in it?`)) return;
    await call("DELETE", path`/api/sessions/${id}`);
    closed();
  };
  return html`
    <${Card} title=${title} aside=${html`<${Action} act=${close}>Close<//>`}>
      <div class="screen"><div ref=${place}></div></div>
      ${ending
        ? html`<p class="row" role="status">${ending} <button onClick=${() => setAttempt(attempt + 1)}>Reconnect</button></p>`
        : html`<small><code>${cwd}</code> · Shift-Esc leaves the terminal.</small>`}
    <//>
  `;
}

/** @param {{ within: string[] }} props */
export function Terminals({ within: [id] }) {
  const { data, error, reload } = useResource("/api/sessions", 2);
  /** @type {Session[]} */
  const sessions = data ?? [];
  // Attaching resizes a terminal and wakes a dormant one, so none is shown unasked.
  const shown = sessions.find((it) => it.session_id === id);
  const start = async (/** @type {Record<string, string>} */ { model, cwd }) => {
    go("terminals", (await post("/api/sessions", { model, cwd: cwd || undefined })).session_id);
    reload();
  };
  const choices = sessions.map((it) => ({
    href: link("terminals", it.session_id),
    title: it.title,
    note: it.cwd,
    state: stateOf(it),
    isChosen: it === shown,
  }));
  const advice = sessions.length > 0 ? "Choose a terminal" : "No terminals";
  return html`
    <${Page} title="Terminals">
      <${Alert} error=${error} />
      <${Form} kind="row" submit=${start}>
        <select name="model" aria-label="Program">
          <option value="none">Shell</option><option>codex</option><option>claude</option><option>agy</option>
        </select>
        <input name="cwd" aria-label="Folder" placeholder="Folder, or else your home" />
        <button>Start</button>
      <//>
      <div class=${sessions.length > 0 ? "split" : "stack"}>
        <${Choices} label="Terminals" choices=${choices} />
        ${shown
          ? html`<${Screen} key=${id} session=${shown} closed=${reload} />`
          : data && html`<${Card}><${Empty} title=${advice}>Start a shell or a coding agent above. It outlives this page, and the node.<//><//>`}
      </div>
    <//>
  `;
}
