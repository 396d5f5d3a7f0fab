import assert from "node:assert/strict";
import { client, refused } from "./client.js";

const { agentId } = (await client.agents.create({ name: "Scout" })).data;
const keep = async (content: string, importanceScore: number) =>
  (await client.memory.create({ agentId, content, summary: content, importanceScore })).data;
const tea = await keep("drinks green tea", 0.25);
const boat = await keep("owns a boat", 0.75);

assert.deepEqual((await client.memory.get(tea.memoryId)).data, tea);
assert.deepEqual((await client.memory.list(agentId)).data, [boat, tea]);
const found = (await client.memory.retrieve(agentId, "which tea?", 1)).data;
assert.deepEqual(
  found.map((memory) => memory.memoryId),
  [tea.memoryId],
);

const habit = (await client.memory.update(tea.memoryId, { memoryType: "procedural" })).data;
assert.deepEqual((await client.memory.list(agentId, { type: "procedural", limit: 5 })).data, [habit]);
assert.deepEqual((await client.memory.stats(agentId)).data, {
  total: 2,
  episodic: 0,
  semantic: 1,
  procedural: 1,
  avgImportance: 0.5,
});

await client.memory.delete(tea.memoryId);
await refused(404, client.memory.get(tea.memoryId));
