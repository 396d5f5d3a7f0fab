// A browser, signed in to the node that the test has started. Its settings come as JSON.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium, type Page } from "playwright-core";

export const settings: Record<string, string> = JSON.parse(process.argv[2]);
export const { markup } = settings;
export const origin = new URL(settings.link).origin;

const WIDE = { width: 1280, height: 800 };
const NARROW = { width: 390, height: 800 };

export async function api(path: string, body?: unknown): Promise<any> {
  const headers = { "X-API-Key": settings.key, "Content-Type": "application/json" };
  const response = await fetch(origin + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  assert(response.ok, `${path}: ${await response.clone().text()}`);
  return response.json();
}

/** Fails if the page throws, is made to show an alert, or asks anything of another origin. */
export async function visit(title: string, steps: (page: Page) => Promise<void>): Promise<void> {
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-quic", "--disable-background-networking", "--disable-component-update"],
  });
  const page = await browser.newPage({ viewport: WIDE });
  page.setDefaultTimeout(20_000);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(origin) || faults.push(request.url()));
  page.on("dialog", (dialog) => {
    if (dialog.type() === "alert") faults.push("an alert");
    dialog.accept();
  });
  try {
    await page.goto(settings.link);
    await open(page, title);
    await steps(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}

/** By keyboard. */
export async function open(page: Page, title: string): Promise<void> {
  await page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name: title }).press("Enter");
  await page.getByRole("heading", { level: 1, name: title }).waitFor();
}

export const see = (page: Page, text: string | RegExp) => page.getByText(text).filter({ visible: true }).first().waitFor();
export const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).press("Enter");

/** Takes screenshots, wide in the light and narrow in the dark. Neither may scroll sideways. */
export async function look(page: Page, name: string): Promise<void> {
  for (const [form, size, colorScheme] of [["narrow", NARROW, "dark"], ["wide", WIDE, "light"]] as const) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme });
    await page.waitForTimeout(300);
    await page.screenshot({ path: `${settings.screenshots}/${name}-${form}.png`, fullPage: true });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), size.width, `${name}, ${form}`);
  }
  assert.equal(await page.locator("main img[src=x]").count(), 0);
}
