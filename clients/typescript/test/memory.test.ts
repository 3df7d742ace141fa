/** Looking after memory, each job from start to end, in a real browser. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import {
  assertAccessible,
  DESKTOP,
  follow,
  home,
  keepwell,
  key,
  options,
  PHONE,
  press,
  screenshot,
  signIn,
  visit,
} from "./browser.js";
import { MARKUP, writeHistory } from "./history.js";
import { assertFitsPhone, assertKeyboardReaches } from "./survey.js";

interface Memory {
  id: string;
  text: string;
  pinned: boolean;
  audience: string;
  importance: number;
  project: string | null;
  tags?: string[];
}

const shop = join(home, "shop");
const remember = (...args: string[]) => keepwell<Memory>("remember", ...args).id;
const stored = (id: string) => keepwell<Memory>("show", id);
const listed = () => keepwell<{ results: Memory[] }>("memory", "list", "--all").results;
const receipt = (page: Page) => page.locator(".receipt").innerText();
const text = (page: Page) => page.locator("textarea[name=text]");
const idOf = (page: Page) => new URL(page.url()).pathname.replace("/memories/", "");

/** Imports notes into `shop`, as another tool saved them in 2020. */
function importNotes(name: string, texts: string[]): void {
  const rows = texts.map((body, at) => {
    const row = { id: `${name}-${at}`, sessionId: "manual", project: shop, kind: "context" };
    const createdAt = Date.UTC(2020, 0, 1, 0, at);
    return JSON.stringify({ ...row, title: body, body, files: [], tags: [], createdAt });
  });
  writeFileSync(join(home, `${name}.jsonl`), `${rows.join("\n")}\n`);
  keepwell("import", join(home, `${name}.jsonl`), "--yes");
}

/** What the hook at the start of a session gives its agent. */
function briefed(session: string): string {
  const input = JSON.stringify({ session_id: session, cwd: shop, source: "startup" });
  const args = ["hook", "session-start", "--client", "claude-code"];
  return execFileSync("keepwell", args, { ...options, input }).toString();
}

/** Holds a state of a page that no link leads to, to what every page is held to. */
async function look(page: Page, name: string): Promise<void> {
  await screenshot(page, name, true);
  assert.equal(await page.locator("main :is(script, img:not(.brand *))").count(), 0);
  await assertAccessible(page);
  await assertFitsPhone(page);
  await page.setViewportSize(DESKTOP);
}

/** Presses a button of the card or the row that has some words. */
function pressIn(page: Page, part: string, hasText: string, name: string): Promise<void> {
  const button = page.locator(part, { hasText }).getByRole("button", { name, exact: true });
  return follow(page, () => button.click());
}

writeHistory(home, 2);
keepwell("ingest");

visit("each change to a memory says what it did, and is undone by itself", async (page) => {
  await page.goto("/memories/new");
  await text(page).fill(`Deploy on Tuesdays ${MARKUP}`);
  const audience = () => page.locator("[name=audience]:checked").inputValue();
  assert.equal(await audience(), "personal");
  await page.getByLabel("Applies to").selectOption({ label: "shop" });
  assert.equal(await audience(), "team");
  await page.getByLabel("Key, to").fill("deploys");
  await screenshot(page, "form", true);
  await press(page, "Save");
  const id = idOf(page);
  assert.match(await page.locator(".statement .meta").innerText(), /team.*shop.*by you/s);

  await press(page, "Pin");
  keepwell("memory", "edit", id, "Deploy on Fridays");
  await press(page, "Undo");
  assert.deepEqual([stored(id).text, stored(id).pinned], ["Deploy on Fridays", false]);
  assert.match(await page.locator(".history").innerText(), /unpinned it.*reworded it.*pinned it/s);

  await page.goto("/memories/new?project=shop");
  await text(page).fill("Deploy on Mondays");
  await page.getByLabel("Key, to").fill("deploys");
  await follow(page, () => text(page).press("Control+Enter"));
  assert.match(await receipt(page), /Saved over the memory that had the key “deploys”/);
  assert.equal(await page.locator(".receipt del").innerText(), "Fridays");
  await look(page, "overwritten");
  await press(page, "Undo");
  assert.equal(stored(id).text, "Deploy on Fridays");

  await press(page, "Forget");
  keepwell("forget", id);
  await press(page, "Bring back");
  assert.ok(listed().some((it) => it.text === "Deploy on Fridays"));
});

visit(
  "nothing typed is lost to another tab, a taken key, a broken store or an ended sign-in",
  async (page) => {
    const cite = "claude-code:markup#1";
    const id = remember("The office closes at five", "--cite", cite);
    await page.goto(`/memories/${id}/edit`);
    await text(page).fill(`It closes at seven ${MARKUP}`);
    await page.getByLabel("Tags").fill("office");
    await page.reload();
    await page.getByText("what you had typed").waitFor();

    keepwell("memory", "edit", id, "The office closes at six", "--importance", "8");
    await press(page, "Save");
    const sides = (aspect: string) => page.locator(`[data-aspect=${aspect}] p`).allTextContents();
    const mine = `It closes at seven ${MARKUP}`;
    assert.deepEqual(await sides("text"), [mine, "The office closes at six"]);
    assert.deepEqual(await sides("importance"), ["5", "8"]);
    await look(page, "stale");

    remember("We open at nine", "--key", "hours");
    await page.getByLabel("Key, to").fill("hours");
    await press(page, "Save");
    assert.match(await page.locator("#problem").innerText(), /the key hours belongs to/);
    await page.getByLabel("Key, to").fill("");

    const settings = join(home, ".keepwell/config.toml");
    writeFileSync(settings, "no such = setting");
    await press(page, "Save");
    assert.equal(await text(page).inputValue(), mine);
    rmSync(settings);

    await page.context().clearCookies();
    await press(page, "Send again");
    assert.equal(await page.locator("h1").innerText(), "Your sign-in has ended");
    await look(page, "signed-out");
    await page.request.post("/sign-in", { form: { key } });
    await press(page, "Send again");
    const saved = stored(id);
    assert.deepEqual([saved.text, saved.tags, saved.importance], [mine, ["office"], 8]);
    await page.getByText("Read turn 1 (user)").waitFor();

    await press(page, "Edit");
    assert.equal(await page.getByText("what you had typed").isVisible(), false);
  },
  { expected: ["400", "400", "503", "401"] },
);

visit("a decision is superseded with its reason, and its chain is shown", async (page) => {
  const first = remember("Bill by usage", "--rationale", "It is fair", "--key", "billing");
  await page.goto(`/memories/${first}`);
  for (const [decided, reason] of [
    ["Bill by the seat", "Usage is too spiky"],
    ["Bill a flat fee", "Seats were being shared"],
  ] as const) {
    await press(page, "Supersede");
    await text(page).fill(decided);
    await page.getByLabel("Why it changed").fill(reason);
    await screenshot(page, "supersede", true);
    await press(page, "Save");
  }
  assert.match(
    await page.locator(".chain").innerText(),
    /by usage.*is fair.*the seat.*too spiky.*flat fee.*being shared/s,
  );
  await screenshot(page, "chain", true);
  await press(page, "Undo");
  const billing = listed().filter((it) => it.text.startsWith("Bill"));
  assert.deepEqual(
    billing.map((it) => it.text),
    ["Bill by the seat"],
  );
  await page.goto("/decisions");
  assert.match(await page.locator("main").innerText(), /Superseded by\s+Bill by the seat/);
  await screenshot(page, "decisions", true);
});

visit("fifty junk notes are tagged, pinned, moved and cleared at once", async (page) => {
  importNotes(
    "junk",
    Array.from({ length: 50 }, (_, at) => `Scratch${at} junk`),
  );
  const junk = () => listed().filter((it) => it.text.includes("junk"));
  await page.goto("/memories");
  await page.getByLabel("Containing").fill("JUNK");
  await page.waitForURL(/containing=JUNK/);

  await page.locator("a.lead").first().focus();
  for (const key of ["x", "j", "x", "a"]) await page.keyboard.press(key);
  assert.equal(await page.locator("#selected").innerText(), "2 selected");
  await screenshot(page, "selecting");
  await page.getByLabel("Tags to add").fill("odd");
  await follow(page, () => page.keyboard.press("Enter"));
  assert.equal(junk().filter((it) => it.tags?.includes("odd")).length, 2);

  const boxes = page.locator("[name=id]");
  await boxes.nth(1).click();
  await boxes.nth(3).click({ modifiers: ["Shift"] });
  await press(page, "Pin");
  await boxes.first().click();
  await press(page, "Move");
  assert.match(await receipt(page), /moved it from shop to every project/);
  const changed = junk().filter((it) => it.pinned);
  assert.deepEqual([changed.length, changed.filter((it) => !it.project).length], [3, 1]);

  await page.setViewportSize(PHONE);
  await page.getByLabel("Select all").click();
  await assertFitsPhone(page);
  await press(page, "Forget");
  assert.match(await receipt(page), /Forgot 50 memories/);
  assert.equal(junk().length, 0);
  await press(page, "Undo");
  assert.equal(junk().length, 50);
});

visit(
  "reflect and prune are previewed, and exactly that is applied",
  async (page) => {
    const noise = remember("Let me look at the tests", "--agent", "bot");
    await page.goto("/tidy?project=shop");
    await press(page, "Preview reflect");
    await page.locator("li", { hasText: "retire as noise" }).getByText("Let me look").waitFor();
    await look(page, "reflect");
    const apply = () => follow(page, () => page.locator("[name=plan]").click());
    remember("Let me run them again", "--agent", "bot");
    await apply();
    assert.match(await page.locator("#problem").innerText(), /no longer as they were/);
    await apply();
    assert.match(await receipt(page), /Tidied 2 memories/);
    assert.ok(listed().every((it) => it.id !== noise));

    importNotes("old", ["The staging host is called ada", "Builds ran on Jenkins"]);
    const before = listed().length;
    await page.getByLabel("Keep of each").fill("0");
    await press(page, "Preview prune");
    await screenshot(page, "prune");
    await press(page, "Forget 2 memories");
    assert.equal(listed().length, before - 2);
  },
  { expected: ["409"] },
);

visit("review says what each choice does, and each can be taken back", async (page) => {
  const port = remember("The API listens on port 80");
  importNotes("ports", ["The API listens on port 90"]);
  remember("orders run on Postgres 14");
  remember("orders now run on Postgres 16");
  const rule = remember("Indent with tabs", "--kind", "convention");
  keepwell("memory", "edit", rule, "Indent with spaces", "--agent", "bot");
  await page.goto("/review");
  const cards = (hasText: string) => page.locator(".card", { hasText });
  assert.match(await cards("port 90").innerText(), /imported from.*The older becomes history/s);
  assert.equal(await cards("The agent bot").locator("ins").innerText(), "spaces");
  assert.match(await cards("standing rule?").locator("blockquote").innerText(), /never retry/);
  await look(page, "review");
  await assertKeyboardReaches(page);

  for (const [words, choice] of [
    ["Postgres 16", "Keep the newer"],
    ["The agent bot", "Reject"],
    ["standing rule?", "Dismiss"],
    ["standing rule?", "Make it a rule"],
  ] as const) {
    await pressIn(page, ".card", words, choice);
    assert.equal(await cards(words).count(), 0, choice);
    await press(page, "Undo");
    assert.equal(await cards(words).count(), 1, choice);
  }
  await pressIn(page, ".card", "The agent bot", "Accept");
  assert.equal(stored(rule).text, "Indent with spaces");

  keepwell("memory", "edit", port, "--kind", "history");
  await pressIn(page, ".card", "port 90", "Keep both");
  assert.equal(await receipt(page), "Nothing had to change.");
  assert.equal(await cards("port 90").count(), 0);
});

visit("what an agent was told is judged, and the next is told otherwise", async (page) => {
  const notes = ["Refunds take three days", "The mascot is a heron"];
  for (const note of notes) remember(note, "--importance", "10");
  const told = (session: string) => {
    const briefing = briefed(session);
    return [...notes, "never retry"].filter((words) => briefing.includes(words));
  };
  assert.equal(told("first").length, 3);
  await page.goto("/told");
  await screenshot(page, "told");
  await press(page, "claude-code:first");
  assert.match(
    await page.locator("li", { hasText: "heron" }).innerText(),
    /Why: user.*\d+ tokens/s,
  );
  await pressIn(page, ".told li", "Refunds", "Wrong");
  await pressIn(page, ".told li", "heron", "Not useful");
  await pressIn(page, ".told li:has-text('correction')", "never retry", "Not useful");
  await look(page, "told-session");
  assert.ok(!told("second").some((words) => notes.includes(words)));
  assert.match(JSON.stringify(keepwell("search", "mascot")), /heron/);
  await pressIn(page, ".told li", "heron", "Tell it again");
  assert.ok(told("third").includes("The mascot is a heron"));
});

visit("a task says whose it is, and the graph what was stated, page after page", async (page) => {
  remember("Move refunds to the ledger", "--kind", "task", "--agent", "bot");
  await page.goto("/timeline");
  await screenshot(page, "timeline");
  await page.goto("/briefing?project=shop");
  await screenshot(page, "briefing");
  await page.goto("/tasks");
  await press(page, "Start");
  assert.match(await page.locator(".board .card").innerText(), /by your agent bot.*taken by you/s);
  await screenshot(page, "tasks");
  await press(page, "Finish");
  assert.deepEqual(await page.locator(".board h2 span").allInnerTexts(), ["0", "0", "0", "1"]);

  for (let at = 0; at < 32; at++) {
    const data = { from: `service ${at}`, label: "calls", to: "payments" };
    assert.ok((await page.request.post("/v1/relations", { data })).ok());
  }
  const bases = () => page.locator(".sentences li > .badge").allInnerTexts();
  await page.goto("/graph?node=payments");
  assert.deepEqual(await bases(), Array(30).fill("stated"));
  await press(page, "Next");
  assert.equal((await bases()).length, 2);
  await page.goto("/graph?basis=guessed");
  assert.deepEqual(new Set(await bases()), new Set(["guessed"]));
  await page.goto("/graph?offset=30");
  await screenshot(page, "graph", true);
});

visit("a member is offered only the audiences that a member can have", async (page) => {
  const member = keepwell<{ key: string }>("keys", "create", "ann", "--member", "ann");
  await signIn(page, member.key, "/memories/new");
  const offered = await page.locator(".audiences strong").allInnerTexts();
  assert.deepEqual(offered, ["Team", "Personal"]);
});

visit(
  "a finding of a real session is saved as a memory that cites it, and another dismissed",
  async (page) => {
    await page.goto("/review?tray=findings");
    await screenshot(page, "findings");
    const first = () => page.locator("blockquote a").first().getAttribute("href");
    const cited = await first();
    await press(page, "Dismiss");
    assert.match(await receipt(page), /Dismissed the finding/);
    await press(page, "Undo");
    assert.equal(await first(), cited);
    await press(page, "Save as a memory…");
    await press(page, "Save");
    assert.equal(await page.getByText("in its session").getAttribute("href"), cited);
  },
  { real: true },
);
