use keepwell_model::{Role, SkipKind};
use serde_json::{Value, json};

use super::*;
use crate::testing::Home;

const PROJECT: &str = ".claude/projects/-shop";

fn line(kind: &str, session: &str, second: u32, more: Value) -> Value {
    let mut line = json!({
        "type": kind, "sessionId": session, "uuid": format!("line-{second}"), "cwd": "/shop",
        "gitBranch": "main", "timestamp": format!("2026-03-01T10:00:{second:02}Z"),
    });
    line.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    line
}

fn user(session: &str, second: u32, content: impl Into<Value>) -> Value {
    line("user", session, second, json!({"message": {"content": content.into()}}))
}

fn reply(session: &str, second: u32, id: &str, output: u64) -> Value {
    let usage = json!({"input_tokens": 100, "output_tokens": output});
    let content = json!([{"type": "text", "text": format!("reply {second}")}]);
    let message = json!({"id": id, "model": "claude-opus-4-8", "content": content, "usage": usage});
    line("assistant", session, second, json!({"message": message}))
}

fn home_with(lines: &[Value]) -> Home {
    let home = Home::new();
    home.write_lines(&format!("{PROJECT}/s.jsonl"), lines);
    home
}

#[test]
fn a_response_of_many_lines_counts_once_at_its_largest() {
    let lines = [reply("s", 1, "m", 9), reply("s", 2, "m", 9), reply("s", 3, "m", 159)];
    let tokens = home_with(&lines).read(&ClaudeCode).tokens("s");
    assert_eq!((tokens.input, tokens.output), (100, 159));
}

#[test]
fn only_what_was_typed_is_the_users() {
    let attachment = |second, value| line("attachment", "s", second, json!({"attachment": value}));
    let found = home_with(&[
        user("s", 1, "<command-name>/clear</command-name><command-args></command-args>"),
        attachment(2, json!({"type": "hook_additional_context", "content": ["Use cents."]})),
        user("s", 3, "<ide_opened_file>a.rs</ide_opened_file>Why?"),
        attachment(4, json!({"type": "queued_command", "prompt": "And when?"})),
        attachment(5, json!({"type": "skill_listing", "content": "The vendor's"})),
        user("s", 6, "<command-message>x</command-message><command-name>/fix</command-name><command-args>cart</command-args>"),
        user("s", 7, "[Request interrupted by user]"),
        line("user", "s", 8, json!({"isMeta": true, "message": {"content": "A skill"}})),
        line("user", "s", 9, json!({"isCompactSummary": true, "message": {"content": "So far"}})),
        user("s", 10, json!([{"type": "tool_result", "tool_use_id": "t", "content": "ok"}])),
    ])
    .read(&ClaudeCode);
    assert_eq!(
        found.turns("s"),
        [
            (Role::Injected, "/clear"),
            (Role::Injected, "Use cents."),
            (Role::User, "Why?"),
            (Role::Injected, "<ide_opened_file>a.rs</ide_opened_file>"),
            (Role::User, "And when?"),
            (Role::User, "/fix cart"),
            (Role::Injected, "[Request interrupted by user]"),
            (Role::Injected, "A skill"),
            (Role::Summary, "So far"),
            (Role::ToolResult, "ok"),
        ]
    );
}

#[test]
fn a_fork_that_is_read_first_pays_only_for_its_own_requests() {
    let opened = line("queue-operation", "fork", 30, json!({}));
    for copy in [vec![opened, reply("fork", 1, "m1", 5)], vec![reply("s", 1, "m1", 5)]] {
        let home = home_with(&[reply("s", 1, "m1", 5)]);
        let lines = [copy, vec![reply("fork", 31, "m2", 7)]].concat();
        home.write_lines(&format!("{PROJECT}/fork.jsonl"), &lines);
        let found = home.read(&ClaudeCode);
        assert_eq!((found.tokens("s").output, found.tokens("fork").output), (5, 7));
    }
}

#[test]
fn a_copied_line_names_the_session_that_was_forked() {
    let found = home_with(&[reply("origin", 1, "m", 5)]).read(&ClaudeCode);
    assert_eq!(found.session("s").header.forked_from.as_deref(), Some("origin"));
}

#[test]
fn subagents_of_every_generation_are_sessions_with_a_parent() {
    let home = Home::new();
    for path in ["agent-a", "s/subagents/agent-b", "s/subagents/workflows/wf_1/agent-c"] {
        home.write_lines(&format!("{PROJECT}/{path}.jsonl"), &[user("s", 1, "Audit")]);
    }
    home.write_lines(&format!("{PROJECT}/s/subagents/workflows/wf_1/journal.jsonl"), &[json!({})]);
    home.write(&format!("{PROJECT}/s/subagents/agent-b.meta.json"), r#"{"agentType":"Explore"}"#);
    let found = home.read(&ClaudeCode);
    assert_eq!(found.ids(), ["a", "b", "c"]);
    for id in found.ids() {
        assert_eq!(found.session(id).header.parent.as_deref(), Some("s"));
        assert_eq!(found.turns(id), [(Role::Injected, "Audit")]);
    }
    assert_eq!(found.session("b").header.agent.as_deref(), Some("Explore"));
}

#[test]
fn a_compaction_is_paid_for_by_its_session() {
    let call = |value| line("attachment", "s", 1, json!({"attachment": value}));
    let usage = json!({"output_tokens": 4, "speed": "fast", "cache_creation": {"ephemeral_1h_input_tokens": 8}});
    let home = Home::new();
    home.write_lines(
        &format!("{PROJECT}/s/subagents/model-calls/calls.jsonl.record"),
        &[
            call(json!({"sent": {"model": "opus"}})),
            call(json!({"came": {"requestId": "r", "usage": usage}})),
        ],
    );
    let found = home.read(&ClaudeCode);
    let [request] = &found.strands[&("s".into(), "model-calls".into())].requests[..] else {
        panic!()
    };
    assert_eq!(
        (request.model.as_deref(), request.billing.tier.as_deref()),
        (Some("opus"), Some("fast"))
    );
    assert_eq!((request.tokens.cache_write, request.tokens.cache_write_1h), (8, 8));
}

#[test]
fn the_most_trusted_title_wins_and_another_sessions_summary_is_none() {
    let title =
        |lines: &[Value]| home_with(lines).read(&ClaudeCode).session("s").header.title.clone();
    let summary = |leaf: &str| json!({"type": "summary", "summary": "Old", "leafUuid": leaf});
    assert_eq!(title(&[summary("elsewhere"), user("s", 1, "Hi")]), None);
    assert_eq!(title(&[summary("line-1"), user("s", 1, "Hi")]).unwrap(), "Old");
    let named = [
        json!({"type": "custom-title", "customTitle": "Mine"}),
        json!({"type": "ai-title", "aiTitle": "Theirs"}),
    ];
    assert_eq!(title(&named).unwrap(), "Mine");
}

#[test]
fn a_repeated_line_is_one_turn_and_an_unknown_one_is_counted() {
    let lines = [user("s", 1, "Hi"), json!({"type": "novel"}), user("s", 1, "Hi")];
    let found = home_with(&lines).read(&ClaudeCode);
    assert_eq!(found.turns("s"), [(Role::User, "Hi")]);
    let skip = &found.session("s").skipped[0];
    assert_eq!((skip.kind, skip.detail.as_str()), (SkipKind::Unknown, "novel"));
}

#[test]
fn every_listed_root_and_the_desktop_app_are_read() {
    let mut home = Home::new();
    let desktop = format!(".config/{DESKTOP}/account/org/local_1/.claude");
    for (root, id) in [("work", "a"), ("play", "b"), (&desktop, "c"), (".claude", "d")] {
        home.write_lines(&format!("{root}/projects/-shop/{id}.jsonl"), &[user(id, 1, "Hi")]);
    }
    home.machine =
        home.machine.clone().with_var("CLAUDE_CONFIG_DIR", "~/work, ~/play,~/play/../work");
    assert_eq!(ClaudeCode.roots(&home.machine).len(), 3);
    assert_eq!(home.read(&ClaudeCode).ids(), ["a", "b", "c"]);
}

#[test]
fn the_history_gives_back_the_prompts_of_a_deleted_session() {
    let home = Home::new();
    home.write_lines(
        ".claude/history.jsonl",
        &[
            json!({"sessionId": "gone", "project": "/shop", "display": "See [Pasted text #1]", "pastedContents": {"1": {"content": "E42"}}}),
            json!({"sessionId": "idle", "project": "/shop", "display": "/exit"}),
        ],
    );
    let found = home.read(&ClaudeCode);
    assert_eq!(found.ids(), ["gone"]);
    assert_eq!(found.turns("gone"), [(Role::User, "See [Pasted text #1]\n\nE42")]);
}

#[test]
fn restoring_leaves_out_signed_thinking_that_was_redacted_and_mends_the_chain() {
    let thought = |uuid: &str, parent: &str, text: &str| {
        let block = json!({"type": "thinking", "thinking": text, "signature": "sig"});
        json!({"type": "assistant", "uuid": uuid, "parentUuid": parent, "message": {"content": [block]}})
    };
    let kept = [
        thought("b", "a", "[REDACTED]"),
        thought("c", "b", "[REDACTED]"),
        thought("d", "c", "fine"),
    ];
    let original = crate::Original { format: "claude-code/transcript", path: "", cwd: None };
    let text = kept.map(|line| format!("{line}\n")).concat();
    let restored = ClaudeCode.rewrite(&original, &text, keepwell_model::Time::now());
    assert_eq!((restored.text, restored.left_out), (format!("{}\n", thought("d", "a", "fine")), 2));
}
