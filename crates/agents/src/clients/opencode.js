// Written by Keepwell. `keepwell clients remove opencode` takes it away.
import { execFile } from "node:child_process"

const [binary, home] = PATHS

export const Keepwell = async ({ directory }) => {
  // Resolves to the text for the model, or to nothing. It never rejects.
  const hook = (event, session_id, fields) =>
    new Promise((resolve) => {
      const args = ["hook", event, "--client", "opencode", "--home", home]
      const child = execFile(binary, args, { timeout: 10_000 }, (_, stdout) => resolve(stdout))
      child.stdin.on("error", () => {})
      child.stdin.end(JSON.stringify({ session_id, cwd: directory, ...fields }))
    })
      .then((stdout) => JSON.parse(stdout).additionalContext)
      .catch(() => undefined)

  // The system prompt is built anew for each request. A briefing that stays the same keeps it cached.
  const briefings = new Map()
  const briefing = (session) => {
    if (!briefings.has(session)) briefings.set(session, hook("session-start", session))
    return briefings.get(session)
  }

  return {
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const text = sessionID && (await briefing(sessionID))
      if (text) system.push(text)
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      // The briefing goes first, so that nothing in it is recalled a second time.
      await briefing(sessionID)
      const text = await hook("prompt", sessionID, { prompt: typed.map((part) => part.text).join("\n") })
      if (!text) return
      // Parts are ordered by their ids.
      const id = `${parts.at(-1).id}k`
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!["bash", "edit", "write", "apply_patch"].includes(tool)) return
      const error = result.metadata?.exit ? result.output : undefined
      const text = await hook("post-tool", sessionID, { tool_name: tool, tool_input: args, error })
      if (text) result.output += `\n\n${text}`
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      await hook("pre-compact", sessionID)
      briefings.delete(sessionID)
    },

    event: async ({ event }) => {
      if (event.type === "session.idle") await hook("stop", event.properties.sessionID)
    },
  }
}
