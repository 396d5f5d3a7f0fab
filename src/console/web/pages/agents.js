// The hosted agents, and a chat with one.

import { useEffect, useRef, useState } from "preact/hooks";
import { call, events, path, post } from "../api.js";
import { pretty } from "../format.js";
import { useAction, useResource } from "../hooks.js";
import { Alert, Card, Choices, Empty, Field, Form, Page, go, html, link } from "../ui.js";

/**
 * @typedef {{ agentId: string, name: string, modelId: string, greeting?: string }} Agent
 * @typedef {{ role: string, content: string, input?: unknown, output?: string | null }} Line
 * @typedef {{ role: string, content: string,
 *   metadata?: { toolCalls?: { name: string, args: unknown, result: string | null }[] } }} Turn
 */

/**
 * @param {Turn} turn
 * @returns {Line[]}
 */
function linesOf({ role, content, metadata }) {
  const calls = metadata?.toolCalls ?? [];
  const used = calls.map(({ name, args, result }) => ({ role: "tool", content: name, input: args, output: result }));
  return content ? [...used, { role, content }] : used;
}

/**
 * @param {Line[]} lines
 * @param {any} event
 * @returns {Line[]}
 */
function extend(lines, event) {
  const last = lines.at(-1);
  switch (event.type) {
    case "token":
      return last?.role === "assistant"
        ? lines.with(-1, { ...last, content: last.content + event.content })
        : [...lines, { role: "assistant", content: event.content }];
    case "tool_start":
      return [...lines, { role: "tool", content: event.toolName, input: event.input }];
    case "tool_end": {
      const at = lines.findIndex((it) => it.role === "tool" && it.content === event.toolName && it.output === undefined);
      return at < 0 ? lines : lines.with(at, { ...lines[at], output: event.output });
    }
    default:
      return lines;
  }
}

/** @param {Line} line */
const show = ({ role, content, input, output }) =>
  role === "tool"
    ? html`<details class="tool">
        <summary>${output === undefined ? "Using" : "Used"} <code>${content}</code></summary>
        <pre>${pretty(input)}</pre>${output && html`<pre>${output}</pre>`}
      </details>`
    : html`<p class="said ${role}">${content}</p>`;

/** @param {KeyboardEvent & { currentTarget: HTMLTextAreaElement }} event */
function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

/** @param {{ agent: Agent, earlier: string | undefined }} props */
function Chat({ agent: { agentId, name, greeting }, earlier }) {
  const sessions = useResource(path`/v1/sessions/agent/${agentId}?limit=50`);
  const [lines, setLines] = useState(/** @type {Line[]} */ ([]));
  const [sessionId, setSessionId] = useState(earlier);
  const loading = useAction();
  const log = useRef(/** @type {HTMLElement | null} */ (null));
  const [leaving] = useState(() => new AbortController());
  useEffect(() => {
    const load = async () => setLines((await call("GET", path`/v1/sessions/${earlier ?? ""}`)).data.history.flatMap(linesOf));
    if (earlier) loading.run(load);
    return () => leaving.abort();
  }, []);
  useEffect(() => log.current?.scrollTo(0, log.current.scrollHeight), [lines]);

  const submit = async (/** @type {Record<string, string>} */ { content }, /** @type {HTMLFormElement} */ form) => {
    const message = { role: "user", content };
    const body = { agentId, sessionId, messages: [message] };
    for await (const event of events("POST", "/v1/agents/run/stream", { body, signal: leaving.signal })) {
      // What was typed stays in the box unless the run has taken it.
      if (event.type === "run_started") {
        form.reset();
        setSessionId(event.sessionId);
        setLines((lines) => [...lines, message]);
        sessions.reload();
      }
      if (event.type === "error") throw new Error(event.message);
      setLines((lines) => extend(lines, event));
    }
  };
  const open = (/** @type {{ currentTarget: HTMLSelectElement }} */ { currentTarget: { value } }) =>
    go("agents", agentId, value || `new-${Date.now()}`);
  /** @type {{ sessionId: string, title: string | null }[]} */
  const past = sessions.data?.data ?? [];
  const chooser = html`
    <select aria-label="Session" onChange=${open}>
      <option value="">New session</option>
      ${past.map((it) => html`<option value=${it.sessionId} selected=${it.sessionId === sessionId}>${it.title ?? "Untitled"}</option>`)}
    </select>
  `;
  return html`
    <${Card} title=${name} aside=${chooser}>
      <${Alert} error=${loading.error} />
      <div class="chat" role="log" aria-label="Messages" tabindex="0" ref=${log}>
        ${lines.length > 0 ? lines.map(show) : html`<${Empty} title=${greeting ?? "Say something"}>Enter sends, and Shift-Enter starts a line.<//>`}
      </div>
      <${Form} kind="row" submit=${submit}>
        <textarea name="content" rows="2" aria-label="Message" required onKeyDown=${sendOnEnter}></textarea>
        <button class="primary">Send</button>
      <//>
    <//>
  `;
}

/** @param {{ made: (id: string) => void }} props */
function NewAgent({ made }) {
  const submit = async (/** @type {Record<string, string>} */ fields) => made((await post("/v1/agents", fields)).agentId);
  /** @type {Record<string, unknown>} */
  const providers = useResource("/v1/models").data?.grouped ?? {};
  return html`
    <${Card} title="New agent">
      <${Form} submit=${submit}>
        <${Field} label="Name"><input name="name" required /><//>
        <${Field} label="Instructions"><textarea name="instructions" rows="5"></textarea><//>
        <${Field} label="Provider">
          <select name="modelProvider">
            <option value="">That of the config's model</option>
            ${Object.keys(providers).map((name) => html`<option>${name}</option>`)}
          </select>
        <//>
        <${Field} label="Model" hint="Leave it empty for the config's model."><input name="modelId" /><//>
        <div class="row"><button class="primary">Create</button></div>
      <//>
    <//>
  `;
}

/** @param {{ within: string[] }} props */
export function Agents({ within: [id, session] }) {
  const { data, error, reload } = useResource("/v1/agents");
  /** @type {Agent[]} */
  const agents = data?.data ?? [];
  const agent = id ? agents.find((it) => it.agentId === id) : agents[0];
  const choices = agents.map((it) => ({ href: link("agents", it.agentId), title: it.name, note: it.modelId, isChosen: it === agent }));
  const made = (/** @type {string} */ id) => {
    reload();
    go("agents", id);
  };
  const earlier = session?.startsWith("new-") ? undefined : session;
  return html`
    <${Page} title="Agents" lead=${data && agents.length === 0 && "There are none yet. Give the first a name, and say what it is to do."}>
      <${Alert} error=${error} />
      ${data &&
      html`<div class="split">
        <${Choices} label="Agents" choices=${[...choices, { href: link("agents", "new"), title: "+ New agent", isChosen: !agent }]} />
        ${agent ? html`<${Chat} key="${agent.agentId}/${session}" agent=${agent} earlier=${earlier} />` : html`<${NewAgent} made=${made} />`}
      </div>`}
    <//>
  `;
}
