// Has a node and a provider's own SDK hold the same conversation with one scripted server. Their
// requests must agree, and both must read the replies alike.

import assert from "node:assert/strict";
import { once } from "node:events";
import { type IncomingHttpHeaders, type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const KEY = "key-of-the-agent";
export const SYSTEM = "Your name is Scout.\n\nBe brief.";
export const QUESTION = "Weather in these cities?";
export const PICTURE = "iVBORw0KGgo=";
export const CITIES = ["Tromsø", "Oslo"];
export const WORDS = ["Cold ", "in ", "both ❄"];
export const TOOL = { name: "weather", description: "The weather in a city" };
export const SCHEMA = { type: "object" as const, properties: { city: { type: "string" } } };

/** Each reply reports 100 tokens in, of which 40 were cached, and 7 out. */
export interface Reply {
  whole: unknown;
  events: object[];
}

export interface Format {
  provider: string;
  modelId: string;
  /** What a node's base URL has beyond the server's origin. */
  path: string;
  headers: string[];
  /** Whether each event has an `event:` line. */
  namesEvents: boolean;
  /** A call of the tool for each city, and then the words. */
  calls: Reply;
  answer: Reply;
  rateLimit: object;
  /** Holds the conversation through the SDK, and gives the cities asked about and the answer. */
  converse(origin: string, stream: boolean): Promise<{ cities: unknown[]; text: string }>;
  /** Drops other tools from a request's body, and settles spellings that the provider equates. */
  normalise(body: any): unknown;
}

type Step = (response: ServerResponse, stream: boolean) => Promise<void>;
type Seen = { url?: string; headers: IncomingHttpHeaders; body: any; at: number };

const script: Step[] = [];
const seen: Seen[] = [];
const server = createServer(async (request, response) => {
  const body: any = await json(request);
  seen.push({ url: request.url, headers: request.headers, body, at: Date.now() });
  const step = script.shift() ?? assert.fail("one request too many");
  await step(response, body.stream === true || request.url?.includes("alt=sse") === true);
});

/** Sends a few bytes at a time, which splits events and characters. */
async function dribble(format: Format, response: ServerResponse, events: object[]): Promise<void> {
  response.setHeader("Content-Type", "text/event-stream");
  const name = (event: any) => (format.namesEvents ? `event: ${event.type}\n` : "");
  const bytes = Buffer.from(
    events.map((it) => `${name(it)}data: ${JSON.stringify(it)}\n\n`).join(""),
  );
  for (let at = 0; at < bytes.length; at += 7) {
    await new Promise((done) => response.write(bytes.subarray(at, at + 7), done));
  }
}

function send(format: Format, reply: Reply): Step {
  return async (response, stream) => {
    if (stream) {
      await dribble(format, response, reply.events);
      response.end(format.provider === "openai" ? "data: [DONE]\n\n" : "");
    } else {
      response.setHeader("Content-Type", "application/json").end(JSON.stringify(reply.whole));
    }
  };
}

async function post(path: string, body: object): Promise<string> {
  const [base, key] = process.argv.slice(2);
  const headers = { "x-api-key": key, "Content-Type": "application/json" };
  const reply = await fetch(base + path, { method: "POST", headers, body: JSON.stringify(body) });
  const text = await reply.text();
  assert(reply.ok, text);
  return text;
}

/** The node's result, or else its last event. */
async function run(agentId: string, stream: boolean): Promise<any> {
  const content = [
    { type: "text", text: QUESTION },
    { type: "image_url", image_url: { url: `data:image/png;base64,${PICTURE}` } },
  ];
  const body = { agentId, messages: [{ role: "user", content }] };
  if (!stream) return JSON.parse(await post("/v1/agents/run", body));
  const lines = (await post("/v1/agents/run/stream", body)).trim().split("\n\n");
  const events = lines.map((line) => JSON.parse(line.slice("data: ".length)));
  const tokens = events.filter((it) => it.type === "token").map((it) => it.content);
  assert.deepEqual(tokens, WORDS.slice(0, tokens.length || 1), lines.join("\n"));
  return events.at(-1).payload ?? events.at(-1);
}

export async function compare(format: Format): Promise<void> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { agentId } = JSON.parse(
    await post("/v1/agents", {
      name: "Scout",
      instructions: "Be brief.",
      modelProvider: format.provider,
      modelId: format.modelId,
      modelBaseUrl: origin + format.path,
      modelApiKey: KEY,
      temperature: 0.5,
      maxTokens: 64,
    }),
  );
  const text = WORDS.join("");
  const outline = ({ url, headers, body }: Seen) => ({
    url,
    headers: format.headers.map((name) => headers[name]),
    body: format.normalise(body),
  });

  for (const stream of [false, true]) {
    script.push(send(format, format.calls), send(format, format.answer));
    assert.deepEqual(await format.converse(origin, stream), { cities: CITIES, text });
    const theirs = seen.splice(0).map(outline);

    script.push(send(format, format.calls), send(format, format.answer));
    const { response, usage } = await run(agentId, stream);
    assert.deepEqual(seen.splice(0).map(outline), theirs);
    assert.equal(response, text);
    assert.deepEqual([usage.inputTokens, usage.cachedTokens, usage.outputTokens], [200, 80, 14]);
    assert(usage.costUsd > 0);

    const refuse: Step = async (response) => {
      response.writeHead(429, { "Retry-After": "1", "Content-Type": "application/json" });
      response.end(JSON.stringify(format.rateLimit));
    };
    script.push(refuse, send(format, format.answer));
    assert.equal((await run(agentId, stream)).response, text);
    const [first, second] = seen.splice(0);
    assert(second.at - first.at >= 990, "Retry-After was not honoured");
  }

  for (const ending of ["end", "destroy"] as const) {
    const { events } = format.answer;
    const last = events.findIndex((event) => JSON.stringify(event).includes(WORDS[2]));
    script.push(async (response) => {
      await dribble(format, response, events.slice(0, last));
      await sleep(50);
      response[ending]();
    });
    const end = await run(agentId, true);
    assert.equal(end.type, "error");
    assert.match(end.message, /cut short/);
  }
  server.close().closeAllConnections();
}

/** A call's arguments as JSON, in three pieces. */
export function pieces(city: string): string[] {
  const text = JSON.stringify({ city });
  return [text.slice(0, 4), text.slice(4, 11), text.slice(11)];
}
