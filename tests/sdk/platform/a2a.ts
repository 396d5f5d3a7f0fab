import assert from "node:assert/strict";
import { client, collect, settings } from "./client.js";

const { agentId, baseUrl } = settings;
assert.equal((await client.a2a.getAgentCard(agentId)).url, `${baseUrl}/v1/a2a/${agentId}`);

const task = await client.a2a.sendTask(agentId, {
  message: { role: "user", parts: [{ type: "text", text: "hello" }] },
});
assert.equal(task.status.state, "completed");
assert.deepEqual(task.status.message?.parts, [{ type: "text", text: "echo: hello" }]);
assert.deepEqual(await client.a2a.getTask(agentId, task.id), task);
assert.deepEqual(await client.a2a.listTasks(agentId, 5), { tasks: [task], total: 1 });
const events = await collect(client.a2a.stream(agentId, task.id));
assert.deepEqual(
  events.map((event) => event.type),
  ["TaskStatusUpdateEvent", "TaskArtifactUpdateEvent"],
);

const waiting = client.a2a.sendTask(agentId, {
  id: "slow",
  message: { role: "user", parts: [{ type: "text", text: "wait" }] },
});
while (!(await client.a2a.getTask(agentId, "slow"))) await new Promise((go) => setTimeout(go, 20));
assert.equal((await client.a2a.cancelTask(agentId, "slow")).status.state, "canceled");
assert.equal((await waiting).status.state, "canceled");
