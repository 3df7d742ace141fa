/** From a project's file to the turn that wrote one of its lines. */

import assert from "node:assert/strict";
import { assertAccessible, follow, keepwell, options, screenshot, visit } from "./browser.js";
import { writeCheckout, writeEdit } from "./history.js";
import { assertFitsPhone } from "./survey.js";

writeCheckout(options, "shop");
writeEdit(options.env.HOME);
keepwell("ingest");

visit("a line leads to the turn that wrote it", async (page) => {
  await page.goto("/projects/shop");
  await follow(page, () => page.getByRole("link", { name: "Files", exact: true }).click());
  await follow(page, () => page.getByRole("link", { name: "src/pay.ts" }).click());
  assert.match(await page.locator("#L1").innerText(), /No session · Ann/);
  assert.match(await page.locator("#L2").innerText(), /charge\(total, key\); \/\/ </);
  await assertAccessible(page);
  await screenshot(page, "file");
  await assertFitsPhone(page);
  await follow(page, () => page.locator("#L2").getByRole("link").click());
  assert.match(page.url(), /claude-code:markup\?turn=4#t4$/);
});
