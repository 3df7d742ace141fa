// The little of Claude Code's plugin interface that the pane uses. The client has the whole.
declare module "claude-code" {
  interface Drawing {
    readonly type: string;
  }

  interface Engine {
    command: { register(command: { name: string; description: string }): Promise<unknown> };
    process: { run(argv: string[]): Promise<{ exitCode: number; stdout: string; stderr: string }> };
    session: { surfaces(): Promise<readonly string[]> };
    ui: {
      open(pane: { id: string; title: string; focus: true; closeOnEscape: true }): Promise<unknown>;
      invalidate(event: "ui.render"): void;
      resolve(event: object): { Text(props: { children: string[] }): Drawing };
    };
  }

  type Hook<Event, Answer> = (
    $: Engine,
    event: Event,
    next: (event: Event) => Promise<Answer>,
  ) => Promise<Answer>;

  interface On {
    (event: "session.start", hook: Hook<object, object>): void;
    (event: "command.run", only: { command: string }, hook: Hook<object, { text?: string }>): void;
    (
      event: "ui.render",
      only: { component: "Pane" },
      hook: Hook<{ requestId: string }, Drawing>,
    ): void;
  }

  export type Register = (on: On) => void;
}
