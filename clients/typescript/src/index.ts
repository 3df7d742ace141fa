/** A client of Keepwell's REST API. Its types are generated from the server's OpenAPI document. */

import createClient, { type Client } from "openapi-fetch";
import type { components, paths } from "./schema.js";

/** Every shape that the server answers with, such as `Schemas["Memory"]`. */
export type Schemas = components["schemas"];

/** A failure that the server answered with. */
export class KeepwellError extends Error {
  override readonly name = "KeepwellError";
  readonly code: Schemas["Code"];
  /** What to try next. */
  readonly hint: string | null;

  constructor(
    readonly status: number,
    failure: Schemas["Error"],
  ) {
    super(failure.message);
    this.code = failure.code;
    this.hint = failure.hint;
  }
}

/** A client of the server at `url`, such as `http://127.0.0.1:7437`. */
export function connect(url: string, key: string): Client<paths> {
  return createClient<paths>({ baseUrl: url, headers: { Authorization: `Bearer ${key}` } });
}

type Call<T> = Promise<{ data?: T; error?: Schemas["ErrorBody"]; response: Response }>;

/** What a call gave. A failure is thrown as a {@link KeepwellError}. */
export async function result<T>(call: Call<T>): Promise<T> {
  const { data, error, response } = await call;
  if (data !== undefined) return data;
  // A proxy in front of the server fails in a shape of its own.
  const foreign = { code: "unavailable", message: `HTTP ${response.status}`, hint: null } as const;
  throw new KeepwellError(response.status, error?.error ?? foreign);
}

/** Every item of a list, asking `page` for each offset in turn. */
export async function* all<T>(
  page: (offset: number) => Call<{ results: T[]; meta: Schemas["Meta"] }>,
): AsyncGenerator<T> {
  for (let offset: number | null = 0; offset !== null; ) {
    const { results, meta }: { results: T[]; meta: Schemas["Meta"] } = await result(page(offset));
    yield* results;
    offset = meta.more ? meta.next : null;
  }
}
