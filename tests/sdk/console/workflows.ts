import assert from "node:assert/strict";
import { api, look, markup, press, see, visit } from "./browser.js";

const nodes = [
  { id: "draft", type: "input" },
  { id: "long", type: "condition", expression: "words > 100" },
  { id: "editor", type: "human_approval", prompt: `Publish it? ${markup}` },
  { id: "constructor", label: "discard", type: "transform" },
  { id: "publish", type: "output" },
];
const edges = [
  { from: "draft", to: "long" },
  { source: "long", target: "editor", sourceHandle: "true" },
  { source: "long", target: "constructor", sourceHandle: "false" },
  { from: "editor", to: "publish" },
];
const { workflowId } = await api("/v1/workflows", { name: "Publish a post", definition: { nodes, edges } });
const newest = async () => (await api(`/v1/workflows/${workflowId}/executions`))[0];

await visit("Workflows", async (page) => {
  await page.getByLabel("Inputs").fill('{"words": 400}');
  await press(page, "Execute");
  await see(page, markup);
  await page.getByRole("button", { name: "discard, skipped" }).waitFor();
  await page.getByRole("button", { name: "draft, success" }).press("Enter");
  await see(page, '"words": 400');
  await look(page, "workflows");
  await press(page, "Approve");
  await page.getByRole("button", { name: "publish, success" }).waitFor();
  await see(page, "completed");

  await press(page, "Execute");
  await page.getByLabel("Reason for rejecting").fill("Too long");
  await page.keyboard.press("Enter");
  assert.equal((await newest()).status, "awaiting_approval");
  await press(page, "Reject");
  await page.getByRole("alert").filter({ hasText: "Too long" }).waitFor();
  assert.equal((await newest()).status, "failed");
});
