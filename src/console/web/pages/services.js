// What this node publishes, what others offer it, and what it has granted.

import { post } from "../api.js";
import { clip, peerName } from "../format.js";
import { useResource } from "../hooks.js";
import { Action, Alert, Badge, Card, Empty, Form, Page, Table, html, link } from "../ui.js";
import { Trial } from "./trial.js";

/**
 * @typedef {{ endpoint: string, healthy: boolean, allow: string[] }} Service
 * @typedef {{ public_key: string, name: string, services: string[], agents: { id: string, name: string }[] }} Node
 * @typedef {{ peer: string, scope: string, granted: boolean }} Grant
 */

/** @param {{ peer: string, name: string }} props */
const Try = ({ peer, name }) => html`<a class="chip" href=${link("services", peer, name)}>${name}</a>`;

/** @param {{ grants: import("../hooks.js").Resource<Grant[]>, nodes: Node[], aliases: Record<string, string>,
 *   scopes: string[], nameOf: (id: string) => string }} props */
function Grants({ grants, nodes, aliases, scopes, nameOf }) {
  const decide = async (/** @type {Grant} */ { peer, scope, granted }) => {
    const warning = `This gives ${nameOf(peer)} a shell on this machine, as the node's user. Go on?`;
    if (granted && scope === "terminals" && !confirm(warning)) return;
    await post("/grants", { peer, granted, scopes: [scope] });
    grants.reload();
  };
  const row = (/** @type {Grant} */ grant) => [
    html`<${Badge} state=${grant.granted ? "granted" : "revoked"} />`,
    html`<span title=${grant.peer}>${nameOf(grant.peer)}</span>`,
    html`<code>${grant.scope}</code>`,
    html`<${Action} act=${() => decide({ ...grant, granted: !grant.granted })}>${grant.granted ? "Revoke" : "Grant again"}<//>`,
  ];
  const grant = async (/** @type {Record<string, string>} */ { peer, scope }, /** @type {HTMLFormElement} */ form) => {
    await decide({ peer: Object.hasOwn(aliases, peer) ? aliases[peer] : peer.trim(), scope: scope.trim(), granted: true });
    form.reset();
  };
  return html`
    <${Card} title="Grants">
      ${grants.data?.length
        ? html`<${Table} heads=${["State", "Peer", "Scope", "Change"]} rows=${grants.data.map(row)} />`
        : html`<${Empty} title="Nothing is granted">A grant lets one peer use a service, an agent or a part of this node.<//>`}
      <${Form} kind="row" submit=${grant}>
        <input name="peer" list="peers" aria-label="Peer" placeholder="A peer's id or alias" required />
        <input name="scope" list="scopes" aria-label="Scope" placeholder="service:NAME" required />
        <button>Grant</button>
        <datalist id="peers">${nodes.map((it) => html`<option value=${it.public_key}>${nameOf(it.public_key)}</option>`)}</datalist>
        <datalist id="scopes">${scopes.map((scope) => html`<option value=${scope} />`)}</datalist>
      <//>
    <//>
  `;
}

/** @param {{ within: string[] }} props */
export function Services({ within: [peer, service] }) {
  const published = useResource("/services", 5);
  const grants = useResource("/grants", 5);
  const own = useResource("/topology").data?.our_public_key;
  const aliases = useResource("/aliases").data ?? {};
  /** @type {Node[]} */
  const nodes = useResource("/discover", 5).data?.nodes ?? [];
  /** @type {[string, Service][]} */
  const services = Object.entries(published.data ?? {});
  const nameOf = (/** @type {string} */ id) =>
    id === own ? "this node" : peerName(id, aliases, nodes.find((it) => it.public_key === id)?.name);

  const serviceRow = (/** @type {[string, Service]} */ [name, { healthy, endpoint, allow }]) => [
    html`<${Badge} state=${healthy ? "ok" : "failing"} />`,
    html`<${Try} peer=${own} name=${name} />`,
    // A URL's login or query may hold a token.
    html`<code>${endpoint.split("?")[0].replace(/\/\/[^/]*@/, "//")}</code>`,
    allow.includes("*") ? "any peer" : allow.map(nameOf).join(", ") || "only by grant",
  ];
  const nodeRow = (/** @type {Node} */ { public_key: id, services, agents }) => [
    nameOf(id),
    html`<code title=${id}>${clip(id, 13)}</code>`,
    services.map((name) => html`<${Try} peer=${id} name=${name} />`),
    agents.map((agent) => html`<span class="chip" title="sapwood://${id}/agents/${agent.id}">${agent.name}</span>`),
  ];
  const scopes = [...services.map(([name]) => `service:${name}`), "platform", "sandbox", "terminals"];
  return html`
    <${Page} title="Services" lead="Choose a service to try its tools.">
      <${Alert} error=${published.error} />
      ${service && html`<${Trial} key="${peer}/${service}" peer=${peer} service=${service} host=${nameOf(peer)} />`}
      <${Card} title="Published here">
        ${services.length > 0
          ? html`<${Table} heads=${["State", "Service", "Server", "Open to"]} rows=${services.map(serviceRow)} />`
          : html`<${Empty} title="No services" command="sapwood serve files --allow PEER -- COMMAND">
              Publish any MCP server to the peers that you name:
            <//>`}
      <//>
      <${Card} title="Other nodes">
        ${nodes.length > 0
          ? html`<${Table} heads=${["Node", "Id", "Services", "Agents"]} rows=${nodes.map(nodeRow)} />`
          : html`<${Empty} title="None found">Nodes show here once this one <a href=${link("mesh")}>has a link</a>.<//>`}
      <//>
      <${Grants} grants=${grants} nodes=${nodes} aliases=${aliases} scopes=${scopes} nameOf=${nameOf} />
    <//>
  `;
}
