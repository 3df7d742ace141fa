use keepwell_model::Role::{Assistant, Injected, Thinking, ToolCall, ToolResult, User};
use serde_json::{Value, json};

use super::*;
use crate::testing::Home;

const GROUP: &str = ".grok/sessions/%2Fcode%2Fmy%20shop";
const T: u64 = 1_790_000_000_000;

fn write(home: &Home, id: &str, summary: Value, updates: &[(u64, Value)]) {
    let line = |(at, update): &(u64, Value)| json!({"method": "session/update", "params": {"update": update, "_meta": {"agentTimestampMs": T + at}}});
    home.write(&format!("{GROUP}/{id}/{SUMMARY}"), summary.to_string());
    home.write_lines(
        &format!("{GROUP}/{id}/updates.jsonl"),
        &Vec::from_iter(updates.iter().map(line)),
    );
}

fn chunk(kind: &str, text: &str, meta: Value) -> (u64, Value) {
    (0, json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}, "_meta": meta}))
}

fn prompt(number: u64, text: &str) -> (u64, Value) {
    chunk("user_message_chunk", text, json!({"modelId": "grok-4.6", "promptIndex": number}))
}

fn ended(at: u64, id: &str, input: u64) -> (u64, Value) {
    let sum = json!({"inputTokens": input + 70, "cachedReadTokens": 70, "outputTokens": 5, "modelCalls": 2, "costUsdTicks": 5_000_000_000_u64});
    let usage = json!({"inputTokens": input + 70, "modelUsage": {"grok-4.6-build": sum}});
    (at, json!({"sessionUpdate": "turn_completed", "prompt_id": id, "usage": usage}))
}

fn returned(status: &str, shown: &str, raw: Value) -> (u64, Value) {
    let content = json!([{"type": "content", "content": {"type": "text", "text": shown}}]);
    (
        0,
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": status, "content": content, "rawOutput": raw}),
    )
}

#[test]
fn chunks_are_joined_and_a_tool_gives_what_the_model_saw() {
    let home = Home::new();
    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "grep", "rawInput": {"pattern": "f64"}});
    let updates = [
        prompt(0, "Why?"),
        chunk("agent_thought_chunk", "Hm.", json!({})),
        (0, call),
        returned("in_progress", "so far", json!({})),
        returned(
            "completed",
            "found 1 match",
            json!({"type": "GrepSearch", "stdout": b"a.rs: f64", "exit_code": 1}),
        ),
        returned(
            "completed",
            "",
            json!({"type": "Bash", "output_for_prompt": "exit: 2", "exit_code": 2}),
        ),
        returned("completed", "", json!({"type": "ListDir", "Content": {"content": "- a.rs"}})),
        chunk("agent_message_chunk", "Flo", json!({})),
        chunk("agent_message_chunk", "ats.", json!({})),
        ended(1, "p", 1000),
        chunk("user_message_chunk", "A task ended.", json!({"hideFromScrollback": true})),
        (2, json!({"sessionUpdate": "hologram"})),
        chunk("agent_message_chunk", "Noted.", json!({})),
    ];
    write(&home, "s", json!({"generated_title": "Rounding", "head_branch": "cents"}), &updates);
    let found = home.read(&Grok);
    assert_eq!(
        found.turns("s"),
        [
            (User, "Why?"),
            (Thinking, "Hm."),
            (ToolCall, r#"{"pattern":"f64"}"#),
            (ToolResult, "a.rs: f64"),
            (ToolResult, "exit: 2"),
            (ToolResult, "- a.rs"),
            (Assistant, "Floats."),
            (Injected, "A task ended."),
            (Assistant, "Noted."),
        ]
    );
    let session = found.session("s");
    let failed = [3, 4].map(|turn| session.messages[turn].tool.as_ref().unwrap().failed);
    assert_eq!(failed, [false, true]);
    assert_eq!(session.header.cwd.as_deref(), Some("/code/my shop"));
    assert_eq!(session.header.title.as_deref(), Some("Rounding"));
    assert_eq!(session.header.branches, ["cents"]);
    assert_eq!((found.tokens("s").input, found.tokens("s").total()), (1000, 1075));
    assert_eq!(
        (session.requests[0].reported_usd, session.requests[0].billing.summed),
        (Some(0.5), true)
    );
    assert_eq!(session.skipped[0].detail, "hologram");
}

#[test]
fn a_rewind_goes_back_to_before_a_prompt() {
    let home = Home::new();
    let rewind = (0, json!({"sessionUpdate": "rewind_marker", "target_prompt_index": 1}));
    let updates = [prompt(0, "One"), prompt(1, "Two"), prompt(2, "Three"), rewind, prompt(1, "2")];
    write(&home, "s", json!({}), &updates);
    assert_eq!(home.read(&Grok).current("s"), ["One", "2"]);
}

#[test]
fn forks_and_subagents_pay_only_for_what_their_parent_does_not() {
    let home = Home::new();
    write(&home, "s", json!({"created_at": T}), &[ended(10, "p", 1000)]);
    home.write(
        &format!("{GROUP}/s/usage.json"),
        json!({"turns": [{"endedAt": T + 10}]}).to_string(),
    );
    for (id, end) in [("awaited", 5), ("outlived", 15)] {
        home.write(&format!("{GROUP}/s/subagents/{id}/meta.json"), "{}");
        let summary = json!({"created_at": T + 1, "session_kind": "subagent"});
        write(&home, id, summary, &[prompt(0, "Audit"), ended(end, id, 30)]);
    }
    let summary = json!({"created_at": T + 20, "parent_session_id": "s"});
    write(&home, "fork", summary, &[ended(10, "p", 1000), ended(30, "q", 200)]);

    let found = home.read(&Grok);
    let paid = ["s", "awaited", "outlived", "fork"].map(|id| found.tokens(id).input);
    assert_eq!(paid, [1000, 0, 30, 200]);
    assert_eq!(found.turns("awaited"), [(Injected, "Audit")]);
    assert_eq!(found.session("awaited").header.parent.as_deref(), Some("s"));
    assert_eq!(found.session("fork").header.forked_from.as_deref(), Some("s"));
}
