// Agents, models, sessions, runs, usage and logs. The model calls an unknown tool, answers, fails,
// and from then on echoes.

import assert from "node:assert/strict";
import { client, collect, refused, settings } from "./client.js";

const { principalId } = settings;
const models = await client.models.list();
assert(models.data.length > 0 && models.grouped.anthropic.length > 0);

const { data: agent } = await client.agents.create({
  name: "Scout",
  modelProvider: "openai",
  modelId: "gpt-4o",
  modelBaseUrl: settings.modelUrl,
  modelApiKey: "sk-hidden",
});
const { agentId } = agent;
assert.deepEqual((await client.agents.list(principalId)).data, [agent]);
const updated = await client.agents.update(agentId, { persona: "A pilot" });
assert.deepEqual(updated.data, { ...agent, persona: "A pilot" });
assert.deepEqual((await client.agents.get(agentId)).data, updated.data);
await refused(404, client.agents.get("none"));

const { data: session } = await client.sessions.create({
  agentId,
  initiator: principalId,
  source: "cli",
});
const { sessionId } = session;
for (const listed of [
  await client.sessions.list(agentId, principalId),
  await client.sessions.listByAgent(agentId),
  await client.sessions.listByUser(principalId),
]) {
  assert.deepEqual(listed.data, [session]);
}

const say = (content: string) => ({
  agentId,
  sessionId,
  messages: [{ role: "user" as const, content }],
});
const events = await collect(client.agents.stream(say("one")));
assert.equal(
  events.map((event) => event.type).join(" "),
  "run_started tool_start toolStart tool_end toolEnd token token done final",
);
assert.equal(events[2].input, '{"a":1}');
assert.equal(events[8].payload.content, "Two words");
const failed = await collect(client.agents.stream(say("two")));
assert.match(failed.at(-1)?.message ?? "", /no luck/);
assert.equal((await client.run.once(say("three"))).response, "echo: three");
await refused(400, client.run.once({ agentId, messages: [] }));
await refused(404, collect(client.agents.stream({ ...say("four"), sessionId: "none" })));

assert.equal((await client.sessions.get(sessionId)).data.title, "one");
assert.equal((await client.sessions.rename(sessionId, "Mine")).data.title, "Mine");
const { tasks, childSessions, ...chat } = (await client.sessions.getFull(sessionId)).data;
assert.deepEqual([tasks, childSessions, chat.history.length], [[], [], 5]);
assert.deepEqual((await client.sessions.getChat(sessionId)).data, chat);

const usage = await client.usage.getAgentUsage(agentId, { from: agent.createdAt });
assert.deepEqual([usage.data.callCount, usage.data.totalTokens], [3, 45]);
assert(usage.data.totalCostUsd > 0 && usage.data.events[0].isByok);
assert.deepEqual((await client.usage.getSessionUsage(sessionId)).data, usage.data);
const logs = await client.logs.list(agentId, { sessionId, limit: 2 });
assert.deepEqual(
  logs.data.map((log) => log.status),
  ["success", "error"],
);

assert.deepEqual((await client.sessions.delete(sessionId)).data, { sessionId });
await refused(404, client.sessions.get(sessionId));
