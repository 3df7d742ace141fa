/** The dashboard, used in a real browser. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { browserName, home, keepwell, key, press, signIn, visit } from "./browser.js";
import { MARKUP, writeHistory, writeRewritten } from "./history.js";

const OLD = "orders run on Postgres 14";
const NEW = "orders now run on Postgres 16";

function remember(...args: string[]): string {
  return keepwell<{ id: string }>("remember", ...args).id;
}

writeHistory(home);
keepwell("ingest");
writeRewritten(home, "Call it shipments");
keepwell("ingest");
const warning = remember(`Beware of ${MARKUP}`, "--entity", "<i>payments", "--tag", "<b>");
remember(`Use a queue ${MARKUP}`, "--kind", "decision", "--rationale", MARKUP);
remember(`Escape ${MARKUP}`, "--kind", "task");

visit("results come while typing, and the keyboard opens one at its turn", async (page) => {
  await page.goto("/sessions");
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("/")]);
  await page.getByRole("searchbox").pressSequentially("idempotency");
  await page.waitForURL("/search?q=idempotency");
  assert.deepEqual(await page.locator("mark").allInnerTexts(), ["idempotency"]);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.waitForURL("/sessions/claude-code:markup?turn=6#t6");
  assert.equal(await page.locator(".cited .prose strong").innerText(), "idempotency");

  await page.goto("/search?q=idempotensy");
  await page.getByText("Showing results for idempotency").waitFor();
  await page.getByLabel("role").selectOption("thinking");
  await page.getByText("Nothing matches").waitFor();
});

visit(
  "a transcript shows markup as text, edits as diffs, and what each turn cost",
  async (page) => {
    await page.goto("/sessions/claude-code:markup");
    assert.match(
      await page.locator("#t1").innerText(),
      /<script>console\.error\("ran"\)<\/script>/,
    );
    assert.equal(await page.locator("main :is(script, img, [href^=javascript])").count(), 0);
    await page.locator("#t6").getByText("click").click();
    assert.equal(await page.locator("#t6 .keyword").innerText(), "return");
    assert.equal(await page.locator("#t6 .stamp span").innerText(), "$0.05");

    assert.equal(await page.locator("#t4 del").isVisible(), false);
    await page.locator("#t4 summary strong").click();
    assert.equal(await page.locator("#t4 del").innerText(), "-charge(total);\n");

    assert.match(
      await page.locator(".card", { hasText: "1 subagent" }).innerText(),
      /Read the logs/,
    );

    await page.getByText("Resume", { exact: true }).click();
    await page.getByText("Copy").click();
    await page.getByText("Copied").waitFor();
    assert.match(await page.evaluate(() => String(getSelection())), /claude --resume markup$/);

    await page.getByText("Download", { exact: true }).click();
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByText("Markdown").click(),
    ]);
    assert.equal(download.suggestedFilename(), "claude-code-markup.md");
    assert.match(readFileSync(await download.path(), "utf8"), /charged twice/);
  },
);

visit("a long session is read a stretch at a time, and an earlier version stays", async (page) => {
  await page.goto("/search?q=zeppelin");
  await Promise.all([page.waitForEvent("load"), page.locator("a.lead").click()]);
  assert.match(await page.locator("#t7001.cited").innerText(), /zeppelin/);
  assert.equal(await page.locator(".turn").count(), 150);
  await press(page, "Later");
  assert.equal(await page.locator(".turn").first().getAttribute("id"), "t7131");
  await press(page, "Earlier");
  assert.equal(await page.locator(".turn").last().getAttribute("id"), "t7130");
  await press(page, "Last");
  assert.match(await page.locator(".turn").last().innerText(), /Step 10000/);

  await page.goto("/sessions/claude-code:rewritten");
  assert.match(await page.locator(".turns").innerText(), /shipments/);
  await press(page, "1");
  assert.match(await page.locator(".turns").innerText(), /parcels/);
});

visit("a memory is added, edited, pinned, forgotten and brought back", async (page) => {
  await page.goto("/memories/new");
  await page.getByLabel("Text").fill(`Deploy on Tuesdays ${MARKUP}`);
  await page.getByLabel("Applies to").selectOption({ label: "shop" });
  await press(page, "Save");
  const id = new URL(page.url()).pathname.replace("/memories/", "");
  const stored = () => keepwell<{ text: string; pinned: boolean; scope: string }>("show", id);

  await press(page, "Edit");
  const text = page.locator("textarea[name=text]");
  await text.fill((await text.inputValue()).replace("Tuesdays", "Fridays"));
  await press(page, "Save");
  assert.equal(await page.locator(".history del").innerText(), "Tuesdays");
  await press(page, "Pin");
  assert.deepEqual(
    [stored().text, stored().pinned, stored().scope],
    [`Deploy on Fridays ${MARKUP}`, true, "project"],
  );

  const listed = () => JSON.stringify(keepwell("memory", "list")).includes(id);
  await press(page, "Forget");
  assert.equal(listed(), false);
  await press(page, "Bring back");
  assert.equal(listed(), true);
});

visit(
  "an edit of a memory that has changed meanwhile is refused, and handed back",
  async (page) => {
    const id = remember("The office closes at five", "--key", "hours");
    await page.goto(`/memories/${id}/edit`);
    remember("The office closes at six", "--key", "hours");
    await page.locator("textarea[name=text]").fill(MARKUP);
    await press(page, "Save");
    assert.match(await page.locator("#problem").innerText(), /nothing was changed/);
    assert.equal(await page.locator("textarea").inputValue(), MARKUP);
  },
  { expected: ["400"] },
);

visit("a conflict is resolved in the review queue", async (page) => {
  remember(OLD);
  remember(NEW);
  await page.goto("/review");
  const conflict = page.locator(".card", { hasText: "contradict each other" });
  assert.deepEqual(await conflict.locator(".lead").allInnerTexts(), [NEW, OLD]);
  await press(page, "Keep the newer");
  assert.equal(await conflict.count(), 0);
  const { results } = keepwell<{ results: { text: string }[] }>(
    "search",
    "postgres",
    "--only",
    "memories",
  );
  assert.deepEqual(
    results.map((memory) => memory.text),
    [NEW],
  );
});

visit("a task moves across the board", async (page) => {
  await page.goto("/tasks");
  await press(page, "Start");
  await press(page, "Finish");
  assert.deepEqual(await page.locator(".board h2 span").allInnerTexts(), ["0", "0", "0", "1"]);
});

visit("the console runs a query, and refuses to write", async (page) => {
  const run = async (query: string) => {
    await page.getByLabel("Query").fill(query);
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Control+Enter")]);
  };
  await page.goto("/sql");
  await run("DELETE FROM sessions");
  await page.getByRole("alert").waitFor();
  await run("SELECT count(*), '<b>' FROM sessions");
  assert.deepEqual(await page.locator(".result td").allInnerTexts(), ["4", "<b>"]);
});

visit(
  "every page that a link reaches fits a narrow screen, and holds no stored markup",
  async (page) => {
    const paths = new Set(["/", "/search?q=script"]);
    for (const path of paths) {
      assert.equal((await page.goto(path))?.status(), 200, path);
      assert.equal(await page.locator("main :is(script, img, b, i:not([class]))").count(), 0, path);
      assert.ok(
        await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
        path,
      );
      const links = await page.$$eval("a[href^='/']", (all) =>
        all.map((link) => link.getAttribute("href") ?? ""),
      );
      for (const link of links.filter((link) => !link.includes("?"))) paths.add(link);
    }
    assert.ok(paths.size > 25, [...paths].join(" "));
  },
  { viewport: { width: 360, height: 740 } },
);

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
  "a shared link asks for a key, and then opens",
  async (page) => {
    await press(page, "Sign out");
    await page.goto("/costs?by=model");
    await page.getByLabel("Key").fill(key);
    await press(page, "Sign in");
    assert.equal(await page.locator("#breakdown tbody th").innerText(), "claude-sonnet-4-5");
  },
  { expected: ["401", "401"] },
);

visit("a read-only key is offered no change, and cannot make one", async (page) => {
  const reader = keepwell<{ key: string }>("keys", "create", "reader", "--read-only");
  await signIn(page, reader.key, `/memories/${warning}`);
  assert.match(await page.locator(".statement").innerText(), /Beware of/);
  assert.equal(await page.locator("main button").count(), 0);
  const response = await page.request.post(page.url(), { form: { change: "forget" } });
  assert.equal(response.status(), 403);
});

visit("a member's key shows nothing of the owner's", async (page) => {
  const member = keepwell<{ key: string }>("keys", "create", "ann", "--member", "ann");
  await signIn(page, member.key);
  await page.getByText("No sessions yet").waitFor();
  const pages = await page.$$eval(".menu nav a", (all) =>
    all.map((it) => it.getAttribute("href") ?? ""),
  );
  for (const path of [...pages, "/search?q=beware+idempotency", "/costs?by=member"]) {
    const response = await page.request.get(path);
    assert.equal(response.status(), 200, path);
    assert.doesNotMatch(await response.text(), /Beware|charged|shop|keepwell-/, path);
  }
  for (const path of [`/memories/${warning}`, "/sessions/claude-code:markup/download"]) {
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

visit("costs by member are the remote's, once there is one", async (page) => {
  await page.goto("/costs?by=member");
  await page.getByText("Only you.").waitFor();
  const own = await page.locator("#breakdown tbody strong").innerText();
  keepwell("use", `sqlite:${home}/team.db`, "--yes");
  keepwell("sync");
  await page.reload();
  await page.getByText("All that you may read").waitFor();
  assert.equal(await page.locator("#breakdown tbody strong").innerText(), own);
});
