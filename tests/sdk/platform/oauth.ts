// The whole flow, with `fetch` as the user's browser. The provider `mock` consents by itself.

import assert from "node:assert/strict";
import { client, refused, settings } from "./client.js";

const { oauth } = client;

assert((await oauth.listProviders()).providers.some((it) => it.providerKey === "mock"));
assert((await oauth.getProvider("mock")).provider.isActive);

const { authorizationUrl } = await oauth.connect({ providerKey: "mock" });
assert.equal(new URL(authorizationUrl).searchParams.get("code_challenge_method"), "S256");
const landing = await fetch(authorizationUrl);
assert.match(await landing.text(), /<h1>Connected/);
const id = new URL(landing.url).searchParams.get("connectionId")!;
assert.match((await fetch(authorizationUrl)).url, /\/oauth\/error\?code=callback_failed$/);

const { connection } = await oauth.getConnection(id);
assert.deepEqual([connection.status, connection.canRefresh], ["active", true]);
assert.deepEqual((await oauth.listConnections()).connections, [connection]);
const renamed = await oauth.updateConnection(id, { displayName: "Work" });
assert.equal(renamed.connection.displayName, "Work");
assert((await oauth.refresh(id)).success);
assert((await oauth.test(id)).accessTokenValid);

await client.tools.create({
  name: "profile",
  schema: {},
  apiSpec: {
    baseUrl: settings.api!,
    path: "/me",
    method: "GET",
    authType: "oauth2",
    oauthProviderKey: "mock",
  },
});
const invoke = () =>
  fetch(`${settings.baseUrl}/v1/tools/profile/invoke`, {
    method: "POST",
    headers: { "x-api-key": settings.apiKey! },
  });
assert.deepEqual(await (await invoke()).json(), { success: true, output: "ok" });

assert((await oauth.revoke(id)).success);
await refused(409, oauth.refresh(id));
assert.equal((await invoke()).status, 409);
