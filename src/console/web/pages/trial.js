// A form for calling one tool of an MCP service, made from the tool's own schema.

import { useEffect, useState } from "preact/hooks";
import { path, post } from "../api.js";
import { pretty, span } from "../format.js";
import { useAction } from "../hooks.js";
import { Alert, Badge, Card, Empty, Field, Form, html, link, parseField } from "../ui.js";

/**
 * @typedef {{ type?: string | string[], description?: string, enum?: unknown[] }} Property
 * @typedef {{ name: string, description?: string,
 *   inputSchema?: { properties?: Record<string, Property>, required?: string[] } }} Tool
 * @typedef {{ isError: boolean, text: string, took: number }} Outcome
 */

const MAX_PAGES = 20;

/** @param {Property} property */
const isText = (property) => [property.type].flat().includes("string");

/** @param {{ name: string, property: Property, required: boolean }} props */
function Argument({ name, property, required }) {
  const options = property.enum ?? (property.type === "boolean" ? [true, false] : undefined);
  const option = (/** @type {unknown} */ value) => html`<option>${isText(property) ? String(value) : JSON.stringify(value)}</option>`;
  return html`
    <${Field} label=${required ? name : `${name} (optional)`} hint=${String(property.description ?? "")}>
      ${options
        ? html`<select name=${name} required=${required}><option value=""></option>${options.map(option)}</select>`
        : html`<input name=${name} required=${required} placeholder=${isText(property) ? "" : `${property.type ?? "any"}, as JSON`} />`}
    <//>
  `;
}

/** @param {{ peer: string, service: string, host: string }} props */
export function Trial({ peer, service, host }) {
  const [tools, setTools] = useState(/** @type {Tool[] | undefined} */ (undefined));
  const [chosen, setChosen] = useState(0);
  const [outcome, setOutcome] = useState(/** @type {Outcome | undefined} */ (undefined));
  const listing = useAction();
  const ask = async (/** @type {string} */ method, /** @type {object} */ params) => {
    const { result, error } = await post(path`/mcp/${peer}/${service}`, { jsonrpc: "2.0", id: 1, method, params });
    if (error) throw new Error(error.message);
    return result;
  };
  const list = async () => {
    const all = [];
    for (let page = 0, cursor; page < MAX_PAGES && (page === 0 || cursor); page++) {
      const result = await ask("tools/list", { cursor });
      all.push(...result.tools);
      cursor = result.nextCursor;
    }
    setTools(all);
  };
  useEffect(() => void listing.run(list), []);

  const tool = tools?.[chosen];
  const properties = Object.entries(tool?.inputSchema?.properties ?? {});
  const submit = async (/** @type {Record<string, string>} */ fields) => {
    const given = properties.filter(([name]) => fields[name] !== "");
    const values = given.map(([name, it]) => [name, isText(it) ? fields[name] : parseField(name, fields[name])]);
    const started = performance.now();
    setOutcome(undefined);
    const result = await ask("tools/call", { name: tool?.name, arguments: Object.fromEntries(values) });
    /** @type {{ text?: string }[]} */
    const parts = result.content ?? [result];
    const text = parts.map((part) => pretty(part.text ?? part)).join("\n");
    setOutcome({ isError: result.isError, text, took: performance.now() - started });
  };
  const choose = (/** @type {{ currentTarget: HTMLSelectElement }} */ event) => {
    setChosen(event.currentTarget.selectedIndex);
    setOutcome(undefined);
  };
  return html`
    <${Card} title="${service} on ${host}" aside=${html`<a href=${link("services")}>Close</a>`}>
      <${Alert} error=${listing.error} />
      ${tools?.length === 0 && html`<${Empty} title="This service has no tools" />`}
      ${tool &&
      html`
        <${Field} label="Tool" hint=${String(tool.description ?? "")}>
          <select onChange=${choose}>${tools?.map(({ name }) => html`<option>${String(name)}</option>`)}</select>
        <//>
        <${Form} key=${chosen} submit=${submit}>
          ${properties.map(
            ([name, property]) =>
              html`<${Argument} name=${name} property=${property} required=${tool.inputSchema?.required?.includes(name)} />`,
          )}
          <div class="row">
            <button class="primary">Call</button>
            ${outcome && html`<${Badge} state=${outcome.isError ? "error" : "ok"} /><small>${span(outcome.took)}</small>`}
          </div>
        <//>
        ${outcome && html`<pre role="status">${outcome.text}</pre>`}
      `}
    <//>
  `;
}
