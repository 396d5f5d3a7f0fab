import assert from "node:assert/strict";
import { api, look, markup, origin, press, see, settings, visit } from "./browser.js";

await visit("Services", async (page) => {
  await page.getByRole("link", { name: "notes" }).waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /hunter2/);

  await page.getByRole("link", { name: "echo" }).press("Enter");
  await see(page, markup);
  await page.getByLabel("text").fill(markup);
  await page.getByLabel("times").fill("three");
  await press(page, "Call");
  await see(page, "times must be JSON");
  await page.getByLabel("times").fill("3");
  await press(page, "Call");
  assert.deepEqual(JSON.parse(await page.getByRole("status").innerText()), { text: markup, times: 3 });

  await page.getByLabel("Peer").fill(settings.far);
  await page.getByLabel("Scope").fill("service:notes");
  await press(page, "Grant");
  await page.getByRole("button", { name: "Revoke" }).waitFor();
  await look(page, "services");
  await press(page, "Revoke");
  await see(page, "Grant again");
  assert.deepEqual(await api("/grants"), [{ peer: settings.far, scope: "service:notes", granted: false }]);

  // The page tries to read and to empty the inbox, which the test then checks.
  await page.goto(`${origin}/peer/${settings.far}/mesh/mcp/page`, { waitUntil: "networkidle" });
  assert.equal(await page.locator("body").innerText(), "A peer's page");
  assert.equal(await page.evaluate(() => window.origin), "null");
});
