/**
 * A browser beside a server. An error in its console, or a request elsewhere, fails a test.
 *
 * `KEEPWELL_TEST_BROWSER` is `chromium` or `firefox`. Tests change what their server holds, so
 * `npm test` runs every file once for each, and each run has a server of its own.
 */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import axe from "axe-core";
import { type BrowserContextOptions, chromium, firefox, type Page } from "playwright-core";
import { unpackRealSessions } from "./history.js";
import { serve } from "./server.js";

export const { url, key, options } = await serve();
export const home = options.env.HOME;

export const PHONE = { width: 360, height: 740 };
export const DESKTOP = { width: 1280, height: 800 };
const THEMES = ["light", "dark"] as const;

const {
  KEEPWELL_SHARED: shared,
  KEEPWELL_TEST_BROWSER: chosen = "chromium",
  KEEPWELL_TEST_SCREENSHOTS: screenshots,
} = process.env;
export const browserName = chosen;

const project = join(home, "shop");
mkdirSync(project);

function program(...names: string[]): string {
  const folders = options.env.PATH.split(delimiter);
  const paths = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  return paths.find(existsSync) ?? assert.fail(`these tests need ${names[0]} on the PATH`);
}

function launch() {
  switch (browserName) {
    case "chromium":
      return chromium.launch({
        executablePath: program("chromium"),
        args: ["--disable-gpu", "--disable-quic"],
      });
    case "firefox":
      // A stock Firefox, over WebDriver BiDi. From 1.65 on, Playwright sends a command that 153 lacks.
      return firefox.launch({
        channel: "moz-firefox",
        executablePath: program("firefox-esr", "firefox"),
      });
    default:
      return assert.fail("KEEPWELL_TEST_BROWSER must be chromium or firefox");
  }
}

const browser = await launch();
after(() => browser.close());

/** What a command prints with `--json`, in the project `shop`. */
export function keepwell<T>(...args: string[]): T {
  const settings = { ...options, cwd: project, maxBuffer: 1 << 28 };
  return JSON.parse(execFileSync("keepwell", ["--json", ...args], settings).toString());
}

let hasRealSessions = false;

/** Archives the real sessions in `KEEPWELL_SHARED`, once. They stay for the file's later tests. */
function addRealSessions(shared: string): void {
  if (hasRealSessions) return;
  unpackRealSessions(shared, home);
  keepwell("ingest");
  hasRealSessions = true;
}

interface Settings extends BrowserContextOptions {
  /** The statuses of the requests that are meant to fail, in order. */
  expected?: string[];
  /** Whether the test needs real sessions. It is skipped without them. */
  real?: boolean;
  /** Another server than the file's own, with its owner's key. */
  server?: { url: string; key: string };
}

/** Declares a test with a signed-in page, which must leave the console clean but for `expected`. */
export function visit(
  name: string,
  body: (page: Page) => Promise<void>,
  { expected = [], real = false, server = { url, key }, ...settings }: Settings = {},
): void {
  const skip = real && !shared && "needs KEEPWELL_SHARED";
  test(`${name} (${browserName})`, { skip }, async (context) => {
    if (real && shared) addRealSessions(shared);
    const tabs = await browser.newContext({ baseURL: server.url, viewport: DESKTOP, ...settings });
    context.after(() => tabs.close());
    const faults: string[] = [];
    tabs.on("weberror", (error) => faults.push(error.error().message));
    tabs.on("console", (message) => {
      // Only Chromium logs a failed request, so those are taken from the responses.
      if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
        faults.push(message.text());
    });
    tabs.on("response", (response) => {
      if (response.status() >= 400) faults.push(String(response.status()));
    });
    tabs.on("request", (request) => {
      if (!request.url().startsWith(server.url)) faults.push(request.url());
    });
    const page = await tabs.newPage();
    await signIn(page, server.key);
    await body(page);
    assert.deepEqual(faults, expected);
  });
}

/** Gives the page's browser the cookie for a key, and opens `next`. */
export async function signIn(page: Page, key: string, next = "/") {
  await page.request.post("/sign-in", { form: { key } });
  await page.goto(next);
}

/** Does something that leads to another page, and waits for that page. */
export async function follow(page: Page, act: () => Promise<unknown>): Promise<void> {
  await Promise.all([page.waitForEvent("load"), act()]);
}

/** Clicks a button or a link, and waits for the page that it leads to. */
export async function press(page: Page, name: string): Promise<void> {
  const control = page
    .getByRole("button", { name, exact: true })
    .or(page.getByRole("link", { name, exact: true }));
  await follow(page, () => control.first().click());
}

/** Runs `look` in each theme, set as the switch sets it: Firefox cannot emulate a preference. */
async function inEachTheme(page: Page, look: (theme: string) => Promise<unknown>): Promise<void> {
  for (const theme of THEMES) {
    await page.evaluate((it) => document.documentElement.setAttribute("data-theme", it), theme);
    await look(theme);
  }
  await page.evaluate(() => document.documentElement.removeAttribute("data-theme"));
}

/** Fails unless the page, as it stands, passes axe in both themes. */
export async function assertAccessible(page: Page): Promise<void> {
  await page.evaluate(`${axe.source}; undefined`);
  await inEachTheme(page, async (theme) => {
    // Only colours differ between the themes.
    const runOnly = theme === "dark" ? { runOnly: ["color-contrast", "link-in-text-block"] } : {};
    const faults = await page.evaluate(
      async (settings) => {
        const { violations } = await (window as unknown as { axe: typeof axe }).axe.run(settings);
        return violations.map(
          ({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`,
        );
      },
      { ...runOnly, preload: false, resultTypes: ["violations"] } satisfies axe.RunOptions,
    );
    assert.equal(faults.length, 0, `${page.url()}, ${theme}:\n${faults.join("\n")}`);
  });
}

/** Saves the page wide and narrow, light and dark, if `KEEPWELL_TEST_SCREENSHOTS` names a folder. */
export async function screenshot(page: Page, name: string, fullPage = false): Promise<void> {
  if (!screenshots) return;
  const usual = page.viewportSize() ?? DESKTOP;
  for (const [width, viewport] of Object.entries({ wide: DESKTOP, narrow: PHONE })) {
    await page.setViewportSize(viewport);
    await inEachTheme(page, (theme) => {
      const path = join(screenshots, `${name}-${width}-${theme}.png`);
      // Hiding the caret would take an inline style, which the pages forbid.
      return page.screenshot({ path, fullPage, caret: "initial" });
    });
  }
  await page.setViewportSize(usual);
}
