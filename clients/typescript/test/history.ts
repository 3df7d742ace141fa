/** Histories: a made-up one full of markup, which the dashboard must never act on, and a real one. */

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** Any of these that ran would log an error, and any that loaded would be a request. */
export const MARKUP =
  `<script>console.error("ran")</script> <img src="/trap" onerror="console.error('ran')"> ` +
  `[click](javascript:console.error('ran')) ![chart](http://127.0.0.1:1/chart.png) "'></textarea>`;

const LONG_TURNS = 1_200;

type Line = [role: "user" | "assistant", content: unknown];

const prompt = (text: string): Line => ["user", text];
const answer = (text: string): Line => ["assistant", [{ type: "text", text }]];

function call(id: string, name: string, input: object, output: string): Line[] {
  return [
    ["assistant", [{ type: "tool_use", id, name, input }]],
    ["user", [{ type: "tool_result", tool_use_id: id, content: output }]],
  ];
}

/** Writes a session, or one of its subagents, where Claude Code keeps them. Its turns are a second apart. */
function session(home: string, id: string, lines: Line[], agent?: string): void {
  const records = lines.map(([role, content], at) => {
    const usage = { input_tokens: 10_000, output_tokens: 1_000 };
    const request =
      role === "assistant" ? { id: `${agent ?? id}-${at}`, model: "claude-sonnet-4-5", usage } : {};
    return JSON.stringify({
      type: role,
      uuid: `${agent ?? id}-${at}`,
      sessionId: id,
      agentId: agent,
      isSidechain: agent !== undefined,
      cwd: join(home, "shop"),
      gitBranch: "<b>main",
      timestamp: new Date(Date.UTC(2026, 2, 2, 9, 0, at)),
      message: { role, content, ...request },
    });
  });
  const file = join(home, ".claude/projects/shop", agent ? `${id}/subagents/agent-${agent}` : id);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.jsonl`, `${records.join("\n")}\n`);
}

/** The first version of the session `rewritten`, or the one that takes its place. */
export function writeRewritten(home: string, ending: string): void {
  session(home, "rewritten", [prompt("Name the queue"), answer(ending)]);
}

/** The session `markup`, which changes a file and has markup in every turn. */
export function writeEdit(home: string): void {
  const edit = {
    file_path: "src/pay.ts",
    old_string: "const total = 1;\ncharge(total);",
    new_string: `const total = 1;\ncharge(total, key); // ${MARKUP}`,
  };
  session(home, "markup", [
    prompt(`${MARKUP} Why were customers charged twice?`),
    ...call("a", "Bash", { command: `echo ${MARKUP}` }, MARKUP),
    ...call("b", "Edit", edit, "Updated."),
    answer(
      `The **idempotency** key was missing. ${MARKUP}\n\n|a|\n|:-:|\n|b|\n\n\`\`\`ts\nreturn 1;\n\`\`\``,
    ),
    prompt("From now on, never retry without a key <script>x</script>"),
  ]);
}

export function writeHistory(home: string, longTurns = LONG_TURNS): void {
  writeEdit(home);
  session(home, "markup", [prompt("Read the logs"), answer("The logs are clean")], "a1");
  const turn = (_: unknown, at: number): Line =>
    (at % 2 ? answer : prompt)(at === 700 ? "Where is the zeppelin?" : `Step ${at + 1}`);
  session(home, "long", Array.from({ length: longTurns }, turn));
  writeRewritten(home, "Call it parcels");
}

/** Makes a folder of the home a repository, with the file that the session `markup` changed. */
export function writeCheckout({ env }: { env: { HOME: string } }, folder: string): void {
  const cwd = join(env.HOME, folder);
  mkdirSync(join(cwd, "src"));
  writeFileSync(join(cwd, "src/pay.ts"), `const total = 1;\ncharge(total, key); // ${MARKUP}\n`);
  const git = (...args: string[]) => execFileSync("git", args, { cwd, env, stdio: "ignore" });
  git("init");
  git("add", ".");
  git("-c", "user.name=Ann", "-c", "user.email=ann@example.com", "commit", "-m", "Send a key");
}

export const TYPED =
  "Rename __init__ and *args:\n\n1. in a\\_b\n1. in <T>\n\n    # indented\n[x]: gone";

/** A session whose second prompt was taken back. */
function writeRewound(home: string): void {
  const lines: [Line, number?][] = [
    [prompt(TYPED)],
    [answer("Renamed"), 0],
    [prompt("Now use a walrus"), 1],
    [answer("The walrus is in"), 2],
    [prompt("Now use a loop"), 1],
    [answer("The loop is in"), 4],
  ];
  const records = lines.map(([[role, content], parent], at) =>
    JSON.stringify({
      type: role,
      uuid: `rewound-${at}`,
      parentUuid: parent === undefined ? null : `rewound-${parent}`,
      sessionId: "rewound",
      cwd: join(home, "shop"),
      timestamp: new Date(Date.UTC(2026, 2, 3, 9, 0, at)),
      message: { role, content },
    }),
  );
  writeFileSync(join(home, ".claude/projects/shop/rewound.jsonl"), `${records.join("\n")}\n`);
}

/** Sessions that are hard to show: rewound, with large turns, and with patches in each of Codex's ways. */
export function writeAwkward(home: string): void {
  const large = (_: unknown, at: number) => (at % 2 ? answer : prompt)("lorem ".repeat(6_000));
  session(home, "large", Array.from({ length: 40 }, large));
  const patch = (line: string) =>
    `*** Begin Patch\n*** Update File: cart.py\n@@\n-pass\n+${line}\n*** End Patch`;
  const script = `text(await tools.apply_patch(${JSON.stringify(patch('print("a\\n")'))}))`;
  session(home, "patches", [
    prompt("Fix the cart"),
    ...call("a", "exec", { input: script }, "Done"),
    ...call("b", "shell", { command: ["apply_patch", patch("b = 2")] }, "Done"),
    ...call(
      "c",
      "Bash",
      { command: "git commit -m 'Fix the cart'" },
      "[main 1a2b3c4] Fix the cart",
    ),
    ...call("d", "Bash", { command: "cat log" }, `${"a line\n".repeat(2_000)}a narwhal`),
    answer("The cart now adds up, since its total is no longer rounded for each item."),
  ]);
  writeRewound(home);
}

/** One in this many of the real sessions is used: a debug build takes minutes over all of them. */
const REAL_SESSIONS_STEP = Number(process.env.KEEPWELL_TEST_SESSIONS_STEP ?? 12);

/** Puts real sessions of Claude Code and Codex, in three projects, where the editors keep them. */
export function unpackRealSessions(shared: string, home: string): void {
  const archive = join(shared, "eval/real-sessions/home.tar.zst");
  const tar = (...args: string[]) =>
    execFileSync("tar", ["-I", "zstd --long=27", "-f", archive, "-C", home, ...args]).toString();
  const files = tar("-t")
    .split("\n")
    .filter((name) => name.endsWith(".jsonl"))
    .sort();
  tar("-x", ...files.filter((_, at) => at % REAL_SESSIONS_STEP === 0));
}
