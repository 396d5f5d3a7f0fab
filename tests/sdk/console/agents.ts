import { look, markup, press, see, visit } from "./browser.js";

await visit("Agents", async (page) => {
  await page.getByLabel("Name").fill("Trail guide");
  await page.getByLabel("Instructions").fill("Plan walks.");
  await press(page, "Create");
  const say = async (text: string, answer: string) => {
    await page.locator("form[aria-busy=false]").waitFor();
    await page.getByLabel("Message", { exact: true }).fill(text);
    await page.keyboard.press("Enter");
    await see(page, answer);
  };
  await say("When should I set out tomorrow?", "leave after lunch");
  await page.getByText("Used web_scraper").press("Enter");
  await see(page, "Rain until noon");
  await say(markup, `Noted: ${markup}`);
  await look(page, "agents");
  // The model never sends its second word.
  await say("And after that?", "Unfinished");

  await page.reload();
  await page.getByLabel("Session").selectOption({ index: 1 });
  await see(page, "leave after lunch");
  await see(page, "Used web_scraper");
});
