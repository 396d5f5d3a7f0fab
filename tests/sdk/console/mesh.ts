import { api, look, markup, origin, press, see, settings, visit } from "./browser.js";

await api("/aliases", { name: "lab", peer: settings.lab });
const headers = { "X-API-Key": settings.key, "X-Destination-Peer-Id": settings.lab };
const traffic = setInterval(() => fetch(`${origin}/send`, { method: "POST", headers, body: "x".repeat(50_000) }), 200);

await visit("Mesh", async (page) => {
  const drawing = page.getByRole("group", { name: "The mesh" });
  for (const text of ["This node", "“archive”", "down", / ms · \d+ kB\/s/]) {
    await drawing.locator("text").filter({ hasText: text }).first().waitFor();
  }
  await see(page, "2 of 3");
  await see(page, "refused");
  await look(page, "mesh");

  await page.getByLabel("A node's URI").fill(settings.other);
  await press(page, "Dial");
  await see(page, "3 of 4");
  await page.getByRole("cell", { name: markup }).waitFor();
  await look(page, "mesh-markup");
}).finally(() => clearInterval(traffic));
