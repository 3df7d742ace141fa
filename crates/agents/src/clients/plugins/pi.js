import { hook } from "./hook.js"

/** @type {(event: string, context: Pi.Context, fields?: object) => Promise<string | undefined>} */
const run = (event, { cwd, sessionManager }, fields) =>
  hook(event, {
    cwd,
    session_id: sessionManager.getSessionId(),
    transcript_path: sessionManager.getSessionFile(),
    ...fields,
  })

/** @type {(pi: Pi.Api) => void} */
export default (pi) => {
  let isBriefed = false

  pi.on("session_start", (_, { sessionManager }) => {
    isBriefed = sessionManager.getBranch().some((entry) => entry.customType === "keepwell")
  })

  pi.on("session_compact", () => {
    isBriefed = false
  })

  pi.on("before_agent_start", async ({ prompt }, context) => {
    // The briefing goes first, so that nothing in it is recalled a second time.
    const briefing = isBriefed ? undefined : await run("session-start", context)
    isBriefed = true
    const content = [briefing, await run("prompt", context, { prompt })].filter(Boolean).join("\n")
    return content ? { message: { customType: "keepwell", content, display: false } } : undefined
  })

  pi.on("tool_result", async ({ toolName, input, content, isError }, context) => {
    if (!["bash", "powershell", "edit", "write"].includes(toolName)) return undefined
    const error = isError ? content.map((part) => part.text ?? "").join("\n") : undefined
    const text = await run("post-tool", context, { tool_name: toolName, tool_input: input, error })
    return text ? { content: [...content, { type: "text", text }] } : undefined
  })

  pi.on("session_before_compact", async (_, context) => void (await run("pre-compact", context)))
  pi.on("agent_end", async (_, context) => void (await run("stop", context)))
  pi.on("session_shutdown", async (_, context) => void (await run("session-end", context)))
}
