//! `stats` and `prices`.

use std::fs;

use keepwell_providers::mock::{Mock, Reply};
use serde_json::{Value, json};

use crate::history::{answer, append, prompt, strings};
use crate::rig::Client;
use crate::sandbox::Sandbox;

/// A Claude Code response.
fn used(id: &str, at: &str, model: &str, usage: Value) -> String {
    let message = json!({"id": id, "model": model, "content": "Done.", "usage": usage});
    format!(
        "{}\n",
        json!({"type": "assistant", "cwd": "/shop", "timestamp": at, "message": message})
    )
}

/// A response of a million tokens, at $15.
fn million(id: &str, at: &str) -> String {
    used(id, at, "claude-sonnet-4-6", json!({"output_tokens": 1_000_000}))
}

fn archived(transcript: &[String]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.transcript("s", transcript.concat());
    sandbox.run(&["ingest"]);
    sandbox
}

fn costs(sandbox: &Sandbox, args: &[&str]) -> Value {
    let stats = sandbox.json(&[&["stats", "--by"], args].concat());
    stats["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["key"], it["cost_usd"]]))
        .collect()
}

#[test]
fn a_response_counts_once_when_ingests_fall_between_its_lines() {
    let sandbox = Sandbox::new();
    let path = sandbox.transcript("s", prompt("/shop", "Why?"));
    for output in [9, 9, 159] {
        append(&path, answer("/shop", "m", "Because.", output));
        sandbox.run(&["ingest"]);
    }
    let tokens = &sandbox.json(&["stats"])["tokens"];
    assert_eq!((&tokens["input"], &tokens["output"]), (&json!(100), &json!(159)));
}

#[test]
fn a_codex_fork_pays_only_for_what_it_adds_whichever_is_read_first() {
    let line = |time: &str, kind: &str, payload: Value| {
        format!(
            "{}\n",
            json!({"timestamp": format!("2026-03-01T{time}Z"), "type": kind, "payload": payload})
        )
    };
    let count = |time, last: u64, total: u64| {
        let info = json!({"last_token_usage": {"input_tokens": last}, "total_token_usage": {"input_tokens": total}});
        line(time, "event_msg", json!({"type": "token_count", "info": info}))
    };
    let parent =
        [line("09:00:00", "session_meta", json!({"id": "parent"})), count("09:00:05", 1000, 1000)];
    let fork = [
        line("10:00:00", "session_meta", json!({"id": "fork", "forked_from_id": "parent"})),
        line("10:00:00", "session_meta", json!({"id": "parent"})),
        count("10:00:00", 1000, 1000),
        count("10:00:09", 200, 1200),
    ];
    let files = [("parent", parent.concat()), ("fork", fork.concat())];
    for order in [[0, 1], [1, 0]] {
        let sandbox = Sandbox::new();
        for (id, text) in order.map(|at| &files[at]) {
            sandbox.write(format!(".codex/sessions/rollout-2026-03-01T09-00-00-{id}.jsonl"), text);
            sandbox.run(&["ingest"]);
        }
        let stats = sandbox.json(&["stats", "--by", "session"]);
        assert_eq!(stats["tokens"]["input"], 1200);
        assert_eq!(strings(&stats["groups"], "key"), ["codex:parent", "codex:fork"]);
        assert_eq!(stats["groups"][1]["tokens"]["input"], 200);
    }
}

#[test]
fn the_one_hour_cache_costs_twice_the_input_price() {
    let usage = json!({"cache_creation_input_tokens": 1_000_000, "cache_creation": {"ephemeral_1h_input_tokens": 1_000_000}});
    let sandbox = archived(&[used("m", "2026-03-01T10:00:00Z", "claude-sonnet-4-6", usage)]);
    assert_eq!(sandbox.json(&["stats"])["cost_usd"], 6.0);
    assert!(sandbox.run(&["stats"]).contains("$6.00"));
}

#[test]
fn periods_split_a_session_on_the_clocks_of_the_zone() {
    let sandbox =
        archived(&[million("a", "2026-02-28T23:30:00Z"), million("b", "2026-03-01T23:30:00Z")]);
    assert_eq!(costs(&sandbox, &["day"]), json!([["2026-02-28", 15.0], ["2026-03-01", 15.0]]));
    assert_eq!(costs(&sandbox, &["week"]), json!([["2026-02-23", 30.0]]));
    assert_eq!(costs(&sandbox, &["month", "--tz", "Europe/Paris"]), json!([["2026-03", 30.0]]));
    let monday = ["week", "--tz", "Europe/Paris", "--since", "2026-03-02"];
    assert_eq!(costs(&sandbox, &monday), json!([["2026-03-02", 15.0]]));
    assert_eq!(sandbox.json(&["stats", "--until", "2026-01"])["sessions"], 0);
    assert!(sandbox.error(&["stats", "--tz", "Mars"]).contains("\"Mars\" is no time zone"));
}

#[test]
fn a_subagent_is_a_part_of_its_session() {
    let sandbox = Sandbox::new();
    sandbox.transcript("s/subagents/agent-a3dfd9ed6ffd35bc3", million("b", "2026-03-01T10:00:00Z"));
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.json(&["stats"])["sessions"], 1, "an orphan stands for itself");
    sandbox.transcript("s", million("a", "2026-03-01T10:00:00Z"));
    sandbox.run(&["ingest"]);
    let stats = sandbox.json(&["stats"]);
    assert_eq!((&stats["sessions"], &stats["subagents"]), (&json!(1), &json!(1)));
    assert_eq!(costs(&sandbox, &["session"]), json!([["claude-code:s", 30.0]]));
    assert_eq!(
        costs(&sandbox, &["session", "--subagents"]),
        json!([["claude-code:a3dfd9ed6ffd35bc3", 15.0], ["claude-code:s", 15.0]])
    );
    for by in ["project", "model", "editor", "host"] {
        assert_eq!(costs(&sandbox, &[by])[0][1], 30.0, "{by}");
    }
}

#[test]
fn a_model_without_a_price_is_listed_until_it_is_given_one() {
    let unknown = used("b", "2026-03-01T10:00:00Z", "=novel()", json!({"input_tokens": 2_000_000}));
    let sandbox = archived(&[million("a", "2026-03-01T10:00:00Z"), unknown]);
    assert_eq!(strings(&sandbox.json(&["stats"])["unpriced"], "model"), ["=novel()"]);
    assert_eq!(
        sandbox.run(&["stats", "--by", "model"]),
        "\
Model              Sessions  Input  Output  Cache read  Cache write      Cost
claude-sonnet-4-6         1      0    1.0M           0            0    $15.00  ████████████████
=novel()                  1   2.0M       0           0            0  unpriced
Total                     1   2.0M    1.0M           0            0   $15.00+

Cost is an estimate at API list prices.
unpriced: =novel() (1 request, 2,000,000 tokens)
The cost leaves out 2,000,000 tokens without a price; `keepwell prices update` fetches the newest prices.
"
    );
    let csv = sandbox.run(&["stats", "--by", "model", "--csv"]);
    assert_eq!(
        csv.lines().last().unwrap().replace('"', ""),
        "'=novel(),,1,1,2000000,0,0,0,,1,2000000"
    );

    assert!(sandbox.error(&["prices", "set", "=novel()", "--input", "2"]).contains("output rate"));
    sandbox.run(&["prices", "set", "=novel()", "--input", "2", "--output", "8"]);
    let stats = sandbox.json(&["stats"]);
    assert_eq!((&stats["cost_usd"], &stats["unpriced"]), (&json!(19.0), &json!([])));
}

#[test]
fn an_update_is_merged_under_the_users_own_prices_and_drops_no_model() {
    let sandbox = archived(&[million("a", "2026-03-01T10:00:00Z")]);
    let cost = || sandbox.json(&["stats"])["cost_usd"].clone();
    let merge = |model: &str| {
        let entry =
            json!({"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-5, "mode": "chat"});
        sandbox.write("new prices.json", format!("\u{feff}{}", json!({model: entry, "image": {}})));
        sandbox.json(&["prices", "merge", "new prices.json", "--since", "2026-01-01"])
    };
    sandbox.run(&["prices", "set", "claude-sonnet-4-6", "--output", "1"]);
    assert_eq!(merge("claude-sonnet-4-6"), json!({"read": 1, "changed": 1, "since": "2026-01-01"}));
    assert_eq!(merge("claude-sonnet-4-6")["changed"], 0);
    assert_eq!(cost(), 1.0);
    sandbox.run(&["prices", "unset", "claude-sonnet-4-6"]);
    merge("another");
    assert_eq!(cost(), 10.0);

    fs::write(sandbox.home.join(".keepwell/prices.json"), "{oops").unwrap();
    assert!(sandbox.error(&["stats"]).contains("prices.json"));
}

#[test]
fn tool_calls_that_a_fork_copied_count_once() {
    let line = |kind: &str, block: Value| {
        format!("{}\n", json!({"type": kind, "message": {"content": [block]}}))
    };
    let id = "toolu_0123456789abcdef";
    let call =
        line("assistant", json!({"type": "tool_use", "id": id, "name": "Bash", "input": {}}));
    let result = line("user", json!({"type": "tool_result", "tool_use_id": id, "is_error": true}));
    let sandbox = archived(&[call.clone(), result.clone()]);
    sandbox.transcript("fork", call + &result);
    sandbox.run(&["ingest"]);
    let tools = &sandbox.json(&["stats", "--by", "tool"])["tools"];
    assert_eq!(tools, &json!([{"tool": "Bash", "sessions": 1, "calls": 1, "failed": 1}]));
}

#[test]
fn an_hour_is_divided_by_a_day_by_the_period_and_by_the_rate_for_long_prompts() {
    let input = |id, at, tokens| used(id, at, "claude-haiku-5-5", json!({"input_tokens": tokens}));
    let sandbox = archived(&[
        million("a", "2026-03-01T18:10:00Z"),
        million("b", "2026-03-01T18:50:00Z"),
        input("c", "2026-03-03T09:10:00Z", 100_000),
        input("d", "2026-03-03T09:20:00Z", 300_000),
        input("e", "2026-03-04T09:10:00Z", 100_000),
        input("f", "2026-03-04T09:20:00Z", 100_000),
    ]);
    assert_eq!(
        costs(&sandbox, &["day", "--timezone", "Asia/Kolkata"]),
        json!([
            ["2026-03-01", 15.0],
            ["2026-03-02", 15.0],
            ["2026-03-03", 0.16],
            ["2026-03-04", 0.02]
        ])
    );
    assert_eq!(sandbox.json(&["stats", "--until", "2026-03-01T18:30:00Z"])["cost_usd"], 15.0);
}

#[test]
fn the_cache_saves_what_reading_saved_less_what_writing_cost() {
    let usage = json!({"cache_read_input_tokens": 100_000, "cache_creation_input_tokens": 40_000});
    let sandbox = archived(&[used("a", "2026-03-01T18:10:00Z", "claude-sonnet-4-6", usage)]);
    assert_eq!(sandbox.json(&["stats"])["cache_saved_usd"], 0.24);
}

#[test]
fn an_update_prices_what_was_unpriced_and_leaves_the_past_as_it_was() {
    let sandbox = archived(&[
        million("a", "2026-03-31T23:59:00Z"),
        million("b", "2026-04-01T00:00:00Z"),
        used("c", "2026-03-01T10:00:00Z", "novel", json!({"output_tokens": 100_000})),
    ]);
    let stats = sandbox.json(&["stats"]);
    assert_eq!(stats["unpriced_tokens"], 100_000);
    assert!(stats["shortfall"].as_str().unwrap().contains("`keepwell prices update`"));

    let cut = json!({"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-5});
    let table = Reply::json(&json!({"claude-sonnet-4-6": cut, "novel": cut}));
    let failures = [table.clone().status(503), table.clone().cut_at(40), Reply::bytes("<html>")];
    let server = Mock::answering(failures.into_iter().chain([table]));
    let update = ["prices", "update", "--url", server.url()];
    for cause in ["503", "unusable", "expected a JSON object"] {
        assert!(sandbox.error(&update).contains(cause), "{cause}");
    }
    assert_eq!(sandbox.json(&update)["changed"], 2);
    let stats = sandbox.json(&["stats"]);
    assert_eq!((&stats["cost_usd"], &stats["shortfall"]), (&json!(31.0), &Value::Null));

    sandbox.run(&[&update[..], &["--since", "2026-04-01"]].concat());
    assert_eq!(costs(&sandbox, &["month"]), json!([["2026-03", 16.0], ["2026-04", 10.0]]));
    assert_eq!(sandbox.json(&["sql", "SELECT sum(cost_usd) FROM usage"])["rows"][0][0], 26.0);
    assert!(sandbox.run(&["prices"]).contains("before 2026-04-01"));

    let remote = format!("sqlite:{}", sandbox.home.join("remote.db").display());
    sandbox.run(&["use", &remote, "--yes"]);
    sandbox.run(&["sync", "--archive"]);
    assert_eq!(sandbox.json(&["stats", "--remote"])["cost_usd"], 26.0);
}

#[test]
fn an_update_without_a_day_applies_at_all_times() {
    let sandbox = archived(&[million("a", "2026-03-01T10:00:00Z")]);
    let entry = json!({"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-5});
    sandbox.write(".keepwell/price-updates.json", json!({"claude-sonnet-4-6": entry}).to_string());
    assert_eq!(sandbox.json(&["stats"])["cost_usd"], 10.0);
}

#[test]
fn a_session_without_token_counts_never_costs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "shop/.aider.chat.history.md",
        "# aider chat started at 2026-03-01 10:00:00\n\n> Model: gpt-5 with diff edit format  \n\n\
         #### Why?  \n\nFloats.\n\n> Tokens: 2.5k sent, 9 received. Cost: $0.25 message, $0.25 session.  \n",
    );
    sandbox.transcript("s", prompt("/shop", "Why?"));
    sandbox.run_in("shop", &["ingest"]);
    let stats = sandbox.json(&["stats"]);
    assert_eq!(
        (&stats["sessions_without_usage"], &stats["reported_usd"]),
        (&json!(2), &json!(0.25))
    );
    for args in [&["stats"][..], &["stats", "--by", "session"], &["stats", "--by", "model"]] {
        let shown = sandbox.run(args);
        assert!(shown.contains("no usage") && !shown.contains("$0.00"), "{shown}");
    }
    assert_eq!(sandbox.json(&["sql", "SELECT cost_usd FROM usage"])["rows"], json!([[null]]));
}

/// opencode and Copilot have no default of their own: the user's account decides.
#[test]
#[ignore = "needs the real clients"]
fn the_default_model_of_each_real_client_has_a_price() {
    for name in ["claude", "codex", "gemini"] {
        let sandbox = Sandbox::new();
        Client::new(&sandbox, name, "shop")
            .replies(json!([{"text": "In cents.", "usage": {"input": 1000, "output": 100}}]))
            .args(if name == "gemini" { &["--skip-trust"] } else { &[] })
            .options(&["--env", "GEMINI_MODEL=", "--timeout", "240"])
            .ask("How is money stored?");
        sandbox.run(&["ingest"]);
        let stats = sandbox.json(&["stats"]);
        assert_eq!(stats["unpriced"], json!([]), "{name}: see \"Prices\" in docs/contributing.md");
        assert!(stats["cost_usd"].as_f64().unwrap() > 0.0, "{name}");
    }
}
