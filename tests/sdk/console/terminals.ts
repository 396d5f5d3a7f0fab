import assert from "node:assert/strict";
import { api, look, markup, press, see, visit } from "./browser.js";

await visit("Terminals", async (page) => {
  await press(page, "Start");
  await page.locator(".xterm-rows").filter({ hasText: /[$#]/ }).waitFor();
  await page.locator(".xterm").click();
  await page.keyboard.type(`echo $((6 * 7))th '${markup}'\n`);
  await see(page, `42th ${markup}`);
  await page.keyboard.press("Shift+Escape");
  assert.equal(await page.evaluate(() => document.activeElement?.tagName), "H1");

  await page.reload();
  await see(page, "42th");
  await look(page, "terminals");
  await press(page, "Close");
  await see(page, "No terminals");
  assert.deepEqual(await api("/api/sessions"), []);
});
