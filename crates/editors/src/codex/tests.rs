use keepwell_model::{Rewound, Role, Time};
use serde_json::{Value, json};

use super::*;
use crate::testing::Home;

fn line(millis: u64, kind: &str, payload: Value) -> Value {
    json!({"timestamp": 1_772_000_000_000 + millis, "type": kind, "payload": payload})
}

fn meta(payload: Value) -> Value {
    line(0, "session_meta", payload)
}

fn message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})
}

fn said(role: &str, text: &str) -> Value {
    line(0, "response_item", message(role, text))
}

fn count(millis: u64, last: u64, total: u64) -> Value {
    let info = json!({"last_token_usage": {"input_tokens": last}, "total_token_usage": {"input_tokens": total}});
    line(millis, "event_msg", json!({"type": "token_count", "info": info}))
}

fn record(id: &str, input: u64) -> Value {
    line(0, "token_usage_record", json!({"response_id": id, "usage": {"input_tokens": input}}))
}

fn home_with(rollouts: &[(&str, &[Value])]) -> Home {
    let home = Home::new();
    for (id, lines) in rollouts {
        home.write_lines(
            &format!(".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-{id}.jsonl"),
            lines,
        );
    }
    home
}

#[test]
fn items_give_the_turns_and_events_add_none() {
    let item = |payload| line(0, "response_item", payload);
    let lines = [
        meta(json!({"id": "t", "cwd": "/shop", "git": {"branch": "main"}})),
        line(0, "turn_context", json!({"model": "gpt-5.5"})),
        said("developer", "<permissions instructions>…"),
        said("developer", "Deploys are on Tuesdays."),
        said("user", "# AGENTS.md instructions for /shop"),
        said("user", "# Context from my IDE setup:\n## My request for Codex:\nWhy?"),
        line(0, "event_msg", json!({"type": "user_message", "message": "Why?"})),
        item(json!({"type": "reasoning", "summary": [{"text": "Hmm"}], "content": null})),
        item(json!({"type": "function_call", "name": "shell", "call_id": "c", "arguments": "{}"})),
        item(json!({"type": "function_call_output", "call_id": "c", "output": "Exit code: 1"})),
        said("assistant", "Because."),
        line(
            0,
            "compacted",
            json!({"message": "So far", "replacement_history": [message("user", "Why?")]}),
        ),
    ];
    let found = home_with(&[("t", &lines)]).read(&Codex);
    assert_eq!(
        found.turns("t"),
        [
            (Role::Injected, "Deploys are on Tuesdays."),
            (Role::Injected, "# AGENTS.md instructions for /shop"),
            (Role::User, "Why?"),
            (Role::Injected, "# Context from my IDE setup:"),
            (Role::Thinking, "Hmm"),
            (Role::ToolCall, "{}"),
            (Role::ToolResult, "Exit code: 1"),
            (Role::Assistant, "Because."),
            (Role::Summary, "So far"),
        ]
    );
    let turns = &found.session("t").messages;
    assert!(turns[6].tool.as_ref().unwrap().failed);
    assert_eq!(turns[7].model.as_deref(), Some("gpt-5.5"));
}

#[test]
fn a_response_counts_once_however_it_is_reported() {
    let lines = [
        meta(json!({"id": "t"})),
        count(1, 100, 100),
        count(2, 100, 100),
        record("a", 20),
        count(3, 20, 120),
        count(4, 3, 123),
        record("b", 3),
    ];
    assert_eq!(home_with(&[("t", &lines)]).read(&Codex).tokens("t").input, 123);
}

#[test]
fn threads_with_the_same_figures_both_count() {
    let [a, b] = ["a", "b"].map(|id| [meta(json!({"id": id})), count(1, 100, 100)]);
    let found = home_with(&[("a", &a), ("b", &b)]).read(&Codex);
    assert_eq!((found.tokens("a").input, found.tokens("b").input), (100, 100));
}

#[test]
fn a_fork_pays_for_its_own_turns_with_or_without_its_parent() {
    let parent = [meta(json!({"id": "parent"})), count(5, 1000, 1000)];
    let fork = |copied_at| {
        let header = meta(json!({"id": "fork", "forked_from_id": "parent"}));
        [header, parent[0].clone(), count(copied_at, 1000, 1000), count(9000, 200, 1200)]
    };
    assert_eq!(home_with(&[("fork", &fork(20))]).read(&Codex).tokens("fork").input, 200);
    let slow = home_with(&[("fork", &fork(3000)), ("parent", &parent)]).read(&Codex);
    assert_eq!((slow.tokens("parent").input, slow.tokens("fork").input), (1000, 200));
}

#[test]
fn the_age_of_a_turn_tells_a_copy_from_a_quick_answer() {
    let id = |time: u8| format!("019e5615-000{time}-7000-8000-000000000000");
    let turn = |time| line(0, "turn_context", json!({"turn_id": id(time)}));
    let header = meta(json!({"id": id(5), "forked_from_id": id(1)}));
    let lines = [header, turn(2), count(10, 1000, 1000), turn(6), count(20, 200, 1200)];
    assert_eq!(home_with(&[(&id(5), &lines)]).read(&Codex).tokens(&id(5)).input, 200);
}

#[test]
fn a_subagent_begins_where_its_inheritance_ends() {
    let mut lines = [
        meta(json!({"id": "t", "parent_thread_id": "p", "subagent_history_start_ordinal": 3})),
        said("user", "The parent's prompt"),
        count(0, 1000, 1000),
        said("user", "Audit"),
        count(0, 50, 50),
    ];
    lines.iter_mut().enumerate().for_each(|(ordinal, line)| line["ordinal"] = ordinal.into());
    let found = home_with(&[("t", &lines)]).read(&Codex);
    assert_eq!(found.turns("t"), [(Role::Injected, "Audit")]);
    assert_eq!(
        (found.tokens("t").input, found.session("t").header.parent.as_deref()),
        (50, Some("p"))
    );
}

#[test]
fn a_reverted_thread_is_one_session_of_two_strands() {
    let first = [meta(json!({"id": "t"})), said("user", "One"), record("a", 10)];
    let header = meta(json!({"id": "t", "history_base": {"thread_id": "t"}}));
    let second = [header, count(0, 10, 10), said("user", "Two"), record("b", 5)];
    let found = home_with(&[("t", &first), ("t_r2", &second)]).read(&Codex);
    assert_eq!((found.ids(), found.strands.len(), found.tokens("t").input), (vec!["t"], 2, 15));
}

#[test]
fn the_first_two_generations_and_compressed_files_are_read() {
    let context = message("user", "<environment_context><cwd>/shop</cwd></environment_context>");
    let bare =
        [json!({"id": "two"}), json!({"record_type": "state"}), context, message("user", "Hi")];
    let home = home_with(&[("two", &bare)]);
    let document = json!({"session": {"id": "one"}, "items": [message("user", "Hi")]});
    home.write(".codex/sessions/rollout-2025-04-20-one.json", document.to_string());
    let packed = zstd::encode_all(format!("{}\n", said("user", "Hi")).as_bytes(), 1).unwrap();
    home.write(".codex/archived_sessions/rollout-2026-03-01T10-00-00-zipped.jsonl.zst", packed);
    let found = home.read(&Codex);
    assert_eq!(found.ids(), ["one", "two", "zipped"]);
    assert_eq!(found.session("two").header.cwd.as_deref(), Some("/shop"));
    assert!(found.session("two").skipped.is_empty());
}

#[test]
fn the_indexes_give_prompts_and_the_last_name() {
    let home = Home::new();
    home.write_lines(
        ".codex/history.jsonl",
        &[json!({"session_id": "t", "ts": 1_772_000_000, "text": "Why?"})],
    );
    let names = ["First", "Last"].map(|name| json!({"id": "t", "thread_name": name}));
    home.write_lines(".codex/session_index.jsonl", &names);
    let found = home.read(&Codex);
    assert_eq!(found.turns("t"), [(Role::User, "Why?")]);
    assert_eq!(found.strands[&("t".into(), "title".into())].header.title.as_deref(), Some("Last"));
}

#[test]
fn a_restored_fork_points_to_where_the_shared_history_now_ends() {
    let fork = |bytes: usize| {
        let base = json!({"thread_id": "p", "end_ordinal_exclusive": 2, "end_byte_offset": bytes});
        format!("{}\n{{}}\n", meta(json!({"history_base": base})))
    };
    let base = [0, 1, 2].map(|ordinal| format!("{}\n", json!({"ordinal": ordinal})));
    assert_eq!(Codex.rebase(fork(999), &base.concat()), fork(base[0].len() + base[1].len()));
}

#[test]
fn a_rollback_counts_prompts_and_not_reminders() {
    let back = |n: u64| line(0, "event_msg", json!({"type": "thread_rolled_back", "num_turns": n}));
    let mut lines = vec![meta(json!({"id": "t"})), said("developer", "Rules")];
    lines.extend(["One", "Two", "<goal_context>Go</goal_context>"].map(|it| said("user", it)));
    lines.extend([said("assistant", "2"), back(0), back(1), said("User", "Three")]);
    let current = |lines: &[Value]| home_with(&[("t", lines)]).read(&Codex).current("t").join("|");
    assert_eq!(current(&lines), "Rules|One|Three");
    lines.extend([back(9), said("user", "Four")]);
    assert_eq!(current(&lines), "Rules|Four");
}

#[test]
fn a_revert_rewinds_what_its_file_does_not_keep_of_the_earlier_ones() {
    let numbered = |ordinal: u64, text| {
        let mut line = line(ordinal * 10, "response_item", message("user", text));
        line["ordinal"] = ordinal.into();
        line
    };
    let first = [meta(json!({"id": "t"})), numbered(1, "Kept"), numbered(2, "Dropped")];
    let base = json!({"thread_id": "t", "end_ordinal_exclusive": 2});
    let second = [line(99, "session_meta", json!({"id": "t", "history_base": base}))];
    let found = home_with(&[("t", &first), ("t_r2", &second)]).read(&Codex);
    let [kept_until, at] = [10, 99].map(|it| Time::from_millis(1_772_000_000_000 + it).unwrap());
    let rewinds = &found.strands[&("t".into(), "r2".into())].rewinds;
    assert_eq!(rewinds[0].what, Rewound::OtherStrands { kept_until, at });
}

#[test]
fn a_goal_names_a_thread_that_has_no_prompt() {
    let reminder = "<goal_context>Continue. <objective>Halve the import</objective></goal_context>";
    let lines = [meta(json!({"id": "t", "source": "exec"})), said("user", reminder)];
    let found = home_with(&[("t", &lines)]).read(&Codex);
    assert_eq!(found.turns("t"), [(Role::Injected, reminder)]);
    let header = &found.session("t").header;
    assert_eq!((header.title.as_deref(), header.scripted), (Some("Halve the import"), true));
}

#[test]
fn each_request_has_the_tier_that_was_chosen_before_it() {
    let mut lines = vec![meta(json!({"id": "s"}))];
    for tier in ["fast", "ultrafast", "default"] {
        let applied =
            json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": tier}});
        lines.extend([line(0, "event_msg", applied), record(tier, 10)]);
    }
    let found = home_with(&[("s", &lines[..])]).read(&Codex);
    let tiers = found.session("s").requests.iter().map(|it| it.billing.tier.as_deref());
    assert_eq!(Vec::from_iter(tiers), [Some("priority"), Some("ultrafast"), None]);
}
