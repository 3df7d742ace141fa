/** Finding a session and reading it, in a real browser. */

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import {
  assertAccessible,
  DESKTOP,
  follow,
  home,
  keepwell,
  press,
  screenshot,
  visit,
} from "./browser.js";
import { TYPED, writeAwkward, writeHistory, writeRewritten } from "./history.js";

writeHistory(home);
writeAwkward(home);
keepwell("ingest");
writeRewritten(home, "Call it shipments");
keepwell("ingest");

const open = (page: Page, rest: string) => page.goto(`/sessions/claude-code:${rest}`);

async function find(page: Page, words: string): Promise<string> {
  await page.keyboard.press("/");
  await page.getByRole("searchbox").fill(words);
  await follow(page, () => page.keyboard.press("Enter"));
  return page.getByRole("status").innerText();
}

/** The turns that a page shows, and how many it says that it leaves out. */
function account(page: Page) {
  return page.evaluate(() => ({
    shown: [...document.querySelectorAll(".turn, .output")].map((it) => Number(it.id.slice(1))),
    announced: [...document.querySelectorAll(".gap a")]
      .map((it) => Number(it.textContent?.replace(/\D/g, "")))
      .reduce((sum, turns) => sum + turns, 0),
  }));
}

visit("results come while typing, and the keyboard opens one at its turn", async (page) => {
  await page.goto("/sessions");
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("/")]);
  await page.getByRole("searchbox").pressSequentially("idempotency");
  await page.waitForURL("/search?q=idempotency");
  assert.deepEqual(await page.locator("mark").allInnerTexts(), ["idempotency"]);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.waitForURL("/sessions/claude-code:markup?turn=6&q=idempotency#t6");
  assert.equal(await page.locator(".cited .prose strong mark").innerText(), "idempotency");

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
  },
);

visit("a session opens with what came of it, and patches are diffs", async (page) => {
  await open(page, "patches");
  const summary = await page.locator(".summary-cards").innerText();
  assert.match(summary, /outcome\s+The cart now adds up/);
  assert.match(summary, /1 commit\s+Fix the cart\s+1a2b3c4/);
  assert.match(summary, /cart\.py\s+2 edits/);
  assert.deepEqual(await page.locator(".diff ins").allTextContents(), [
    '+print("a\\n")\n',
    "+b = 2\n",
  ]);
  await follow(page, () => page.getByRole("link", { name: "cart.py" }).first().click());
  assert.equal(await page.locator(".cited .diff del").innerText(), "-pass\n");
  await assertAccessible(page);
});

visit("a prompt is as typed, and what was rewound is folded where it stood", async (page) => {
  await open(page, "rewound");
  assert.equal(await page.locator("#t1 .words").innerText(), TYPED);
  assert.match(await page.locator(".turns").first().innerText(), /Renamed.*Rewound 2 turns.*loop/s);
  assert.equal(await page.locator("#t3").isVisible(), false);
  assert.equal(await find(page, "walrus"), "1 of 2");
  assert.equal(await page.locator(".rewound #t3.cited mark").innerText(), "walrus");
  await assertAccessible(page);
  await screenshot(page, "rewound");

  await open(page, "rewritten");
  assert.match(await page.locator(".turns").innerText(), /shipments/);
  await press(page, "1");
  assert.match(await page.locator(".turns").innerText(), /parcels/);
});

visit("every turn is either shown or announced, whichever way one pages", async (page) => {
  for (const [start, way] of [
    ["large", "next"],
    ["large?turn=40", "prev"],
  ] as const) {
    await open(page, start);
    const seen: number[] = [];
    for (const link = page.locator(`a[rel=${way}]`); ; await follow(page, () => link.click())) {
      const { shown, announced } = await account(page);
      assert.ok(announced > 0 && shown.length + announced === 40, page.url());
      seen.push(...shown);
      if (!(await link.count())) break;
    }
    assert.deepEqual([seen.length, new Set(seen).size], [40, 40]);
  }

  await open(page, "patches");
  await press(page, "Prompts and answers");
  assert.deepEqual(await account(page), { shown: [1, 10], announced: 8 });
  await press(page, "8 hidden turns");
  assert.equal((await account(page)).shown.length, 10);
});

visit("words are found on any page of a session, and in what is cut short", async (page) => {
  await open(page, "long");
  assert.equal(await find(page, "zeppelins"), "1 of 1");
  assert.equal(await page.locator("#t701.cited mark").innerText(), "zeppelin");
  assert.equal(await find(page, "step 99"), "1 of 11");
  await follow(page, () => page.keyboard.press("n"));
  assert.match(await page.locator(".cited").innerText(), /Step 990/);
  await follow(page, () => page.keyboard.press("N"));
  assert.equal(await page.locator(".cited").getAttribute("id"), "t99");

  await open(page, "patches");
  assert.equal(await find(page, "narwh"), "1 of 1");
  await page.locator("mark").evaluate(() => new Promise(requestAnimationFrame));
  const box = await page.locator("mark").boundingBox();
  assert.ok(box && box.y > 0 && box.y < DESKTOP.height, JSON.stringify(box));
  assert.equal(await find(page, "aardvark"), "No matches");
});

visit("j and k go on from where the reader is", async (page) => {
  const after = async (key: string) => {
    await page.keyboard.press(key);
    return page.evaluate(() => document.activeElement?.closest(".turn")?.id);
  };
  await open(page, "long?turn=502");
  await page.waitForFunction(() => scrollY > 0);
  assert.deepEqual(
    [await after("j"), await after("j"), await after("k")],
    ["t503", "t505", "t503"],
  );
  await page.locator("#t600").evaluate((turn) => turn.scrollIntoView());
  assert.equal(await after("j"), "t601");
  await page.locator("#t560").evaluate((turn) => turn.scrollIntoView());
  assert.equal(await after("k"), "t559");
  // Playwright's own click would first scroll the page.
  const { x, y } = (await page.getByText("Prompts and answers").boundingBox()) ?? assert.fail();
  await follow(page, () => page.mouse.click(x + 5, y + 5));
  assert.match(page.url(), /from=55[89]/);
});

visit("a session is downloaded with its subagents, and resumed", async (page) => {
  await open(page, "markup");
  await page.getByText("Download", { exact: true }).click();
  for (const [format, ending] of Object.entries({ Markdown: "md", HTML: "html", JSON: "json" })) {
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: format }).click(),
    ]);
    assert.equal(download.suggestedFilename(), `claude-code-markup.${ending}`);
    assert.match(readFileSync(await download.path(), "utf8"), /charged twice.*The logs are clean/s);
  }

  const copied = async () => {
    await open(page, "rewound");
    await page.getByText("Resume", { exact: true }).click();
    await page.locator("[data-copy=resume]").click();
    await page.getByText("Copied").waitFor();
    return page.evaluate(() => String(getSelection()));
  };
  assert.match(await copied(), /claude --resume rewound$/);
  rmSync(join(home, ".claude/projects/shop/rewound.jsonl"));
  assert.match(await copied(), /^keepwell resume .?claude-code:rewound.? .*--run$/);
  await assertAccessible(page);
  await screenshot(page, "resume");
  await page.getByText("Continue in").click();
  assert.match(await page.locator("#in-codex").innerText(), /rewound.? --in codex --run$/);
});

visit(
  "a real session of each editor is searched for, opened at its match and read",
  async (page) => {
    for (const editor of ["claude-code", "codex"]) {
      await page.goto(`/search?q=failing+tests&editor=${editor}`);
      await screenshot(page, `search-${editor}`);
      await follow(page, () => page.locator("a.lead").first().click());
      assert.match(await page.locator(".cited mark").first().innerText(), /fail|test/i);
      await screenshot(page, `found-${editor}`);

      const id = decodeURIComponent(new URL(page.url()).pathname.replace("/sessions/", ""));
      type Turn = { turn: number; role: string; text: string };
      const { turns } = keepwell<{ turns: Turn[] }>("show", id, "--all");
      const { shown, announced } = await account(page);
      assert.equal(shown.length + announced, turns.length);

      await page.goto(`/sessions/${id}`);
      await screenshot(page, `session-${editor}`);
      await press(page, "Prompts and answers");
      const typed = await page.$$eval(".turn.user:not(.rewound *)", (all) =>
        all.map((turn) =>
          [...turn.querySelectorAll(".words")].map((it) => it.textContent).join(""),
        ),
      );
      const prompts = turns.filter((it) => it.role === "user").map((it) => it.text);
      assert.equal(typed.length > 0, prompts.length > 0);
      assert.deepEqual(typed, prompts.slice(0, typed.length));
      await screenshot(page, `dialogue-${editor}`);
    }
  },
  { real: true },
);
