use serde_json::{Value, json};

use super::*;
use crate::editor;
use crate::testing::Home;

#[test]
fn wrappers_at_either_end_are_not_typed() {
    for (prompt, typed) in [
        (
            "\n<system_instruction>\nA\n</system_instruction>\n\n<system_instruction>B</system_instruction>Fix it",
            "Fix it",
        ),
        ("Fix it\n<system-reminder>A</system-reminder>\n<keepwell n=\"1\">B</keepwell>", "Fix it"),
        ("<task-notification>A</task-notification>\nFull transcript available at: /a", ""),
        ("<codex_internal_context source=\"goal\">Go on</codex_internal_context>", ""),
        ("<build_notification>Green</build_notification>", ""),
        (r#"{"task_id":"a1","description":"Explore","task_type":"local_agent"}"#, ""),
        ("# Context from my IDE setup:\na.rs\n## My request for Codex:\nWhy?", "Why?"),
        (
            "Implement the following plan:\n\n# Cache\nIf you need specific details from before exiting plan mode, read /a\nBut no Redis",
            "# Cache\nBut no Redis",
        ),
        (
            "A previous agent produced the plan below to accomplish the user's task.\n\n# Cache",
            "# Cache",
        ),
    ] {
        assert_eq!(typed_text(prompt), typed, "{prompt}");
    }
}

#[test]
fn what_the_user_quotes_or_marks_up_stays() {
    for prompt in [
        "Why is <task-notification>A</task-notification> shown?",
        "Strip this: <system-reminder>A</system-reminder>",
        "<system-reminder> is never closed here",
        "<context>We use Go</context>\n<task>Port it</task>",
        "Implement the following plan: cache first\nthen measure",
        "Full transcript available at: /a",
        r#"{"task_id":7}"#,
    ] {
        assert_eq!(typed_text(prompt), prompt);
    }
}

fn heard(tool: &str, result: &str, failed: bool) -> String {
    let (mut dialogue, mut out) = (Dialogue::default(), Transcript::default());
    dialogue.add(Message::tool_call(tool, Some("c"), "{}"), &mut out);
    dialogue.add(Message::tool_result(Some("c"), result, failed), &mut out);
    assert_eq!(dialogue.next() as usize, out.messages.len());
    out.messages.into_iter().filter(|turn| turn.role == Role::User).map(|turn| turn.text).collect()
}

#[test]
fn answers_are_heard_in_each_editors_form_and_only_from_a_tool_that_asks() {
    for (tool, result, words) in [
        (
            "AskUserQuestion",
            r#"Your questions have been answered: "A?"="Yes", "Is it "b", "c"?"="Say "no"". You can now continue with these answers in mind."#,
            "Yes\nSay \"no\"",
        ),
        (
            "AskUserQuestion",
            r#"User has answered your questions: "A?"="Yes" user notes: for now, "B?"="No " user notes: No. You can now continue with the user's answers in mind."#,
            "Yes\nfor now\nNo",
        ),
        ("question", r#"User has answered your questions: "A?"="Unanswered", "B?"="Red"."#, "Red"),
        (
            "request_user_input",
            r#"{"answers":{"a":{"answers":["Redis","user_note: it is there"]}}}"#,
            "Redis, it is there",
        ),
        ("ask_user", r#"{"answers":{"0":"Redis","1":"Today"}}"#, "Redis\nToday"),
        ("ask_user", "User responded: Redis", "Redis"),
        ("ask_user", "User dismissed the dialog.", ""),
        (
            "ask_user_question",
            "User has provided the following answers:\n\n**Store**: Redis",
            "Redis",
        ),
        (
            "vscode_askQuestions",
            r#"{"answers":{"a":{"selected":["Redis"],"freeText":"v7"},"b":{"skipped":true}}}"#,
            "Redis, v7",
        ),
        (
            "AskQuestion",
            "User questions responses:\nQuestion a: Selected option(s) redis, freeform: v7\nQuestion b: No answer provided",
            "redis, v7",
        ),
        (
            "exit_plan_mode",
            "Plan rejected. User feedback: smaller\n\nThe plan is stored at: /p",
            "smaller",
        ),
    ] {
        assert_eq!(heard(tool, result, false), words, "{result}");
        assert_eq!(heard("Read", result, false), "");
    }
}

#[test]
fn a_reason_is_heard_only_where_it_opens_a_failed_result() {
    let claude = "The user doesn't want to proceed with this tool use. It was rejected.";
    for (result, words) in [
        (
            &*format!(
                "{claude} To tell you how to proceed, the user said:\nuse make\n\nNote: The user's next message may…"
            ),
            "use make",
        ),
        (&format!("{claude} STOP what you are doing and wait."), ""),
        (&format!("{claude} the user said:\nThe user wants to clarify these questions."), ""),
        (
            "Error: The user rejected permission to use this specific tool call with the following feedback: use make",
            "use make",
        ),
        ("The user rejected this tool call. User feedback: use make", "use make"),
    ] {
        assert_eq!(heard("bash", result, true), words, "{result}");
        assert_eq!(heard("bash", result, false), "");
        assert_eq!(heard("bash", &format!("Exit code 1\n{result}"), true), "");
    }
}

#[test]
fn the_other_editors_with_trees_rewind_too() {
    let entry = |id: &str, parent: &str, text: &str| match text {
        "" => json!({"type": "label", "id": id, "parentId": parent}),
        _ => {
            json!({"type": "message", "id": id, "parentId": parent, "message": {"role": "User", "content": text}})
        }
    };
    let record = |id: &str, parent: &str, text: &str| match text {
        "" => json!({"type": "system", "subtype": "rewind", "uuid": id, "parentUuid": parent}),
        _ => {
            json!({"type": "user", "uuid": id, "parentUuid": parent, "message": {"parts": [{"text": text}]}})
        }
    };
    type Line = fn(&str, &str, &str) -> Value;
    let write: [(_, _, Line); 4] = [
        ("pi", ".pi/agent/sessions/--shop--/s.jsonl", entry),
        ("commandcode", ".commandcode/projects/shop/s.jsonl", entry),
        ("droid", ".factory/sessions/-shop/s.jsonl", entry),
        ("qwen", ".qwen/projects/-shop/chats/s.jsonl", record),
    ];
    let lines = [("a", "0", "One"), ("b", "a", "Two"), ("c", "a", ""), ("d", "c", "Three")];
    for (id, path, line) in write {
        let home = Home::new();
        home.write_lines(path, &lines.map(|(id, parent, text)| line(id, parent, text)));
        let found = home.read(editor(id).unwrap());
        assert_eq!(found.typed("s"), ["One", "Two", "Three"], "{id}");
        assert_eq!(found.current("s"), ["One", "Three"], "{id}");
    }
}

#[test]
fn a_launcher_is_seen_through_in_an_editor_that_knows_nothing_of_it() {
    let text = "<system_instruction>Be brief.</system_instruction>\nFix it";
    let message = json!({"role": "User", "content": [{"type": "text", "text": text}]});
    let home = Home::new();
    home.write_lines(
        ".local/share/goose/sessions/s.jsonl",
        &[json!({"working_dir": "/a"}), message],
    );
    assert_eq!(home.read(editor("goose").unwrap()).typed("s"), ["Fix it"]);
}

#[test]
fn a_question_is_remembered_from_one_stretch_of_a_log_to_the_next() {
    let call =
        json!({"toolCallId": "c", "toolName": "ask_user", "arguments": {"question": "Which?"}});
    let done =
        json!({"toolCallId": "c", "success": true, "result": {"content": "User selected: Redis"}});
    let home = Home::new();
    home.write_lines(
        ".copilot/session-state/s/events.jsonl",
        &[
            json!({"type": "tool.execution_start", "data": call}),
            json!({"type": "tool.execution_complete", "data": done}),
        ],
    );
    assert_eq!(home.read(editor("copilot-cli").unwrap()).typed("s"), ["Redis"]);
}

#[test]
fn parsers_that_an_earlier_version_saved_can_read_again() {
    for (format, seed) in [
        ("qwen/log", "null"),
        ("pi/log", r#"{"parent":null,"entries":{"started":null}}"#),
        ("gemini-cli/log", r#"{"native":"s","parent":null,"cwd":null,"written":[],"said":[]}"#),
        (
            "claude-code/transcript",
            r#"{"session":"s","latest":0,"namer":"Summary","summaries":[],"lines":[]}"#,
        ),
    ] {
        let format = crate::format(format).unwrap();
        assert!(format.reader(seed).is_ok() && format.version > 1, "{}", format.name);
    }
}
