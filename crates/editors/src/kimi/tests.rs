use keepwell_model::Role::{Assistant, Injected, Summary, Thinking, ToolCall, ToolResult, User};
use serde_json::{Value, json};

use super::*;
use crate::testing::Home;

const T: u64 = 1_790_000_000_000;

fn write(home: &Home, session: &str, agent: &str, state: Value, records: &[Value]) {
    let folder = format!(".kimi-code/sessions/wd_shop_3068e9a95ac3/{session}");
    home.write(&format!("{folder}/state.json"), state.to_string());
    home.write_lines(&format!("{folder}/agents/{agent}/wire.jsonl"), records);
}

fn sent(text: &str, origin: Value) -> Value {
    let message =
        json!({"role": "user", "content": [{"type": "text", "text": text}], "origin": origin});
    json!({"type": "context.append_message", "message": message, "time": T})
}

fn typed(text: &str) -> Value {
    sent(text, json!({"kind": "user"}))
}

fn event(event: Value) -> Value {
    json!({"type": "context.append_loop_event", "event": event, "time": T})
}

fn used(at: u64, input: u64) -> Value {
    let usage = json!({"inputOther": input, "output": 5, "inputCacheRead": 70});
    json!({"type": "usage.record", "model": "alias", "usage": usage, "time": T + at})
}

#[test]
fn the_conversation_is_told_from_the_rest_of_an_agents_state() {
    let home = Home::new();
    let skill = json!({"kind": "skill_activation", "trigger": "user-slash", "skillName": "ship", "skillArgs": "now"});
    let refusal = "Tool \"Bash\" was not run because the user rejected the approval request. Reason: Use just";
    let records = [
        json!({"type": "metadata", "protocol_version": "1.5"}),
        json!({"type": "turn.prompt", "input": [{"type": "text", "text": "Why?"}]}),
        typed("Why?"),
        sent("It is Monday.", json!({"kind": "injection"})),
        json!({"type": "llm.request", "model": "kimi-k2.5", "modelAlias": "alias"}),
        used(1, 1000),
        event(json!({"type": "content.part", "part": {"type": "think", "think": "Hm."}})),
        event(
            json!({"type": "tool.call", "toolCallId": "c", "name": "Bash", "args": {"command": "make"}}),
        ),
        event(
            json!({"type": "tool.result", "toolCallId": "c", "result": {"output": refusal, "isError": true}}),
        ),
        event(json!({"type": "content.part", "part": {"type": "text", "text": "Floats."}})),
        event(json!({"type": "step.end", "usage": {"inputOther": 1000}})),
        json!({"type": "context.apply_compaction", "summary": "So far."}),
        sent("How to ship.", skill),
        json!({"type": "context.hologram"}),
    ];
    write(&home, "s", "main", json!({"cwd": "/shop", "title": "Rounding"}), &records);
    let found = home.read(&Kimi);
    assert_eq!(
        found.turns("s"),
        [
            (User, "Why?"),
            (Injected, "It is Monday."),
            (Thinking, "Hm."),
            (ToolCall, r#"{"command":"make"}"#),
            (ToolResult, refusal),
            (User, "Use just"),
            (Assistant, "Floats."),
            (Summary, "So far."),
            (User, "/ship now"),
            (Injected, "How to ship."),
        ]
    );
    let session = found.session("s");
    assert_eq!(session.header.cwd.as_deref(), Some("/shop"));
    assert_eq!(session.requests[0].model.as_deref(), Some("kimi-k2.5"));
    assert_eq!((found.tokens("s").input, found.tokens("s").total()), (1000, 1075));
    assert_eq!(session.skipped[0].detail, "context.hologram");
    let named = &found.strands[&("s".into(), "state".into())];
    assert_eq!(named.header.title.as_deref(), Some("Rounding"));
}

#[test]
fn an_undo_counts_whole_turns() {
    let home = Home::new();
    let steered = sent("Faster", json!({"kind": "user", "inTurn": true}));
    let undo = json!({"type": "context.undo", "count": 1});
    write(&home, "s", "main", json!({}), &[typed("One"), typed("Two"), steered, undo, typed("2")]);
    assert_eq!(home.read(&Kimi).current("s"), ["One", "2"]);
}

#[test]
fn a_fork_pays_only_for_what_it_adds_and_a_subagent_for_itself() {
    let home = Home::new();
    let agents =
        json!({"agent-0": {"parentAgentId": "main", "labels": {"profileName": "explore"}}});
    let state = json!({"createdAt": T, "agents": agents});
    let task = sent("<git-context>main</git-context>\nAudit", json!({"kind": "system_trigger"}));
    write(&home, "s", "main", state.clone(), &[used(1, 1000)]);
    write(&home, "s", "agent-0", state, &[task, used(2, 30)]);
    let state = json!({"createdAt": T + 5, "forkedFrom": "s"});
    write(&home, "fork", "main", state, &[used(1, 1000), used(9, 200)]);
    home.write_lines(
        ".kimi-code/session_index.jsonl",
        &[json!({"sessionId": "s", "workDir": "/shop"})],
    );

    let found = home.read(&Kimi);
    assert_eq!(["s", "s.agent-0", "fork"].map(|id| found.tokens(id).input), [1000, 30, 200]);
    assert_eq!(found.session("fork").header.forked_from.as_deref(), Some("s"));
    let header = &found.session("s.agent-0").header;
    let known = [&header.parent, &header.agent, &header.cwd].map(Option::as_deref);
    assert_eq!(known, [Some("s"), Some("explore"), Some("/shop")]);
    assert_eq!(found.turns("s.agent-0")[0], (Injected, "Audit"));
}

#[test]
fn a_session_that_was_brought_over_is_a_fork_of_the_old_one() {
    let home = Home::new();
    let call = json!({"id": "c", "function": {"name": "Shell", "arguments": "{}"}});
    let messages = [
        json!({"role": "assistant", "content": [{"type": "text", "text": "Yes."}], "toolCalls": [call]}),
        json!({"role": "tool", "toolCallId": "c", "content": [{"type": "text", "text": "ok"}]}),
    ];
    let records = messages.map(|it| json!({"type": "context.append_message", "message": it}));
    write(&home, "ses_a", "main", json!({"custom": {"kimi_cli_session_id": "a"}}), &records);
    let found = home.read(&Kimi);
    assert_eq!(found.turns("ses_a"), [(Assistant, "Yes."), (ToolCall, "{}"), (ToolResult, "ok")]);
    assert_eq!(found.session("ses_a").header.forked_from.as_deref(), Some("a"));
}

#[test]
fn only_an_agents_own_saved_output_is_followed() {
    let followed = |path: &str| {
        let turn =
            Message::tool_result(None, format!("output_path: {path}\nnext_step: Read"), false);
        Kimi.attachments(&turn, Path::new("/s/main/wire.jsonl")).pop().map(|it| it.path)
    };
    assert_eq!(followed("/old/main/tool-results/a.txt"), Some("/s/main/tool-results/a.txt".into()));
    assert_eq!(followed("/old/main/tasks/b/output.log"), Some("/s/main/tasks/b/output.log".into()));
    assert_eq!(followed("/home/dev/.ssh/id_rsa"), None);
    let saved = Attachment::saved_results_in("output_path: /old/main/tasks/bash-7f3a/output.log");
    assert_eq!(Vec::from_iter(saved), ["bash-7f3a"]);

    let strand = |path: &str| {
        Attachment { kind: attachment::Kind::Output, path: path.into() }.part("s").strand
    };
    assert_ne!(strand("/tasks/a/output.log"), strand("/tasks/b/output.log"));
}

#[test]
fn the_python_cli_is_read_with_its_subagents_and_its_interrupted_calls() {
    let home = Home::new();
    let line = |kind: &str, payload: Value| json!({"timestamp": 1_790_000_000.5, "message": {"type": kind, "payload": payload}});
    let status =
        |id: &str, input: u64| json!({"message_id": id, "token_usage": {"input_other": input}});
    let relayed = |id, input| {
        line(
            "SubagentEvent",
            json!({"event": {"type": "StatusUpdate", "payload": status(id, input)}}),
        )
    };
    let returned = json!({"is_error": true, "output": "no rule\n", "message": "Exit code 2."});
    let folder = format!(".kimi/sessions/{:x}/s", md5::compute("/shop"));
    home.write(".kimi/kimi.json", json!({"work_dirs": [{"path": "/shop"}]}).to_string());
    home.write_lines(
        &format!("{folder}/wire.jsonl"),
        &[
            json!({"type": "metadata", "protocol_version": "1.10"}),
            line("TurnBegin", json!({"user_input": "Why?"})),
            line("StepBegin", json!({"n": 1})),
            line(
                "ToolCall",
                json!({"id": "c", "function": {"name": "Shell", "arguments": "{\"command\":"}}),
            ),
            line("StatusUpdate", status("m", 1000)),
            line("ToolCallPart", json!({"arguments_part": "\"make\"}"})),
            line("ToolResult", json!({"tool_call_id": "c", "return_value": returned})),
            relayed("logged", 30),
            relayed("only relayed", 4),
            line("ContentPart", json!({"type": "text", "text": "Floats."})),
        ],
    );
    home.write_lines(
        &format!("{folder}/subagents/a1/wire.jsonl"),
        &[
            line("TurnBegin", json!({"user_input": "Audit"})),
            line("StatusUpdate", status("logged", 30)),
        ],
    );

    let found = home.read(&Kimi);
    assert_eq!(
        found.turns("s"),
        [
            (User, "Why?"),
            (ToolCall, r#"{"command":"make"}"#),
            (ToolResult, "no rule\nExit code 2."),
            (Assistant, "Floats."),
        ]
    );
    assert_eq!(found.session("s").skipped, []);
    assert_eq!(found.turns("s.a1"), [(Injected, "Audit")]);
    assert_eq!(["s", "s.a1"].map(|id| found.tokens(id).input), [1004, 30]);
    assert_eq!(found.session("s.a1").header.cwd.as_deref(), Some("/shop"));
}
