import {
  type Content,
  FinishReason,
  type GenerateContentResponse,
  GoogleGenAI,
  type Part,
} from "@google/genai";
import * as c from "./compare.js";

const model = "gemini-2.5-flash";
const usageMetadata = {
  promptTokenCount: 100,
  cachedContentTokenCount: 40,
  candidatesTokenCount: 4,
  thoughtsTokenCount: 3,
  totalTokenCount: 107,
};

function chunk(parts: Part[], isLast: boolean): Partial<GenerateContentResponse> {
  const finishReason = isLast ? FinishReason.STOP : undefined;
  return {
    candidates: [{ index: 0, content: { role: "model", parts }, finishReason }],
    usageMetadata,
  };
}

function reply(whole: Part[], parts: Part[]): c.Reply {
  return {
    whole: chunk(whole, true),
    events: parts.map((part, at) => chunk([part], at === parts.length - 1)),
  };
}

// This format never splits a call's arguments. Only the first call of a turn is signed.
const calls = c.CITIES.map((city, at): Part => ({
  functionCall: { name: c.TOOL.name, args: { city } },
  ...(at === 0 && { thoughtSignature: "c2ln" }),
}));

/** Protobuf's JSON takes a field's name in either case. */
function camel(body: unknown): any {
  const name = (field: string) => field.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  return JSON.parse(JSON.stringify(body).replace(/"\w+":/g, name));
}

await c.compare({
  provider: "google",
  modelId: model,
  path: "/v1beta",
  headers: ["x-goog-api-key", "content-type"],
  namesEvents: false,
  calls: reply(calls, calls),
  answer: reply(
    [{ text: c.WORDS.join("") }],
    c.WORDS.map((text) => ({ text })),
  ),
  rateLimit: { error: { code: 429, message: "Slow down", status: "RESOURCE_EXHAUSTED" } },

  async converse(origin, stream) {
    const { models } = new GoogleGenAI({
      vertexai: false,
      apiKey: c.KEY,
      httpOptions: { baseUrl: origin },
    });
    const contents: Content[] = [
      {
        role: "user",
        parts: [{ text: c.QUESTION }, { inlineData: { mimeType: "image/png", data: c.PICTURE } }],
      },
    ];
    const config = {
      systemInstruction: { parts: [{ text: c.SYSTEM }] },
      tools: [{ functionDeclarations: [{ ...c.TOOL, parametersJsonSchema: c.SCHEMA }] }],
      temperature: 0.5,
      maxOutputTokens: 64,
    };
    const ask = async (): Promise<Part[]> => {
      const request = { model, contents, config };
      const replies = stream
        ? await models.generateContentStream(request)
        : [await models.generateContent(request)];
      const parts: Part[] = [];
      for await (const reply of replies)
        parts.push(...(reply.candidates?.[0].content?.parts ?? []));
      return parts;
    };
    const parts = await ask();
    const cities = parts.map((part) => part.functionCall?.args?.city);
    const { name } = c.TOOL;
    const results = cities.map((city) => ({
      functionResponse: { name, response: { name, content: `cold in ${city}` } },
    }));
    contents.push({ role: "model", parts }, { role: "user", parts: results });
    return { cities, text: (await ask()).map((part) => part.text).join("") };
  },

  normalise: (body) => ({
    ...camel(body),
    tools: body.tools[0].functionDeclarations.filter((it: any) => it.name === c.TOOL.name),
  }),
});
