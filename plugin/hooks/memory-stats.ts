// `/memory-stats`: the report of `keepwell stats memory` in a pane, at no cost in tokens.
import type { Register } from "claude-code";

const PANE = "memory-stats";

let report = "";

export const register: Register = (on) => {
  on("session.start", async ($, event, next) => {
    await $.command.register({
      name: "memory-stats",
      description: "Show how Keepwell's memory grows and is used",
    });
    return next(event);
  });

  on("command.run", { command: "memory-stats" }, async ($) => {
    report = await $.process.run(["keepwell", "stats", "memory"]).then(
      ({ exitCode, stdout, stderr }) => (exitCode === 0 ? stdout : stderr).trimEnd(),
      () => "keepwell could not be started. Is it on the PATH?",
    );
    if ((await $.session.surfaces()).length === 0) return { text: report };
    await $.ui.open({ id: PANE, title: "Keepwell", focus: true, closeOnEscape: true });
    $.ui.invalidate("ui.render");
    return {};
  });

  on("ui.render", { component: "Pane" }, async ($, event, next) => {
    if (event.requestId !== PANE) return next(event);
    const { Text } = $.ui.resolve(event);
    return Text({ children: [report] });
  });
};
