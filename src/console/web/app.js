// The frame around the pages. The part of the URL after `#` says which is shown.

import { render } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { storeKey, storedKey } from "./api.js";
import { messageOf } from "./hooks.js";
import { Agents } from "./pages/agents.js";
import { Mesh } from "./pages/mesh.js";
import { Sandboxes } from "./pages/sandboxes.js";
import { Services } from "./pages/services.js";
import { SignIn, redeemTicket } from "./pages/sign-in.js";
import { Terminals } from "./pages/terminals.js";
import { Workflows } from "./pages/workflows.js";
import { Alert, html, link } from "./ui.js";

const PAGES = Object.entries({ Mesh, Services, Agents, Workflows, Sandboxes, Terminals });

function place() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/**
 * What a peer or a user wrote may be in a shape that a page does not expect.
 * @param {{ children: import("./ui.js").Children }} props
 */
function Contained({ children }) {
  const [error, reset] = useErrorBoundary();
  useEffect(() => reset(), [location.hash]);
  return error ? html`<${Alert} error="This page cannot be shown: ${messageOf(error)}" />` : children;
}

/** @param {{ refusal?: string }} props */
function App({ refusal }) {
  const [[name, ...within], setPlace] = useState(place);
  const [title, View] = PAGES.find(([title]) => title.toLowerCase() === name) ?? PAGES[0];
  useEffect(() => addEventListener("hashchange", () => setPlace(place())), []);
  useEffect(() => void (document.title = `${title} · Sapwood`), [title]);
  if (!storedKey()) return html`<${SignIn} refusal=${refusal} />`;
  const entry = (/** @type {string} */ page) =>
    html`<a href=${link(page.toLowerCase())} aria-current=${page === title && "page"}>${page}</a>`;
  return html`
    <button class="skip" onClick=${() => document.querySelector("h1")?.focus()}>Skip to the page</button>
    <aside class="side">
      <div class="brand"><img src="/console/icon.svg" alt="" />Sapwood</div>
      <nav aria-label="Pages">${PAGES.map(([page]) => entry(page))}</nav>
      <button class="quiet" onClick=${() => storeKey(null)}>Sign out</button>
    </aside>
    <main><${Contained}><${View} within=${within} /><//></main>
  `;
}

const refusal = await redeemTicket().catch(messageOf);
render(html`<${App} refusal=${refusal} />`, document.body);
