// The pieces that pages are made of. Templates never parse their values, so text stays text.

import htm from "htm";
import { h } from "preact";
import { useAction } from "./hooks.js";

export const html = /** @type {(pieces: TemplateStringsArray, ...values: unknown[]) => import("preact").VNode} */ (
  /** @type {any} */ (htm).bind(h)
);

/** @typedef {import("preact").ComponentChildren} Children */

/** @param {string[]} segments */
export const link = (...segments) => `#/${segments.map(encodeURIComponent).join("/")}`;

/** @param {string[]} segments */
export const go = (...segments) => location.assign(link(...segments));

/** @param {{ title: string, lead?: Children, children: Children }} props */
export const Page = ({ title, lead, children }) => html`
  <header class="page-head"><h1 tabindex="-1">${title}</h1>${lead && html`<p>${lead}</p>`}</header>
  ${children}
`;

/** @param {{ title?: Children, aside?: Children, children: Children }} props */
export const Card = ({ title, aside, children }) => html`
  <section class="card">
    ${title && html`<header><h2>${title}</h2><div class="row">${aside}</div></header>`}
    ${children}
  </section>
`;

/** @param {{ error?: string }} props */
export const Alert = ({ error }) => error && html`<p class="alert" role="alert">${error}</p>`;

/** @param {{ title: string, command?: string, children?: Children }} props */
export const Empty = ({ title, command, children }) => html`
  <div class="empty"><strong>${title}</strong><p>${children}</p>${command && html`<pre>${command}</pre>`}</div>
`;

/** @type {Record<string, string>} */
const TONES = {
  ...Object.fromEntries(["up", "ok", "granted", "completed", "success", "passed"].map((it) => [it, "good"])),
  ...Object.fromEntries(["down", "failing", "revoked", "failed", "error"].map((it) => [it, "bad"])),
  ...Object.fromEntries(["awaiting_approval", "needs_attention"].map((it) => [it, "waiting"])),
  ...Object.fromEntries(["running", "working"].map((it) => [it, "busy"])),
};

/** @param {string} state */
export const toneOf = (state) => TONES[state] ?? "plain";

/** @param {{ state: string }} props */
export const Badge = ({ state }) => html`<span class="badge ${toneOf(state)}">${state.replaceAll("_", " ")}</span>`;

/** @param {{ heads: string[], rows: Children[][] }} props */
export const Table = ({ heads, rows }) => html`
  <div class="scroll" tabindex="0">
    <table>
      <thead><tr>${heads.map((head) => html`<th scope="col">${head}</th>`)}</tr></thead>
      <tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
    </table>
  </div>
`;

/** @typedef {{ href: string, title: string, note?: string, state?: string, isChosen: boolean }} Choice */

/** @param {{ label: string, choices: Choice[] }} props */
export const Choices = ({ label, choices }) => html`
  <nav class="choices" aria-label=${label}>
    ${choices.map(
      ({ href, title, note, state, isChosen }) => html`
        <a key=${href} href=${href} aria-current=${isChosen}>
          <span class="title">${title}</span>${state && html`<${Badge} state=${state} />`}
          ${note && html`<small>${note}</small>`}
        </a>
      `,
    )}
  </nav>
`;

/** @param {{ label: string, hint?: string, children: Children }} props */
export const Field = ({ label, hint, children }) => html`
  <label class="field"><span>${label}</span>${children}${hint && html`<small>${hint}</small>`}</label>
`;

/**
 * A form that shows why it failed. Each submit button's `value` comes as `action`.
 * @param {{ submit: (fields: Record<string, string>, form: HTMLFormElement) => Promise<unknown>,
 *   kind?: string, children: Children }} props
 */
export function Form({ submit, kind = "stack", children }) {
  const { isBusy, error, run } = useAction();
  /** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
  const onSubmit = (event) => {
    event.preventDefault();
    const form = event.currentTarget;
    const entries = [...new FormData(form, event.submitter)].map(([name, value]) => [name, String(value)]);
    if (!isBusy) run(() => submit(Object.fromEntries(entries), form));
  };
  return html`<form class=${kind} aria-busy=${isBusy} onSubmit=${onSubmit}>${children}<${Alert} error=${error} /></form>`;
}

/** @param {{ act: () => Promise<unknown>, children: Children }} props */
export const Action = ({ act, children }) => html`<${Form} kind="row" submit=${act}><button>${children}</button><//>`;

/**
 * @param {string} name
 * @param {string} text
 * @returns {unknown}
 */
export function parseField(name, text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${name} must be JSON.`);
  }
}
