//! What a branch, a prompt and a five-hour window cost, and how near a plan's limits are.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::formats::place;
use crate::history::append;
use crate::sandbox::Sandbox;
use crate::sync::sync;

/// A line of the Claude Code session `s`.
fn line(kind: &str, at: &str, branch: &str, message: Value) -> String {
    let line = json!({"type": kind, "sessionId": "s", "cwd": "/shop", "gitBranch": branch, "timestamp": at, "message": message});
    format!("{line}\n")
}

fn asked(at: &str, branch: &str, text: &str) -> String {
    line("user", at, branch, json!({"content": text}))
}

/// One line of a response that costs $1.50 for each of `units`.
fn wrote(at: &str, branch: &str, id: &str, units: u64, content: Value) -> String {
    let usage = json!({"input_tokens": 0, "output_tokens": units * 100_000});
    let message =
        json!({"id": id, "model": "claude-sonnet-4-6", "content": content, "usage": usage});
    line("assistant", at, branch, message)
}

fn said(at: &str, branch: &str, units: u64) -> String {
    wrote(at, branch, at, units, json!(format!("Done at {at}.")))
}

/// Two prompts on two branches. The second was typed before the first was answered, and so is older
/// than that answer. The first started a subagent, which worked on into the second.
fn two_prompts() -> ([String; 6], String) {
    let thought = json!([{"type": "thinking", "thinking": "", "signature": "x"}]);
    let task =
        json!([{"type": "tool_use", "id": "t", "name": "Task", "input": {"prompt": "Look"}}]);
    let session = [
        asked("2026-03-01T10:00:00Z", "main", "Why is it slow?"),
        wrote("2026-03-01T10:00:05Z", "main", "m", 1, thought),
        wrote("2026-03-01T10:00:06Z", "main", "m", 1, task),
        said("2026-03-01T10:02:00Z", "main", 2),
        asked("2026-03-01T10:01:00Z", "cache", "Add a cache"),
        said("2026-03-01T10:03:00Z", "cache", 4),
    ];
    let subagent =
        [asked("2026-03-01T10:00:07Z", "main", "Look"), said("2026-03-01T10:04:00Z", "main", 8)];
    (session, subagent.concat())
}

/// Archives that a line at a time, as a live session is.
fn archive_two_prompts(sandbox: &Sandbox) {
    let (lines, subagent) = two_prompts();
    let path = sandbox.transcript("s", "");
    for line in lines {
        append(&path, line);
        sandbox.run(&["ingest"]);
    }
    sandbox.write(path.with_extension("").join("subagents/agent-a.jsonl"), subagent);
    sandbox.run(&["ingest"]);
}

fn pairs(list: &Value, first: &str, second: &str) -> Value {
    list.as_array().unwrap().iter().map(|it| json!([it[first], it[second]])).collect()
}

fn costs(sandbox: &Sandbox, by: &[&str]) -> Value {
    pairs(&sandbox.json(&[&["stats", "--by"], by].concat())["groups"], "key", "cost_usd")
}

fn assert_two_prompts(sandbox: &Sandbox) {
    let cost = sandbox.json(&["stats", "--session", "claude-code:s"]);
    assert_eq!(
        [&cost["cost_usd"], &cost["own"]["cost_usd"], &cost["rest"]["cost_usd"]],
        [22.5, 10.5, 0.0]
    );
    assert_eq!(pairs(&cost["subagents"], "turn", "cost_usd"), json!([[2, 12.0]]));
    assert_eq!(
        pairs(&cost["prompts"], "opening", "cost_usd"),
        json!([["Why is it slow?", 16.5], ["Add a cache", 6.0]])
    );
    assert_eq!(costs(sandbox, &["branch"]), json!([["main", 16.5], ["cache", 6.0]]));
}

/// A Codex rollout on the branch `fix`. Each request has a time, a share of the five-hour limit, and its reset.
fn rollout(sandbox: &Sandbox, requests: &[(Timestamp, f64, Timestamp)]) {
    let line = |at: Timestamp, kind, payload: Value| {
        format!("{}\n", json!({"timestamp": at, "type": kind, "payload": payload}))
    };
    let message = |role, text: String| json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]});
    let began = requests[0].0;
    let mut lines = vec![
        line(began, "session_meta", json!({"id": "c", "cwd": "/shop", "git": {"branch": "fix"}})),
        line(began, "turn_context", json!({"model": "gpt-5"})),
    ];
    for (number, &(at, used, resets)) in (1..).zip(requests) {
        let info = json!({"last_token_usage": {"output_tokens": 100_000}, "total_token_usage": {"output_tokens": number * 100_000}});
        let limits = json!({
            "primary": {"used_percent": used, "window_minutes": 300, "resets_at": resets.as_second()},
            "secondary": {"used_percent": 7.0, "window_minutes": 10_080, "resets_at": (began + 100.hours()).as_second()},
        });
        lines.extend([
            line(at, "response_item", message("user", format!("Step {number}"))),
            line(at, "response_item", message("assistant", format!("Took step {number}"))),
            line(
                at,
                "event_msg",
                json!({"type": "token_count", "info": info, "rate_limits": limits}),
            ),
        ]);
    }
    sandbox.write(".codex/sessions/rollout-2026-03-01T09-00-00-c.jsonl", lines.concat());
    sandbox.run(&["ingest"]);
}

/// The first window resets at 13:20, in the middle of an hour of requests.
fn archive_two_codex_windows(sandbox: &Sandbox) {
    let at = |time: &str| format!("2026-03-02T{time}:00Z").parse().unwrap();
    let requests = [("09:00", 10.0, "13:20"), ("13:10", 95.0, "13:20"), ("13:30", 2.0, "18:30")];
    rollout(sandbox, &requests.map(|(time, used, resets)| (at(time), used, at(resets))));
}

fn assert_two_codex_windows(sandbox: &Sandbox) {
    let stats = sandbox.json(&["stats", "--by", "window", "--editor", "codex"]);
    let windows = json!([["2026-03-02T08:20:00Z codex", 2.0], ["2026-03-02T13:30:00Z codex", 1.0]]);
    assert_eq!(pairs(&stats["groups"], "key", "cost_usd"), windows);
    let limits = pairs(&stats["groups"][0]["window"]["limits"], "minutes", "used_percent");
    assert_eq!(limits, json!([[300, 95.0], [10_080, 7.0]]));
}

#[test]
fn a_session_has_one_cost_and_its_prompts_add_up_to_it() {
    let sandbox = Sandbox::new();
    archive_two_prompts(&sandbox);
    assert_two_prompts(&sandbox);
    assert_eq!(costs(&sandbox, &["session"]), json!([["claude-code:s", 22.5]]));
    assert!(sandbox.run(&["sessions"]).contains("$22.50"));
    assert!(sandbox.run(&["show", "claude-code:s"]).contains("$22.50, of which subagents $12.00"));
    assert_eq!(costs(&sandbox, &["session", "--branch", "cache"]), json!([["claude-code:s", 6.0]]));
    assert_eq!(costs(&sandbox, &["session", "--tool", "Task"]), json!([["claude-code:s", 22.5]]));
    assert_eq!(costs(&sandbox, &["session", "--tool", "Bash"]), json!([]));
}

#[test]
fn a_request_follows_its_turn_into_a_rewritten_file_and_what_was_dropped_is_still_paid_for() {
    let (sandbox, (mut lines, _)) = (Sandbox::new(), two_prompts());
    sandbox.transcript("s", lines.concat());
    sandbox.run(&["ingest"]);
    lines[3].clear();
    sandbox.transcript("s", lines.concat());
    sandbox.run(&["ingest"]);
    let cost = sandbox.json(&["stats", "--session", "claude-code:s"]);
    assert_eq!(pairs(&cost["prompts"], "turn", "cost_usd"), json!([[1, 1.5], [6, 6.0]]));
    assert_eq!([&cost["rest"]["cost_usd"], &cost["cost_usd"]], [3.0, 10.5]);
}

#[test]
fn turns_branches_and_limits_reach_another_machine_by_sync_and_by_export() {
    let [here, synced, fetched, imported] = [(); 4].map(|()| Sandbox::new());
    let url = format!("sqlite:{}", here.home.join("remote.db").display());
    for machine in [&here, &synced, &fetched] {
        machine.git("", &["config", "--global", "user.email", "dev@example.com"]);
        machine.run(&["use", &url, "--yes"]);
    }
    // The rest of the session, on its second branch, is sent from where this ends.
    let path = here.transcript("s", two_prompts().0[..4].concat());
    here.run(&["ingest"]);
    sync(&[&here, &synced]);
    append(&path, two_prompts().0[4..].concat());
    here.write(path.with_extension("").join("subagents/agent-a.jsonl"), two_prompts().1);
    archive_two_codex_windows(&here);
    sync(&[&here, &synced]);
    fetched.run(&["sync", "--archive"]);
    let export = imported.write("export.jsonl", here.run(&["export", "--archive"]));
    imported.run(&["import", export.to_str().unwrap(), "--yes"]);
    for machine in [&synced, &fetched, &imported] {
        let cost = machine.json(&["stats", "--session", "claude-code:s"]);
        assert_eq!(pairs(&cost["prompts"], "turn", "cost_usd"), json!([[1, 16.5], [4, 6.0]]));
        assert_eq!(
            costs(machine, &["branch"]),
            json!([["main", 16.5], ["cache", 6.0], ["fix", 3.0]])
        );
        assert_two_codex_windows(machine);
    }
    for machine in [&fetched, &imported] {
        assert_eq!(machine.json(&["sql", "SELECT count(turn) FROM usage"])["rows"], json!([[7]]));
    }
}

#[test]
fn codex_changes_branch_when_git_tells_it_so_and_not_when_a_file_does() {
    let (sandbox, at) = (Sandbox::new(), "2026-03-01T09:00:00Z");
    let line = |kind, payload: Value| {
        format!("{}\n", json!({"timestamp": at, "type": kind, "payload": payload}))
    };
    let mut lines = vec![line(
        "session_meta",
        json!({"id": "c", "cwd": "/work/shop", "git": {"branch": "main"}}),
    )];
    let steps = [
        ("cat notes", "other"),
        ("git switch -c fix", "fix"),
        ("cd /tmp && git checkout -b x", "x"),
        ("cd ../till && git checkout -b x", "x"),
        ("cd /work/shop && git checkout -b pay", "pay"),
        ("cat notes", "other"),
    ];
    for (number, (command, branch)) in (1..).zip(steps) {
        let (id, arguments) = (format!("call-{number}"), json!({"cmd": command}).to_string());
        let output = format!("Switched to a new branch '{branch}'");
        lines.extend([
            line("response_item", json!({"type": "function_call", "name": "exec_command", "call_id": id, "arguments": arguments})),
            line("response_item", json!({"type": "function_call_output", "call_id": id, "output": output})),
            line("event_msg", json!({"type": "token_count", "info": {"total_token_usage": {"output_tokens": number}}})),
        ]);
    }
    sandbox.write(".codex/sessions/rollout-2026-03-01T09-00-00-c.jsonl", lines.concat());
    sandbox.run(&["ingest"]);
    let branches = sandbox.json(&["stats", "--by", "branch"])["groups"].take();
    assert_eq!(pairs(&branches, "key", "requests"), json!([["fix", 3], ["pay", 2], ["main", 1]]));
}

#[test]
fn the_requests_of_format_1_get_their_turns_from_the_kept_source() {
    let sandbox = Sandbox::new();
    place(&sandbox, "keepwell.db.zst", ".keepwell/keepwell.db");
    let placed =
        || sandbox.json(&["sql", "SELECT count(turn), count(branch) FROM usage"])["rows"].take();
    assert_eq!(placed(), json!([[0, 11]]));
    sandbox.run(&["ingest"]);
    assert_eq!(placed(), json!([[11, 11]]));
}

/// `ccusage claude blocks` 20.0.24 gives these starts and these tokens for the same file.
#[test]
fn windows_begin_on_the_hour_of_their_first_request_as_ccusage_has_it() {
    let sandbox = Sandbox::new();
    let times = [
        "01T09:47:00",
        "01T13:59:59",
        "01T14:00:01",
        "01T18:30:00",
        "01T23:40:00",
        "02T03:10:00",
        "03T08:05:00",
    ];
    let lines = (1..).zip(times).map(|(units, at)| said(&format!("2026-03-{at}Z"), "main", units));
    sandbox.transcript("s", lines.collect::<String>());
    sandbox.run(&["ingest"]);
    let window = |start: &str, units: f64| {
        json!([format!("2026-03-{start}:00:00Z claude-code"), units * 1.5])
    };
    let windows =
        [window("01T09", 3.0), window("01T14", 7.0), window("01T23", 11.0), window("03T08", 7.0)];
    assert_eq!(costs(&sandbox, &["window"]), json!(windows));
    // A period cuts the figures, and moves no window.
    let cut = costs(&sandbox, &["window", "--since", "2026-03-02", "--until", "2026-03-02"]);
    assert_eq!(cut, json!([window("01T23", 6.0)]));
    assert_eq!(sandbox.json(&["stats", "--by", "window"])["current"], json!([]));
}

#[test]
fn a_window_ends_when_the_editor_says_that_it_resets() {
    let sandbox = Sandbox::new();
    archive_two_codex_windows(&sandbox);
    assert_two_codex_windows(&sandbox);
    let text = sandbox.run(&["stats", "--by", "window"]);
    assert!(
        text.contains("08:20–13:20 Codex, 5-hour 95%, weekly 7%")
            && text.contains("No window is open."),
        "{text}"
    );
}

#[test]
fn the_open_window_has_a_pace_and_only_the_limits_that_were_recorded() {
    let (sandbox, now) = (Sandbox::new(), Timestamp::now());
    sandbox.transcript("s", said(&(now - 1.minute()).to_string(), "main", 2));
    rollout(&sandbox, &[(now - 2.hours(), 42.0, now + 3.hours())]);
    let current = sandbox.json(&["stats", "--by", "window"])["current"].take();
    let (claude, codex) = (&current[0], &current[1]);
    assert_eq!((&claude["window"]["cost_usd"], &claude["limits"]), (&json!(3.0), &json!([])));
    assert_eq!(
        pairs(&codex["limits"], "minutes", "used_percent"),
        json!([[300, 42.0], [10_080, 7.0]])
    );
    let pace = ["usd_per_hour", "projected_usd"]
        .map(|it| format!("{:.1}", codex["window"][it].as_f64().unwrap()));
    assert_eq!(pace, ["0.5", "2.5"]);

    let status = |input: Value| sandbox.feed(&["statusline"], input.to_string().as_bytes());
    let estimated = status(json!({}));
    assert!(
        estimated.contains("$3.00 and 200.0k tokens since") && !estimated.contains('%'),
        "{estimated}"
    );
    let limit = json!({"used_percentage": 23.4, "resets_at": (now + 1.hour()).as_second()});
    let told = status(json!({"rate_limits": {"five_hour": limit}}));
    assert!(told.contains("23% of the 5-hour limit, resets"), "{told}");
}

#[test]
fn a_month_is_compared_with_the_one_before() {
    let sandbox = Sandbox::new();
    let lines = [("2025-12-31", 9), ("2026-01-01", 4), ("2026-02-28", 5)];
    sandbox.transcript(
        "s",
        lines.map(|(day, units)| said(&format!("{day}T10:00:00Z"), "main", units)).concat(),
    );
    sandbox.run(&["ingest"]);
    let text = sandbox.run(&["stats", "--since", "2026-02", "--until", "2026-02"]);
    assert!(
        text.contains("+25% from $6.00 in the period before, 2026-01-01 00:00 to 2026-02-01 00:00"),
        "{text}"
    );
}
