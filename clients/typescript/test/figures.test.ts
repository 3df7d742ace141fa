/** Every figure on the dashboard is the command line's, and leads to the sessions behind it. */

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Page } from "playwright-core";
import { assertAccessible, follow, home, keepwell, press, screenshot, visit } from "./browser.js";

interface Spend {
  requests: number;
  tokens: { input: number; output: number; cache_read: number; cache_write: number };
  cost_usd: number;
  cache_saved_usd: number;
  unpriced_tokens: number;
}
type Group = Spend & { key: string | null; sessions: number };
type Tool = { tool: string; sessions: number; calls: number; failed: number };
type Plan = { window: Spend | null; limits: { used_percent: number }[] };
type Stats = Spend & { sessions: number; groups: Group[]; tools: Tool[]; current: Plan[] };
type Outline = Spend & { own: Spend; subagents: Spend[]; prompts: Spend[]; rest: Spend };

const stats = (...args: string[]) => keepwell<Stats>("stats", ...args);

const grouped = (number: number) => number.toLocaleString("en-US");
const prompt = ({ tokens }: Spend) => tokens.input + tokens.cache_read + tokens.cache_write;
const total = (spend: Spend) => prompt(spend) + spend.tokens.output;
const isPriced = (spend: Spend) => total(spend) > spend.unpriced_tokens;
const sum = (parts: Spend[]) => parts.reduce((all, part) => all + part.cost_usd, 0);

/** A number to one decimal place. A tie goes to the even digit, as in Rust. */
function tenths(number: number): string {
  const isTie = Number.isInteger(number * 4) && !Number.isInteger(number * 2);
  return (isTie && (number * 4) % 4 === 1 ? number - 0.05 : number).toFixed(1);
}

const percent = (part: number, whole: number) => (whole ? `${tenths((part * 100) / whole)}%` : "–");

function compact(count: number): string {
  const units = Object.entries({ B: 1e9, M: 1e6, k: 1e3 });
  const [letter, unit] = units.find(([, unit]) => count >= unit * 0.99995) ?? [];
  return unit ? `${tenths(count / unit)}${letter}` : String(count);
}

function dollars(amount: number): string {
  const cents = Math.round(Math.round(Math.abs(amount) * 1e8) / 1e6);
  if (cents === 0 && amount > 0) return "<$0.01";
  const digits = (cents / 100).toLocaleString("en-US", { minimumFractionDigits: 2 });
  return `${cents > 0 && amount < 0 ? "-" : ""}$${digits}`;
}

function cost(spend: Spend): string {
  if (!isPriced(spend)) return spend.unpriced_tokens ? "unpriced" : "no usage";
  return dollars(spend.cost_usd) + (spend.unpriced_tokens ? "+" : "");
}

const saved = (spend: Spend) => (isPriced(spend) ? dollars(spend.cache_saved_usd) : "–");

const texts = (page: Page, selector: string) => page.locator(selector).allTextContents();
const card = (title: string) => `.card:has(> header > h2:text-matches("^${title}$"))`;

/** The figures of a table, a list for each row. */
function cells(page: Page, table: string): Promise<string[][]> {
  return page
    .locator(`#${table} tbody tr`)
    .evaluateAll((rows) =>
      rows.map((row) => [...row.querySelectorAll("td:not(:has(svg))")].map((it) => it.textContent)),
    );
}

const NOW = new Date();
const monthsAgo = (months: number, day: number) =>
  new Date(Date.UTC(NOW.getUTCFullYear(), NOW.getUTCMonth() - months, day, 10));

function writeLines(path: string, lines: object[]): void {
  mkdirSync(dirname(join(home, path)), { recursive: true });
  writeFileSync(join(home, path), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
}

/** A Claude Code session, or a subagent of one, with a prompt and a call on each of `branches`. */
function claude(id: string, at: Date, model: string, branches: string[], agent = ""): void {
  const lines = branches.flatMap((gitBranch, step) => {
    const [key, name] = [`${id}${agent}-${step}`, agent ? "Grep" : "Bash"];
    const usage = { input_tokens: 90_000, cache_read_input_tokens: 40_000, output_tokens: 20_000 };
    const result = { type: "tool_result", tool_use_id: key, content: "", is_error: step === 1 };
    const messages = [
      ["user", { content: `=HYPERLINK("${key}"), café` }],
      ["assistant", { id: key, model, usage, content: [{ type: "tool_use", id: key, name }] }],
      ["user", { content: [result] }],
    ] as const;
    return messages.map(([type, message], second) => {
      const timestamp = new Date(at.getTime() + (step * 3 + second) * 1000);
      return { type, sessionId: id, cwd: join(home, "shop"), gitBranch, timestamp, message };
    });
  });
  writeLines(`.claude/projects/shop/${id}${agent && `/subagents/agent-${agent}`}.jsonl`, lines);
}

/** A Codex session of an hour ago, which has used 42% of its window. */
function codex(): void {
  const timestamp = new Date(NOW.getTime() - 3_600_000);
  const limit = (used_percent: number, window_minutes: number) => {
    const resets_at = Math.floor(timestamp.getTime() / 1000) + window_minutes * 60;
    return { used_percent, window_minutes, resets_at };
  };
  const info = { total_token_usage: { input_tokens: 200_000, output_tokens: 50_000 } };
  const rate_limits = { primary: limit(42, 300), secondary: limit(7, 10_080) };
  const content = [{ type: "input_text", text: "Tidy the blog" }];
  const lines = Object.entries({
    session_meta: { id: "c", cwd: join(home, "blog") },
    turn_context: { model: "gpt-5" },
    response_item: { type: "message", role: "user", content },
    event_msg: { type: "token_count", info, rate_limits },
  });
  const records = lines.map(([type, payload]) => ({ timestamp, type, payload }));
  writeLines(".codex/sessions/rollout-2026-03-01T09-00-00-c.jsonl", records);
}

claude("older", monthsAgo(2, 20), "claude-sonnet-4-5", ["main"]);
claude("old", monthsAgo(1, 3), "claude-sonnet-4-5", ["main", "cart", "cart"]);
claude("old", new Date(monthsAgo(1, 3).getTime() + 4_500), "claude-haiku-4-5", ["cart"], "a");
claude("unpriced", monthsAgo(5, 9), "house-model", ["HEAD"]);
codex();
keepwell("ingest");

async function assertTiles(page: Page, all: Stats): Promise<void> {
  const figures = [grouped(all.sessions), cost(all), saved(all), compact(total(all))];
  assert.deepEqual(await texts(page, ".tile strong"), figures, page.url());
  const [requests, , cached, output] = await texts(page, ".tile small");
  assert.deepEqual(
    [requests, cached, output].map((remark) => remark?.split(", ").at(-1)?.split(" ")[0]),
    [
      grouped(all.requests),
      percent(all.tokens.cache_read, prompt(all)),
      compact(all.tokens.output),
    ],
  );
}

async function assertRanking(page: Page, title: string, { groups }: Stats): Promise<void> {
  const shown = await texts(page, `${card(title)} li > span:nth-child(2)`);
  assert.deepEqual(shown, groups.slice(0, 6).map(cost), title);
}

/** Checks the days of a chart, which must have some, by what they say when pointed at. */
async function assertDays(page: Page, chart: string, days: Group[], say: (day: Group) => string) {
  const links = await page
    .locator(`${chart} a`)
    .evaluateAll((all) => all.map((it) => [it.getAttribute("href"), it.textContent]));
  assert.ok(links.length > 0, chart);
  for (const [href, said] of links) {
    const since = new URLSearchParams(href?.split("?")[1]).get("since");
    const day = days.find(({ key }) => key === since) ?? assert.fail(`no figures for ${href}`);
    assert.ok(said?.endsWith(say(day)), `${said} should end with ${say(day)}`);
  }
}

async function assertCosts(page: Page): Promise<void> {
  const periods = ["day", "week", "month", "window"];
  for (const by of [...periods, "project", "branch", "model", "editor", "host", "session"]) {
    const all = stats("--by", by);
    const groups = (periods.includes(by) ? [...all.groups].reverse() : all.groups).slice(0, 50);
    await page.goto(`/costs?by=${by}`);
    await assertTiles(page, all);
    const row = ({ tokens: { input, output, cache_read, cache_write }, ...it }: Group) => [
      ...(by === "session" ? [] : [grouped(it.sessions)]),
      ...[input, output, cache_read, cache_write].map(compact),
    ];
    const rows = groups.map((it) => [...row(it), saved(it), cost(it)]);
    assert.deepEqual(await cells(page, "breakdown"), rows, by);
    if (["project", "model", "editor"].includes(by))
      await assertRanking(page, `${by[0]?.toUpperCase()}${by.slice(1)}s`, all);
    if (by === "session") continue;

    // The last row is the likeliest to be that of the unknown.
    const last = groups.at(-1) ?? assert.fail(by);
    await follow(page, () => page.locator("#breakdown tbody a").last().click());
    const tiles = (await texts(page, ".tile strong")).slice(0, 2);
    assert.deepEqual(tiles, [grouped(last.sessions), cost(last)], page.url());
    assert.equal((await cells(page, "breakdown")).length, Math.min(last.sessions, 50));
  }
}

async function assertCompare(page: Page): Promise<void> {
  await page.goto("/compare");
  for (const by of ["editor", "model"]) {
    const rows = stats("--by", by).groups.map((it) => [
      ...[it.sessions, it.requests].map(grouped),
      compact(total(it)),
      percent(it.tokens.cache_read, prompt(it)),
      isPriced(it) ? dollars(it.cost_usd / it.sessions) : "–",
      cost(it),
    ]);
    assert.deepEqual(await cells(page, `${by}s`), rows);
  }
  const tools = stats("--by", "tool").tools.slice(0, 50);
  const row = ({ sessions, failed, calls }: Tool) => [
    ...[sessions, failed].map(grouped),
    percent(failed, calls),
    grouped(calls),
  ];
  assert.deepEqual(await cells(page, "tools"), tools.map(row));
  await follow(page, () => page.locator("#tools tbody a").last().click());
  assert.equal((await cells(page, "breakdown")).length, tools.at(-1)?.sessions);
}

async function assertOverviewAndProjects(page: Page): Promise<void> {
  const days = stats("--by", "day");
  await page.goto("/");
  await assertTiles(page, days);
  await assertDays(page, ".heatmap", days.groups, (day) => `, ${cost(day)}`);
  await assertDays(page, ".columns", days.groups, (day) => `of ${dollars(day.cost_usd)}`);

  const projects = stats("--by", "project").groups;
  await page.goto("/projects");
  const listed = await texts(page, "tbody strong");
  assert.deepEqual(listed.sort(), projects.map(cost).sort());
  const dearest = projects[0]?.key ?? assert.fail("no project");
  await page.goto(`/projects/${encodeURIComponent(dearest)}`);
  const rankings = { "Dearest sessions": "session", Branches: "branch", Models: "model" };
  for (const [title, by] of Object.entries(rankings)) {
    const all = stats("--by", by, "--project", dearest);
    await assertTiles(page, all);
    await assertRanking(page, title, all);
  }
}

async function assertSessions(page: Page): Promise<void> {
  const sessions = stats("--by", "session").groups.filter((it) => it.requests > 0);
  await page.goto("/sessions");
  const listed = await page
    .locator(".rows li:has(.cost)")
    .evaluateAll((all) =>
      all.map((it) => [it.querySelector("a")?.pathname, it.querySelector(".cost")?.textContent]),
    );
  assert.ok(listed.length > 0);
  for (const [path, shown] of listed) {
    const session = sessions.find(({ key }) => decodeURIComponent(path ?? "").endsWith(`/${key}`));
    assert.equal(shown, session && cost(session), path ?? "");
  }

  for (const session of sessions.slice(0, 3)) {
    const parts = keepwell<Outline>("stats", "--session", session.key ?? "");
    const wholes = [[parts], [parts.own, ...parts.subagents], [...parts.prompts, parts.rest]];
    for (const whole of wholes) assert.ok(Math.abs(sum(whole) - session.cost_usd) < 1e-5);
    await page.goto(`/sessions/${encodeURIComponent(session.key ?? "")}`);
    const fact = (name: string) => texts(page, `dt:text-is("${name}") + dd`);
    assert.deepEqual(await fact("Cost"), [cost(session)]);
    assert.deepEqual(await fact("Tokens"), [compact(total(session))]);
    assert.deepEqual(await fact("Its own"), parts.subagents.length ? [cost(parts.own)] : []);
    const paid = parts.prompts.length > 1 ? parts.prompts.filter((it) => it.requests > 0) : [];
    assert.deepEqual(await texts(page, `${card("[0-9]+ prompts")} small`), paid.map(cost));
    const subagents = await texts(page, `${card("[0-9]+ subagents?")} small`);
    assert.deepEqual(subagents, parts.subagents.map(cost));
  }
}

async function assertEveryFigure(page: Page): Promise<void> {
  for (const check of [assertOverviewAndProjects, assertCosts, assertCompare, assertSessions])
    await check(page);
}

visit("every figure is the command line's", async (page) => {
  await assertEveryFigure(page);
  const plan = stats("--by", "window").current[0];
  await page.goto("/");
  const said = await page.locator(".plans").innerText();
  assert.ok(plan?.window && said.includes(`${cost(plan.window)} and 250.0k tokens`), said);
  assert.match(said, /42% of the 5-hour limit.*7% of the weekly limit/s);
});

visit("last month is a click away, and its table sorts and downloads", async (page) => {
  await page.goto("/costs?by=branch");
  await press(page, "Last month");
  const month = monthsAgo(1, 1).toISOString().slice(0, 7);
  await assertTiles(page, stats("--since", month, "--until", month));
  await page.getByText("+233% from $0.58 in the period before").waitFor();
  assert.equal(await page.locator("[name=since]").inputValue(), `${month}-01`);

  await press(page, "Cost");
  assert.deepEqual(await texts(page, "#breakdown tbody th"), ["cart", "main"]);
  await press(page, "Cost");
  assert.deepEqual(await texts(page, "#breakdown tbody th"), ["main", "cart"]);
  await assertAccessible(page);

  await follow(page, () => page.locator(".columns a rect").first().click());
  const link = await page.getByRole("link", { name: "Download CSV" }).getAttribute("href");
  const file = await (await page.request.get(link ?? "")).body();
  const headings = "session,key,input,output,cache_read,cache_write,saved,cost,unpriced_tokens";
  const row = `"'=HYPERLINK(""old-0""), café",claude-code:old,360000,80000,160000,0,0.36,1.94,0`;
  assert.equal(file.toString(), `\ufeff${headings}\n${row}\n`);

  await page.locator("[name=since]").fill(monthsAgo(2, 1).toISOString().slice(0, 10));
  await page.locator(".tile strong", { hasText: "$2.52" }).waitFor();
});

visit(
  "every figure of real sessions is the command line's",
  async (page) => {
    await assertEveryFigure(page);
    const pages = {
      overview: "/",
      costs: "/costs",
      windows: "/costs?by=window",
      compare: "/compare",
    };
    for (const [name, path] of Object.entries(pages)) {
      await page.goto(path);
      await screenshot(page, name, true);
    }
  },
  { real: true },
);
