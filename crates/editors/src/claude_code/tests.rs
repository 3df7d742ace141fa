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
        user("s", 11, "<task-notification>A</task-notification>\nFull transcript available at: a"),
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
            (
                Role::Injected,
                "<task-notification>A</task-notification>\nFull transcript available at: a"
            ),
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
    let original = crate::Original { format: "claude-code/transcript", ..Default::default() };
    let text = kept.map(|line| format!("{line}\n")).concat();
    let restored = ClaudeCode.rewrite(&original, &text, keepwell_model::Time::now());
    assert_eq!((restored.text, restored.left_out), (format!("{}\n", thought("d", "a", "fine")), 2));
}

fn under(parent: u32, mut line: Value) -> Value {
    line["parentUuid"] = format!("line-{parent}").into();
    line
}

fn queued(operation: &str, content: &str) -> Value {
    json!({"type": "queue-operation", "operation": operation, "content": content})
}

fn calls(second: u32, id: &str, name: &str, input: Value) -> Value {
    let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
    line("assistant", "s", second, json!({"message": {"model": "opus", "content": [call]}}))
}

fn result(second: u32, id: &str, output: &str, failed: bool) -> Value {
    let block =
        json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed});
    user("s", second, json!([block]))
}

#[test]
fn a_prompt_in_the_place_of_an_earlier_one_rewinds_it() {
    let notice = line("user", "s", 7, json!({"isMeta": true, "message": {"content": "Resumed"}}));
    let found = home_with(&[
        user("s", 1, "Add a cache"),
        under(1, reply("s", 2, "a", 1)),
        under(2, user("s", 3, "Use files")),
        under(3, reply("s", 4, "b", 1)),
        under(2, user("s", 5, "Use SQLite")),
        under(5, reply("s", 6, "c", 1)),
        under(2, notice),
        under(7, line("progress", "s", 8, json!({}))),
        under(8, user("s", 9, "Use Redis")),
    ])
    .read(&ClaudeCode);
    assert_eq!(found.current("s"), ["Add a cache", "reply 2", "Resumed", "Use Redis"]);
    assert_eq!((found.turns("s").len(), found.tokens("s").output), (8, 3));
}

#[test]
fn the_first_prompt_can_be_rewound_but_a_broken_chain_loses_nothing() {
    let start = [user("s", 1, "One"), under(1, reply("s", 2, "a", 1))];
    let again = [&start[..], &[user("s", 3, "Uno")]].concat();
    assert_eq!(home_with(&again).read(&ClaudeCode).current("s"), ["Uno"]);
    let broken = [&start[..], &[under(2, user("s", 3, "Two")), user("s", 4, "Three")]].concat();
    assert_eq!(home_with(&broken).read(&ClaudeCode).session("s").rewinds, []);
}

#[test]
fn parallel_calls_late_hooks_and_compactions_are_no_rewind() {
    let found = home_with(&[
        user("s", 1, "Look"),
        under(1, calls(2, "a", "Read", json!({}))),
        under(2, calls(3, "b", "Read", json!({}))),
        under(2, result(4, "a", "A", false)),
        under(3, result(5, "b", "B", false)),
        under(4, user("s", 6, "Go on")),
        under(4, line("system", "s", 7, json!({"subtype": "stop_hook_summary"}))),
        under(6, reply("s", 8, "m", 1)),
        under(8, user("s", 9, "/compact briefly")),
        line("system", "s", 10, json!({"subtype": "compact_boundary"})),
        under(8, user("s", 11, "Next")),
    ])
    .read(&ClaudeCode);
    assert_eq!(found.session("s").rewinds, []);
}

#[test]
fn answers_and_reasons_for_refusing_are_the_users() {
    let refusal = "The user doesn't want to proceed with this tool use. The tool use was rejected. \
                   To tell you how to proceed, the user said:\nuse pnpm";
    let found = home_with(&[
        calls(1, "q", "AskUserQuestion", json!({"questions": [{"question": "Which store?"}]})),
        result(2, "q", r#"User has answered your questions: "Which store?"="Redis"."#, false),
        calls(3, "b", "Bash", json!({"command": "npm install"})),
        result(4, "b", refusal, true),
    ])
    .read(&ClaudeCode);
    assert_eq!(found.turns("s")[0], (Role::Assistant, "Which store?"));
    assert_eq!(found.typed("s"), ["Redis", "use pnpm"]);
}

#[test]
fn a_queued_prompt_counts_once_where_the_agent_saw_it() {
    let attached = json!({"attachment": {"type": "queued_command", "prompt": "Attached"}});
    let found = home_with(&[
        user("s", 1, "Start"),
        queued("enqueue", r#"{"task_id":"a1","task_type":"local_agent"}"#),
        queued("enqueue", "Only here"),
        queued("enqueue", "Attached"),
        reply("s", 2, "a", 1),
        queued("remove", ""),
        reply("s", 3, "b", 1),
        line("attachment", "s", 4, attached),
        queued("enqueue", "Edited away"),
        queued("popAll", "Edited away"),
        queued("enqueue", "/model"),
        queued("enqueue", "See [Pasted text #1]"),
        queued("enqueue", "Repeated"),
        reply("s", 5, "c", 1),
        queued("dequeue", ""),
        user("s", 6, "See E42"),
        reply("s", 7, "d", 1),
        queued("dequeue", ""),
        user("s", 8, "Repeated"),
        reply("s", 9, "e", 1),
        user("s", 10, "Only here"),
    ])
    .read(&ClaudeCode);
    let expected = "Start|reply 2|Only here|Attached|reply 3|reply 5|See E42|reply 7|Repeated|reply 9|Only here";
    assert_eq!(found.current("s").join("|"), expected);
}

#[test]
fn an_advisor_is_a_request_of_its_own_model() {
    let mut advised = reply("s", 1, "m", 7);
    advised["message"]["usage"]["iterations"] = json!([
        {"type": "message", "input_tokens": 100, "output_tokens": 7},
        {"type": "advisor_message", "model": "advisor", "input_tokens": 5000, "output_tokens": 40},
    ]);
    let found = home_with(&[advised.clone(), advised]).read(&ClaudeCode);
    assert_eq!((found.tokens("s").input, found.tokens("s").output), (5100, 47));
    assert_eq!(found.session("s").requests[1].model.as_deref(), Some("advisor"));
}

#[test]
fn a_session_that_a_program_started_says_so() {
    for (entrypoint, scripted) in [("cli", false), ("claude-vscode", false), ("sdk-cli", true)] {
        let prompt = json!({"entrypoint": entrypoint, "message": {"content": "Reply with OK"}});
        let found = home_with(&[line("user", "s", 1, prompt)]).read(&ClaudeCode);
        assert_eq!(found.session("s").header.scripted, scripted, "{entrypoint}");
    }
}

#[test]
fn a_request_to_bedrock_is_named_with_its_region_unless_another_model_answered() {
    for (asked, model) in [
        ("eu.anthropic.claude-opus-4-8", "eu.anthropic.claude-opus-4-8"),
        (
            "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-4-8",
            "us.anthropic.claude-opus-4-8",
        ),
        ("us.anthropic.claude-fable-5", "claude-opus-4-8"),
    ] {
        let mut answer = reply("s", 1, "m", 7);
        answer["requestedModel"] = asked.into();
        let found = home_with(&[answer]).read(&ClaudeCode);
        assert_eq!(found.session("s").requests[0].model.as_deref(), Some(model));
    }
}

#[test]
fn a_speaker_and_a_block_may_be_spelled_in_capitals() {
    let said = json!({"message": {"content": [{"type": "TEXT", "text": "Why?"}]}});
    assert_eq!(home_with(&[line("User", "s", 1, said)]).read(&ClaudeCode).typed("s"), ["Why?"]);
}
