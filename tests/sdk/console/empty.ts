import assert from "node:assert/strict";
import { api, look, open, origin, press, see, settings, visit } from "./browser.js";

await visit("Mesh", async (page) => {
  assert(!page.url().includes("ticket"));
  for (const [title, advice] of [
    ["Mesh", "sapwood init"],
    ["Services", "sapwood serve"],
    ["Agents", "There are none yet"],
    ["Workflows", "Save one"],
    ["Sandboxes", "sapwood eval"],
    ["Terminals", "Start a shell"],
  ]) {
    await open(page, title);
    await see(page, advice);
    await look(page, `empty-${title.toLowerCase()}`);
  }

  await press(page, "Sign out");
  await page.getByLabel("Operator key").fill("ak_wrong");
  await press(page, "Sign in");
  await see(page, "not this node's operator key");
  await look(page, "sign-in");
  await page.getByLabel("Operator key").fill(settings.key);
  await press(page, "Sign in");
  await see(page, "Start a shell");

  await press(page, "Sign out");
  await page.goto(`${origin}/#ticket=${(await api("/tickets", {})).ticket}`);
  await see(page, "sapwood init");

  await page.goto(`${origin}/#/services/../tickets`);
  await see(page, '".." is not a name');
});
