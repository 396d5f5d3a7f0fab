// Tools, their assignments and their keys.

import assert from "node:assert/strict";
import { client, refused, settings } from "./client.js";

const { agents, tools, toolKeys } = client;
const agentId = settings.agentId!;

const { data: tool } = await tools.create({
  name: "forecast",
  schema: { type: "function", function: { name: "forecast", parameters: { type: "object" } } },
  apiSpec: { baseUrl: "https://weather.example", path: "/{city}", method: "GET" },
  tags: ["weather"],
});
const { toolId } = tool;
assert.deepEqual((await tools.get(toolId)).data, tool);
const { data: changed } = await tools.update(toolId, { displayName: "Forecast" });
assert.deepEqual([changed.displayName, changed.tags], ["Forecast", ["weather"]]);
assert((await tools.list({ owner: settings.principalId })).data.some((it) => it.toolId === toolId));
assert((await tools.listStatic()).data.some((it) => it.name === "web_scraper"));

const { data: assignment } = await agents.addTool(agentId, { toolId, usageComments: "Daily" });
assert.deepEqual((await agents.listTools(agentId)).data, [assignment]);
const { data: off } = await agents.updateTool(assignment.id, { enabled: false });
assert.deepEqual([off.isEnabled, off.usageComments], [false, "Daily"]);
await agents.removeTool(assignment.id);
assert.deepEqual((await agents.listTools(agentId)).data, []);

const { data: key } = await toolKeys.create({ toolId, keyName: "main", value: "secret-1234" });
const { keyId } = key;
assert.equal(key.maskedValue, "****1234");
assert.deepEqual((await toolKeys.list()).data, [key]);
await toolKeys.updateValue(keyId, "secret-5678");
assert.equal((await toolKeys.get(keyId)).data.maskedValue, "****5678");
assert.deepEqual((await toolKeys.test(keyId)).data, { valid: true });
assert.equal((await toolKeys.updateMetadata(keyId, { isActive: false })).data.isActive, false);
const mapped = await toolKeys.mapToTool({ toolId, keyId, contextId: agentId, contextType: "agent" });
assert((await toolKeys.removeMapping((mapped.data as { id: string }).id)).success);
assert((await toolKeys.delete(keyId)).success);
await refused(404, toolKeys.get(keyId));

assert((await tools.delete(toolId)).success);
await refused(404, tools.get(toolId));
