import { execFile } from "node:child_process"

const { binary, home, client } = WIRED

/**
 * Runs a hook. It resolves to the text for the model, or to nothing, and never rejects.
 * @type {(event: string, input: object, timeout?: number) => Promise<string | undefined>}
 */
export const hook = (event, input, timeout = 10_000) =>
  new Promise((resolve) => {
    const args = ["hook", event, "--client", client, "--home", home]
    const options = { timeout, windowsHide: true }
    const child = execFile(binary, args, options, (_, stdout) => resolve(stdout))
    child.stdin?.on("error", () => {})
    child.stdin?.end(JSON.stringify(input))
  })
    .then((stdout) => JSON.parse(stdout).additionalContext)
    .catch(() => undefined)
