#!/usr/bin/env node
// Runs the binary of this platform's package. Hooks and MCP are wired past this, to the binary.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";

const name = `keepwell-${process.platform}-${process.arch}`;
const file = process.platform === "win32" ? "keepwell.exe" : "keepwell";

/** @param {string} why */
function fail(why) {
  console.error(`error: ${why}`);
  return process.exit(1);
}

function binary() {
  try {
    return createRequire(import.meta.url).resolve(`${name}/${file}`);
  } catch {
    return fail(`${name} is missing: this system has no package, or npm left optional ones out`);
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
// A terminal's Ctrl-C reaches the binary by itself.
process.on("SIGINT", () => {});
process.on("SIGTERM", () => child.kill("SIGTERM"));
child.on("error", (error) => fail(error.message));
child.on("exit", (code) => process.exit(code ?? 1));
