// As much of each client's interface for plugins as Keepwell uses.

/** The installer puts the values in place of this name. */
declare const WIRED: { binary: string; home: string; client: string }

declare namespace OpenCode {
  type Part = { id: string; type: string; text?: string; synthetic?: boolean; [more: string]: unknown }
  type Session = { sessionID: string }
  type Handler<Input, Output = never> = (input: Input, output: Output) => Promise<void>
  type Plugin = (context: { directory: string }) => Promise<{
    "experimental.chat.system.transform": Handler<Partial<Session>, { system: string[] }>
    "chat.message": Handler<Session, { message: { id: string }; parts: Part[] }>
    "tool.execute.after": Handler<
      Session & { tool: string; args: unknown },
      { output: string; metadata?: { exit?: number } }
    >
    "experimental.session.compacting": Handler<Session>
    event: Handler<{ event: { type: string; properties: Session } }>
  }>
}

declare namespace Cline {
  type Message = { content: { text?: string }[] }
  type Snapshot = { agentId: string; parentAgentId?: string | null; messages: Message[] }
  type Command = { query: string; result: string; success: boolean }
  type Call = { toolCall: { toolName: string }; input: unknown; result: { output: Command[] | string } }
  type Answer = { appendContext?: string }
  type Plugin = {
    name: string
    manifest: { capabilities: string[] }
    setup(api: unknown, context: { cwd?: string; session?: { sessionId: string } }): void
    hooks: {
      beforeRun(context: { snapshot: Snapshot }): Promise<Answer>
      afterTool(context: { snapshot: Snapshot } & Call): Promise<Answer>
      afterRun(context: { snapshot: Snapshot }): Promise<void>
    }
  }
}

declare namespace Pi {
  type Context = {
    cwd: string
    sessionManager: {
      getSessionId(): string
      getSessionFile(): string | undefined
      getBranch(): { customType?: string }[]
    }
  }
  type Events = {
    session_start: unknown
    session_compact: unknown
    session_before_compact: unknown
    session_shutdown: unknown
    agent_end: unknown
    before_agent_start: { prompt?: string }
    tool_result: { toolName: string; input: unknown; content: { text?: string }[]; isError: boolean }
  }
  type Api = {
    on<Name extends keyof Events>(
      name: Name,
      handler: (event: Events[Name], context: Context) => unknown,
    ): void
  }
}
