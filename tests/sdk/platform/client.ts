// What each program here starts from. The test that runs it passes its settings as JSON.

import assert from "node:assert/strict";
import { CommonsClient, CommonsError } from "@agent-commons/sdk";

/** `baseUrl`, `apiKey` and `principalId`, and whatever else the test gives. */
export const settings: Record<string, string> = JSON.parse(process.argv[2] ?? "{}");

export const client = new CommonsClient({ baseUrl: settings.baseUrl, apiKey: settings.apiKey });

/** Checks that `call` fails with this status, and gives the message. */
export async function refused(status: number, call: Promise<unknown>): Promise<string> {
  const error = await call.then(
    () => assert.fail(`expected ${status}`),
    (error: unknown) => error,
  );
  assert(error instanceof CommonsError, String(error));
  assert.equal(error.status, status, error.message);
  return error.message;
}

export async function collect<T>(events: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const event of events) all.push(event);
  return all;
}
