// Signing in: with the ticket in a link from `sapwood open`, or with the key itself.

import { call, post, storeKey } from "../api.js";
import { Alert, Card, Field, Form, html } from "../ui.js";

const ticketInUrl = () => new URLSearchParams(location.hash.slice(1)).get("ticket");

export async function redeemTicket() {
  // A link that is pasted into an open console changes only the part after `#`.
  addEventListener("hashchange", () => ticketInUrl() && location.reload());
  const ticket = ticketInUrl();
  if (!ticket) return;
  history.replaceState(null, "", "/");
  storeKey((await post("/sign-in", { ticket })).key);
}

/** @param {Record<string, string>} fields */
async function submit(fields) {
  const key = fields.key.trim();
  await call("GET", "/sign-in", { key }).catch(() => {
    throw new Error("That is not this node's operator key.");
  });
  storeKey(key);
}

/** @param {{ refusal?: string }} props */
export const SignIn = ({ refusal }) => html`
  <main class="sign-in">
    <div class="brand"><img src="/console/icon.svg" alt="" /><h1>Sapwood</h1></div>
    <${Card}>
      <${Form} submit=${submit}>
        <p>Run <code>sapwood open</code> on the node's machine, or paste what <code>sapwood key</code> prints.</p>
        <${Alert} error=${refusal} />
        <${Field} label="Operator key"><input name="key" type="password" autocomplete="off" required autofocus /><//>
        <button class="primary">Sign in</button>
      <//>
    <//>
  </main>
`;
