import { hook } from "./hook.js"

/** @type {OpenCode.Plugin} */
export const Keepwell = async ({ directory }) => {
  /** @type {(event: string, session_id: string, fields?: object) => Promise<string | undefined>} */
  const run = (event, session_id, fields) => hook(event, { session_id, cwd: directory, ...fields })

  // The system prompt is built anew for each request. A briefing that stays the same keeps it cached.
  const briefings = new Map()
  /** @type {(session: string) => Promise<string | undefined>} */
  const briefing = (session) => {
    if (!briefings.has(session)) briefings.set(session, run("session-start", session))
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
      const text = await run("prompt", sessionID, { prompt: typed.map((part) => part.text).join("\n") })
      if (!text) return
      // Parts are ordered by their ids.
      const id = `${parts.at(-1)?.id}k`
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!["bash", "edit", "write", "apply_patch"].includes(tool)) return
      const error = result.metadata?.exit ? result.output : undefined
      const text = await run("post-tool", sessionID, { tool_name: tool, tool_input: args, error })
      if (text) result.output += `\n\n${text}`
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      await run("pre-compact", sessionID)
      briefings.delete(sessionID)
    },

    event: async ({ event }) => {
      if (event.type === "session.idle") await run("stop", event.properties.sessionID)
    },
  }
}
