/** The `keepwell` on the PATH, in a throwaway home with a cleared environment. */

import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

/** A running server and a key of its owner's. It stops when the file's tests have run. */
export async function serve() {
  const home = mkdtempSync(join(tmpdir(), "keepwell-"));
  const options = { cwd: home, env: { HOME: home, PATH: process.env.PATH ?? "", TZ: "UTC" } };
  const made = execFileSync("keepwell", ["keys", "create", "test", "--json"], options);
  const { key }: { key: string } = JSON.parse(made.toString());
  const server = spawn("keepwell", ["serve", "--port", "0", "--json"], {
    ...options,
    stdio: ["ignore", "pipe", "inherit"],
  });
  after(() => {
    server.kill();
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });
  for await (const line of createInterface(server.stdout)) {
    const { url }: { url: string } = JSON.parse(line);
    return { url, key, options };
  }
  throw new Error("the server did not start");
}
