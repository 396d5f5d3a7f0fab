// The agent has one wallet, with 100 USDC and 1 ETH. This prints the hash of a transfer.

import assert from "node:assert/strict";
import { client, refused, settings } from "./client.js";

const { agentId, payee } = settings;
const funded = await client.wallets.primary(agentId);
assert(funded);
const spare = await client.wallets.create({ agentId, label: "Spare" });
assert.deepEqual(await client.wallets.get(spare.id), spare);
assert.deepEqual(await client.wallets.list(agentId), [funded, spare]);

const { usdc, native } = await client.wallets.balance(funded.id);
assert.deepEqual([usdc, native], ["100.000000", "1"]);
const order = { toAddress: payee, amount: "2.5", tokenSymbol: "USDC" } as const;
console.log((await client.wallets.transfer(funded.id, order)).txHash);
assert.match(await refused(409, client.wallets.transfer(spare.id, order)), /insufficient USDC/);

await client.wallets.deactivate(funded.id);
await client.wallets.deactivate(spare.id);
assert.equal(await client.wallets.primary(agentId), null);
await refused(400, client.wallets.transfer(funded.id, order));
