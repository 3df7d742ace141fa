//! Recall that nobody asked for: with a prompt, as a tool runs, and when a command fails.

use std::collections::HashMap;
use std::path::Path;

use keepwell_core::{Caller, Draft, Listener};
use serde_json::{Value, json};

use crate::history::{answer, prompt};
use crate::memory::Shop;

/// Of a labelled set: the share of prompts that get a memory bearing on them, and the share of those
/// on which none bears that get nothing.
fn measure(set: &str) -> (f64, f64) {
    let shop = Shop::new();
    let keepwell = shop.open();
    let listener = Listener {
        place: keepwell.place(&shop.0.home.join("shop")).unwrap(),
        agent: None,
        session: None,
        subagent: None,
    };
    let (mut names, mut found, mut silent) = (HashMap::new(), Vec::new(), Vec::new());
    for line in set.lines() {
        let recall = |prompt| keepwell.recall().for_prompt(&listener, prompt).unwrap().items;
        let (name, rest) = line.get(2..).and_then(|rest| rest.split_once(' ')).unwrap_or_default();
        match line.get(..2) {
            Some("= ") => {
                let (kind, text) = rest.split_once(' ').unwrap();
                let draft =
                    Draft { text: text.into(), kind: kind.parse().ok(), ..Draft::default() };
                names.insert(
                    name,
                    keepwell
                        .remember(&listener.place, &Caller::default(), draft)
                        .unwrap()
                        .id
                        .to_string(),
                );
                keepwell.index().update(&|_| {}).unwrap();
            }
            Some("+ ") => {
                found.push((line, recall(rest).iter().any(|item| item.id == names[name])))
            }
            Some("- ") => silent.push((line, recall(&line[2..]).is_empty())),
            _ => {}
        }
    }
    let share = |outcomes: &[(&str, bool)]| {
        let wrong: Vec<_> = outcomes.iter().filter(|it| !it.1).map(|it| it.0).collect();
        #[expect(clippy::print_stdout, reason = "the figures in docs/findings.md come from here")]
        {
            println!("{} of {}; wrong: {wrong:#?}", outcomes.len() - wrong.len(), outcomes.len());
        }
        1.0 - wrong.len() as f64 / outcomes.len() as f64
    };
    (share(&found), share(&silent))
}

macro_rules! each_set {
    ($($set:ident),+) => {$(
        #[test]
        fn $set() {
            let (found, silent) = measure(include_str!(concat!("../data/prompts/", stringify!($set), ".txt")));
            assert!(found >= 0.8 && silent >= 0.95, "{found} found, {silent} silent");
        }
    )+};
}

each_set!(shop, telemetry, mobile, compiler, clinic);

#[test]
fn nothing_is_said_twice_in_a_session_and_the_user_can_see_why() {
    let shop = Shop::new();
    shop.save(&["Stripe webhooks can arrive twice.", "--kind", "gotcha"]);
    let ask = |session| {
        shop.told("prompt", json!({"session_id": session, "prompt": "handle the Stripe webhook"}))
    };
    assert!(ask("s").contains("arrive twice"));
    assert_eq!(ask("s"), "");
    assert!(shop.run(&["context", "--injected"]).contains("shares Stripe, webhook"));

    assert!(shop.told("session-start", json!({"session_id": "briefed"})).contains("arrive twice"));
    assert_eq!(ask("briefed"), "");
    let elsewhere = json!({"session_id": "t", "cwd": shop.0.repository("other", None), "prompt": "Stripe webhooks"});
    assert_eq!(shop.told("prompt", elsewhere), "");
}

#[test]
fn a_purge_takes_the_words_for_which_a_memory_was_recalled() {
    let shop = Shop::new();
    let saved = shop.json(&["remember", "Marzipan merger closes in May."]);
    assert!(shop.told("prompt", json!({"prompt": "the marzipan merger"})).contains("May"));
    shop.run(&["purge", saved["id"].as_str().unwrap(), "--yes"]);
    assert!(shop.0.files_holding("marzipan").is_empty());
}

#[test]
fn a_prompt_in_japanese_finds_its_memory() {
    let shop = Shop::new();
    shop.save(&["本番デプロイの前に必ずバックアップを取る"]);
    assert_eq!(shop.told("prompt", json!({"prompt": "この関数の名前を変えてください"})), "");
    assert!(shop.told("prompt", json!({"prompt": "本番にデプロイして"})).contains("バックアップ"));
}

#[test]
fn a_question_that_was_asked_before_brings_its_answer() {
    let shop = Shop::new();
    let cwd = shop.0.home.join("shop");
    let asked = prompt(&cwd, "why does the Puppeteer invoice renderer leak memory?");
    shop.0.transcript("old", asked + &answer(&cwd, "m", "Its pages were never closed.", 1));
    shop.run(&["ingest"]);
    let ask = |session, text| shop.told("prompt", json!({"session_id": session, "prompt": text}));
    assert_eq!(ask("s", "add an invoice number to the email"), "");
    assert_eq!(ask("old", "Puppeteer leaks memory on invoices again"), "");
    assert!(ask("s", "Puppeteer leaks memory on invoices again").contains("never closed"));
}

#[test]
fn a_rule_comes_as_its_command_runs_and_a_trap_as_its_file_changes() {
    let shop = Shop::new();
    shop.save(&["Use pnpm.", "--kind", "convention"]);
    shop.save(&["src/pay.ts rounds down on purpose.", "--kind", "gotcha"]);
    shop.hook("session-start", json!({}));
    let act = |tool, input| shop.hook("pre-tool", json!({"tool_name": tool, "tool_input": input}));
    let file = json!({"file_path": shop.0.home.join("shop/src/pay.ts")});

    assert_eq!(act("Bash", json!({"command": "pnpm install && git status"})), Value::Null);
    let reply = act("Bash", json!({"command": "npm install"})).to_string();
    assert!(
        reply.contains("Use pnpm.") && !reply.contains("ecision"),
        "it informs, and never blocks: {reply}"
    );
    assert_eq!(act("Bash", json!({"command": "npm test"})), Value::Null);
    assert_eq!(act("Read", file.clone()), Value::Null);
    assert!(act("Edit", file).to_string().contains("rounds down"));
}

fn ran(cwd: &Path, id: &str, command: &str, output: &str, failed: bool) -> String {
    let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}});
    let result =
        json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed});
    let line = |role, block| json!({"type": role, "cwd": cwd, "message": {"id": id, "role": role, "content": [block]}});
    format!("{}\n{}\n", line("assistant", call), line("user", result))
}

#[test]
fn an_error_that_was_seen_before_brings_its_fix() {
    let shop = Shop::new();
    let cwd = shop.0.home.join("shop");
    let error = "Exit code 1\nError: Prisma client did not initialize yet (run 14)";
    let turns = [
        prompt(&cwd, "run the tests"),
        ran(&cwd, "a", "pnpm test", error, true),
        ran(&cwd, "b", "pnpm rebuild", "done", false),
        ran(&cwd, "c", "pnpm test", error, true),
        ran(&cwd, "d", "cat package.json", "{}", false),
        ran(&cwd, "e", "pnpm prisma generate", "done", false),
        ran(&cwd, "f", "pnpm test", "12 passed", false),
    ];
    shop.0.transcript("old", turns.concat());
    shop.run(&["ingest"]);
    let fail = |error| {
        shop.told(
            "post-tool",
            json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "error": error}),
        )
    };
    assert_eq!(fail("Error: Prisma schema is not valid"), "");
    let told = fail("Error: Prisma client did not initialize yet (run 15)");
    assert!(told.contains("It passed after the agent ran `pnpm prisma generate`."), "{told}");
}
