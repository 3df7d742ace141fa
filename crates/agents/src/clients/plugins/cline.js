import { hook } from "./hook.js"

// Cline gives a plugin 3 s for each call.
const TIMEOUT = 2_500

// Each session has its own copy of this module.
let session = {}

/** @type {(message?: Cline.Message) => string} */
const textOf = (message) => (message?.content ?? []).map((part) => part.text ?? "").join("\n")

/** @type {(texts: (string | undefined)[]) => Cline.Answer} */
const answer = (texts) => ({ appendContext: texts.filter(Boolean).join("\n") || undefined })

/** @type {(event: string, run: Cline.Snapshot, fields?: object) => Promise<string | undefined>} */
const run = (event, { parentAgentId, agentId }, fields) =>
  hook(event, { ...session, agent_id: parentAgentId && agentId, ...fields }, TIMEOUT)

/** @type {Cline.Plugin} */
export default {
  name: "keepwell",
  manifest: { capabilities: ["hooks"] },

  setup(_, context) {
    session = { session_id: context.session?.sessionId, cwd: context.cwd }
  },

  hooks: {
    async beforeRun({ snapshot }) {
      if (snapshot.parentAgentId) return answer([await run("subagent-start", snapshot)])
      const texts = snapshot.messages.map(textOf)
      const prompt = texts.at(-1)?.replace(/<\/?user_input[^>]*>/g, "")
      const deadline = Date.now() + TIMEOUT
      // A compaction takes the briefing away, and so it comes again.
      const isBriefed = texts.some((text) => text.includes("<keepwell-briefing>"))
      const briefing = isBriefed ? undefined : await run("session-start", snapshot)
      const left = Math.max(deadline - Date.now(), 1)
      return answer([briefing, await hook("prompt", { ...session, prompt }, left)])
    },

    async afterTool({ snapshot, toolCall: { toolName }, input, result }) {
      if (!["run_commands", "editor", "apply_patch"].includes(toolName)) return answer([])
      const commands = Array.isArray(result.output) ? result.output : undefined
      const failed = commands?.find((command) => !command.success)
      const command = (failed ? [failed] : commands)?.map((it) => it.query).join("; ")
      const tool_input = toolName === "run_commands" ? { command } : input
      const call = { tool_name: toolName, tool_input, error: failed?.result }
      return answer([await run("post-tool", snapshot, call)])
    },

    async afterRun({ snapshot }) {
      if (!snapshot.parentAgentId) await run("stop", snapshot)
    },
  },
}
