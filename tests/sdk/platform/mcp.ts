// One MCP server, which has a tool named `echo`. It is left synced and disconnected.

import assert from "node:assert/strict";
import type { McpConnectionType } from "@agent-commons/sdk";
import { client, refused, settings } from "./client.js";

const { mcp } = client;
const ownerId = settings.principalId!;
const definition = {
  name: "test",
  connectionType: settings.kind as McpConnectionType,
  connectionConfig: JSON.parse(settings.config!),
  ownerId,
  ownerType: "user" as const,
};

const spare = await mcp.createServer(definition);
await mcp.deleteServer(spare.serverId);
await refused(404, mcp.getServer(spare.serverId));

const server = await mcp.createServer(definition);
const id = server.serverId;
assert.deepEqual(server.connectionConfig, definition.connectionConfig);
assert.deepEqual((await mcp.listServers(ownerId, "user")).servers, [server]);
assert((await mcp.updateServer(id, { isPublic: true })).isPublic);
assert((await mcp.getMarketplace()).servers.some((it) => it.serverId === id));

assert((await mcp.connect(id)).connected);
const found = await mcp.sync(id);
const { tools, total } = await mcp.listTools(id);
assert.equal(total, found.toolsDiscovered);
assert(tools.find((it) => it.name === "echo").inputSchema.properties.message);
assert.deepEqual((await mcp.listToolsByOwner(ownerId, "user")).tools, tools);
assert((await mcp.getServerStatus(id)).capabilities.includes("tools"));

const { resources } = await mcp.listResources(id);
const { prompts } = await mcp.listPrompts(id);
assert.equal(resources.length, found.resourcesDiscovered);
assert.equal(prompts.length, found.promptsDiscovered);
if (settings.rich === "true") {
  const { uri } = resources[0]!;
  assert.equal((await mcp.readResource(id, uri)).contents[0].uri, uri);
  const { messages } = await mcp.getPrompt(id, "args-prompt", { city: "Oslo" });
  assert.match(messages[0].content.text, /Oslo/);
}
await refused(502, mcp.getPrompt(id, "absent"));

await mcp.disconnect(id);
assert.equal((await mcp.getServer(id)).status, "disconnected");
