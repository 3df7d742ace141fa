import assert from "node:assert/strict";
import { test } from "node:test";
import { all, connect, result } from "../src/index.js";
import { serve } from "./server.js";

const { url, key } = await serve();
const keepwell = connect(url, key);

test("what is saved is found, edited and forgotten", async () => {
  const body = { text: "Refunds go through Stripe", project: "example.com/acme/shop" };
  const { id, outcome } = await result(keepwell.POST("/v1/memories", { body }));
  assert.equal(outcome, "created");

  const query = { q: "refund", project: "shop" };
  const [hit] = (await result(keepwell.GET("/v1/search", { params: { query } }))).results;
  assert.ok(hit?.type === "memory");
  assert.equal(hit.text, body.text);

  const params = { path: { id } };
  await result(keepwell.PATCH("/v1/memories/{id}", { params, body: { pinned: true } }));
  assert.equal((await result(keepwell.GET("/v1/memories/{id}", { params }))).pinned, true);
  const forgotten = await result(keepwell.DELETE("/v1/memories/{id}", { params }));
  assert.equal(forgotten.revision.state, "forgotten");
});

test("a list is followed through its pages", async () => {
  const texts = ["Book the hall", "Order cake", "Print badges", "Send invitations", "Tune piano"];
  for (const text of texts) {
    await result(keepwell.POST("/v1/memories", { body: { text, kind: "task" } }));
  }
  const listed = [];
  const page = (offset: number) =>
    keepwell.GET("/v1/tasks", { params: { query: { offset, limit: 2 } } });
  for await (const task of all(page)) listed.push(task.text);
  assert.deepEqual(listed.sort(), texts);
});

test("a failure is thrown with its code", async () => {
  const stranger = connect(url, "wrong");
  await assert.rejects(result(stranger.GET("/v1/status")), { status: 401, code: "unauthorized" });
  // @ts-expect-error The types refuse this as the server does.
  const call = keepwell.POST("/v1/memories", { body: { text: "x", kind: "rumour" } });
  await assert.rejects(result(call), { code: "invalid", message: /kind/ });
});
