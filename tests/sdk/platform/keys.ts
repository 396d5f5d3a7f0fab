import assert from "node:assert/strict";
import { CommonsClient } from "@agent-commons/sdk";
import { client, refused, settings } from "./client.js";

const { principalId, baseUrl } = settings;
assert.deepEqual(await client.auth.me(), { principalId, principalType: "user" });

const made = await client.apiKeys.create({ principalId, principalType: "user", label: "second" });
const second = new CommonsClient({ baseUrl, apiKey: made.key });
assert.equal((await second.auth.me()).principalId, principalId);
assert.equal((await client.apiKeys.list(principalId, "user"))[0].label, "second");

assert.deepEqual(await client.apiKeys.revoke(made.id), { revoked: true });
await refused(401, second.auth.me());
assert.equal((await client.apiKeys.list(principalId, "user")).length, 1);
await refused(403, client.apiKeys.create({ principalId: "another", principalType: "user" }));
