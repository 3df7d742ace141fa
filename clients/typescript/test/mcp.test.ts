/** The official MCP SDK, over both transports. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { serve } from "./server.js";

const { url, key, options } = await serve();

function overHttp(key: string) {
  const requestInit = { headers: { Authorization: `Bearer ${key}` } };
  return new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit });
}

const transports = {
  stdio: () => new StdioClientTransport({ command: "keepwell", args: ["mcp"], ...options }),
  http: () => overHttp(key),
};

for (const [name, transport] of Object.entries(transports)) {
  test(`tools and resources work over ${name}`, async (context) => {
    const client = new Client({ name: "test", version: "1" });
    await client.connect(transport());
    context.after(() => client.close());
    assert.equal(client.getServerVersion()?.name, "keepwell");
    const tools = (await client.listTools()).tools.map((tool) => tool.name).sort();
    assert.deepEqual(tools, ["blame", "context", "forget", "read", "recall", "remember", "task"]);

    const text = `The word for today is ${name}berry`;
    await client.callTool({ name: "remember", arguments: { text, scope: "global" } });
    const found = await client.callTool({ name: "recall", arguments: { query: `${name}berry` } });
    assert.match(JSON.stringify(found.content), new RegExp(text));
    const { contents } = await client.readResource({ uri: "keepwell://global" });
    assert.match(JSON.stringify(contents), new RegExp(text));
    assert.equal((await client.callTool({ name: "read", arguments: { id: "no" } })).isError, true);
  });
}

test("a wrong key does not connect", async () => {
  await assert.rejects(new Client({ name: "test", version: "1" }).connect(overHttp("wrong")));
});
