import { api, look, markup, see, visit } from "./browser.js";

const { testSuites } = await api("/api/platform/testSuites?name=Slack");
const [test] = testSuites[0].tests;
for (const text of ["Fresh bread at noon", markup]) {
  const { environmentId, environmentUrl } = await api("/api/platform/initEnv", { testId: test.id });
  const { runId } = await api("/api/platform/startRun", { envId: environmentId, testId: test.id });
  await api(`${environmentUrl}/chat.postMessage`, { channel: "#general", text });
  await api(`${environmentUrl}/conversations.setTopic`, { channel: "#general", topic: "Bread" });
  await api("/api/platform/evaluateRun", { runId });
}

await visit("Sandboxes", async (page) => {
  await see(page, "0 of 1 assertion held");
  await see(page, "assertion#1");
  await page.locator("ins").filter({ hasText: markup }).waitFor();
  await page.locator("dt:text-is('topic_text') + dd del").waitFor();
  await look(page, "sandboxes");
  await page.getByRole("link", { name: "passed" }).press("Enter");
  await see(page, "1 of 1 assertion held");
});
