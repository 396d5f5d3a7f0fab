// The node's links, and the part of the mesh that it knows.

import { useMemo, useRef } from "preact/hooks";
import { post } from "../api.js";
import { bytes, clip, count, peerName, span } from "../format.js";
import { Graph } from "../graph.js";
import { useResource } from "../hooks.js";
import { Alert, Badge, Card, Empty, Form, Page, Table, html } from "../ui.js";

/**
 * @typedef {{ uri: string, up: boolean, inbound: boolean, public_key: string, latency_ms: number | null,
 *   bytes_received: number, bytes_sent: number, uptime_secs: number, last_error: string | null }} Link
 * @typedef {{ our_public_key: string, our_ipv6: string, peers: Link[],
 *   tree: { public_key: string, parent: string }[] }} Topology
 */

/** @param {Link} link */
const identify = (link) => `${link.uri} ${link.public_key}`;

/**
 * Each link's bytes a second, since the reading before.
 * @param {Topology | undefined} topology
 */
function useRates(topology) {
  const last = useRef({ at: 0, totals: /** @type {Map<string, number>} */ (new Map()) });
  return useMemo(() => {
    const totals = new Map(topology?.peers.map((link) => [identify(link), link.bytes_received + link.bytes_sent]));
    const [before, at] = [last.current, performance.now()];
    last.current = { at, totals };
    const rate = (/** @type {[string, number]} */ [id, total]) =>
      /** @type {const} */ ([id, (Math.max(0, total - (before.totals.get(id) ?? total)) * 1e3) / (at - before.at)]);
    return new Map([...totals].map(rate));
  }, [topology]);
}

/**
 * @param {Topology} topology
 * @param {Map<string, number>} rates
 * @param {(id: string) => string} nameOf
 */
function drawing({ our_public_key: own, peers, tree }, rates, nameOf) {
  /** @type {Map<string, import("../graph.js").Box>} */
  const boxes = new Map([[own, { id: own, title: "This node", note: clip(own, 13), tone: "own" }]]);
  /** @type {import("../graph.js").Line[]} */
  const lines = peers.map((link) => {
    const id = link.up ? link.public_key : link.uri;
    const box = link.up ? { title: nameOf(id), note: clip(id, 13) } : { title: id.replace(/^.*:\/\//, ""), note: "down" };
    boxes.set(id, { id, ...box, tone: link.up ? "good" : "bad" });
    const rate = rates.get(identify(link)) ?? 0;
    const label = link.up ? `${span(link.latency_ms ?? 0)} · ${bytes(rate)}/s` : "";
    return { from: own, to: id, label, tone: !link.up ? "bad" : rate > 200 ? "good flowing" : "good" };
  });
  for (const { public_key: id, parent } of tree.toSorted((a, b) => a.public_key.localeCompare(b.public_key))) {
    for (const it of [id, parent]) {
      if (!boxes.has(it)) boxes.set(it, { id: it, title: nameOf(it), note: clip(it, 13), tone: "plain" });
    }
    if (id !== parent && id !== own && parent !== own) lines.push({ from: id, to: parent, tone: "plain" });
  }
  return { boxes: [...boxes.values()], lines };
}

/** @param {{ label: string, value: string }} props */
const Figure = ({ label, value }) => html`<div class="figure"><dt>${label}</dt><dd>${value}</dd></div>`;

export function Mesh() {
  const { data, error, reload } = useResource("/topology", 1);
  const topology = /** @type {Topology | undefined} */ (data);
  const aliases = useResource("/aliases", 10).data ?? {};
  /** @type {{ public_key: string, name: string }[]} */
  const nodes = useResource("/discover", 5).data?.nodes ?? [];
  /** @type {{ messages: number }[]} */
  const inbox = useResource("/inbox", 10).data ?? [];
  const rates = useRates(topology);
  if (!topology) return html`<${Page} title="Mesh"><${Alert} error=${error} /><//>`;

  const nameOf = (/** @type {string} */ id) => peerName(id, aliases, nodes.find((it) => it.public_key === id)?.name);
  const row = (/** @type {Link} */ link) => [
    html`<${Badge} state=${link.up ? "up" : "down"} />`,
    link.up ? html`<span title=${link.public_key}>${nameOf(link.public_key)}</span>` : "",
    html`<code>${link.uri}</code>${link.inbound && html` <small>inbound</small>`}
      ${!link.up && html`<small class="below">${link.last_error}</small>`}`,
    ...(link.up
      ? [span(link.latency_ms ?? 0), bytes(link.bytes_received), bytes(link.bytes_sent), span(link.uptime_secs * 1e3)]
      : ["", "", "", ""]),
  ];
  const dial = async (/** @type {Record<string, string>} */ { uri }, /** @type {HTMLFormElement} */ form) => {
    await post("/links", { uri: uri.trim() });
    form.reset();
    reload();
  };
  const { peers } = topology;
  return html`
    <${Page} title="Mesh" lead=${html`<code class="id">${topology.our_public_key}</code>`}>
      <${Alert} error=${error} />
      <dl class="figures">
        <${Figure} label="Links up" value="${peers.filter((link) => link.up).length} of ${peers.length}" />
        <${Figure} label="Other nodes found" value=${String(nodes.length)} />
        <${Figure} label="Traffic" value="${bytes([...rates.values()].reduce((sum, rate) => sum + rate, 0))}/s" />
        <${Figure} label="Inbox" value=${count(inbox.reduce((sum, group) => sum + group.messages, 0), "message")} />
      </dl>
      <${Card}><${Graph} label="The mesh" ...${drawing(topology, rates, nameOf)} /><//>
      <${Card} title="Links">
        ${peers.length > 0
          ? html`<${Table} heads=${["State", "Peer", "Address", "Latency", "In", "Out", "Up for"]} rows=${peers.map(row)} />`
          : html`<${Empty} title="This node reaches only itself" command="sapwood init">
              Dial another node below. To have others dial this one, write a config that listens:
            <//>`}
        <${Form} kind="row" submit=${dial}>
          <input name="uri" aria-label="A node's URI" placeholder="tls://host:9001" required />
          <button>Dial</button>
        <//>
      <//>
    <//>
  `;
}
