// Heartbeats, tasks and workflows.

import assert from "node:assert/strict";
import type { WorkflowDefinition } from "@agent-commons/sdk";
import { client, collect, refused, settings } from "./client.js";

const { agentId = "", principalId: ownerId = "", pageUrl } = settings;
const { agents, tasks, workflows } = client;

const { data: armed } = await agents.setAutonomy(agentId, { enabled: true, intervalSec: 60 });
assert.deepEqual([armed.enabled, armed.intervalSec, armed.isArmed], [true, 60, true]);
assert((await agents.getAutonomy(agentId)).data.nextBeatAt);
assert((await agents.triggerHeartbeat(agentId)).message);
await agents.trigger(agentId);

const save = (definition: WorkflowDefinition) =>
  workflows.create({ name: "Flow", definition, ownerId, ownerType: "user", tags: ["news"] });

const digest = await save({
  nodes: [
    { id: "get", type: "tool", toolName: "web_scraper" },
    { id: "gist", type: "agent_processor", config: { prompt: "Shorten this: {{get.output}}" } },
    { id: "post", type: "tool", toolName: "twitter_post", position: { x: 2, y: 0 } },
  ],
  edges: [
    { id: "1", source: "get", target: "gist" },
    { id: "2", source: "gist", target: "post", mapping: { result: "content" } },
  ],
  startNodeId: "get",
  endNodeId: "post",
});
const id = digest.workflowId;
const { executionId } = await workflows.execute(id, { inputData: { url: pageUrl } });
assert.equal((await collect(workflows.stream(id, executionId))).at(-1)?.type, "completed");
assert.deepEqual((await workflows.getExecution(id, executionId)).result, { id: 7 });
assert.equal((await workflows.listExecutions(id, 5))[0]?.executionId, executionId);
await refused(409, workflows.cancelExecution(id, executionId));

assert.equal((await workflows.update(id, { isPublic: true })).isPublic, true);
assert.deepEqual((await workflows.get(id)).definition, digest.definition);
assert.equal((await workflows.discoverPublic({ tags: ["news"], limit: 1 }))[0]?.workflowId, id);
const fork = await workflows.fork(id, { newOwnerId: ownerId, newOwnerType: "user" });
assert.equal((await workflows.list(ownerId, "user"))[0]?.workflowId, fork.workflowId);
assert((await workflows.delete(fork.workflowId)).success);

const gate = (await save({ nodes: [{ id: "ask", type: "human_approval" }], edges: [] })).workflowId;
const answers: Record<string, (execution: string, approvalToken: string) => Promise<unknown>> = {
  completed: (execution, approvalToken) =>
    workflows.approveExecution(gate, execution, { approvalToken }),
  failed: (execution, approvalToken) =>
    workflows.rejectExecution(gate, execution, { approvalToken, reason: "no" }),
  cancelled: (execution) => workflows.cancelExecution(gate, execution),
};
for (const [ending, answer] of Object.entries(answers)) {
  const { executionId } = await workflows.execute(gate, {});
  let last = "";
  for await (const event of workflows.stream(gate, executionId)) {
    last = event.type;
    if (last === "awaiting_approval") {
      const { approvalToken = "" } = await workflows.getExecution(gate, executionId);
      await answer(executionId, approvalToken);
    }
  }
  assert.equal(last, ending);
}

const { sessionId } = (await client.sessions.create({ agentId, initiator: ownerId })).data;
const chore = { agentId, sessionId, createdBy: ownerId, createdByType: "user" } as const;
const later = new Date(Date.now() + 3_600_000);
const { taskId } = (await tasks.create({ ...chore, title: "Draft", scheduledFor: later })).data;
assert.equal((await tasks.update(taskId, { title: "Count" })).data.title, "Count");
const moved = await tasks.reschedule(taskId, { scheduledFor: new Date(later.getTime() + 1000) });
assert.equal(moved.rescheduledRun?.created, false);
const [events, executed] = await Promise.all([collect(tasks.stream(taskId)), tasks.execute(taskId)]);
assert.equal(events.at(-1)?.result.content, "echo: Count");
assert(executed.success);
assert.equal((await tasks.get(taskId)).data.status, "completed");

const daily = { ...chore, title: "Daily", cronExpression: "0 9 * * *", isRecurring: true };
const recurring = (await tasks.create(daily)).data.taskId;
assert((await tasks.cancel(recurring)).success);
assert.equal((await collect(tasks.stream(recurring))).at(-1)?.type, "cancelled");
assert((await tasks.delete(recurring)).success);
for (const filter of [{ agentId }, { sessionId }, { ownerId, ownerType: "user" as const }]) {
  const { data } = await tasks.list(filter);
  assert.deepEqual(
    data.map((task) => task.taskId),
    [taskId],
  );
}
