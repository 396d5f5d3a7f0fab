// Drives the official TypeScript MCP client. It takes the arguments of mcp_client.py, and prints
// the same lines.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

import {
  type CallToolRequestOptions,
  Client,
  SSEClientTransport,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, names, transport, target, ...args] = process.argv.slice(2);
const TEXT = "naïve ☃ 日本語 🌳";

const client = new Client(
  { name: "test", version: "1" },
  {
    capabilities: { sampling: {}, elicitation: { form: {} } },
    versionNegotiation: { mode: mode === "auto" ? "auto" : "legacy" },
  },
);
client.setRequestHandler("sampling/createMessage", () => ({
  role: "assistant",
  model: "test",
  content: { type: "text", text: "sampled words" },
}));
client.setRequestHandler("elicitation/create", () => ({
  action: "accept",
  content: { name: "elicited name" },
}));

async function call(
  name: string,
  values: Record<string, unknown> = {},
  options?: CallToolRequestOptions,
): Promise<string> {
  const result = await client.callTool({ name, arguments: values }, options);
  assert(!result.isError, JSON.stringify(result));
  return result.content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
}

const checks: Record<string, () => Promise<void>> = {
  async echo() {
    const { tools } = await client.listTools();
    assert(tools.some((tool) => tool.name === "echo"));
    const messages = Array.from({ length: 10 }, (_, n) => `${n} ${TEXT}`);
    const echoes = await Promise.all(messages.map((message) => call("echo", { message })));
    assert.deepEqual(echoes, messages.map((message) => `Echo: ${message}`));
  },
  async progress() {
    const steps: number[] = [];
    await call(
      "trigger-long-running-operation",
      { duration: 0.3, steps: 3 },
      { onprogress: ({ progress }) => steps.push(progress) },
    );
    // The client drops a notification that it reads together with the result.
    assert.deepEqual(steps.slice(0, 2), [1, 2]);
  },
  async sampling() {
    assert.match(await call("trigger-sampling-request", { prompt: "?" }), /sampled words/);
  },
  async elicitation() {
    assert.match(await call("trigger-elicitation-request"), /elicited name/);
  },
  async cancellation() {
    const [key, abort] = [randomUUID(), new AbortController()];
    const options = { signal: abort.signal, onprogress: () => abort.abort() };
    await assert.rejects(call("wait", { key }, options));
    assert.equal(await call("outcome", { key }), "cancelled");
  },
  async files() {
    const folder = (await call("list_allowed_directories")).split("\n").at(-1);
    const path = `${folder}/typescript.txt`;
    await call("write_file", { path, content: TEXT });
    assert.equal(await call("read_text_file", { path }), TEXT);
  },
};

function open() {
  switch (transport) {
    case "stdio":
      return new StdioClientTransport({ command: target, args });
    case "sse":
      return new SSEClientTransport(new URL(target));
    default:
      return new StreamableHTTPClientTransport(new URL(target));
  }
}

await client.connect(open());
console.log(client.getNegotiatedProtocolVersion());
for (const name of names.split(",")) {
  await checks[name]();
  console.log(name);
}
await client.close();
