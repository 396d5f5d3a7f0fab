import OpenAI from "openai";
import * as c from "./compare.js";

const model = "gpt-4o";
const head = { id: "chatcmpl-1", created: 1, model };
const usage: OpenAI.CompletionUsage = {
  prompt_tokens: 100,
  completion_tokens: 7,
  total_tokens: 107,
  prompt_tokens_details: { cached_tokens: 40 },
};
type Delta = OpenAI.ChatCompletionChunk.Choice.Delta;

function reply(
  part: Partial<OpenAI.ChatCompletionMessage>,
  deltas: Delta[],
  finish_reason: "stop" | "tool_calls",
): c.Reply {
  const message = { role: "assistant" as const, content: null, refusal: null, ...part };
  const choices = [{ index: 0, message, finish_reason, logprobs: null }];
  const whole: OpenAI.ChatCompletion = { ...head, object: "chat.completion", choices, usage };
  const chunk = { ...head, object: "chat.completion.chunk" as const, usage: null };
  const events: OpenAI.ChatCompletionChunk[] = [
    ...[{ role: "assistant" as const, content: "" }, ...deltas].map((delta) => ({
      ...chunk,
      choices: [{ index: 0, delta, finish_reason: null }],
    })),
    { ...chunk, choices: [{ index: 0, delta: {}, finish_reason }] },
    { ...chunk, choices: [], usage },
  ];
  return { whole, events };
}

const calls = c.CITIES.map((city, index) => ({
  id: `call_${index}`,
  type: "function" as const,
  function: { name: c.TOOL.name, arguments: JSON.stringify({ city }) },
}));
const callDeltas = calls.flatMap((call, index): Delta[] => [
  { tool_calls: [{ index, ...call, function: { name: c.TOOL.name, arguments: "" } }] },
  ...c
    .pieces(c.CITIES[index])
    .map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
]);

await c.compare({
  provider: "openai",
  modelId: model,
  path: "/v1",
  headers: ["authorization", "content-type"],
  namesEvents: false,
  calls: reply({ tool_calls: calls }, callDeltas, "tool_calls"),
  answer: reply(
    { content: c.WORDS.join("") },
    c.WORDS.map((content) => ({ content })),
    "stop",
  ),
  rateLimit: { error: { message: "Slow down", type: "requests", code: "rate_limit_exceeded" } },

  async converse(origin, stream) {
    const { completions } = new OpenAI({ baseURL: `${origin}/v1`, apiKey: c.KEY }).chat;
    const image_url = { url: `data:image/png;base64,${c.PICTURE}` };
    const messages: OpenAI.ChatCompletionMessageParam[] = [
      { role: "system", content: c.SYSTEM },
      {
        role: "user",
        content: [
          { type: "text", text: c.QUESTION },
          { type: "image_url", image_url },
        ],
      },
    ];
    const tools = [
      { type: "function" as const, function: { ...c.TOOL, parameters: c.SCHEMA, strict: false } },
    ];
    const ask = async (): Promise<OpenAI.ChatCompletionMessage> => {
      const request = { model, messages, tools, temperature: 0.5, max_tokens: 64 };
      const reply = stream
        ? completions
            .stream({ ...request, stream_options: { include_usage: true } })
            .finalChatCompletion()
        : completions.create({ ...request, stream: false });
      return (await reply).choices[0].message;
    };
    const tool_calls = ((await ask()).tool_calls ?? []).filter((call) => call.type === "function");
    const cities = tool_calls.map((call) => JSON.parse(call.function.arguments).city);
    messages.push({ role: "assistant", content: "", tool_calls });
    for (const [at, { id }] of tool_calls.entries()) {
      messages.push({ role: "tool", tool_call_id: id, content: `cold in ${cities[at]}` });
    }
    return { cities, text: (await ask()).content ?? "" };
  },

  normalise: (body) => ({
    ...body,
    tools: body.tools.filter((it: any) => it.function.name === c.TOOL.name),
  }),
});
