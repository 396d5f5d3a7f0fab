// This is the last release of the SDK for API version 2023-06-01, which the node speaks.

import Anthropic from "@anthropic-ai/sdk";
import * as c from "./compare.js";

const model = "claude-haiku-4-5";
const usage = {
  input_tokens: 60,
  cache_read_input_tokens: 40,
  output_tokens: 7,
} satisfies Partial<Anthropic.Usage>;

/** The SDK's types also require fields that have nothing to do with this conversation. */
type Loose<T> = T extends object ? { [K in keyof T]?: Loose<T[K]> } : T;
type Block = [
  Loose<Anthropic.ContentBlock>,
  Loose<Anthropic.ContentBlock>,
  Anthropic.RawContentBlockDelta[],
];

/** Each block is given whole, as it starts, and as its pieces. */
function reply(blocks: Block[], stop_reason: Anthropic.StopReason): c.Reply {
  const head = {
    id: "msg_1",
    type: "message",
    role: "assistant",
    model,
    stop_sequence: null,
  } as const;
  const whole: Loose<Anthropic.Message> = {
    ...head,
    content: blocks.map((it) => it[0]),
    stop_reason,
    usage,
  };
  type Event = Loose<Anthropic.RawMessageStreamEvent> | { type: "ping" };
  const events: Event[] = [
    {
      type: "message_start",
      message: { ...head, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    },
    { type: "ping" },
    ...blocks.flatMap(([, content_block, deltas], index): Event[] => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta): Event => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    {
      type: "message_delta",
      delta: { stop_reason, stop_sequence: null },
      usage: { output_tokens: 7 },
    },
    { type: "message_stop" },
  ];
  return { whole, events };
}

const thought: Block = [
  { type: "thinking", thinking: "Two calls.", signature: "c2ln" },
  { type: "thinking", thinking: "", signature: "" },
  [
    { type: "thinking_delta", thinking: "Two calls." },
    { type: "signature_delta", signature: "c2ln" },
  ],
];
const calls = c.CITIES.map((city, index): Block => {
  const call = { type: "tool_use", id: `toolu_${index}`, name: c.TOOL.name } as const;
  const deltas = c
    .pieces(city)
    .map((partial_json) => ({ type: "input_json_delta" as const, partial_json }));
  return [{ ...call, input: { city } }, { ...call, input: {} }, deltas];
});
const words: Block = [
  { type: "text", text: c.WORDS.join("") },
  { type: "text", text: "" },
  c.WORDS.map((text) => ({ type: "text_delta", text })),
];

await c.compare({
  provider: "anthropic",
  modelId: model,
  path: "/v1",
  headers: ["x-api-key", "anthropic-version", "content-type"],
  namesEvents: true,
  calls: reply([thought, ...calls], "tool_use"),
  answer: reply([words], "end_turn"),
  rateLimit: { type: "error", error: { type: "rate_limit_error", message: "Slow down" } },

  async converse(origin, stream) {
    const client = new Anthropic({ baseURL: origin, apiKey: c.KEY });
    const source = { type: "base64", media_type: "image/png", data: c.PICTURE } as const;
    const messages: Anthropic.MessageParam[] = [
      {
        role: "user",
        content: [
          { type: "text", text: c.QUESTION },
          { type: "image", source },
        ],
      },
    ];
    const tools = [{ ...c.TOOL, input_schema: c.SCHEMA }];
    const ask = async (): Promise<Anthropic.ContentBlock[]> => {
      const request = {
        model,
        system: c.SYSTEM,
        messages,
        tools,
        temperature: 0.5,
        max_tokens: 64,
      };
      const reply = stream
        ? client.messages.stream(request).finalMessage()
        : client.messages.create({ ...request, stream: false });
      return (await reply).content;
    };
    const content = await ask();
    const uses = content.filter((block) => block.type === "tool_use");
    const cities = uses.map((use) => (use.input as { city: string }).city);
    const results = uses.map(({ id }, at) => ({
      type: "tool_result" as const,
      tool_use_id: id,
      content: `cold in ${cities[at]}`,
    }));
    messages.push({ role: "assistant", content }, { role: "user", content: results });
    return {
      cities,
      text: (await ask()).map((block) => (block.type === "text" ? block.text : "")).join(""),
    };
  },

  normalise: (body) => ({
    ...body,
    tools: body.tools.filter((it: any) => it.name === c.TOOL.name),
  }),
});
