// Workflows, and each execution drawn on its graph.

import { useEffect, useState } from "preact/hooks";
import { events, path, post } from "../api.js";
import { count, moment, pretty, span } from "../format.js";
import { Graph } from "../graph.js";
import { useAction, useResource } from "../hooks.js";
import { Action, Alert, Badge, Card, Choices, Empty, Form, Page, go, html, link, parseField, toneOf } from "../ui.js";

/**
 * @typedef {{ nodes: { id: string, type?: string, label?: string }[],
 *   edges?: { from?: string, to?: string, source?: string, target?: string }[] }} Definition
 * @typedef {{ workflowId: string, name: string, definition: Definition }} Workflow
 * @typedef {{ status: string, output?: unknown, error?: string, duration?: number }} NodeResult
 * @typedef {{ pausedAtNode: string, approvalToken: string, prompt: string }} Pause
 * @typedef {{ executionId: string, status: string, startedAt: string, currentNode?: string | null,
 *   nodeResults: Record<string, NodeResult>, pendingApprovals?: Pause[], outputData?: unknown, errorMessage?: string }} Execution
 */

/**
 * @param {Definition} definition
 * @param {Execution | undefined} execution
 * @param {string} [chosen]
 */
function drawing({ nodes, edges = [] }, execution, chosen) {
  const results = new Map(Object.entries(execution?.nodeResults ?? {}));
  const stateOf = (/** @type {string} */ id) => {
    if (execution?.pendingApprovals?.some((it) => it.pausedAtNode === id)) return "awaiting_approval";
    return results.get(id)?.status ?? (execution?.status === "running" && execution.currentNode === id ? "running" : "");
  };
  const boxes = nodes.map(({ id, type = "tool", label }) => {
    const note = (stateOf(id) || type).replaceAll("_", " ");
    return { id, title: String(label ?? id), note, tone: toneOf(stateOf(id)), isChosen: id === chosen };
  });
  const lines = edges.map((edge) => {
    const [from, to] = [edge.from ?? edge.source ?? "", edge.to ?? edge.target ?? ""];
    return { from, to, tone: stateOf(from) === "success" && stateOf(to) !== "skipped" ? "good" : "plain" };
  });
  return { boxes, lines, hasArrows: true };
}

/** @param {{ at: string, pause: Pause }} props */
function Approval({ at, pause: { approvalToken, pausedAtNode, prompt } }) {
  const submit = (/** @type {Record<string, string>} */ { action, reason }) =>
    post(`${at}/${action}`, { approvalToken, reason: reason || undefined });
  return html`
    <div class="approval">
      <p><strong>${pausedAtNode}</strong> waits for you. ${prompt}</p>
      <${Form} kind="row" submit=${submit}>
        <button hidden disabled></button>
        <button class="primary" name="action" value="approve">Approve</button>
        <button name="action" value="reject">Reject</button>
        <input name="reason" aria-label="Reason for rejecting" placeholder="Reason, if you reject" />
      <//>
    </div>
  `;
}

/** @param {{ at: string, listed: Execution, changed: () => void }} props */
function Progress({ at, listed, changed }) {
  // The stream tells of each approval afresh. A form shown before that would lose what was typed.
  const start = { ...listed, pendingApprovals: /** @type {Pause[]} */ ([]) };
  const [execution, setExecution] = useState(start);
  const [chosen, choose] = useState(/** @type {string | undefined} */ (undefined));
  const definition = useResource(`${at}/definition`).data;
  const following = useAction();
  useEffect(() => {
    const leaving = new AbortController();
    following.run(async () => {
      let now = start;
      for await (const { type, ...news } of events("GET", `${at}/stream`, { signal: leaving.signal })) {
        const before = now.status;
        if (type === "awaiting_approval") now = { ...now, pendingApprovals: [...now.pendingApprovals, news] };
        else if (type !== "keepalive") now = { ...now, status: type, ...news };
        const isOpen = (/** @type {Pause} */ it) => now.status === "awaiting_approval" && !Object.hasOwn(now.nodeResults, it.pausedAtNode);
        if (type !== "awaiting_approval") now.pendingApprovals = now.pendingApprovals.filter(isOpen);
        setExecution(now);
        if (now.status !== before) changed();
      }
    });
    return () => leaving.abort();
  }, []);

  const { status, nodeResults, pendingApprovals, errorMessage, outputData } = execution;
  const result = new Map(Object.entries(nodeResults)).get(chosen ?? "");
  const isOver = status !== "running" && status !== "awaiting_approval";
  const aside = html`<${Badge} state=${status} />${!isOver && html`<${Action} act=${() => post(`${at}/cancel`)}>Cancel<//>`}`;
  return html`
    <${Card} title=${moment(execution.startedAt)} aside=${aside}>
      ${definition && html`<${Graph} label="The workflow" choose=${choose} ...${drawing(definition, execution, chosen)} />`}
      ${pendingApprovals.map((pause) => html`<${Approval} key=${pause.approvalToken} at=${at} pause=${pause} />`)}
      <${Alert} error=${errorMessage ?? following.error} />
      ${result
        ? html`<h3>${chosen} <small>${span(result.duration ?? 0)}</small></h3><pre>${pretty(result.error ?? result.output ?? result.status)}</pre>`
        : status === "completed" && html`<h3>Output</h3><pre>${pretty(outputData)}</pre>`}
    <//>
  `;
}

/** @param {{ workflow: Workflow, chosen: string | undefined }} props */
function Executions({ workflow: { workflowId, name, definition }, chosen }) {
  const base = path`/v1/workflows/${workflowId}`;
  const { data, error, reload } = useResource(`${base}/executions?limit=20`, 10);
  /** @type {Execution[]} */
  const executions = data ?? [];
  const shown = executions.find((it) => it.executionId === chosen) ?? executions[0];
  const execute = async (/** @type {Record<string, string>} */ { inputs }) => {
    const started = await post(`${base}/execute`, { inputs: parseField("The inputs", inputs || "{}") });
    go("workflows", workflowId, started.executionId);
    reload();
  };
  const choices = executions.map((it) => ({
    href: link("workflows", workflowId, it.executionId),
    title: moment(it.startedAt),
    state: it.status,
    isChosen: it === shown,
  }));
  const at = base + path`/executions/${shown?.executionId}`;
  return html`
    <div class="stack">
      <${Alert} error=${error} />
      ${shown
        ? html`<${Progress} key=${at} at=${at} listed=${shown} changed=${reload} />`
        : html`<${Card} title=${name}><${Graph} label="The workflow" ...${drawing(definition, undefined)} /><//>`}
      <${Card} title="Executions">
        <${Form} kind="row" submit=${execute}>
          <input name="inputs" aria-label="Inputs" placeholder="Inputs, as a JSON object" />
          <button>Execute</button>
        <//>
        <${Choices} label="Executions" choices=${choices} />
      <//>
    </div>
  `;
}

const EXAMPLE = `curl ${location.origin}/v1/workflows -H "x-api-key: $(sapwood key)" \\
  -d '{"name": "Ask me", "definition": {"nodes": [{"id": "ask", "type": "human_approval"}], "edges": []}}'`;

/** @param {{ within: string[] }} props */
export function Workflows({ within: [id, execution] }) {
  const { data, error } = useResource("/v1/workflows", 10);
  /** @type {Workflow[]} */
  const workflows = data ?? [];
  const shown = workflows.find((it) => it.workflowId === id) ?? workflows[0];
  const choices = workflows.map((it) => ({
    href: link("workflows", it.workflowId),
    title: it.name,
    note: count(it.definition.nodes.length, "step"),
    isChosen: it === shown,
  }));
  return html`
    <${Page} title="Workflows">
      <${Alert} error=${error} />
      ${shown
        ? html`<div class="split">
            <${Choices} label="Workflows" choices=${choices} />
            <${Executions} key=${shown.workflowId} workflow=${shown} chosen=${execution} />
          </div>`
        : data && html`<${Card}><${Empty} title="No workflows" command=${EXAMPLE}>Save one, and run it from here:<//><//>`}
    <//>
  `;
}
