// The results of evaluations, each with what its agent changed.

import { path } from "../api.js";
import { count, moment } from "../format.js";
import { useResource } from "../hooks.js";
import { Alert, Badge, Card, Choices, Empty, Page, html, link } from "../ui.js";

/**
 * @typedef {Record<string, unknown>} Row
 * @typedef {{ runId: string, status: string, passed: boolean, createdAt: string, testName?: string | null }} Run
 * @typedef {{ kind: string, table: unknown, before?: Row, after?: Row }} Change
 */

const MAX_CHANGES = 200;

/** @param {Run} run */
const verdictOf = ({ status, passed }) => (status !== "completed" ? status : passed ? "passed" : "failed");

/** @param {unknown} value */
const spell = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @param {{ change: Change }} props */
function Rows({ change: { kind, table, before, after } }) {
  const row = after ?? before ?? {};
  const differs = (/** @type {string} */ name) => spell(before?.[name] ?? null) !== spell(after?.[name] ?? null);
  const columns = Object.keys(row).filter((name) => name !== "__table__");
  const line = (/** @type {string} */ name) => html`
    <dt>${name}</dt>
    <dd>${before && html`<del>${spell(before[name])}</del>`}${after && html`<ins>${spell(after[name])}</ins>`}</dd>
  `;
  return html`
    <article class="change">
      <h3><span class="badge ${kind}">${kind}</span> ${table} <code>${spell(row.id ?? row[columns[0]])}</code></h3>
      <dl>${columns.filter(differs).map(line)}</dl>
    </article>
  `;
}

/** @param {{ run: Run }} props */
function Result({ run }) {
  const { data: result, error, reload } = useResource(path`/api/platform/results/${run.runId}`);
  if (!result) return html`<${Alert} error=${error} />`;
  /** @type {{ inserts: Row[], updates: Row[], deletes: Row[] }} */
  const { inserts, updates, deletes } = result.diff ?? { inserts: [], updates: [], deletes: [] };
  const changes = [
    ...inserts.map((row) => ({ kind: "added", table: row.__table__, after: row })),
    ...updates.map(({ __table__: table, before, after }) => ({ kind: "changed", table, before, after })),
    ...deletes.map((row) => ({ kind: "removed", table: row.__table__, before: row })),
  ];
  const { score, failures, unexpectedChanges = [] } = result;
  return html`
    <${Card} title=${run.testName ?? "A run with no test"} aside=${html`<${Badge} state=${verdictOf(result)} />`}>
      ${score
        ? html`<p>
            ${score.passed} of ${count(score.total, "assertion")} held. ${count(changes.length, "row")} changed.
            ${unexpectedChanges.length > 0 && ` No assertion covers ${unexpectedChanges.length} of them.`}
          </p>`
        : html`<${Empty} title="Not scored yet">Its diff shows once it is evaluated. <button onClick=${reload}>Look again</button><//>`}
      ${failures.map((/** @type {string} */ failure) => html`<p class="alert">${failure}</p>`)}
      ${changes.slice(0, MAX_CHANGES).map((change) => html`<${Rows} change=${change} />`)}
      ${changes.length > MAX_CHANGES && html`<p>And ${changes.length - MAX_CHANGES} more.</p>`}
    <//>
  `;
}

/** @param {{ within: string[] }} props */
export function Sandboxes({ within: [id] }) {
  const { data, error } = useResource("/api/platform/results", 5);
  /** @type {Run[]} */
  const runs = data?.results ?? [];
  const shown = runs.find((it) => it.runId === id) ?? runs[0];
  const choices = runs.map((it) => ({
    href: link("sandboxes", it.runId),
    title: it.testName ?? "No test",
    note: moment(it.createdAt),
    state: verdictOf(it),
    isChosen: it === shown,
  }));
  return html`
    <${Page} title="Sandboxes">
      <${Alert} error=${error} />
      ${shown
        ? html`<div class="split">
            <${Choices} label="Runs" choices=${choices} /><${Result} key="${shown.runId} ${shown.status}" run=${shown} />
          </div>`
        : data &&
          html`<${Card}>
            <${Empty} title="No results" command="sapwood eval SUITE --agent ID">
              Test an agent against replicas of Slack, Box, Calendar and Linear:
            <//>
          <//>`}
    <//>
  `;
}
