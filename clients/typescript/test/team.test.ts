/** A lead, Ann and Ben on one server, in front of SQLite and of PostgreSQL. */

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import type { Page } from "playwright-core";
import { assertAccessible, follow, options, press, screenshot, signIn, visit } from "./browser.js";

const START_BACKEND = fileURLToPath(
  new URL("../../../../tests/rig/start-backend", import.meta.url),
);

/** What is to be undone when the tests have run, last first. */
const cleanups: (() => unknown)[] = [];
after(() => {
  for (const cleanup of cleanups.reverse()) cleanup();
});

function folder(): string {
  const path = mkdtempSync(join(tmpdir(), "keepwell-"));
  cleanups.push(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  return path;
}

/** Someone's machine, with a clone of the shop. */
class Machine {
  readonly home = folder();
  readonly settings;

  constructor(name: string, variables: Record<string, string> = {}) {
    const own = { KEEPWELL_AUTHOR: `${name}@example.com`, KEEPWELL_SYNC_MANUAL: "true" };
    const env = { ...options.env, HOME: this.home, ...own, ...variables };
    this.settings = { cwd: join(this.home, "shop"), env };
    this.clone("shop");
  }

  clone(project: string): string {
    const [path, { env }] = [join(this.home, project), this.settings];
    execFileSync("git", ["init", "--quiet", path], { env });
    const remote = ["remote", "add", "origin", `git@example.com:acme/${project}.git`];
    execFileSync("git", remote, { env, cwd: path });
    return path;
  }

  run<T>(...args: string[]): T {
    const settings = { ...this.settings, stdio: "pipe" } as const;
    return JSON.parse(execFileSync("keepwell", ["--json", ...args], settings).toString());
  }

  /** Archives a session with one exchange on each day from 1 March. Each uses a million tokens. */
  talk(id: string, prompts: string[], cwd = this.settings.cwd): void {
    const lines = prompts.flatMap((content, day) => {
      const common = { sessionId: id, cwd, timestamp: new Date(Date.UTC(2026, 2, day + 1, 9)) };
      const usage = { input_tokens: 1_000_000, output_tokens: 0 };
      const answer = { id: `${id}-${day}`, model: "house-model", usage, content: "Done." };
      return [
        { ...common, type: "user", uuid: `${id}-${day}-u`, message: { role: "user", content } },
        {
          ...common,
          type: "assistant",
          uuid: `${id}-${day}-a`,
          message: { role: "assistant", ...answer },
        },
      ];
    });
    const sessions = join(this.home, ".claude/projects/shop");
    mkdirSync(sessions, { recursive: true });
    writeFileSync(
      join(sessions, `${id}.jsonl`),
      lines.map((it) => `${JSON.stringify(it)}\n`).join(""),
    );
    this.run("ingest");
  }

  async serve(): Promise<{ url: string; key: string }> {
    const { key } = this.run<{ key: string }>("keys", "create", "own");
    const server = spawn("keepwell", ["serve", "--port", "0", "--json"], {
      ...this.settings,
      stdio: ["ignore", "pipe", "inherit"],
    });
    cleanups.push(() => server.kill());
    for await (const line of createInterface(server.stdout)) return { ...JSON.parse(line), key };
    throw new Error("the server did not start");
  }
}

function postgres(): string {
  const data = folder();
  const url = execFileSync(START_BACKEND, ["postgres", data]).toString().trim();
  cleanups.push(() => execFileSync(START_BACKEND, ["stop", data]));
  return url;
}

async function text(page: Page, path: string): Promise<string> {
  await page.goto(path);
  return page.locator("main").innerText();
}

/** Which of some words a search finds, in the dashboard. REST must agree. */
async function found(page: Page, ...words: string[]): Promise<string[]> {
  const hits = [];
  for (const word of words) {
    const shown = await (await page.request.get(`/search?q=${word}`)).text();
    const { results } = await (await page.request.get(`/v1/search?q=${word}`)).json();
    assert.equal(shown.includes(`<mark>${word}</mark>`), results.length > 0, word);
    if (results.length > 0) hits.push(word);
  }
  return hits;
}

async function share(page: Page, member: string, fields: Record<string, string>): Promise<void> {
  await page.goto("/team");
  for (const [name, value] of Object.entries({ member, ...fields })) {
    const field = page.locator(`form.share [name=${name}]`);
    await (["from", "to"].includes(name) ? field.fill(value) : field.selectOption(value));
  }
  await press(page, "Share");
}

async function revoke(page: Page, label: RegExp): Promise<void> {
  await page.goto("/team");
  await follow(page, () => page.getByRole("button", { name: label }).click());
}

for (const database of ["SQLite", "PostgreSQL"]) {
  const lead = new Machine(
    "lead",
    database === "SQLite" ? {} : { KEEPWELL_SERVER_DATABASE: postgres() },
  );
  const [ann, ben] = [new Machine("ann"), new Machine("ben")];
  const server = await lead.serve();
  const keys = { lead: server.key, ann: "", ben: "", cleo: "" };
  const as = (page: Page, who: keyof typeof keys) =>
    page.request.post("/sign-in", {
      form: { key: keys[who] },
      maxRedirects: 0,
    });
  const team = (name: string, body: (page: Page) => Promise<void>, expected: string[] = []) =>
    visit(`${name}, on ${database}`, body, { server, expected });

  team("the lead invites members, and is one of them", async (page) => {
    const { id } = lead.run<{ id: string }>("remember", "Indent with tabs", "--kind", "convention");
    assert.match(await text(page, "/team"), /You are in no team/);
    for (const name of ["ann", "ben", "cleo"] as const) {
      await page.getByLabel("Member to invite").fill(name);
      await page.getByLabel("Read-only").setChecked(name === "cleo");
      await press(page, "Invite");
      keys[name] = /--key (\S+)/.exec(await page.locator("#invitation").innerText())?.[1] ?? "";
    }
    await screenshot(page, "team-invitation", true);
    assert.doesNotMatch(await text(page, "/team"), /kwk_/);
    await press(page, "Send shop");
    lead.run("memory", "propose", id);
    for (const [machine, key] of [
      [ann, keys.ann],
      [ben, keys.ben],
    ] as const)
      machine.run("use", server.url, "--key", key, "--yes");
    await page.goto("/team");
    assert.match(
      await page.locator("#members").innerText(),
      /^ann\s+member\s+ben\s+member\s+cleo\s+invited, not yet joined\s+lead you\s+owner$/,
    );
    await assertAccessible(page);

    await as(page, "cleo");
    assert.match(await text(page, "/memories"), /Indent with tabs[\s\S]*lead/);
    assert.match(await text(page, "/team"), /1 proposal from teammates waits/);
    assert.equal(await page.locator("main form").count(), 0);
    await as(page, "ann");
    await page.goto("/team");
    assert.deepEqual(await page.locator("#keys strong").allInnerTexts(), ["ann"]);
    for (const [form, status] of [
      [{ do: "invite", name: "eve" }, 403],
      [{ do: "rename", name: "eve" }, 403],
      [{ do: "revoke-key", key: "ben" }, 404],
      [{ do: "hold", in: "shop" }, 403],
    ] as const)
      assert.equal((await page.request.post("/team", { form })).status(), status, form.do);
  });

  team("a share is searched, and follows each change at once", async (page) => {
    ann.talk("hers", ["Plant the quince", "Prune the medlar", "Graft the damson"]);
    ann.talk("aside", ["Hide the loquat"], ann.clone("secret"));
    ann.run("sync");
    const bens = async () => {
      await as(page, "ben");
      const hits = await found(page, "quince", "medlar", "damson", "loquat");
      await as(page, "ann");
      return hits;
    };
    assert.deepEqual(await bens(), []);
    await share(page, "ben", { to: "2026-03-01" });
    assert.deepEqual(await bens(), ["quince"]);
    await share(page, "ben", { in: "example.com/acme/shop" });
    await screenshot(page, "team-member", true);
    assert.deepEqual(await bens(), ["quince", "medlar", "damson"]);

    await as(page, "ben");
    for (const path of ["/timeline", "/projects/shop", "/sessions/claude-code:hers"])
      assert.match(await text(page, path), /Plant the quince/, path);
    await as(page, "lead");
    assert.deepEqual(await found(page, "quince"), []);

    await as(page, "ann");
    await revoke(page, /Revoke from ben: your sessions in/);
    assert.deepEqual(await bens(), ["quince"]);
    await revoke(page, /Revoke from ben/);
    await share(page, "ben", { from: "2026-03-02" });
    assert.deepEqual(await bens(), ["medlar", "damson"]);
    await as(page, "ben");
    const continued = await text(page, "/sessions/claude-code:hers");
    assert.ok(continued.includes("medlar") && !continued.includes("quince"), continued);

    await as(page, "ann");
    await revoke(page, /Revoke from ben/);
    assert.deepEqual(await bens(), []);
    await as(page, "ben");
    assert.equal((await page.request.get("/sessions/claude-code:hers")).status(), 404);
    await share(page, "ann", { in: "example.com/acme/shop" });
    assert.match(await page.locator("main").innerText(), /no machine of yours has sent/);
    await revoke(page, /Revoke from ann/);
  });

  team("a lead with no sessions sees the spend, and no transcript", async (page) => {
    ben.talk("his", ["Water the sloe"]);
    ben.run("sync");
    lead.run("prices", "set", "house-model", "--input", "2", "--output", "0");
    await as(page, "ann");
    await share(page, "lead", { what: "totals" });
    await as(page, "ben");
    await share(page, "lead", {});
    await as(page, "lead");
    await page.goto("/team");
    await screenshot(page, "team-owner", true);
    await press(page, "Spend by member");
    const costs = async () => [
      ...(await page.locator("#spend tbody tr").allInnerTexts()).map((row) =>
        row.trim().replace(/\s.*\s/s, " "),
      ),
      `Total ${await page.locator(".tile strong").first().innerText()}`,
    ];
    assert.deepEqual(await costs(), ["ann $6.00", "ben $2.00", "Total $8.00"]);
    const file = await page.request.get("/team/spend?csv=spend&sort-spend=cost");
    assert.match(await file.text(), /^member,sessions,tokens,cost,.*\r?\nben,.*\r?\nann,/);
    assert.match(await page.locator("main").innerText(), /not counted: cleo\./);
    await assertAccessible(page);
    await screenshot(page, "team-spend", true);
    assert.equal(lead.run<{ cost_usd: number }>("stats", "--remote", "--by", "member").cost_usd, 8);
    await page.goto("/team/spend?by=day&since=2026-03-02");
    assert.deepEqual(await costs(), ["2026-03-03 $2.00", "2026-03-02 $2.00", "Total $4.00"]);
    assert.deepEqual(await found(page, "quince", "sloe"), ["sloe"]);

    await as(page, "ben");
    assert.match(await text(page, "/team/spend"), /not counted: ann, cleo, lead\./);
    assert.deepEqual(await costs(), ["ben $2.00", "Total $2.00"]);
  });

  team("rules are proposed and changed by consent, and words stay their author's", async (page) => {
    const rules = async (who: keyof typeof keys) => {
      await as(page, who);
      const { text } = await (await page.request.get("/v1/context?project=shop")).json();
      return /Indent with \w+/.exec(/Standing rules.*\n.*/.exec(text)?.[0] ?? "")?.[0];
    };
    const answer = async (who: keyof typeof keys, asked: RegExp, choice: RegExp) => {
      await as(page, who);
      assert.match(await text(page, "/review"), asked);
      await follow(page, () => page.getByRole("button", { name: choice }).first().click());
      assert.doesNotMatch(await text(page, "/review"), asked);
    };
    await answer("ann", /lead proposes/, /Accept/);
    await answer("ben", /lead proposes/, /Reject/);
    assert.deepEqual([await rules("ann"), await rules("ben")], ["Indent with tabs", undefined]);

    const [{ id }] = (await (await page.request.get("/v1/memories")).json()).results;
    for (const [word, choice, outcome] of [
      ["spaces", /Reject/, "tabs"],
      ["both", /Accept/, "both"],
    ] as const) {
      await as(page, "ben");
      await page.request.patch(`/v1/memories/${id}`, { data: { text: `Indent with ${word}` } });
      assert.equal(await rules("lead"), "Indent with tabs");
      await answer("lead", new RegExp(`ben would change[\\s\\S]*${word}`), choice);
      assert.equal(await rules("lead"), `Indent with ${outcome}`);
    }

    const hers = ann.run<{ id: string }>("remember", "The greengage is ripe").id;
    ann.run("sync");
    await signIn(page, keys.ben, `/memories/${hers}`);
    await press(page, "Pin");
    assert.equal((await (await page.request.get(`/v1/memories/${hers}`)).json()).author, "ann");
    ann.run("purge", hers, "--yes");
    ann.run("sync");
    assert.deepEqual(await found(page, "greengage"), []);
  });

  team("a revoked key opens nothing", async (page) => {
    await revoke(page, /Revoke the key ben/);
    assert.equal((await as(page, "ben")).status(), 401);
    assert.throws(() => ben.run("sync"));
  });
}
