/** Chromium beside a server. An error in its console, or a request elsewhere, fails a test. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { serve } from "./server.js";

export const { url, key, options } = await serve();
export const home = options.env.HOME;

const project = join(home, "shop");
mkdirSync(project);

const programs = options.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const browser = await chromium.launch({
  executablePath: programs.find(existsSync) ?? assert.fail("these tests need chromium on the PATH"),
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

/** What a command prints with `--json`, in the project `shop`. */
export function keepwell<T>(...args: string[]): T {
  const printed = execFileSync("keepwell", ["--json", ...args], { ...options, cwd: project });
  return JSON.parse(printed.toString());
}

/** Declares a test with a signed-in page, which must leave the console clean but for `expected`. */
export function visit(
  name: string,
  body: (page: Page) => Promise<void>,
  { expected = [], ...settings }: BrowserContextOptions & { expected?: string[] } = {},
): void {
  test(name, async (context) => {
    const page = await browser.newPage({ baseURL: url, ...settings });
    context.after(() => page.close());
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      if (message.type() === "error")
        faults.push(/status of (\d+)/.exec(message.text())?.[1] ?? message.text());
    });
    page.on("request", (request) => {
      if (!request.url().startsWith(url)) faults.push(request.url());
    });
    await signIn(page, key);
    await body(page);
    assert.deepEqual(faults, expected);
  });
}

/** Gives the page's browser the cookie for a key, and opens `next`. */
export async function signIn(page: Page, key: string, next = "/") {
  await page.request.post("/sign-in", { form: { key } });
  await page.goto(next);
}

/** Clicks a button or a link, and waits for the page that it leads to. */
export async function press(page: Page, name: string): Promise<void> {
  const control = page
    .getByRole("button", { name, exact: true })
    .or(page.getByRole("link", { name, exact: true }));
  await Promise.all([page.waitForEvent("load"), control.first().click()]);
}
