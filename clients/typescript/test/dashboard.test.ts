/** What holds on every page of the dashboard, its sign-in and its console, in a real browser. */

import assert from "node:assert/strict";
import {
  assertAccessible,
  browserName,
  follow,
  home,
  keepwell,
  key,
  options,
  press,
  screenshot,
  signIn,
  url,
  visit,
} from "./browser.js";
import { MARKUP, writeCheckout, writeHistory, writeRewritten } from "./history.js";
import { assertFitsPhone, assertKeyboardReaches, crawl } from "./survey.js";

function remember(...args: string[]): string {
  return keepwell<{ id: string }>("remember", ...args).id;
}

writeCheckout(options, "shop");
writeHistory(home);
keepwell("ingest");
writeRewritten(home, "Call it shipments");
keepwell("ingest");
const warning = remember(`Beware of ${MARKUP}`, "--entity", "<i>payments", "--tag", "<b>");
remember(`Use a queue ${MARKUP}`, "--kind", "decision", "--rationale", MARKUP);
remember(`Escape ${MARKUP}`, "--kind", "task");

visit("the console runs a query, and refuses to write", async (page) => {
  const run = async (query: string) => {
    await page.getByLabel("Query").fill(query);
    await follow(page, () => page.keyboard.press("Control+Enter"));
  };
  await page.goto("/sql");
  await run("DELETE FROM sessions");
  await page.getByRole("alert").waitFor();
  await run("SELECT count(*), '<b>' FROM sessions");
  assert.deepEqual(await page.locator(".result td").allInnerTexts(), ["4", "<b>"]);
  await run("SELECT turn, printf('%.400c', 'x') || 'end' FROM messages");
  assert.match(await page.getByRole("status").innerText(), /not the whole result/);
  assert.ok(((await page.getByRole("status").boundingBox())?.y ?? Infinity) < 600);
  await page.locator(".result summary").first().click();
  assert.match(await page.locator(".result .words").first().innerText(), /xend$/);
  await screenshot(page, "sql-cut");
});

visit("the theme follows the system until it is switched", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByText("Theme").click();
  await page.reload();
  const dark = await background();
  assert.notEqual(dark, light);
  await page.getByText("Theme").click();
  assert.equal(await background(), light);
  if (browserName === "chromium") {
    await page.emulateMedia({ colorScheme: "dark" });
    assert.equal(await background(), dark);
  }
});

visit(
  "a shared link asks for a key, and opens though the first was wrong",
  async (page) => {
    const tryKey = async (key: string) => {
      await page.getByLabel("Key").fill(key);
      await press(page, "Sign in");
    };
    const wanted = "/sessions/claude-code:markup?turn=6#t6";
    await press(page, "Sign out");
    await page.goto(wanted);
    await tryKey("kwk_wrong");
    assert.match(await page.getByRole("alert").innerText(), /unknown or revoked/);
    await assertAccessible(page);
    await screenshot(page, "sign-in");
    await tryKey(key);
    assert.equal(page.url(), url + wanted);

    await press(page, "Sign out");
    await page.goto("/sign-in");
    assert.equal(await page.getByRole("alert").count(), 0);
    await tryKey(keepwell<{ link: string }>("serve", "--link", "--port", new URL(url).port).link);
    assert.equal(await page.locator("h1").innerText(), "Overview");
  },
  { expected: ["401", "401", "401", "401", "401"] },
);

visit("a read-only key is offered no change, and cannot make one", async (page) => {
  const reader = keepwell<{ key: string }>("keys", "create", "reader", "--read-only");
  await signIn(page, reader.key, `/memories/${warning}`);
  assert.match(await page.locator(".statement").innerText(), /Beware of/);
  assert.equal(await page.locator("main button").count(), 0);
  const response = await page.request.post(page.url(), { form: { change: "forget" } });
  assert.equal(response.status(), 403);
});

visit("a member's key shows nothing of the owner's but what is the team's", async (page) => {
  await page.goto("/costs?by=member");
  await page.getByText("Only you.").waitFor();
  const own = remember("Secretly I prefer tabs", "--audience", "personal");
  const member = keepwell<{ key: string }>("keys", "create", "ann", "--member", "ann");
  await signIn(page, member.key);
  assert.equal((await page.request.get(`/memories/${warning}`)).status(), 200);
  assert.match(await page.locator(".empty").first().innerText(), /No sessions yet.*keepwell use/s);
  const pages = await page.$$eval(".menu nav a", (all) =>
    all.map((it) => it.getAttribute("href") ?? ""),
  );
  for (const path of [...pages, "/search?q=tabs+idempotency", "/costs?by=member"]) {
    const response = await page.request.get(path);
    assert.equal(response.status(), 200, path);
    assert.doesNotMatch(
      await response.text(),
      /Secretly|charged|keepwell-|keepwell (ingest|init)/,
      path,
    );
  }
  for (const path of [`/memories/${own}`, "/sessions/claude-code:markup/download"]) {
    assert.equal((await page.request.get(path)).status(), 404, path);
  }
});

visit("a wrong address gets a page that says what is wrong", async (page) => {
  const most = "18446744073709551615";
  for (const [path, status, words] of [
    ["/nowhere", 404, "no such page"],
    ["/costs?by=colour", 400, "one of day"],
    ["/sessions?offset=-1", 400, "offset"],
    [`/sessions?offset=${most}`, 200, "Previous"],
    ["/sessions/claude-code:markup?turn=99", 400, "no turn 99"],
    [`/briefing?project=shop&tokens=${most}`, 200, "Beware of"],
  ] as const) {
    const response = await page.request.get(path, { headers: { accept: "text/html" } });
    assert.equal(response.status(), status, path);
    assert.match(await response.text(), new RegExp(`<main.*${words}`, "s"), path);
  }
});

visit(
  "no link is dead, and each kind of page passes axe, takes the keyboard and fits a phone",
  async (page) => {
    const kinds = await crawl(page, ["/", "/search?q=script"]);
    assert.ok(kinds.size > 18, [...kinds.keys()].join(" "));
    const faults: string[] = [];
    for (const [kind, address] of kinds) {
      await page.goto(address);
      await screenshot(page, `page${kind.replace(/\W+/g, "-")}`);
      for (const check of [assertAccessible, assertKeyboardReaches, assertFitsPhone]) {
        await check(page).catch((error: Error) => faults.push(error.message));
      }
    }
    assert.equal(faults.length, 0, faults.join("\n"));
  },
  { real: true },
);
